package sim

import (
	"slices"
	"testing"
	"time"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// These tests are about when members give up on a leader, and on the clients that they hold.

func TestAMinorityLetsItsClientsGoQuickly(t *testing.T) {
	for _, withLeader := range []bool{false, true} {
		playSeeds(t, quickSetup(5, 0), func(w *world) {
			w.serveUnder(w.server(5))
			minority := w.servers[:2]
			if withLeader {
				minority = w.servers[3:]
			}
			a, b, stays := w.joinPinging(minority[0]), w.joinPinging(minority[1]), w.joinPinging(w.server(3))
			w.separate(minority...)
			// A follower that still hears its leader holds from when that one steps down.
			gone := w.runUntil(3*silenceLimit+3*moment, func() bool { return !a.joined && !b.joined })
			w.require(gone, "a member of the minority keeps its client")
			stays.create("/a")
		})
	}
}

func TestReadOnlyModeBeginsAfterTheHold(t *testing.T) {
	s := plainSetup(3)
	s.observers, s.readOnlyMode, s.localSessions = 1, true, true
	// A voter's hold ends before read-only mode is due. An observer's would last longer, and is cut short.
	for _, id := range []quorum.ServerID{1, 4} {
		playSeeds(t, s, func(w *world) {
			w.serveUnder(w.server(3))
			alone := w.server(id)
			c := w.join(alone)
			c.create("/a")
			w.separate(alone)
			w.await("the hold", alone.holds)
			held := c.do(persistent("/never"))
			w.await("read-only mode", func() bool { return alone.process.replica.Status().Mode == "read-only" })
			reader := w.newClient()
			reader.readOnly = true
			reader.rejoin(alone)
			w.run(moment)
			w.require(held.lost && !alone.holds(), "the hold goes on in read-only mode")
			w.run(3 * time.Second)
			w.require(reader.joined, "the end of the hold has closed a read-only connection")

			w.require(reader.sees("/a") && reader.roundTrip(persistent("/b")).code == proto.NotReadOnly, "the server is not read-only")
			w.heal()
			w.serve(w.servers...)
			w.require(!w.join(alone).sees("/never") && !reader.joined, "a connection or its write has outlasted read-only mode")
		})
	}
}

func TestAFollowerThatCannotHearTheLeaderDeposesNobody(t *testing.T) {
	playSeeds(t, quickSetup(3, 0), func(w *world) {
		leader, deaf, b := w.threeServing()
		finish := w.joinPinging(b).keepWriting()
		w.block(leader.id, deaf.id)
		w.run(2 * syncTime)
		w.require(!deaf.serves(), "the follower has not given up")
		w.heal()
		w.serve(w.servers...)
		w.require(finish() < moment && leader.status().Epoch == 1 && deaf.status().LastOutage.Rejoined, "the others have been disturbed")
	})
}

// requireNoOutage runs disturb while a client of each server writes. No member may give up on another.
func (w *world) requireNoOutage(disturb func()) {
	w.serve(w.servers...)
	var finishers []func() time.Duration
	var elections []int64
	for _, s := range w.servers {
		finishers, elections = append(finishers, w.joinPinging(s).keepWriting()), append(elections, s.status().Elections)
	}
	disturb()
	for i, s := range w.servers {
		finishers[i]()
		w.require(s.status().Elections == elections[i], s.String()+" has looked for a leader")
		w.require(s.process.stats.LeaseWaits.Load() == 0, s.String()+" has let its lease run out")
	}
}

func TestAPauseOf100msDeposesNobody(t *testing.T) {
	playOnce(t, quickSetup(3, 0), func(w *world) {
		w.requireNoOutage(func() {
			for _, s := range w.servers {
				s.process.pause(true)
				w.run(100 * time.Millisecond)
				s.process.pause(false)
				w.run(w.upTo(2 * realHeartbeat))
			}
		})
	})
}

// As when their machine is suspended, all members are paused for longer than the limit of silence.
func TestAMemberDoesNotCountItsOwnPauseAsSilence(t *testing.T) {
	playSeeds(t, quickSetup(3, 0), func(w *world) {
		w.requireNoOutage(func() {
			for _, paused := range []bool{true, false} {
				for _, s := range w.servers {
					s.process.pause(paused)
				}
				w.run(silenceLimit + realHeartbeat)
			}
		})
	})
}

func TestARoundTripOf150msDeposesNobody(t *testing.T) {
	s := mastersSetup(1)
	s.distance = 75 * time.Millisecond
	playOnce(t, s, func(w *world) { w.requireNoOutage(func() { w.run(2 * syncTime) }) })
}

// The old leader has the longest log and the highest id, so the others would elect it if it stood.
func TestALeaderThatCanSendAndNotReceiveMakesWay(t *testing.T) {
	playSeeds(t, quickSetup(3, 0), func(w *world) {
		leader, a, b := w.server(3), w.server(1), w.server(2)
		w.serveUnder(leader)
		finish := w.joinPinging(a).keepWriting()
		w.block(a.id, leader.id)
		w.block(b.id, leader.id)
		w.awaitSettled(a)
		w.require(finish() < 2*silenceLimit && w.leader() != leader, "the others have waited for the old leader")
	})
}

func TestConnectionsCloseAtOnceUnderALeaderWithoutHeartbeats(t *testing.T) {
	playSeeds(t, quickSetup(3, 0), func(w *world) {
		a, b, old := w.server(1), w.server(2), w.server(3)
		old.withoutHeartbeats = true
		w.serve(b, old)
		w.serve(w.servers...)
		c := w.joinPinging(a)
		w.require(w.leader() == old && slices.Equal(a.status().WithoutContinuity, []quorum.ServerID{old.id}), "the status does not name the leader")

		moved := w.joinPinging(old)
		left := moved.conn
		moved.leaveSilently()
		moved.rejoin(b)
		w.require(left.gone && w.ledger.model.moved[moved.session] == 0, "the leader has kept the old connection, or recorded the move")

		old.kill()
		w.run(moment)
		w.require(!c.joined, "a connection is held")
	})
}

func TestAllWaitForSyncLimitBesideAFollowerWithoutHeartbeats(t *testing.T) {
	playSeeds(t, quickSetup(3, 0), func(w *world) {
		old, next, leader := w.server(1), w.server(2), w.server(3)
		old.withoutHeartbeats = true
		w.serve(next, leader)
		w.serve(w.servers...)
		w.require(w.leader() == leader && w.tryTransfer(old) != nil, "a member without heartbeats is named as the successor")
		held, closed := w.joinPinging(next), w.joinPinging(old)
		w.awaitQuiet(w.servers...)
		w.run(tick)
		leader.process.pause(true)
		w.require(!w.runUntil(syncTime-tick, next.holds), "a member has given up before the other could")
		w.awaitSettled(next)
		held.create("/a")
		w.require(!closed.joined, "the member without heartbeats has kept its connection")
	})
}

// A master that is cut off may close the observer's link and then take the next without ever answering. The observer
// picks at random, so this takes more seeds.
func TestAnObserverPassesOverAMasterThatDoesNotAnswerAndKeepsItsClients(t *testing.T) {
	for seed := range uint64(8) {
		_, failure := play(seed, mastersSetup(1), traceOutput(), func(w *world) {
			w.serve(w.servers...)
			observer := w.server(4)
			c := w.joinPinging(observer)
			w.block(observer.id, observer.status().Master)
			observer.resetLinks()
			k := c.do(persistent("/held"))
			w.awaitReplies(k)
			w.require(c.sees("/held"), "the write has not taken effect")
		})
		if failure != "" {
			t.Fatalf("seed %d %s", seed, failure)
		}
	}
}
