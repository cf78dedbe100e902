//go:build conformance

package ensemble

import (
	"fmt"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

// connectForWrites returns a connection that has been offered ClickHouse Keeper's writes.
func (m *member) connectForWrites() *client {
	m.t.Helper()
	c := m.connect()
	harness.Equal(m.t, "the flags of "+m.String(), wire.WriteFlags(c.OK(wire.Discover())), []int{2, 3, 4, 6, 9})
	return c
}

func ensure(path string) wire.Request { return wire.CreateIfNotExists(path, nil, wire.Persistent) }

// resultOf gives the code and path of a reply, and the opcode too of each of its items.
func resultOf(r wire.Reply) string {
	text := strings.TrimSpace(r.Err.String() + " " + r.Path)
	for _, item := range r.Items {
		text += fmt.Sprintf(" [%d %s]", item.Op, resultOf(item))
	}
	return text
}

// The requests are pipelined, so the leader judges most of them against znodes that are only proposed.
func TestKeepersWritesOnEveryMember(t *testing.T) {
	t.Parallel()
	r := serveRoutes(t)
	twoChildren := wire.AnyStat()
	twoChildren.NumChildren, twoChildren.Cversion = 2, 2
	script := []struct {
		req  wire.Request
		want string
	}{
		{wire.CheckNotExists("/a", -1), "OK"},
		{wire.CheckStat("/a", wire.AnyStat()), "NoNode"},
		{ensure("/a/b"), "NoNode"},
		{ensure("/a"), "OK /a"},
		{wire.CreateIfNotExists("/a", []byte("other"), wire.Ephemeral), "OK /a"},
		{wire.CreateIfNotExists("/a", nil, wire.Sequential), "BadArguments"},
		{wire.CheckNotExists("/a", 0), "NodeExists"},
		{wire.CheckNotExists("/a", 1), "OK"},
		{
			wire.Multi(ensure("/a"), ensure("/a/b"), wire.CreateIfNotExists("/a/e", nil, wire.Ephemeral), wire.CheckStat("/a", twoChildren), node("/a/b/c")),
			"OK [502 OK /a] [502 OK /a/b] [502 OK /a/e] [504 OK] [1 OK /a/b/c]",
		},
		{ensure("/a/e/x"), "NoChildrenForEphemerals"},
		{wire.CheckStat("/a", twoChildren), "OK"},
		{wire.CheckStat("/a/b", twoChildren), "BadVersion"},
		{wire.TryRemove("/a", -1), "OK"},
		{wire.TryRemove("/a/e", 7), "OK"},
		{wire.TryRemove("/none/none", -1), "OK"},
		{wire.TryRemove("none/none", -1), "BadArguments"},
		{wire.RemoveRecursive("/", 100), "BadArguments"},
		{wire.RemoveRecursive("/zookeeper", 100), "BadArguments"},
		{wire.RemoveRecursive("/a", 3), "NotEmpty"},
		{
			wire.Multi(wire.RemoveRecursive("/a", 4), wire.CheckStat("/a", twoChildren), ensure("/a")),
			"OK [-1 OK] [-1 NoNode] [-1 RuntimeInconsistency]",
		},
		{
			wire.Multi(wire.Delete("/a/b/c"), wire.RemoveRecursive("/a/b/c", 0), wire.RemoveRecursive("/a", 3), wire.RemoveRecursive("/a", 3),
				wire.CheckNotExists("/a", -1), node("/a"), node("/a/f"), wire.RemoveRecursive("/a", 2), ensure("/a"), wire.SetData("/a", nil)),
			"OK [2 OK] [503 OK] [503 OK] [503 OK] [501 OK] [1 OK /a] [1 OK /a/f] [503 OK] [502 OK /a] [5 OK]",
		},
		{wire.Multi(node("/a/g"), node("/a/h"), wire.TryRemove("/a/g", 0), wire.TryRemove("/a/g", 0)), "OK [1 OK /a/g] [1 OK /a/h] [505 OK] [505 OK]"},
		{wire.TryRemove("/a/h", 0), "OK"},
		{exists("/a/h"), "NoNode"},
		{ephemeral("/a/i"), "OK /a/i"},
		{wire.RemoveRecursive("/a", -1), "OK"},
		{wire.RemoveRecursive("/a", -1), "OK"},
		{exists("/a"), "NoNode"},
		{closeSession, "OK"},
	}
	var reqs []wire.Request
	for _, line := range script {
		reqs = append(reqs, line.req)
	}
	for _, m := range r.all {
		for i, reply := range m.connectForWrites().Ask(reqs...) {
			harness.Equal(t, fmt.Sprint(reqs[i], " on ", m), resultOf(reply), script[i].want)
		}
	}
	r.all.wantOneTree()
}

func TestCreateIfNotExistsOfAnEphemeralNeedsAGlobalSession(t *testing.T) {
	t.Parallel()
	lock := wire.CreateIfNotExists("/lock", nil, wire.Ephemeral)
	for _, m := range serve(t, 3, 0, "localSessionsEnabled=true") {
		c := m.connectForWrites()
		c.Want(wire.EphemeralOnLocalSession, lock)
		c.OK(ensure("/a"), ensure("/a/b"), wire.RemoveRecursive("/a", 2))
	}
	for _, m := range serve(t, 3, 0, "localSessionsEnabled=true", "localSessionsUpgradingEnabled=true") {
		for _, req := range []wire.Request{lock, wire.Multi(ensure("/"), lock)} {
			c := m.connectForWrites()
			harness.Equal(t, "the owner", c.OK(req, exists("/lock")).Stat.EphemeralOwner, c.Session.Session)
			c.OK(closeSession)
		}
	}
}

func TestKeepersWritesAreCheckedEagerly(t *testing.T) {
	t.Parallel()
	c := serve(t, 3, 0, "enableEagerACLCheck=true").followers()[0].connectForWrites()
	before := c.OK(wire.Req(wire.OpCreate, "/a", []byte{}, wire.World(wire.PermRead), wire.Persistent)).Zxid
	for _, req := range []wire.Request{ensure("/a/b"), wire.TryRemove("/a/b", -1), wire.RemoveRecursive("/a/b", 1)} {
		c.Want(wire.NoAuth, req)
	}
	harness.Equal(t, "the last zxid", c.zxid(), before)
}

func TestReadOnlyModeOffersNoneOfKeepersWrites(t *testing.T) {
	t.Parallel()
	e := serve(t, 3, 0, "-Dreadonlymode.enabled=true", "localSessionsEnabled=true")
	offered := e[0].connectForWrites()
	e[1:].stop()
	offered.WantClosed()
	e[0].awaitMode("read-only")
	c := e[0].greet(wire.Hello{Timeout: longTimeout, ReadOnly: true})
	harness.Equal(t, "the flags", wire.WriteFlags(c.OK(wire.Discover())), nil)
	c.Want(wire.NotReadOnly, wire.Multi(ensure("/a")))
	c.Want(wire.Unimplemented, ensure("/a"))
}
