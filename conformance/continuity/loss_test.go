//go:build conformance

package continuity

import (
	"testing"
	"time"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wiretest"
)

// loseLeader takes a load on all other members through the loss of the leader, and through its return.
func (e ensemble) loseLeader(how harness.Loss) {
	e.t.Helper()
	e.t.Log("the loss:", how)
	old := e.leader()
	l := startLoad(e.t, e.Without(old)...)
	harness.Check(e.t, e.Lose(old, how))
	e.leader(old)
	l.awaitRounds(1)
	harness.Check(e.t, e.Regain(old, how, zabKeeper))
	l.finish()
}

func TestClientsDoNotNoticeTheLossOfTheLeader(t *testing.T) {
	for _, l := range []layout{observerOfLeader, observerOfMaster} {
		t.Run(string(l), func(t *testing.T) {
			e := serve(t, l, harness.Administered(harness.Config{Disk: true}))
			for _, how := range []harness.Loss{
				harness.Stopped, harness.HandedOver, harness.Killed, harness.Frozen, harness.CutOff, harness.DiskHung,
			} {
				harness.Equal(t, "the observer learns from the leader", e.master() == e.leader(), l == observerOfLeader)
				e.loseLeader(how)
			}
			e.wantNoDigestMismatch()
		})
	}
}

func TestClientsDoNotNoticeTheLossOfTheirObserversMaster(t *testing.T) {
	e := serve(t, observerOfMaster, harness.Config{})
	for _, how := range []harness.Loss{harness.Stopped, harness.Killed, harness.Frozen, harness.CutOff} {
		t.Log("the loss:", how)
		old := e.master()
		l := startLoad(t, e.Without(old)...)
		harness.Check(t, e.Lose(old, how))
		l.awaitRounds(20)
		harness.Check(t, e.Regain(old, how, zabKeeper))
		l.finish()
	}
	e.wantNoDigestMismatch()
}

func TestClientsDoNotNoticeTheLossOfADistantLeader(t *testing.T) {
	e := serve(t, observerOfLeader, harness.Config{})
	e.Delay(150 * time.Millisecond)
	e.loseLeader(harness.Frozen)
}

func TestTheClientsOfALeaderThatHandsOverDoNotNotice(t *testing.T) {
	e := serve(t, observerOfLeader, harness.Administered(harness.Config{}))
	l := startLoad(t, e.Ensemble...)
	for range 5 {
		successor := e.followers()[0]
		harness.Check(t, e.Transfer(successor.ID))
		harness.Equal(t, "the leader", e.leader().ID, successor.ID)
		l.awaitRounds(1)
	}
	l.finish()
}

func TestAMemberInAMinorityLetsItsClientsGo(t *testing.T) {
	e := serve(t, observerOfLeader, harness.Config{})
	for _, pick := range []func() *harness.Server{
		func() *harness.Server { return e.followers()[0] },
		func() *harness.Server { return e.leader() },
		e.observer,
	} {
		alone := pick()
		c := open(t, alone)
		ephemeral := c.OK(wire.Create("/alive-", nil, wire.EphemeralSequential)).Path
		e.Isolate(alone)
		c.Post(wire.Delete(ephemeral))
		c.WantClosed()

		// The client finds the majority, and sees there that its write has not happened. So it must never happen.
		moved := wiretest.Greet(t, e.leader(alone).Addr, c.Session)
		moved.OK(wire.Req(wire.OpSync, "/"), wire.Exists(ephemeral, false))
		e.Heal()
		e.leader()
		open(t, alone).OK(wire.SetData(ephemeral, nil))
		harness.Equal(t, "the owner", moved.OK(wire.Exists(ephemeral, false)).Stat.EphemeralOwner, c.Session.Session)
	}
}
