package main

import (
	"strings"
	"testing"
)

func TestStatusFindsItsServersAsTheClientDoes(t *testing.T) {
	named, other := startRig(t, "", "").Addr(), startRig(t, "", "").Addr()
	t.Setenv(serverVariable, other)
	mentions(t, succeeds(t, "status"), other)
	mentions(t, succeeds(t, "status", named), named)
	mentions(t, succeeds(t, "status", "--server", named), named)
	same(t, zabkeeper(t, "", "status", "--server", named, other).status, statusUsage)
	// An empty argument, as from a script's unset variable, must not fall back to the default servers.
	same(t, zabkeeper(t, "", "status", "").status, statusUsage)
}

func TestTheClientPortIsTheDefaultInAListOfServers(t *testing.T) {
	t.Setenv(serverVariable, "zk1, zk2:2182,[::1]")
	addrs, err := statusAddresses(nil, "")
	noError(t, err)
	same(t, strings.Join(addrs, " "), "zk1:2181 zk2:2182 [::1]:2181")
}
