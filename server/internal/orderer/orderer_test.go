package orderer

import (
	"fmt"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/zabkeeper/zabkeeper/datatree"
	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
	"github.com/zabkeeper/zabkeeper/server/internal/auth"
	"github.com/zabkeeper/zabkeeper/server/internal/clock"
	"github.com/zabkeeper/zabkeeper/server/internal/session"
	"github.com/zabkeeper/zabkeeper/server/replicated"
	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// A rig is an Orderer with a Broadcaster that commits only when it is told to.
type rig struct {
	*Orderer
	t       *testing.T
	state   *replicated.State
	members *quorum.Membership

	proposed, applied []zab.Txn
	next              *quorum.Membership // Of a reconfig that is not committed.
	unsynced          bool
}

func (g *rig) LastProposed() proto.Zxid                { return proto.Zxid(len(g.applied) + len(g.proposed)) }
func (g *rig) Identity() *peer.Identity                { return &peer.Identity{} }
func (g *rig) Membership() *quorum.Membership          { return g.members }
func (g *rig) Reconfiguring() bool                     { return g.next != nil }
func (g *rig) HasSyncedQuorum(*quorum.Membership) bool { return !g.unsynced }

func (g *rig) Propose(t zab.Txn, m *quorum.Membership) {
	g.proposed = append(g.proposed, t)
	if m != nil {
		g.next = m
	}
}

const ownSession proto.SessionID = 7

func newRig(t *testing.T) *rig {
	members, err := quorum.Parse("server.1=a:1:2\nserver.2=b:1:2\nserver.3=c:1:2")
	if err != nil {
		t.Fatal(err)
	}
	g, c := &rig{t: t, members: members, state: replicated.New(replicated.Options{Log: zerolog.Nop()})}, &clock.Clock{}
	g.Orderer = New(Options{
		Policy:          datatree.Policy{Authorizer: &auth.Policy{SkipACL: true, MaxACLBytes: 1 << 10}, MaxTxnBytes: 1 << 20},
		ReconfigEnabled: true, MinVoters: 2, ReapInterval: time.Minute, ReapsPerMinute: 60,
	}, c, g.state.Tree(), session.NewTable(c, time.Second), g)
	g.OpenSession(zab.Self, ownSession, 0, time.Minute)
	g.commit()
	return g
}

func (g *rig) commit() {
	for _, t := range g.proposed {
		if err := g.state.Apply(t); err != nil {
			g.t.Fatal(err)
		}
	}
	g.applied, g.proposed = append(g.applied, g.proposed...), nil
}

// expect demands that order proposes exactly one txn, with the next zxid and the result that is wanted.
func (g *rig) expect(want proto.Code, order func()) {
	g.t.Helper()
	zxid := g.LastProposed() + 1
	order()
	var x txn.Txn
	if err := x.Decode(g.proposed[len(g.proposed)-1].Bytes); err != nil || g.LastProposed() != zxid || x.Zxid != zxid || x.Failure() != want {
		g.t.Errorf("the last txn is %v with the result %d (%v), want %v with %d", x.Zxid, x.Failure(), err, zxid, want)
	}
}

func (g *rig) write(want proto.Code, q *proto.Request) {
	g.t.Helper()
	g.expect(want, func() { g.Write(zab.Self, ownSession, 1, q, nil) })
}

func create(path string, mode proto.CreateMode) *proto.Request {
	q := &proto.Request{Op: proto.OpCreate, Path: path, Mode: mode}
	q.ACL = []proto.ACL{{Perms: proto.PermAll, ID: proto.ID{Scheme: "world", ID: "anyone"}}}
	return q
}

func TestAWriteIsJudgedAgainstThoseThatAreOnlyProposed(t *testing.T) {
	g := newRig(t)
	g.write(proto.NoNode, create("/a/b", proto.Persistent))
	g.write(proto.OK, create("/a", proto.Persistent))
	g.write(proto.NodeExists, create("/a", proto.Persistent))
	g.write(proto.OK, create("/a/b", proto.Persistent))
}

func TestNoEphemeralFollowsTheCloseOfItsSession(t *testing.T) {
	g := newRig(t)
	g.expect(proto.OK, func() { g.CloseSession(ownSession) })
	g.write(proto.SessionExpired, create("/lock", proto.Ephemeral))
}

func TestWhatALearnerForwardsBecomesOneTxnWhateverItIs(t *testing.T) {
	g := newRig(t)
	for _, op := range []proto.OpCode{proto.OpCreateSession, proto.OpCreate, proto.OpGetData, 999} {
		g.expect(proto.MarshallingError, func() { g.Forwarded(5, peer.Forwarded{Session: ownSession, Op: op, Body: []byte{0}}, 0) })
	}
}

func TestAReconfigNeedsEnoughSyncedVotersAndGoesAlone(t *testing.T) {
	g := newRig(t)
	remove := func(ids string) *proto.Request {
		return &proto.Request{Op: proto.OpReconfig, Reconfig: &proto.Reconfig{Leaving: []byte(ids), Version: -1}}
	}
	g.write(proto.BadArguments, remove("2,3"))
	g.unsynced = true
	g.write(proto.NewConfigNoQuorum, remove("3"))
	g.unsynced = false
	g.write(proto.OK, remove("3"))
	if g.next == nil || g.next.Version() != g.LastProposed() || len(g.next.Voters()) != 2 {
		t.Errorf("the membership that is proposed is %v", g.next)
	}
	g.write(proto.ReconfigInProgress, remove("2"))
}

func (g *rig) createContainer(path string) {
	container := create(path, proto.Container)
	container.Op = proto.OpCreateContainer
	g.write(proto.OK, container)
}

// useOnce leaves a container empty after it has had a child, so that it may be reaped.
func (g *rig) useOnce(container string) {
	g.write(proto.OK, create(container+"/child", proto.Persistent))
	g.write(proto.OK, &proto.Request{Op: proto.OpDelete, Path: container + "/child", Version: -1})
}

func TestEmptyContainersGoAtThePermittedRateUnlessTheyAreUsedAgain(t *testing.T) {
	g := newRig(t)
	containers := []string{"/a", "/b", "/c"}
	for _, path := range containers {
		g.createContainer(path)
		g.useOnce(path)
	}
	g.commit()
	g.clock.Elapsed = g.NextReap()
	g.expect(proto.OK, g.Reap)
	if wait := g.NextReap() - g.clock.Elapsed; wait != time.Second {
		t.Errorf("the next deletion is due in %v", wait)
	}
	g.write(proto.OK, create(g.reaper.overdue[0]+"/child", proto.Persistent))
	g.clock.Elapsed = g.NextReap()
	g.expect(proto.OK, g.Reap)
	g.commit()
	left := 0
	for _, path := range containers {
		if _, ok := g.state.Tree().Get(path); ok {
			left++
		}
	}
	if left != 1 {
		t.Errorf("%d containers are left, want the one that has a child", left)
	}
}

func TestAScanOfManyContainersReachesTheLastBeforeTheNextScanIsDue(t *testing.T) {
	g := newRig(t)
	const last = "/1499"
	for i := range 1500 {
		g.createContainer(fmt.Sprintf("/%04d", i))
	}
	g.useOnce(last)
	g.commit()
	g.clock.Elapsed = g.NextReap()
	steps := 0
	for ; g.NextReap() <= g.clock.Elapsed && steps < 100; steps++ {
		g.Reap()
	}
	g.commit()
	if _, there := g.state.Tree().Get(last); there || steps < 2 || g.NextReap() != g.clock.Elapsed+time.Minute {
		t.Errorf("after %d steps the last container is there: %v; the next scan is due in %v", steps, there, g.NextReap()-g.clock.Elapsed)
	}
}
