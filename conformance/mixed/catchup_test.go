//go:build conformance

package mixed

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

// The third voter in this test is there only to make a quorum. Its id is the lowest, so that it never leads.
func TestEachKindLeadsTheOther(t *testing.T) {
	eachApache(t, func(t *testing.T, apache harness.Kind) {
		// These settings make Apache send a DIFF only from the last 500 txns in its memory, and not from its log files.
		e := layOut(t, []harness.Kind{harness.ZabKeeper, harness.ZabKeeper, apache}, "snapshotSizeFactor=-1")
		third, learner, leader := e[0], e[1], e[2]
		start(t, third, leader)
		start(t, learner)
		for range 2 {
			e.expectLeader(t, leader)
			step(t, fmt.Sprintf("%s leads %s", leader.kind, learner.kind), func(t *testing.T) {
				checkClients(t, learner, leader)
				step(t, "expiry", func(t *testing.T) { checkExpiry(t, learner) })
				step(t, "DIFF", func(t *testing.T) { e.checkDiff(t, learner, leader) })
				step(t, "SNAP", func(t *testing.T) { e.checkSnap(t, learner, leader, third) })
			})
			step(t, fmt.Sprintf("%s sends %s a TRUNC", learner.kind, leader.kind), func(t *testing.T) {
				e.checkTrunc(t, leader, learner, third)
			})
			leader, learner = learner, leader
		}
	})
}

// Each time the learner misses more than the 16 MiB of txns that its leader keeps in memory.
func TestAMemberTakesTheLogUnderLoadUnlessASnapIsLess(t *testing.T) {
	const nodes, size = 30, 1_000_000
	e := layOut(t, []harness.Kind{harness.ZabKeeper, harness.ZabKeeper, harness.ZabKeeper})
	start(t, e...)
	leader := e.leader(t)
	learner, third := e[leader.id%3], e[(leader.id+1)%3]
	s := open(t, leader)
	root := newRoot(t, s)
	for i := range nodes {
		s.do(t, wire.Create(fmt.Sprint(root, "/", i), make([]byte, size), wire.Persistent))
	}
	for _, c := range []struct {
		way    string
		missed int
	}{{"DIFF", 20}, {"SNAP", 35}} {
		e.expectAgreement(t)
		learner.Kill()
		for i := range c.missed {
			s.do(t, wire.SetData(fmt.Sprint(root, "/", i%nodes), slices.Repeat([]byte{byte(c.missed)}, size)))
		}
		l := startLoad(t, flatOut, leader, third)
		start(t, learner)
		l.finish(t)
		learner.expectSynchronized(t, c.way)
	}
	e.expectAgreement(t)
	harness.Equal(t, "DIFFs from the log", strings.Count(leader.Log(), `"from_log":true`), 1)
}

// The learner ends at the worst moment: it has logged a txn of a later epoch, and currentEpoch is still the old one.
// A directory under that name makes it stop there.
func TestApacheStartsAfterACatchUpHasBrokenOffInALaterEpoch(t *testing.T) {
	eachApache(t, func(t *testing.T, apache harness.Kind) {
		e := layOut(t, []harness.Kind{apache, harness.ZabKeeper, harness.ZabKeeper})
		learner, others := e[0], e[1:]
		learner.kind = harness.ZabKeeper
		killAll := func() {
			for _, m := range e {
				m.Kill()
			}
		}
		start(t, e...)
		killAll()
		start(t, others...)
		newRoot(t, open(t, others[0]))
		killAll()

		harness.Check(t, learner.Launch(harness.ZabKeeper))
		harness.Await(t, "the learner to load", func() bool { return strings.Contains(learner.Log(), "looking for a leader") })
		current, kept := filepath.Join(learner.DataDir, "version-2", "currentEpoch"), filepath.Join(learner.Dir, "currentEpoch")
		harness.Check(t, errors.Join(os.Rename(current, kept), os.Mkdir(current, 0o755)))
		start(t, others...)
		harness.WantExit(t, learner.Server, func(status int) bool { return status != 0 }, "currentEpoch")
		harness.Check(t, errors.Join(os.Remove(current), os.Rename(kept, current)))

		learner.kind = apache
		start(t, learner)
		harness.WantIn(t, learner.Log(), "currentEpoch.tmp found")
		e.expectAgreement(t)
	})
}

func (e ensemble) checkDiff(t *testing.T, learner, leader *member) {
	s := open(t, leader)
	root := newRoot(t, s)
	learner.Kill()
	for range 100 {
		s.do(t, wire.Create(root+"/missed-", nil, wire.Sequential))
	}
	start(t, learner)
	learner.expectSynchronized(t, "DIFF")
	e.expectAgreement(t)
}

// checkSnap leaves the learner so far behind that either kind of leader has to send a SNAP, and lets it join under
// load.
func (e ensemble) checkSnap(t *testing.T, learner, leader, third *member) {
	const nodes, size = 600, 30 << 10
	s := open(t, leader)
	root := newRoot(t, s)
	var create, rewrite, remove []wire.Request
	for i := range nodes {
		p := fmt.Sprint(root, "/", i)
		create = append(create, wire.Create(p, nil, wire.Persistent))
		rewrite = append(rewrite, wire.SetData(p, slices.Repeat([]byte{byte(i)}, size)))
		remove = append(remove, wire.Delete(p))
	}
	s.do(t, create...)
	harness.Check(t, harness.Poll(func() error {
		learner.Kill()
		s.do(t, rewrite...)
		l := startLoad(t, flatOut, leader, third)
		start(t, learner)
		l.finish(t)
		learner.expectSynchronized(t, "SNAP")
		e.expectAgreement(t)
		if leader.kind != harness.ZabKeeper && !learner.snapWasFuzzy(t) {
			return errors.New("nothing was committed while the snapshot was sent")
		}
		return nil
	}))
	learner.Kill() // What the learner stored on disk must be as complete as what it had in memory.
	start(t, learner)
	learner.expectSynchronized(t, "DIFF")
	e.expectAgreement(t)
	s.do(t, remove...)
}

// snapWasFuzzy reports whether txns were committed while the SNAP was sent. It relies on ZabKeeper storing a SNAP under
// the zxid of the last txn that was committed before the SNAP ended.
func (m *member) snapWasFuzzy(t *testing.T) bool {
	began := regexp.MustCompile(`"by":"SNAP".*"to":"0x(\w+)"`).FindStringSubmatch(m.Log())[1]
	stored := harness.Glob(t, m.DataDir, "version-2", "snapshot.*")
	t.Logf("the SNAP began at %s, and is stored as %s", began, filepath.Base(stored[len(stored)-1]))
	return !slices.ContainsFunc(stored, func(name string) bool { return filepath.Ext(name) == "."+began })
}

// checkTrunc has the leader log a write that no other member logs. The leader is then killed, and comes back to follow
// its successor.
func (e ensemble) checkTrunc(t *testing.T, leader, heir, third *member) {
	s := open(t, leader)
	root := newRoot(t, s)
	s.do(t, wire.Create(root+"/committed", nil, wire.Persistent))
	for _, m := range []*member{heir, third} {
		m.awaitLogged(t, root+"/committed") // With equal logs, the higher id will win.
		harness.Check(t, m.Freeze())
	}
	harness.Check(t, s.send(wire.Create(root+"/orphan", nil, wire.Persistent)))
	leader.awaitLogged(t, root+"/orphan")
	for _, m := range e {
		m.Kill()
	}

	// Nothing is written until the old leader is back. After a txn of the new epoch, either kind of leader would send a
	// SNAP and not a TRUNC.
	start(t, heir, third)
	e.expectLeader(t, heir)
	start(t, leader)
	leader.expectSynchronized(t, "TRUNC")
	s.moveTo(t, leader)
	s.do(t, wire.Exists(root+"/committed", false))
	s.expect(t, wire.Exists(root+"/orphan", false), wire.NoNode)
	e.expectAgreement(t)
	if leader.hasLogged(t, root+"/orphan") {
		t.Fatalf("%v still has the write in its log", leader)
	}
}

func (m *member) hasLogged(t *testing.T, path string) bool {
	return slices.ContainsFunc(harness.Glob(t, m.DataDir, "version-2", "log.*"), func(name string) bool {
		return strings.Contains(harness.ReadFile(t, name), path)
	})
}

func (m *member) awaitLogged(t *testing.T, path string) {
	t.Helper()
	harness.Check(t, harness.Poll(func() error {
		if !m.hasLogged(t, path) {
			return fmt.Errorf("%v has not logged %s", m, path)
		}
		return nil
	}))
}

// synchronizations reads from the running process's log how it caught up each time that it joined a leader.
func (m *member) synchronizations() (ways []string) {
	for line := range strings.Lines(m.Log()) {
		for way, apacheSays := range map[string]string{
			"DIFF": "Getting a diff from the leader", "TRUNC": "Truncating log to get in sync", "SNAP": "Getting a snapshot from leader",
		} {
			if strings.Contains(line, apacheSays) || strings.Contains(line, `"by":"`+way+`"`) && !strings.Contains(line, `"learner":`) {
				ways = append(ways, way)
			}
		}
	}
	return ways
}

// expectSynchronized checks that m has joined at its first try, in the given way.
func (m *member) expectSynchronized(t *testing.T, way string) {
	t.Helper()
	if got := m.synchronizations(); !slices.Equal(got, []string{way}) {
		t.Fatalf("%v has synchronized by %v, want %s", m, got, way)
	}
}
