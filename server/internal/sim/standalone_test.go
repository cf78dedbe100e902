package sim

import (
	"fmt"
	"maps"
	"testing"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// The cuts fall in the first start, in appends, in snapshots and in a purge.
func TestAStandaloneServerLosesNothingAcknowledgedToAPowerCut(t *testing.T) {
	s := plain(1)
	s.standalone, s.snapCount = true, 4
	atEveryFileCall(t, s, "remove snapshot", func(w *world, cut *powerCut) {
		alone := w.server(1)
		alone.active, w.ledger.epochs[0] = quorum.Alone(1), &epoch{leader: 1}
		cut.aimAt(alone)
		alone.start()
		w.writeUntil(alone, &cut.struck)
		if alone.onFileCall = nil; !cut.struck {
			w.demand(w.reached["snapshot"] >= 4, "too few snapshots were taken")
			alone.cutPower()
		}

		// Without epochs, the zxids of txns that were lost are used again.
		last := w.checkPowerCut(alone).Zxid
		w.demand(last >= w.ledger.committed, "an acknowledged write is lost")
		maps.DeleteFunc(w.ledger.txns, func(z proto.Zxid, _ []byte) bool { return z > last })
		w.serve(alone)
		w.checkSessions(alone)
		w.join(alone).create("/afterwards")
		w.converge()
	})
}

// writeUntil runs three clients to their end, unless the server stops first.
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
		if c.connect(s); !await(func() bool { return c.joined }) {
			return
		}
		bursts := [][]*call{
			{create("/"+c.name, c.name, proto.Ephemeral), multi(create("/a", c.name, proto.Persistent), create("/a/b", "", proto.Persistent))},
			{setData("/a/b", c.name), multi(remove("/a/b"), remove("/a")), create("/s", c.name, proto.PersistentSequential)},
		}
		if i == 1 {
			bursts = append(bursts, []*call{{op: proto.OpCloseSession}})
		}
		for _, burst := range bursts {
			for _, k := range burst {
				c.do(k)
			}
			if !await(func() bool { return burst[len(burst)-1].done }) {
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

// checkSessions demands that exactly the sessions that are not closed can be
// resumed, and still own their ephemerals.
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
		w.demand(c.sees("/"+c.name) || c.acknowledged == 0, fmt.Sprint("the ephemeral of ", c, " is lost"))
		c.must(&call{op: proto.OpCloseSession})
	}
	w.demand(s.process.replica.Status().Counts.Ephemerals == 0, "an ephemeral has outlived its session")
}
