package sim

import (
	"testing"

	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab"
)

func mustPlay(t *testing.T, s setup, schedule func(*world)) {
	t.Helper()
	if _, failure := play(1, s, traceOutput(), schedule); failure != "" {
		t.Error(failure)
	}
}

func (w *world) startServing(servers ...*server) {
	for _, s := range servers {
		s.start()
	}
	for _, s := range servers {
		w.await("it to serve", s.serves)
	}
}

// The follower that was quick tires of waiting, and the epoch must begin anyway.
func TestASnapThatOutlastsEveryLimitStillLeadsToAQuorum(t *testing.T) {
	s := plain(5)
	s.historyBytes, s.snapTime = 0, 3*initTime
	mustPlay(t, s, func(w *world) {
		w.startServing(w.servers...)
		w.servers[0].kill()
		w.servers[1].kill()
		w.demandWrite(w.servers[2:])
		w.run(tick)
		w.servers[2].kill()
		w.servers[0].start()
		w.demandWrite(w.servers)
		if w.reached["SNAP"] != 1 {
			w.failf("it took %d SNAPs", w.reached["SNAP"])
		}
	})
}

func TestALeaderThatCannotCommitMakesWayForThoseWhoCan(t *testing.T) {
	mustPlay(t, plain(3), func(w *world) {
		w.startServing(w.servers...)
		leader := w.leader()
		near, far := w.server(leader.id%3+1), w.server((leader.id+1)%3+1)
		leader.diskStalled = true
		w.block(leader.id, far.id)
		w.block(far.id, leader.id)
		w.demandWrite([]*server{near, far})
	})
}

func TestAnAbsurdEpochIsNotAdopted(t *testing.T) {
	mustPlay(t, plain(3), func(w *world) {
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

func TestTheSameQuestionGetsOneAnswerAtATime(t *testing.T) {
	mustPlay(t, plain(3), func(w *world) {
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
		if w.run(tick); answers != 1 {
			w.failf("%d answers", answers)
		}
	})
}

func TestALeaderElectWhoseDiskHangsMakesWay(t *testing.T) {
	for _, call := range []string{"rename acceptedEpoch", "rename currentEpoch"} {
		tell(t, plain(3), func(w *world) {
			w.serve(w.servers...)
			for _, s := range w.servers {
				w.restartIfStill(s.process)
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
	s := plain(3)
	s.skewedVersion = true
	tell(t, s, func(w *world) {
		w.serve(w.servers...)
		w.join(w.servers[0]).create("/a")
	})
}

func TestALearnerThatAnswersPingsAndFallsBehindIsDropped(t *testing.T) {
	for _, info := range []string{"FOLLOWERINFO 1:0", "OBSERVERINFO 1:0"} {
		m := newSubject(t).having("1:1 1:2")
		quick := m.lead(2)[0]
		slow := m.accept(3, info).say("ACKEPOCH 1:2 1, ACK 2:0")
		for i := 1; !slow.closed; i++ {
			if m.now > 3*initTime {
				t.Fatalf("after %s it is still there", info)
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
