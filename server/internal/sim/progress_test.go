package sim

import (
	"testing"

	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab"
)

// These tests check that an ensemble goes on, or gets going again, when a member is slow, stuck
// or sends nonsense.

// The leader needs two followers, and one of them needs a SNAP that takes three times initLimit.
// The other follower times out meanwhile. The epoch must begin all the same, and without a second
// SNAP.
func TestASnapThatOutlastsEveryLimitStillLeadsToAQuorum(t *testing.T) {
	s := plainSetup(5)
	s.historyBytes, s.catchUpBytes, s.snapTime = 0, 0, 3*initTime
	playOnce(t, s, func(w *world) {
		w.startServing(w.servers...)
		w.servers[0].kill()
		w.servers[1].kill()
		w.requireWrite(w.servers[2:])
		w.run(tick)
		w.servers[2].kill()
		w.servers[0].start()
		w.requireWrite(w.servers)
		if w.reached["SNAP"] != 1 {
			w.failf("%d SNAPs were sent, want 1", w.reached["SNAP"])
		}
	})
}

func TestALeaderThatCannotCommitMakesWayForThoseWhoCan(t *testing.T) {
	playOnce(t, plainSetup(3), func(w *world) {
		w.startServing(w.servers...)
		leader := w.leader()
		near, far := w.server(leader.id%3+1), w.server((leader.id+1)%3+1)
		leader.diskStalled = true
		w.block(leader.id, far.id)
		w.block(far.id, leader.id)
		w.requireWrite([]*server{near, far})
	})
}

func TestAnAbsurdEpochIsNotAdopted(t *testing.T) {
	playOnce(t, plainSetup(3), func(w *world) {
		w.startServing(w.servers...)
		leader := w.leader()
		info := jute.AppendInt(jute.AppendLong(nil, leader.id%3+1), peer.ProtocolVersion)
		leader.process.Report(func(n *zab.Node) {
			n.Accepted(1<<40, false, peer.Packet{Type: peer.FollowerInfo, Zxid: proto.NewZxid(0x7ffffffe, 0), Data: info})
		})
		w.run(initTime)
		if w.leader() != leader || leader.status().Epoch != 1 {
			w.failf("the leader has left epoch 1")
		}
	})
}

func TestRepeatsOfAVoteThatArriveTogetherGetOneAnswer(t *testing.T) {
	playOnce(t, plainSetup(3), func(w *world) {
		w.startServing(w.servers[:2]...)
		p, answers := w.leader().process, 0
		for range 10 {
			p.Report(func(n *zab.Node) {
				delete(p.sockets.lastVote, 3)
				n.Notified(3, peer.Notification{Leader: 3, Round: 7})
			})
			p.post(func() {
				if _, answered := p.sockets.lastVote[3]; answered {
					answers++
				}
			})
		}
		w.run(tick)
		if answers != 1 {
			w.failf("the leader sent %d answers, want 1", answers)
		}
	})
}

func TestALeaderElectWhoseDiskHangsMakesWay(t *testing.T) {
	for _, call := range []string{"rename acceptedEpoch", "rename currentEpoch"} {
		playSeeds(t, plainSetup(3), func(w *world) {
			w.serve(w.servers...)
			for _, s := range w.servers {
				w.restartIfRunning(s.process)
			}
			w.await("an election", func() bool { return w.servers[0].status().Role == zab.Syncing })
			elect := w.server(w.servers[0].status().Leader)
			w.awaitFileCall(elect, call)
			elect.diskStalled = true
			w.serve(w.server(elect.id%3+1), w.server((elect.id+1)%3+1))
		})
	}
}

func TestWithoutReconfigAHigherVersionStopsNobody(t *testing.T) {
	s := plainSetup(3)
	s.skewedVersion = true
	playSeeds(t, s, func(w *world) {
		w.serve(w.servers...)
		w.join(w.servers[0]).create("/a")
	})
}

func TestALearnerThatAnswersPingsAndFallsBehindIsDropped(t *testing.T) {
	for _, info := range []string{"FOLLOWERINFO 1:0", "OBSERVERINFO 1:0"} {
		m := newSubject(t).startWith("1:1 1:2")
		quick := m.lead(2)[0]
		slow := m.accept(3, info).say("ACKEPOCH 1:2 1, ACK 2:0")
		for i := 1; !slow.closed; i++ {
			if m.now > 3*initTime {
				t.Fatalf("the slow learner that sent %s is still connected", info)
			}
			quick.request(proto.SessionID(i), 0, createSession()).say("ACK " + zxidText(m.node().Status().Logged))
			slow.say("PING 1:2")
			m.wait(tick / 2)
		}
		if quick.closed {
			t.Error("the learner that keeps up is dropped")
		}
	}
}
