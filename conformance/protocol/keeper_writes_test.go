//go:build conformance

package protocol

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wiretest"
)

// These tests are about ClickHouse Keeper's checks and writes. Package ensemble has the result of each.

func ensure(path string) wire.Request { return wire.CreateIfNotExists(path, nil, wire.Persistent) }

func TestARecursiveRemovalTakesEveryKindOfZnodeChildrenFirst(t *testing.T) {
	t.Parallel()
	s := start(t, "extendedTypesEnabled=true")
	c, owner := connectAsKeeper(t, s), connect(t, s)
	owner.OK(node("/a"), container("/a/c"), ephemeral("/a/c/e"), ttlNode("/a/t", longTimeout), node("/a/t/x"))
	owner.OK(wire.Req(wire.OpAddWatch, "/", wire.ModeRecursive), wire.GetChildren("/a/c", true))

	c.OK(ensure("/a"), wire.Multi(ensure("/a/c/e"), wire.TryRemove("/a", -1))) // They change nothing, and so fire no watch.
	zxid := c.OK(wire.RemoveRecursive("/a", 5)).Zxid
	owner.WantEvent(wire.Deleted, "/a/c/e")
	owner.WantEvent(wire.ChildrenChanged, "/a/c")
	for _, path := range []string{"/a/c", "/a/t/x", "/a/t", "/a"} {
		harness.Equal(t, "the zxid of the event", owner.WantEvent(wire.Deleted, path).Zxid, zxid)
	}
	harness.Equal(t, "the ephemerals", owner.OK(wire.Req(wire.OpGetEphemerals, "/")).Names, []string{})
}

func TestKeepersWritesNeedTheirPermissions(t *testing.T) {
	t.Parallel()
	c := connectAsKeeper(t, start(t))
	lacking := func(path string, perms int32) wire.Request {
		return wire.Req(wire.OpSetACL, path, wire.World(wire.PermAll&^perms), -1)
	}
	c.OK(node("/a"), node("/a/b"), node("/a/b/c"), lacking("/a/b/c", wire.PermDelete|wire.PermRead|wire.PermCreate))
	for _, req := range []wire.Request{
		wire.RemoveRecursive("/a", 100), wire.RemoveRecursive("/a/b/c", 100), wire.RemoveRecursive("/a/b/c/none", 100),
		wire.TryRemove("/a/b/c/none", -1), ensure("/a/b/c/d"), wire.CheckNotExists("/a/b/c", 7), wire.CheckStat("/a/b/c", wire.AnyStat()),
	} {
		c.Want(wire.NoAuth, req)
		harness.Equal(t, fmt.Sprint(req, " in a multi"), c.Want(wire.OK, wire.Multi(req)).Items[0].Err, wire.NoAuth)
	}
	c.OK(wire.TryRemove("/a/b/c", -1), wire.CheckNotExists("/a/b/c", -1)) // As for a delete, only the parent's ACL counts.
}

func TestCreateIfNotExistsKeepsToTheLimits(t *testing.T) {
	t.Parallel()
	c := connectAsKeeper(t, start(t, "zabkeeper.maxPathDepth=2"))
	c.OK(ensure("/a"), ensure("/a/b"))
	c.Want(wire.BadArguments, ensure("/a/b/c"))
	c.Want(wire.BadArguments, wire.Multi(ensure("/a/b/c")))
}

func TestARemovalWhoseTxnWouldExceedMaxbufferChangesNothing(t *testing.T) {
	t.Parallel()
	s := start(t, "-Djute.maxbuffer=10000")
	c := connectAsKeeper(t, s)
	c.OK(node("/top"))
	for _, parent := range []string{"/top/a", "/top/b"} {
		c.OK(node(parent))
		for i := range 50 {
			c.OK(node(fmt.Sprint(parent, "/", i, strings.Repeat("x", 100))))
		}
	}
	tree := func() map[string]wiretest.Node { return wiretest.ReadTree(t, c.Do, "/top") }
	before, a, b := tree(), wire.RemoveRecursive("/top/a", -1), wire.RemoveRecursive("/top/b", -1)

	// That many are far more than a connection may have in flight, so it is stopped and read again many times.
	for _, r := range c.Ask(slices.Repeat([]wire.Request{wire.RemoveRecursive("/top", -1)}, 200)...) {
		harness.Equal(t, "the result", r.Err, wire.NotEmpty)
	}
	harness.Equal(t, "the second of two removals", c.Want(wire.OK, wire.Multi(a, b)).Items[1].Err, wire.NotEmpty)
	wiretest.WantTree(t, "after the refusals", tree(), before)
	c.OK(a, b)
	harness.Equal(t, "the znodes left", len(tree()), 1)
}

func TestLargeRemovalsThatWaitTheirTurnKeepTheirPlaceInTheirConnection(t *testing.T) {
	t.Parallel()
	s := start(t)
	connectAsKeeper(t, s).fill("/a", 9000)
	var clients []*client
	for i := range 5 {
		own := fmt.Sprint("/", i)
		clients = append(clients, connectAsKeeper(t, s))
		clients[i].Post(node(own), wire.Multi(wire.RemoveRecursive("/a", -1), node(own)), wire.RemoveRecursive("/a", 8999), wire.Delete(own))
	}
	for _, c := range clients {
		got := []wire.Code{c.Next().Err, c.Next().Items[1].Err, c.Next().Err, c.Next().Err}
		harness.Equal(t, "the results", got, []wire.Code{wire.OK, wire.NodeExists, wire.NotEmpty, wire.OK})
	}
	clients[0].OK(wire.RemoveRecursive("/a", -1))
}

func TestKeepersWritesNeedTheEnforcedAuthentication(t *testing.T) {
	t.Parallel()
	s := start(t, "enforce.auth.enabled=true", "enforce.auth.schemes=digest")
	connect(t, s).Want(wire.SessionClosedRequireAuth, wire.Discover())
	connect(t, s).Want(wire.SessionClosedRequireAuth, ensure("/a"))
	connect(t, s).OK(wire.Auth("digest", "ann:secret"), wire.Discover(), wire.CheckNotExists("/a", -1), ensure("/a"))
}

func TestDumpShowsWhatKeepersWritesDid(t *testing.T) {
	t.Parallel()
	s := harness.Serve(t, harness.ZabKeeper, harness.Config{})
	c := wiretest.Greet(t, s.Addr, wire.Hello{Timeout: longTimeout})
	c.OK(wire.Discover(), ensure("/a"), ensure("/a"), ephemeral("/a/e"), wire.RemoveRecursive("/a", 2), wire.Req(wire.OpCloseSession))
	s.Kill()
	out, err := harness.Command("", "data", "dump", s.DataDir, "--path", "/a")
	harness.Check(t, err)
	harness.WantIn(t, out, " create /a ", " multi [check /a]\n", " multi [delete /a/e] [delete /a]\n")
	harness.WantNotIn(t, out, "closeSession")
}
