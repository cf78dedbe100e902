//go:build conformance

package continuity

import (
	"slices"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wiretest"
)

// writers are clients that go on to the next member when they lose their connection.
type writers []*wiretest.Writer

// startWriters starts one on each member.
func (e ensemble) startWriters() (all writers) {
	for i := range e.Ensemble {
		var addrs []string
		for _, s := range slices.Concat(e.Ensemble[i:], e.Ensemble[:i]) {
			addrs = append(addrs, s.Addr)
		}
		w, err := wiretest.StartWriter(16, addrs...)
		harness.Check(e.t, err)
		e.t.Cleanup(func() { _ = w.Stop() }) // A test that gets to its end has checked the result.
		all = append(all, w)
	}
	all.awaitWrites(e.t)
	return all
}

func (all writers) awaitWrites(t *testing.T) {
	t.Helper()
	for _, w := range all {
		harness.Check(t, w.AwaitWrites())
	}
}

func (all writers) finish(t *testing.T) {
	t.Helper()
	all.awaitWrites(t)
	for _, w := range all {
		harness.Check(t, w.Stop())
	}
}

func TestARollingRestartLeavesNoRequestInDoubt(t *testing.T) {
	for _, l := range []layout{observerOfLeader, observerOfMaster} {
		t.Run(string(l), func(t *testing.T) {
			e := serve(t, l, harness.Config{})
			// Every member stops once, and two more turns make sure that leaders are among them.
			for turn := range len(e.Ensemble) + 2 {
				s := e.leader()
				if turn < len(e.Ensemble) {
					s = e.Ensemble[turn]
				}
				t.Logf("member %d stops, and %d leads", s.ID, e.leader().ID)
				all := e.startWriters()
				harness.Check(t, e.Lose(s, harness.Stopped))
				harness.Check(t, e.Regain(s, harness.Stopped, zabKeeper))
				all.finish(t)
				for i, w := range all {
					tally, reconnects := w.Tally(), 0
					if e.Ensemble[i] == s {
						reconnects = 1
					}
					if tally.Reconnects != reconnects || tally.Unanswered > 0 {
						t.Fatalf("the client of member %d saw %+v, want %d reconnects and no write unanswered", i+1, tally, reconnects)
					}
				}
			}
			e.wantNoDigestMismatch()
		})
	}
}
