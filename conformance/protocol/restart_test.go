package protocol

import (
	"fmt"
	"path"
	"slices"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wiretest"
)

// dump returns all that a client can learn of a subtree.
func (c *client) dump(root string) []string {
	c.T.Helper()
	var lines []string
	replies := c.Ask(wire.GetData(root, false), wire.Req(wire.OpGetACL, root), wire.GetChildren(root, false))
	children := replies[2].Names
	slices.Sort(children)
	for _, r := range replies {
		harness.Equal(c.T, "reading "+root, r.Err, wire.OK)
		r.Xid, r.Zxid = 0, 0
		lines = append(lines, fmt.Sprintln(root, r))
	}
	for _, child := range children {
		lines = append(lines, c.dump(path.Join(root, child))...)
	}
	return lines
}

func TestStateSurvivesARestart(t *testing.T) {
	t.Parallel()
	for name, snapCount := range map[string]string{"from the log": "snapCount=100000", "from snapshots": "snapCount=4"} {
		t.Run(name, func(t *testing.T) {
			s := start(t, snapCount, extendedTypes)
			c, closed := connect(t, s), connect(t, s)
			login := wire.Auth("digest", "alice:secret")
			closed.OK(ephemeral("/gone"), wire.Req(wire.OpCloseSession))
			for _, req := range []wire.Request{
				login, node("/null"), wire.Create("/empty", []byte{}, 0), ephemeral("/e"), container("/c"), ttlNode("/t", longTimeout),
				node("/seq"), wire.Create("/seq/", nil, wire.Sequential), wire.Delete("/seq/0000000000"),
				wire.Multi(node("/é"), wire.SetData("/é", []byte("\x00\xff"))), wire.SetData("/", []byte("root")),
				wire.Req(wire.OpSetACL, "/é", []wire.ACL{{Perms: wire.PermAll, ID: wire.ID{Scheme: "auth"}}}, 0),
				node("/zookeeper/quota/seq"), wire.Create("/zookeeper/quota/seq/zookeeper_limits", []byte("count=9,bytes=-1"), 0),
				wire.Create("/zookeeper/quota/seq/zookeeper_stats", []byte("count=0,bytes=0"), 0),
			} {
				c.OK(req)
			}
			for n := 1; n <= 2; n++ {
				zxid := c.Want(wire.NodeExists, node("/null")).Zxid
				before := c.dump("/")
				s.Restart()
				c.WantClosed()

				session := c.Session
				session.LastZxid = zxid
				c = greet(t, s, session)
				c.Want(wire.NoAuth, wire.GetData("/é", false))
				c.OK(login)
				harness.Equal(t, "the tree", c.dump("/"), before)
				next := c.OK(wire.Create("/seq/", nil, wire.Sequential))
				harness.Equal(t, "the next name", next.Path, fmt.Sprintf("/seq/%010d", n))
				harness.Equal(t, "the next zxid", next.Zxid, zxid+1)
				harness.Equal(t, "the quota", string(c.OK(wire.GetData("/zookeeper/quota/seq/zookeeper_stats", false)).Data), fmt.Sprintf("count=%d,bytes=0", n+1))
				wiretest.WantExpired(t, s.Addr(), closed.Session)
			}
			other := connect(t, s)
			if id := other.Session.Session; id == c.Session.Session || id == closed.Session.Session {
				t.Fatalf("the session id %#x is given again", id)
			}
			c.OK(wire.Req(wire.OpCloseSession))
			other.Want(wire.NoNode, wire.Exists("/e", false))
		})
	}
}

func TestExpiryAndReapingGoOnAfterARestart(t *testing.T) {
	t.Parallel()
	s := start(t, quickScan, extendedTypes, "snapCount=2")
	// Only the timeout with which a session was opened is logged, so that timeout holds after a
	// restart.
	session := greet(t, s, wire.Hello{Timeout: 1000}).Session
	session.Timeout = longTimeout
	resume(t, s, session).OK(wire.Multi(container("/c"), ttlNode("/c/t", 1), ephemeral("/c/t/e")))
	s.Restart()
	connect(t, s).awaitGone("/c")
	wiretest.WantExpired(t, s.Addr(), session)
}
