package servertest_test

import (
	"net"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zabkeeper/zabkeeper/server/servertest"
)

// reservedPort is free, and stays claimed until the test ends.
func reservedPort(t *testing.T) string {
	s := servertest.Start(t)
	s.Stop()
	_, port, err := net.SplitHostPort(s.Addr())
	check(t, err)
	return port
}

func TestAddrIsWhereTheSettingsHaveItListen(t *testing.T) {
	t.Parallel()
	port := reservedPort(t)
	for setting, want := range map[string]string{
		"clientPort=" + port: "127.0.0.1:" + port, "clientPort : 0": "127.0.0.1:", "clientPortAddress=127.0.0.2": "127.0.0.2:",
	} {
		s := servertest.Start(t, setting)
		addr := s.Addr()
		if s.Restart(); !strings.HasPrefix(addr, want) || s.Addr() != addr {
			t.Fatalf("with %s it is %s, and after a restart %s", setting, addr, s.Addr())
		}
		conn, err := net.Dial("tcp", addr)
		check(t, err)
		check(t, conn.Close())
	}
}

func TestAddrFollowsAReconfig(t *testing.T) {
	t.Parallel()
	e := servertest.StartEnsemble(t, 2, "reconfigEnabled=true", "skipACL=yes")
	joiner, line := e.Join()
	e.Wait()
	moved := "127.0.0.1:" + reservedPort(t)
	c := connect(t, e.Leader())
	_, err := c.IncrementalReconfig([]string{strings.Replace(line, joiner.Addr(), moved, 1)}, nil, -1)
	check(t, err)
	for deadline := time.Now().Add(patience); e.Addrs()[2] != moved; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("it is still %s", joiner.Addr())
		}
	}
	connect(t, joiner).create(t, "/a", zk.FlagPersistent)
}
