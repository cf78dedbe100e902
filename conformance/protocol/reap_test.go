package protocol

import (
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

const (
	quickScan     = "-Dznode.container.checkIntervalMs=10"
	extendedTypes = "-Dzookeeper.extendedTypesEnabled=true"
)

// awaitScan returns when a whole scan of the reaper has begun and ended.
func (c *client) awaitScan() {
	c.t.Helper()
	for range 2 {
		c.ok(container("/scan"), node("/scan/child"), wire.Delete("/scan/child"))
		c.awaitGone("/scan")
	}
}

func TestEmptiedContainersAreReaped(t *testing.T) {
	t.Parallel()
	s := start(t, quickScan)
	c, owner := connect(t, s), connect(t, s)
	// Nobody may delete a child of /locked, and the reaper must not care.
	c.ok(wire.Req(wire.OpCreate, "/locked", []byte{}, wire.World(wire.PermRead|wire.PermCreate), 0),
		container("/locked/outer"), container("/locked/outer/inner"))
	owner.ok(ephemeral("/locked/outer/inner/e"))
	c.ok(wire.Req(wire.OpAddWatch, "/locked", wire.ModeRecursive), wire.GetChildren("/locked", true))

	zxid := owner.ok(wire.Req(wire.OpCloseSession)).Zxid
	for _, path := range []string{"/locked/outer/inner/e", "/locked/outer/inner", "/locked/outer"} {
		if r := c.wantEvent(wire.Deleted, path); r.Zxid < zxid {
			t.Fatalf("%v, want a zxid from %#x", r, zxid)
		} else {
			zxid = r.Zxid + 1
		}
	}
	event := c.wantEvent(wire.ChildrenChanged, "/locked")
	stat := c.ok(wire.Exists("/locked", false)).Stat
	equal(t, "the parent's pzxid, cversion and children",
		[]int64{stat.Pzxid, int64(stat.Cversion), int64(stat.NumChildren)}, []int64{event.Zxid, 2, 0})
}

func TestReaperSparesTheRest(t *testing.T) {
	t.Parallel()
	c := connect(t, start(t, quickScan, extendedTypes))
	c.ok(
		container("/unused"),
		container("/occupied"), node("/occupied/child"),
		ttlNode("/young", longTimeout),
		wire.Multi(ttlNode("/parent", 1), node("/parent/child")),
		// Outside a multi the opcode makes a container, and the flags do not.
		wire.Create("/plain", nil, wire.Container), node("/plain/child"), wire.Delete("/plain/child"),
		container("/replaced"), wire.Multi(node("/replaced/child"), wire.Delete("/replaced/child"), wire.Delete("/replaced"), node("/replaced")),
	)
	c.awaitScan()
	for _, path := range []string{"/unused", "/occupied", "/young", "/parent", "/plain", "/replaced"} {
		equal(t, "the owner shown for "+path, c.ok(wire.Exists(path, false)).Stat.EphemeralOwner, 0)
	}
	c.ok(wire.Delete("/parent/child"))
	c.awaitGone("/parent")
}

func TestUnusedContainerIsReapedIfConfigured(t *testing.T) {
	t.Parallel()
	c := connect(t, start(t, quickScan, "-Dznode.container.maxNeverUsedIntervalMs=20"))
	c.ok(container("/unused"))
	c.awaitGone("/unused")
}

func TestTTLRunsFromTheLastSetData(t *testing.T) {
	t.Parallel()
	c := connect(t, start(t, quickScan, extendedTypes))
	const ttl = 200
	// The child holds the node until its first time to live is over.
	c.ok(wire.Multi(ttlNode("/renewed", ttl), node("/renewed/child"), ttlNode("/witness", ttl)))
	c.awaitGone("/witness")
	renewed := c.ok(wire.Multi(wire.SetData("/renewed", nil), wire.Delete("/renewed/child"))).Items[0].Stat.Mtime
	c.awaitGone("/renewed")
	if after := c.ok(wire.SetData("/", nil)).Stat.Mtime - renewed; after < ttl {
		t.Fatalf("by the server's own clock, a node with a ttl of %d ms is gone after %d", ttl, after)
	}
}
