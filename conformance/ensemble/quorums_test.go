package ensemble

import (
	"fmt"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

func TestAQuorumIsAMajorityOfGroupsAndNotOfServers(t *testing.T) {
	t.Parallel()
	e := plan(t, 5, 0).configure("group.1=1", "group.2=2", "group.3=3:4:5")
	e.without(e[1]).start().wantOneTree()
	leader := e.leader()
	c := leader.connect()
	c.OK(node("/kept"))

	e[0].stop() // That leaves three of the five servers, all in one group.
	c.WantClosed()
	leader.awaitLogged("too few followers are left")

	e[0].start()
	e[1].start()
	e.leader()
	e[2:].stop() // That leaves two of the five servers, in two groups.
	e[:2].wantOneTree()
	e[1].connect().OK(exists("/kept"))
}

func TestAServerWithoutWeightNeitherLeadsNorCounts(t *testing.T) {
	t.Parallel()
	e := serve(t, 3, 0, "group.1=1:2:3", "weight.3=0")
	e.wantOneTree()
	harness.Equal(t, "the leader", e.leader().id, 2)
	c := e[1].connect()
	e[0].stop()
	c.WantClosed()
	e[1].awaitLogged("too few followers are left")
	e[2].stop()
	e[0].start()
	e[:2].wantOneTree()
}

func TestAnObserverGoesOnUnderAnotherLeader(t *testing.T) {
	t.Parallel()
	e := serve(t, 3, 1)
	observer, first := e[3], e.leader()
	c := observer.connect()
	c.OK(ephemeral("/kept"))
	first.stop()
	c.OK(exists("/kept"), node("/later"))
	observer.stop()
	e.leader().connect().OK(node("/missed"))
	observer.start()
	e.without(first).wantOneTree()
}

func TestAnObserverLosesAndFindsItsMaster(t *testing.T) {
	t.Parallel()
	r := serveRoutes(t)
	c := r.mastered.connect()
	c.OK(ephemeral("/kept"))
	r.master.stop()
	c.WantClosed()
	r.leader.connect().OK(node("/missed"))
	r.master.start()
	r.all.wantOneTree()
	r.mastered.resume(c.Session).OK(exists("/kept"), exists("/missed"))
	r.master.awaitMetric("synced_observers", "1")
	r.leader.awaitMetric("synced_observers", "1")
}

func TestAnEmptyMemberHasNoVoteWithoutAutocreate(t *testing.T) {
	t.Parallel()
	e := plan(t, 3, 0).configure("db.autocreate=false")
	for _, m := range e {
		m.write("initialize", "")
	}
	e.start()
	stale := e.followers()[0]
	stale.stop()
	e.leader().connect().OK(node("/acknowledged"))
	wiped, keeper := e.without(stale)[0], e.without(stale)[1]
	keeper.stop()
	wiped.wipe()

	// The stale and the empty member are a majority. If they formed a quorum, the write would be
	// lost.
	stale.start()
	wiped.start()
	wiped.awaitLogged("no leader yet", "waits for a quorum of healthy members")
	harness.Equal(t, "the stale member", stale.word("srvr"), notServing)

	keeper.start()
	e.wantOneTree()
	wiped.connect().OK(exists("/acknowledged"))
	harness.Equal(t, "SNAPs", e.leader().metric("snap_count"), "1")
}

func bulk(megabytes int) (creates []wire.Request) {
	for i := range megabytes {
		creates = append(creates, wire.Create(fmt.Sprint("/bulk-", i), make([]byte, 1_000_000), wire.Persistent))
	}
	return creates
}

func TestWritesGoOnWhileAWipedMemberGetsASnapshot(t *testing.T) {
	t.Parallel()
	e := plan(t, 3, 0)
	valves := e.configureBehindProxies()
	leader, wiped := e.start().leader(), e.followers()[0]
	wiped.wipe()
	c := leader.connect()
	const megabytes = 18 // This is more than a leader keeps of its recent txns, so it has to send a SNAP.
	c.OK(bulk(megabytes)...)
	c.OK(ephemeral("/before"))

	valves[wiped].Allow(100_000)
	wiped.start()
	harness.Eventually(t, "the stream has stalled", valves[wiped].IsShut, true)
	harness.Equal(t, "SNAPs", leader.metric("snap_count"), "1")
	for i := range megabytes - 1 {
		c.OK(wire.SetData(fmt.Sprint("/bulk-", i), []byte("changed")), node(fmt.Sprint("/during-", i)))
	}
	wiped.wantTurnedAway(c.Session)

	valves[wiped].Open()
	e.wantOneTree()
	wiped.resume(c.Session).OK(wire.Delete("/before"))
	wiped.stop()
	wiped.start()
	e.wantOneTree()
	harness.Equal(t, "SNAPs after it has restarted from its own files", leader.metric("snap_count"), "1")
}

func TestAnOracleIsRefused(t *testing.T) {
	t.Parallel()
	_, err := plan(t, 2, 0).configure("oraclePath=oracle")[0].load()
	wantError(t, err, "oraclePath", "oracle quorums")
}
