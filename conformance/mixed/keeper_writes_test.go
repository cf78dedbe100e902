//go:build conformance

package mixed

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

// These tests are about ClickHouse Keeper's writes, which neither Apache nor the last release knows.

func ensure(path string) wire.Request { return wire.CreateIfNotExists(path, nil, wire.Persistent) }

func discovering(t *testing.T, m *member, wantWrites bool) *session {
	t.Helper()
	s := open(t, m)
	var want []int
	if wantWrites {
		want = []int{2, 3, 4, 6, 9}
	}
	harness.Equal(t, fmt.Sprint("the flags of ", m), wire.WriteFlags(s.do(t, wire.Discover())[0]), want)
	return s
}

// churnSubtrees replaces a subtree under each of the parents, several times, with every kind of txn that Keeper's
// writes make.
//
// No path is used twice. If a subtree is deleted and made again while Apache 3.9 writes a snapshot, its replay can leave
// a znode out of its parent's children, whichever requests did that.
func churnSubtrees(t *testing.T, s *session, parents []string, firstRound int) {
	t.Helper()
	var reqs []wire.Request
	for i, parent := range slices.Repeat(parents, 3) {
		round := firstRound + i/len(parents)
		top := fmt.Sprint(parent, "/", round)
		reqs = append(reqs, wire.RemoveRecursive(fmt.Sprint(parent, "/", round-1), 100), ensure(top), ensure(top),
			wire.Multi(wire.CheckNotExists(top+"/a", -1), ensure(top+"/a"), ensure(top+"/a/b"), wire.SetData(top+"/a/b", []byte("data")),
				wire.RemoveRecursive(top+"/a", 2), wire.Req(wire.OpCreateContainer, top+"/c", []byte{}, wire.World(wire.PermAll), wire.Container),
				wire.CreateIfNotExists(top+"/c/e", nil, wire.Ephemeral), ensure(top+"/c/p"), wire.CheckStat(top, wire.AnyStat()), wire.TryRemove(top, -1)),
			wire.Req(wire.OpCreateTTL, top+"/ttl", []byte{}, wire.World(wire.PermAll), wire.TTL, time.Hour.Milliseconds()),
			ensure(top+"/x"), wire.TryRemove(top+"/x", 0), wire.RemoveRecursive(top+"/x", 0))
	}
	s.do(t, reqs...)
	s.expect(t, wire.Multi(wire.RemoveRecursive(parents[0], 100), wire.Delete(parents[0])), wire.OK, wire.OK, wire.NoNode)
}

// expectKeepersWritesRefused checks that a client which sends them without an offer changes nothing.
func expectKeepersWritesRefused(t *testing.T, s *session, path string) {
	t.Helper()
	s.expect(t, wire.Multi(wire.RemoveRecursive(path, 100)), wire.MarshallingError)
	s.do(t, wire.Exists(path, false))
}

func TestOthersReplayKeepersWritesAndNeverGetThemAsLeader(t *testing.T) {
	t.Parallel()
	for _, kind := range []harness.Kind{harness.Apache38, harness.Apache39, harness.Release} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			// Snapshots come every few txns and take long, so Apache's are fuzzy.
			e := layOut(t, []harness.Kind{harness.ZabKeeper, kind, harness.ZabKeeper}, "snapCount=60")
			follower, other, leader := e[0], e[1], e[2]
			start(t, follower, leader)
			start(t, other)
			e.expectLeader(t, leader)
			s := discovering(t, follower, true)
			var parents []string
			for i := range 10 {
				parents = append(parents, s.do(t, wire.Create(fmt.Sprint("/", i), make([]byte, 100_000), wire.Persistent))[0].Path)
			}

			step(t, "live", func(t *testing.T) {
				churnSubtrees(t, s, parents, 1)
				expectKeepersWritesRefused(t, open(t, other), parents[0])
				e.expectAgreement(t)
			})
			step(t, "from its own files and a DIFF", func(t *testing.T) {
				churnSubtrees(t, s, parents, 4)
				open(t, other).close(t) // It has now applied all of that.
				other.snapshotsAmidMultis = true
				other.Kill()
				churnSubtrees(t, s, parents[:2], 7)
				start(t, other)
				e.expectAgreement(t)
			})
			step(t, "it leads", func(t *testing.T) {
				// Once both have the same last txn, the higher id wins.
				open(t, other).catchUp(t)
				s.do(t, wire.Req(wire.OpSync, "/"))
				leader.Kill()
				leader.kind = kind
				harness.Await(t, "the new leader", func() bool { mode, _ := other.Mode(); return mode == "leader" })
				e.expectLeader(t, other)
				late := discovering(t, follower, false)
				expectKeepersWritesRefused(t, late, parents[0])
				late.expect(t, wire.RemoveRecursive(parents[0], 100), wire.Unimplemented)
			})
			step(t, "from ZabKeeper's files", func(t *testing.T) {
				start(t, leader)
				harness.Equal(t, "how it has caught up", leader.synchronizations(), []string{"DIFF"})
				e.expectAgreement(t)
			})
		})
	}
}

func TestConnectionsWithKeepersWritesEndWhenApacheTakesOver(t *testing.T) {
	t.Parallel()
	e := layOut(t, []harness.Kind{harness.ZabKeeper, harness.Apache39, harness.ZabKeeper})
	follower, apache, leader := e[0], e[1], e[2]
	start(t, follower, leader)
	start(t, apache)
	e.expectLeader(t, leader)
	s := discovering(t, follower, true)
	e.expectAgreement(t)

	harness.Check(t, leader.Freeze())
	stranded := wire.Multi(ensure("/never"))
	harness.Check(t, s.send(stranded))
	leader.Kill()
	if replies, err := s.receive(stranded); !errors.Is(err, errLost) {
		t.Fatalf("the write that was in flight gets %v, %v", replies, err)
	}
	e.expectLeader(t, apache)
	discovering(t, follower, false).expect(t, wire.Exists("/never", false), wire.NoNode)

	start(t, leader)
	apache.Kill()
	e.leader(t)
	discovering(t, follower, true).do(t, ensure("/later"))
}

func TestKeepersWritesDoNotPassAnObserverMasterBesideApache(t *testing.T) {
	t.Parallel()
	for i, role := range []string{"master", "leader", "observer"} {
		t.Run("Apache is the "+role, func(t *testing.T) {
			t.Parallel()
			kinds := slices.Repeat([]harness.Kind{harness.ZabKeeper}, 3)
			kinds[i] = harness.Apache39
			e := layOut(t, kinds)
			master, leader, observer := e[0], e[1], e[2]
			line := observer.serverLine(t)
			for _, m := range e {
				m.replaceInConfig(t, line, asObserver(line))
			}
			masterPort := fmt.Sprint("observerMasterPort=", harness.FreePort(t).Number)
			harness.Check(t, errors.Join(master.Configure(masterPort), observer.Configure(masterPort)))
			start(t, master, leader)
			start(t, observer)
			e.expectLeader(t, leader)
			master.awaitMetric(t, "synced_observers", 1)

			s := open(t, observer)
			if role != "observer" {
				s = discovering(t, observer, false)
			}
			expectKeepersWritesRefused(t, s, newRoot(t, s))
			e.expectAgreement(t)
		})
	}
}
