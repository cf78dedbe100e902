package sim

import (
	"fmt"
	"maps"
	"testing"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// The power cuts fall in the first start, in appends to the log, in snapshots and in a purge.
func TestAStandaloneServerLosesNothingAcknowledgedToAPowerCut(t *testing.T) {
	s := plainSetup(1)
	s.standalone, s.snapCount = true, 4
	atEveryFileCall(t, s, "remove snapshot", func(w *world, cut *powerCut) {
		alone := w.server(1)
		alone.active, w.ledger.epochs[0] = quorum.Alone(1), &epoch{leader: 1}
		cut.arm(alone)
		alone.start()
		w.writeUntil(alone, &cut.happened)
		alone.onFileCall = nil
		if !cut.happened {
			w.require(w.reached["snapshot"] >= 4, "too few snapshots were taken")
			alone.cutPower()
		}

		// A standalone server has no epochs, so it uses the zxids of lost txns again. The ledger
		// has to forget those txns.
		last := w.checkPowerCut(alone).Zxid
		w.require(last >= w.ledger.committed, "an acknowledged write is lost")
		maps.DeleteFunc(w.ledger.txns, func(z proto.Zxid, _ []byte) bool { return z > last })
		w.serve(alone)
		w.checkSessions(alone)
		w.join(alone).create("/afterwards")
		w.converge()
	})
}

// writeUntil has three clients write, one after another, and then purges old files. It returns
// early once *stopped is true.
func (w *world) writeUntil(s *server, stopped *bool) {
	await := func(done func() bool) bool {
		w.await("the server", func() bool { return *stopped || done() })
		return !*stopped
	}
	if !await(s.serves) {
		return
	}
	for i := range 3 {
		c := w.newClient()
		c.connect(s)
		if !await(func() bool { return c.joined }) {
			return
		}
		batches := [][]*call{
			{create("/"+c.name, c.name, proto.Ephemeral), multi(create("/a", c.name, proto.Persistent), create("/a/b", "", proto.Persistent))},
			{setData("/a/b", c.name), multi(remove("/a/b"), remove("/a")), create("/s", c.name, proto.PersistentSequential)},
		}
		if i == 1 {
			batches = append(batches, []*call{{op: proto.OpCloseSession}})
		}
		for _, batch := range batches {
			for _, k := range batch {
				c.do(k)
			}
			if !await(func() bool { return batch[len(batch)-1].done }) {
				return
			}
		}
		if !await(func() bool { return len(s.process.tasks) == 0 }) {
			return
		}
	}
	s.process.disk.Purge(3)
	await(func() bool { return len(s.process.tasks) == 0 })
}

// checkSessions checks that the server has exactly the sessions that were not closed, that each can
// be resumed, and that each still owns its ephemeral.
func (w *world) checkSessions(s *server) {
	m := &w.ledger.model
	if got, want := s.process.replica.Status().Counts.Sessions, len(m.global)-len(m.closed); got != want {
		w.failf("%d sessions are back, want %d", got, want)
	}
	for _, c := range w.clients {
		if c.session == 0 || m.closed[c.session] {
			continue
		}
		c.rejoin(s)
		w.require(c.sees("/"+c.name) || c.acknowledged == 0, fmt.Sprint("the ephemeral of ", c, " is lost"))
		c.must(&call{op: proto.OpCloseSession})
	}
	w.require(s.process.replica.Status().Counts.Ephemerals == 0, "an ephemeral has outlived its session")
}
