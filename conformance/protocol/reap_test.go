package protocol

import (
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

const (
	quickScan     = "-Dznode.container.checkIntervalMs=10"
	extendedTypes = "-Dzookeeper.extendedTypesEnabled=true"
)

// awaitScan returns when a whole scan of the reaper has begun and ended.
func (c *client) awaitScan() {
	c.T.Helper()
	for range 2 {
		c.OK(container("/scan"), node("/scan/child"), wire.Delete("/scan/child"))
		c.awaitGone("/scan")
	}
}

func TestEmptiedContainersAreReaped(t *testing.T) {
	t.Parallel()
	s := start(t, quickScan)
	c, owner := connect(t, s), connect(t, s)
	// No client may delete a child of /locked, but the reaper must ignore the ACL.
	c.OK(wire.Req(wire.OpCreate, "/locked", []byte{}, wire.World(wire.PermRead|wire.PermCreate), 0),
		container("/locked/outer"), container("/locked/outer/inner"))
	owner.OK(ephemeral("/locked/outer/inner/e"))
	c.OK(wire.Req(wire.OpAddWatch, "/locked", wire.ModeRecursive), wire.GetChildren("/locked", true))

	zxid := owner.OK(wire.Req(wire.OpCloseSession)).Zxid
	for _, path := range []string{"/locked/outer/inner/e", "/locked/outer/inner", "/locked/outer"} {
		if r := c.WantEvent(wire.Deleted, path); r.Zxid < zxid {
			t.Fatalf("%v, want a zxid from %#x", r, zxid)
		} else {
			zxid = r.Zxid + 1
		}
	}
	event := c.WantEvent(wire.ChildrenChanged, "/locked")
	stat := c.OK(wire.Exists("/locked", false)).Stat
	harness.Equal(t, "the parent's pzxid, cversion and children",
		[]int64{stat.Pzxid, int64(stat.Cversion), int64(stat.NumChildren)}, []int64{event.Zxid, 2, 0})
}

func TestReaperSparesTheRest(t *testing.T) {
	t.Parallel()
	c := connect(t, start(t, quickScan, extendedTypes))
	c.OK(
		container("/unused"),
		container("/occupied"), node("/occupied/child"),
		ttlNode("/young", longTimeout),
		wire.Multi(ttlNode("/parent", 1), node("/parent/child")),
		// Outside a multi, the opcode decides whether a znode is a container, and the flags do not.
		wire.Create("/plain", nil, wire.Container), node("/plain/child"), wire.Delete("/plain/child"),
		container("/replaced"), wire.Multi(node("/replaced/child"), wire.Delete("/replaced/child"), wire.Delete("/replaced"), node("/replaced")),
	)
	c.awaitScan()
	for _, path := range []string{"/unused", "/occupied", "/young", "/parent", "/plain", "/replaced"} {
		harness.Equal(t, "the owner shown for "+path, c.OK(wire.Exists(path, false)).Stat.EphemeralOwner, 0)
	}
	c.OK(wire.Delete("/parent/child"))
	c.awaitGone("/parent")
}

func TestUnusedContainerIsReapedIfConfigured(t *testing.T) {
	t.Parallel()
	c := connect(t, start(t, quickScan, "-Dznode.container.maxNeverUsedIntervalMs=20"))
	c.OK(container("/unused"))
	c.awaitGone("/unused")
}

func TestTTLRunsFromTheLastSetData(t *testing.T) {
	t.Parallel()
	c := connect(t, start(t, quickScan, extendedTypes))
	const ttl = 200
	// The child keeps the znode from being deleted until its first time to live has passed.
	c.OK(wire.Multi(ttlNode("/renewed", ttl), node("/renewed/child"), ttlNode("/witness", ttl)))
	c.awaitGone("/witness")
	renewed := c.OK(wire.Multi(wire.SetData("/renewed", nil), wire.Delete("/renewed/child"))).Items[0].Stat.Mtime
	c.awaitGone("/renewed")
	if after := c.OK(wire.SetData("/", nil)).Stat.Mtime - renewed; after < ttl {
		t.Fatalf("by the server's own clock, a node with a ttl of %d ms is gone after %d", ttl, after)
	}
}
