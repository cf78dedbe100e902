package admin_test

import (
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/server/servertest"
)

func TestOnlyAnAdministratorOrAWhitelistedWordShowsAddresses(t *testing.T) {
	t.Parallel()
	for _, whitelisted := range []string{"srvr", "cons", "stat"} {
		s := servertest.Start(t, withAdmin, superDigest, "4lw.commands.whitelist="+whitelisted)
		connect(t, s)
		for _, command := range []string{"cons", "stat"} {
			for _, caller := range []string{"", anyone, super} {
				r, shown := request(t, s, command, caller, nil), caller == super || command == whitelisted
				what := command + " for " + caller + " with " + whitelisted
				equal(t, "the address in "+what, strings.Contains(r.field(t, "connections"), `"remote_socket_address":"127.0.0.1:`), shown)
				equal(t, "its stand-in in "+what, strings.Contains(r.field(t, "connections"), `"remote_socket_address":"0.0.0.0:0"`), !shown)
				equal(t, "the advice in "+what, strings.Contains(r.field(t, "hidden_addresses"), "superDigest"), !shown)
			}
		}
	}
}
