//go:build conformance

package mixed

import (
	"slices"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

// TestRollingSwap replaces a loaded Apache ensemble one server at a time, on the same directories, and goes back.
func TestRollingSwap(t *testing.T) {
	eachApache(t, func(t *testing.T, apache harness.Kind) {
		e := layOut(t, []harness.Kind{apache, apache, apache})
		start(t, e...)
		e.leader(t)
		l := startLoad(t, steady, e...)
		step(t, "to ZabKeeper", func(t *testing.T) { e.roll(t, l, harness.ZabKeeper, false) })
		step(t, "and back", func(t *testing.T) { e.roll(t, l, apache, false) })
		if apache != harness.Apache38 { // With 3.8 the writes would have to pause at every step; see sparing38.
			step(t, "to ZabKeeper, leaders first", func(t *testing.T) { e.roll(t, l, harness.ZabKeeper, true) })
			step(t, "and back, leaders first", func(t *testing.T) { e.roll(t, l, apache, true) })
		}
		l.finish(t)
		e.expectAgreement(t)
	})
}

// roll replaces the members one at a time. It takes the leader either last, as operators do, or as early as possible,
// so that both kinds vote in the same election.
func (e ensemble) roll(t *testing.T, l *load, to harness.Kind, leadersFirst bool) {
	for waiting := slices.Clone(e); len(waiting) > 0; {
		leader := e.leader(t)
		i := max(0, slices.IndexFunc(waiting, func(m *member) bool { return (m == leader) == leadersFirst }))
		m := waiting[i]
		waiting = slices.Delete(waiting, i, i+1)

		m.expectNoDigestMismatch(t)
		var deserted []*member
		if m == leader {
			deserted = slices.DeleteFunc(slices.Clone(e), func(other *member) bool { return other == m })
		}
		l.sparing38(t, deserted, func(writing bool) {
			m.stop(t)
			if writing {
				l.awaitProgress(t)
			}
			m.kind = to
			start(t, m)
		})
		open(t, m).close(t) // Apache says that it serves before it has applied what it missed.
		l.awaitProgress(t)
		t.Logf("%v has joined %v by %v", m, e.leader(t), m.synchronizations())
	}
}

// TestKillEachMember kills every member of a ZabKeeper ensemble in turn, and then whichever leads.
func TestKillEachMember(t *testing.T) {
	t.Parallel()
	e := layOut(t, slices.Repeat([]harness.Kind{harness.ZabKeeper}, 3))
	start(t, e...)
	e.leader(t)
	l := startLoad(t, flatOut, e...)
	crash := func(m *member) {
		m.Kill()
		l.awaitProgress(t)
		start(t, m)
		l.awaitProgress(t)
	}
	for range 3 {
		for _, m := range e {
			crash(m)
		}
		crash(e.leader(t))
	}
	l.finish(t)
	e.expectAgreement(t)
}
