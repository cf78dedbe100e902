package sim

import (
	"testing"
	"time"

	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab"
)

// These tests are about leaders that name a successor, and members that leave in good order.

// requireHandOver runs handOver while clients of the given servers write. All of those servers must get to the next
// epoch without a vote, for the given cause, and no client may wait for long.
func (w *world) requireHandOver(cause zab.Cause, servers []*server, handOver func()) {
	var finishers []func() time.Duration
	var elections []int64
	for _, s := range servers {
		finishers, elections = append(finishers, w.joinPinging(s).keepWriting()), append(elections, s.status().Elections)
	}
	epoch := w.leader().status().Epoch
	handOver()
	for i, s := range servers {
		w.await("the next epoch", func() bool { return s.serves() && s.status().Epoch == epoch+1 })
		w.require(finishers[i]() < 2*moment, "a client has waited for long")
		w.require(s.status().LastOutage.Cause == cause && s.status().Elections == elections[i], s.String()+" has not followed a hand-over")
	}
}

func TestALeaderHandsOverWhenItIsAsked(t *testing.T) {
	playSeeds(t, quickSetup(3, 1), func(w *world) {
		_, a, _ := w.threeServing()
		w.require(w.tryTransfer(w.server(4)) != nil, "an observer is named as the successor")
		w.requireHandOver(zab.Transferred, w.servers, func() { w.transfer(a) })
		w.require(w.leader() == a, "another member leads")
	})
}

func TestALeaderHandsOverWhenItStops(t *testing.T) {
	playSeeds(t, quickSetup(3, 0), func(w *world) {
		leader, a, b := w.threeServing()
		w.requireHandOver(zab.LeaderStopped, []*server{a, b}, func() { leader.process.leave(func() { w.after(0, leader.kill) }) })
		w.await("the old leader to stop", func() bool { return leader.process == nil })
	})
}

func TestALeaderHandsOverWhenItsDiskHangs(t *testing.T) {
	playOnce(t, quickSetup(3, 0), func(w *world) {
		leader, a, b := w.threeServing()
		own := w.joinPinging(leader)
		w.requireHandOver(zab.SlowDisk, []*server{a, b}, func() {
			leader.diskStalled = true
			w.require(w.runUntil(4*time.Second, func() bool { return !leader.serves() }), "the leader stays")
		})
		w.require(!own.joined, "the old leader holds a client that it cannot serve")
	})
}

func TestWritesGoOnWhileASuccessorLags(t *testing.T) {
	for _, catchesUp := range []bool{true, false} {
		playSeeds(t, quickSetup(3, 0), func(w *world) {
			leader, slow, b := w.threeServing()
			c := w.joinPinging(b)
			slow.diskStalled = true
			c.create("/missed")
			finish := c.keepWriting()
			w.transfer(slow)
			w.run(tick)
			w.require(leader.status().HandingOver && leader.status().Epoch == 1, "the leader has not waited for its successor")
			slow.diskStalled = !catchesUp
			w.await("the leader to decide", func() bool { return !leader.status().HandingOver })
			w.serve(leader, b)
			w.require((w.leader() == slow) == catchesUp, "the successor leads without having caught up, or the reverse")
			w.require(finish() < tick/2, "writes have waited for the successor")
		})
	}
}

// nameSuccessor returns once the leader has named a successor, which has not heard of that yet.
func (w *world) nameSuccessor(successor *server) {
	leader := w.leader()
	leader.process.Report(func(n *zab.Node) { w.require(n.Transfer(successor.id) == nil, "the leader refuses to hand over") })
	w.awaitPacket(leader, peer.HandOver)
}

func TestClientsRideThroughTheDeathOfASuccessor(t *testing.T) {
	playSeeds(t, quickSetup(3, 0), func(w *world) {
		leader, successor, b := w.threeServing()
		near, far := w.joinPinging(leader).keepWriting(), w.joinPinging(b).keepWriting()
		w.run(moment)
		w.nameSuccessor(successor)
		successor.kill()
		w.serve(leader, b)
		w.require(max(near(), far()) < 2*silenceLimit, "the others have waited long for the successor")
	})
}

// A silent successor cannot be told from one with a slow disk, so the others wait for it until their hold ends.
func TestASuccessorThatFreezesIsGivenUpWithTheHold(t *testing.T) {
	playSeeds(t, quickSetup(3, 0), func(w *world) {
		leader, successor, b := w.threeServing()
		c := w.joinPinging(b)
		w.nameSuccessor(successor)
		successor.process.pause(true)
		named := w.now
		w.serve(leader, b)
		w.require(w.now < named+initTime && !c.joined, "the others have waited for initLimit, or held for too long")
	})
}

// Each client sends a write for as long as it has its connection. The ledger checks that one without a reply never happens.
func TestARollingRestartLeavesNoRequestInDoubt(t *testing.T) {
	playSeeds(t, quickSetup(3, 0), func(w *world) {
		w.serve(w.servers...)
		for _, s := range w.servers {
			w.run(moment)
			c, stopped := w.joinPinging(s), false
			var calls []*call
			for ; c.joined; w.run(w.maxDelay) {
				calls = append(calls, c.do(create("/s", "", proto.PersistentSequential)))
				if len(calls) == 5 {
					s.process.leave(func() { stopped = true })
				}
			}
			w.await("the server to stop", func() bool { return stopped })
			s.kill()
			w.serve(w.servers...)
			for _, k := range calls {
				w.require(k.done || k.ruledOut != "", "a request is in doubt")
			}
			w.require(calls[0].done && calls[len(calls)-1].lost, "the stop has not come in the middle of the writes")
		}
	})
}

// A disk that has nothing to do shows no sign that it hangs.
func TestClientsRideThroughASuccessorWhoseDiskHangs(t *testing.T) {
	playSeeds(t, quickSetup(3, 0), func(w *world) {
		leader, successor, b := w.threeServing()
		near, far := w.joinPinging(leader), w.joinPinging(b)
		w.awaitQuiet(w.servers...)
		successor.diskStalled = true
		w.nameSuccessor(successor)
		w.awaitReplies(near.do(persistent("/near")), far.do(persistent("/far")))
	})
}
