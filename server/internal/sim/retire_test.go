package sim

import (
	"testing"
	"time"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// retire returns a test of whether the server has retired.
func (s *server) retire(limit time.Duration) func() bool {
	asked, done := false, false
	p := s.process
	p.post(func() {
		p.replica.Retire(limit, func() { done = true })
		asked = true
	})
	s.world.await("the request to retire", func() bool { return asked })
	return func() bool { return done }
}

func (w *world) stallDisks(on bool) {
	for _, s := range w.servers {
		s.diskStalled = on
	}
}

func TestARetiringLeaderAnswersWhatItHasProposedAndTakesNoMore(t *testing.T) {
	s := plain(3)
	s.windowBytes = 1 // So that one proposal is sent, and the other deferred.
	tell(t, s, func(w *world) {
		leader, a, b := w.threeServing()
		near, far := w.join(leader), w.join(a)
		w.stallDisks(true)
		first, second := near.do(create("/near", "", proto.Persistent)), far.do(create("/far", "", proto.Persistent))
		w.run(tick / 8)
		retired := leader.retire(tick)
		late := far.do(create("/late", "", proto.Persistent))
		w.run(tick / 8)
		w.demand(!retired(), "it has retired with writes pending")

		w.stallDisks(false)
		w.await("it to retire", retired)
		w.serve(a, b)
		w.demand(first.done && second.done && late.lost, "the proposed writes, and only those, are to be answered")
		far.rejoin(b)
		w.demand(far.sees("/near") && far.sees("/far") && !far.sees("/late"), "the tree is not what the replies said")
		w.run(initTime)
		w.demand(!leader.serves(), "it has come out of retirement")
	})
}

func TestALeaderThatCannotCommitRetiresAtItsLimit(t *testing.T) {
	tell(t, plain(3), func(w *world) {
		leader, _, _ := w.threeServing()
		c := w.join(leader)
		w.stallDisks(true)
		k := c.do(create("/a", "", proto.Persistent))
		w.run(tick / 8)
		w.demand(w.runUntil(tick+time.Millisecond, leader.retire(tick)), "it has not retired in time")
		w.await("its client to lose the connection", func() bool { return k.lost })
	})
}

func TestARetiredStandaloneServerTurnsClientsAway(t *testing.T) {
	s := plain(1)
	s.standalone = true
	tell(t, s, func(w *world) {
		w.server(1).active, w.ledger.epochs[0] = quorum.Alone(1), &epoch{leader: 1}
		alone, c := startAlone(w)
		w.await("it to retire", alone.retire(tick))
		c.connect(alone)
		w.await("the refusal", func() bool { return c.conn == nil })
	})
}
