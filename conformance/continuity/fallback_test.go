//go:build conformance

package continuity

import (
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

// eachOlderKind runs a test for each kind of server that has no heartbeats and holds no connections.
func eachOlderKind(t *testing.T, test func(*testing.T, harness.Kind)) {
	for _, older := range []harness.Kind{harness.Apache39, harness.Release} {
		t.Run(string(older), func(t *testing.T) { test(t, older) })
	}
}

func TestBesideAnOlderMemberNothingIsLostAndAfterTheSwapNothingIsNoticed(t *testing.T) {
	eachOlderKind(t, func(t *testing.T, older harness.Kind) {
		e := prepare(t, votersOnly, harness.Config{})
		last := e.Ensemble[2]
		// Of two empty members, the one with the higher id leads.
		harness.Check(t, e.Ensemble[1:].Start(zabKeeper, older))
		harness.Check(t, e.Ensemble[0].Start(zabKeeper))
		harness.Equal(t, "the leader", e.leader().ID, last.ID)

		// An older leader records no moves of sessions, so its followers cannot settle their writes in flight.
		all := e.startWriters()
		harness.Check(t, e.Lose(last, harness.Killed))
		e.leader(last)
		harness.Check(t, e.Regain(last, harness.Killed, older))
		all.finish(t)
		for i, w := range all {
			if w.Tally().Reconnects == 0 {
				t.Errorf("the client of member %d has kept its connection", i+1)
			}
		}

		// Either kind may win these elections. The frozen leader is given up only after syncLimit.
		all = e.startWriters()
		for _, how := range []harness.Loss{harness.Frozen, harness.Stopped, harness.Killed} {
			old, kind := e.leader(), zabKeeper
			if old == last {
				kind = older
			}
			t.Log("the loss:", how, "of", kind)
			harness.Check(t, e.Lose(old, how))
			e.leader(old)
			harness.Check(t, e.Regain(old, how, kind))
			all.awaitWrites(t)
		}

		harness.Check(t, e.Lose(last, harness.Stopped))
		harness.Check(t, e.Regain(last, harness.Stopped, zabKeeper))
		all.finish(t)
		e.loseLeader(harness.Frozen)
		e.loseLeader(harness.Killed)
		e.wantNoDigestMismatch()
	})
}
