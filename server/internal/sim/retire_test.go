package sim

import (
	"testing"
	"time"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// These tests are about retirement, which is how a server stops in good order: see zab.Node.Retire.

// retire asks the server to retire, and returns a function that reports whether it has done so.
func (s *server) retire(limit time.Duration) func() bool {
	requestSeen, done := false, false
	p := s.process
	p.post(func() {
		p.replica.Retire(limit, func() { done = true })
		requestSeen = true
	})
	s.world.await("the request to retire", func() bool { return requestSeen })
	return func() bool { return done }
}

func (w *world) stallDisks(on bool) {
	for _, s := range w.servers {
		s.diskStalled = on
	}
}

func TestARetiringLeaderAnswersWhatItHasProposedAndTakesNoMore(t *testing.T) {
	s := plainSetup(3)
	s.windowBytes = 1 // The first proposal fills the window, so the second has to wait.
	playSeeds(t, s, func(w *world) {
		leader, a, b := w.threeServing()
		near, far := w.join(leader), w.join(a)
		w.stallDisks(true)
		first, second := near.do(create("/near", "", proto.Persistent)), far.do(create("/far", "", proto.Persistent))
		w.run(tick / 8)
		retired := leader.retire(tick)
		late := far.do(create("/late", "", proto.Persistent))
		w.run(tick / 8)
		w.require(!retired(), "the leader has retired with writes pending")

		w.stallDisks(false)
		w.await("the server to retire", retired)
		w.serve(a, b)
		w.require(first.done && second.done, "a proposed write was not answered")
		w.require(far.sees("/near") && far.sees("/far") && far.sees("/late"), "the tree is not what the replies said")
		w.require(second.zxid.Epoch() == 1 && late.zxid.Epoch() == 2, "the late write was not left to the next leader")
		w.run(initTime)
		w.require(!leader.serves(), "the leader has come out of retirement")
	})
}

func TestALeaderThatCannotCommitRetiresAtItsLimit(t *testing.T) {
	playSeeds(t, plainSetup(3), func(w *world) {
		leader, _, _ := w.threeServing()
		c := w.join(leader)
		w.stallDisks(true)
		k := c.do(create("/a", "", proto.Persistent))
		w.run(tick / 8)
		w.require(w.runUntil(tick+time.Millisecond, leader.retire(tick)), "the leader has not retired in time")
		w.await("the client to lose the connection", func() bool { return k.lost })
	})
}

func TestARetiredStandaloneServerTurnsClientsAway(t *testing.T) {
	s := plainSetup(1)
	s.standalone = true
	playSeeds(t, s, func(w *world) {
		w.server(1).active, w.ledger.epochs[0] = quorum.Alone(1), &epoch{leader: 1}
		alone, c := startAlone(w)
		w.await("the server to retire", alone.retire(tick))
		c.connect(alone)
		w.await("the refusal", func() bool { return c.conn == nil })
	})
}
