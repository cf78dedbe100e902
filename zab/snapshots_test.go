package zab

import (
	"testing"

	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// A sizedState has the sizes that a test gives it.
type sizedState struct {
	summedState
	now, loaded Size
}

func (s *sizedState) Size() Size       { return s.now }
func (s *sizedState) LoadedSize() Size { return s.loaded }

// scheduled returns a Node that serves a state, with the limits of o.
func scheduled(o Options, state State) *Node {
	o.Membership = quorum.Alone(1)
	n := NewNode(o, Recovered{History: NewHistory(0, 0)}, state)
	n.status.Role = Leading
	return n
}

// txnsUntilSnapshot applies txns of one length, each of which changes the state's size by growth.
func txnsUntilSnapshot(t *testing.T, n *Node, length int, growth Size) int {
	t.Helper()
	state, bytes := n.state.(*sizedState), make([]byte, length)
	for txns := 1; txns < 100_000; txns++ {
		n.history.Replayed(Txn{n.history.Last() + 1, bytes})
		state.now = Size{state.now.Count + growth.Count, state.now.Bytes + growth.Bytes}
		n.snapshotIfDue()
		if _, ok := n.Next().(*TakeSnapshot); ok {
			n.SnapshotStored()
			return txns
		}
	}
	t.Fatal("no snapshot becomes due")
	return 0
}

func TestWhenASnapshotIsDue(t *testing.T) {
	defaults := Options{SnapCount: 100, SnapBytes: 1 << 20, DefaultSnapCount: true, DefaultSnapBytes: true}
	count := func(txns int64) Options { o := defaults; o.SnapCount, o.DefaultSnapCount = txns, false; return o }
	size := func(bytes int64) Options { o := defaults; o.SnapBytes, o.DefaultSnapBytes = bytes, false; return o }
	small, large := Size{10, 2000}, Size{1000, 200_000}
	const least, most = minLogRatio, maxLogRatio
	for name, c := range map[string]struct {
		options  Options
		state    Size
		length   int
		growth   Size
		from, to float64
	}{
		"a small tree keeps the default count":    {defaults, small, 100, Size{}, 50, 100},
		"a small tree keeps the default size":     {defaults, small, 1 << 16, Size{}, 8, 16},
		"short txns outnumber the znodes":         {defaults, large, 10, Size{}, 1000 * least, 1000 * most},
		"long txns outweigh the snapshot":         {defaults, large, 1000, Size{}, 200 * least, 200 * most},
		"but no sooner than by the defaults":      {defaults, large, 10_000, Size{}, 50, 100},
		"the default size waits too":              {defaults, Size{1000, 100 << 16}, 1 << 16, Size{}, 100 * least, 100 * most},
		"a tree that only grows":                  {defaults, large, 200, Size{1, 200}, 1000 * least, 1000 * most},
		"a tree that shrinks":                     {defaults, large, 10, Size{-1, -200}, 1000 * least / (1 + least), 1000 * most / (1 + most)},
		"a count that is set":                     {count(100), large, 10, Size{}, 50, 100},
		"a high count is not cut short":           {count(8000), large, 10, Size{}, 4000, 8000},
		"a high count leaves the default size":    {count(8000), large, 1 << 10, Size{}, 512, 1024},
		"a size that is set":                      {size(4000), large, 10, Size{}, 200, 400},
		"no size limit leaves the count to adapt": {size(0), large, 10, Size{}, 1000 * least, 1000 * most},
	} {
		seen := map[int]bool{}
		for seed := range uint64(10) {
			c.options.Seed = seed
			txns := txnsUntilSnapshot(t, scheduled(c.options, &sizedState{now: c.state, loaded: c.state}), c.length, c.growth)
			if float64(txns) < c.from || float64(txns) > c.to+1 {
				t.Errorf("%s: due after %d txns, not after %.0f to %.0f", name, txns, c.from, c.to)
			}
			seen[txns] = true
		}
		if len(seen) < 3 {
			t.Errorf("%s: ten members take their snapshots after %v txns", name, seen)
		}
	}
}

func TestTheScheduleCountsFromTheLastSnapshot(t *testing.T) {
	o := Options{SnapCount: 2, DefaultSnapCount: true}
	sized := func(znodes int64) Size { return Size{znodes, 200 * znodes} }
	n := scheduled(o, &sizedState{now: sized(1900), loaded: sized(1000)})
	expect := func(when string, replayed int, znodes int64) {
		t.Helper()
		for range replayed {
			n.history.Replayed(txnAt(n.history.Last() + 1))
		}
		ratio := float64(replayed+txnsUntilSnapshot(t, n, 10, sized(1))) / float64(znodes)
		if ratio < minLogRatio || ratio > maxLogRatio+0.01 {
			t.Errorf("%s: the log has %.2f txns for each of %d znodes", when, ratio, znodes)
		}
	}
	expect("after a restart", 800, 1000)
	expect("after a snapshot", 0, n.state.Size().Count)
	n.replaceState(&sizedState{now: sized(9000), loaded: sized(9000)}, NewHistory(0, 0))
	for n.Next() != nil {
	}
	expect("after a SNAP", 0, 9000)
}
