package frontend

import (
	"testing"

	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// withMuchToRemove returns Keeper connections to a tree of a little over a quarter of maxPendingRemovals.
func withMuchToRemove(t *testing.T) (g *rig, c, other *Client) {
	g, _ = withChildren(t, maxPendingRemovals/4)
	g.SetKeeperWrites(true)
	c, other = g.join(), g.join()
	g.send(c, frameOf(proto.OpGetData, featureFlagsPath, 0))
	g.send(other, frameOf(proto.OpGetData, featureFlagsPath, 0))
	return g, c, other
}

func removalOf(path string, limit int32) []byte {
	return jute.AppendInt(frameOf(proto.OpRemoveRecursive, path), limit)
}

func TestLargeRemovalsOfAllConnectionsTakeTurns(t *testing.T) {
	g, c, other := withMuchToRemove(t)
	large := removalOf("/", 1<<30)
	g.send(c, large, large, large, large)
	g.send(other, removalOf("/", 1000), large)
	if len(g.proposed) != 5 || !other.HasRemovalWaiting() || other.TryRemoval() {
		t.Fatalf("%d removals have gone to the leader, want all but the last", len(g.proposed))
	}
	g.Disconnect(c)
	if !other.TryRemoval() {
		t.Fatal("the removals of a connection that has gone still count")
	}
	g.send(other)
	for range 6 {
		g.commit()
	}
	if left := g.allRemovals.Load(); left != 0 || other.Pending() != 0 {
		t.Errorf("%d znodes and %d requests are still counted", left, other.Pending())
	}
}

func TestAConnectionIsNotReadWhileItHasMuchToRemoveInFlight(t *testing.T) {
	g, c, _ := withMuchToRemove(t)
	for _, removal := range []struct {
		path        string
		limit, most int32
	}{{"/", 1 << 30, 4}, {"/", 128, maxPendingRemovals / 128}, {"/only-proposed", 1 << 30, maxPendingRemovals / unseenZnodes}} {
		sent := int32(0)
		for ; !c.Backlogged() && sent <= removal.most; sent++ {
			g.send(c, removalOf(removal.path, removal.limit))
		}
		if sent != removal.most {
			t.Errorf("%+v: %d are read", removal, sent)
		}
		for len(g.proposed) > 0 {
			if g.commit(); c.Backlogged() {
				t.Fatalf("%+v: the connection is not read after an answer", removal)
			}
		}
	}
}
