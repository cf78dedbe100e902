// Package watch records which connection is waiting for which change of the tree.
package watch

import (
	"hash/maphash"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// Kinds is a set of kinds of watch. Watches of different kinds on one path are independent of each
// other.
type Kinds uint8

// The kinds.
const (
	Data Kinds = 1 << iota
	Child
	Persistent
	Recursive

	Any     = Data | Child | Persistent | Recursive
	oneShot = Data | Child
)

func (k Kinds) each(yield func(Kinds) bool) {
	for ; k != 0 && yield(k&-k); k &= k - 1 {
	}
}

// counted returns what these watches on one path add to watch_count. Apache has one table for data and
// one for children, and counts a connection once per path in each (DataTree.getWatchCount).
func (k Kinds) counted() int {
	return int(min(k&(Data|Persistent|Recursive), 1) + min(k&(Child|Persistent), 1))
}

// shards is the number of locks of each sort, so that reads that set watches rarely wait for each
// other.
const shards = 64

// A Table holds the watches of all connections. A value of W identifies a connection. A group's lock
// is always taken before an index's lock.
type Table[W comparable] struct {
	limits Limits
	seed   maphash.Seed
	weight atomic.Int64 // of all watches, to compare with Limits.All; see weightOf

	groups    [shards]group[W] // by watcher
	indexes   [shards]index[W] // by path
	recursive index[W]
}

// A group is one shard of the watchers, with the watches of each.
type group[W comparable] struct {
	mu       sync.Mutex
	watchers map[W]*watcher
	count    int
	_        [40]byte // fills a cache line
}

type watcher struct {
	paths  map[string]Kinds
	weight int
	peak   int // the most paths that the watcher has had at once
	vacant int // the weight of the empty slots that removed paths have left in the map
}

// Limits bound the watches of each connection, and of all connections together.
type Limits struct{ Each, All int }

const (
	// When other connections have used up Limits.All, a connection may still set up to reservePerWatcher watches.
	// They come from a reserve of a quarter of Limits.All, or of minReserve if that is more.
	reservePerWatcher = 100
	minReserve        = 10_000

	// slotsPerWatch empty slots of a map take about the memory of one watch.
	slotsPerWatch = 8
)

// NewTable returns an empty Table.
func NewTable[W comparable](limits Limits) *Table[W] {
	return &Table[W]{limits: limits, seed: maphash.MakeSeed()}
}

func (t *Table[W]) lockGroup(w W) *group[W] {
	g := &t.groups[maphash.Comparable(t.seed, w)%shards]
	g.mu.Lock()
	return g
}

func (t *Table[W]) indexOf(path string, kind Kinds) *index[W] {
	if kind == Recursive {
		return &t.recursive
	}
	return &t.indexes[maphash.String(t.seed, path)%shards]
}

// weightOf counts a long path as several watches, so that the limit bounds memory.
func weightOf(path string) int { return 1 + len(path)/256 }

// allows reports whether one watcher may have the weight own, while all together have total.
func (l Limits) allows(own int, total int64) bool {
	over := total - int64(l.All)
	return own <= l.Each && (over <= 0 || own <= reservePerWatcher && over <= int64(max(l.All/4, minReserve)))
}

// weighVacancies counts the empty slots that removed watches have left towards Limits.All, because
// Go's maps do not shrink. Otherwise each connection in turn could fill the table, remove all its
// watches but one, and keep the memory.
func (t *Table[W]) weighVacancies(own *watcher) {
	vacant := 0
	if len(own.paths) > 0 {
		own.peak = max(own.peak, len(own.paths))
		vacant = (own.peak - len(own.paths)) / slotsPerWatch
	}
	if vacant != own.vacant {
		t.weight.Add(int64(vacant - own.vacant))
		own.vacant = vacant
	}
}

// Add sets a watch of one kind. It returns false if that would exceed the Limits.
func (t *Table[W]) Add(w W, path string, kind Kinds) bool {
	g := t.lockGroup(w)
	defer g.mu.Unlock()
	own := g.watchers[w]
	if own == nil {
		own = &watcher{}
	}
	had, weight := own.paths[path], weightOf(path)
	if had&kind != 0 {
		return true
	}
	if total := t.weight.Add(int64(weight)); !t.limits.allows(own.weight+weight, total) {
		t.weight.Add(-int64(weight))
		return false
	}
	if own.weight == 0 {
		put(&g.watchers, w, own)
	}
	own.weight += weight
	put(&own.paths, path, had|kind)
	t.weighVacancies(own)
	g.count += (had | kind).counted() - had.counted()
	t.indexOf(path, kind).add(w, path, kind)
	return true
}

// Has reports whether w has any of kinds on path.
func (t *Table[W]) Has(w W, path string, kinds Kinds) bool {
	g := t.lockGroup(w)
	defer g.mu.Unlock()
	return g.watchers[w] != nil && g.watchers[w].paths[path]&kinds != 0
}

// Remove removes w's watches of the given kinds on path, and reports whether there were any.
func (t *Table[W]) Remove(w W, path string, kinds Kinds) bool {
	g := t.lockGroup(w)
	defer g.mu.Unlock()
	return t.remove(g, w, path, kinds)
}

// RemoveAll removes all of w's watches. It releases the lock now and then, so that a connection with
// very many does not hold up the others.
func (t *Table[W]) RemoveAll(w W) {
	g := t.lockGroup(w)
	defer g.mu.Unlock()
	for removed := 0; g.watchers[w] != nil; { // The inner range may miss a watch that is added during it.
		for path := range g.watchers[w].paths {
			t.remove(g, w, path, Any)
			removed++
			if removed%listChunk == 0 {
				g.mu.Unlock()
				runtime.Gosched()
				g.mu.Lock()
			}
		}
	}
}

func (t *Table[W]) remove(g *group[W], w W, path string, kinds Kinds) bool {
	own := g.watchers[w]
	if own == nil {
		return false
	}
	had := own.paths[path]
	if had&kinds == 0 {
		return false
	}
	for kind := range (had & kinds).each {
		own.weight -= weightOf(path)
		t.weight.Add(-int64(weightOf(path)))
		t.indexOf(path, kind).remove(w, path, kind)
	}
	left := had &^ kinds
	g.count += left.counted() - had.counted()
	if left != 0 {
		own.paths[path] = left
	} else {
		delete(own.paths, path)
	}
	if len(own.paths) == 0 {
		drop(&g.watchers, w)
	}
	t.weighVacancies(own)
	return true
}

// Count returns the number of watches.
func (t *Table[W]) Count() (count int) {
	for i := range t.groups {
		g := &t.groups[i]
		g.mu.Lock()
		count += g.count
		g.mu.Unlock()
	}
	return count
}

// Trigger appends to fired each connection that watches for the change, once each. It removes the
// one-shot watches that have fired.
func (t *Table[W]) Trigger(fired []W, event proto.EventType, path string) []W {
	if t.weight.Load() == 0 {
		return fired
	}
	once := Data
	switch event {
	case proto.NodeDeleted:
		once = oneShot
	case proto.NodeChildrenChanged:
		once = Child
	}
	start, x := len(fired), t.indexOf(path, once)
	fired = x.appendWatchers(fired, path, once)
	spent := slices.DeleteFunc(fired[start:], func(w W) bool { return !t.Remove(w, path, once) })
	fired = x.appendWatchers(fired[:start+len(spent)], path, Persistent)
	if event != proto.NodeChildrenChanged {
		fired = t.recursive.appendRecursive(fired, path)
	}
	if all := fired[start:]; len(all) > max(len(spent), 1) {
		return fired[:start+len(distinct(all))]
	}
	return fired
}

func distinct[W comparable](all []W) []W {
	seen := make(map[W]bool, len(all))
	return slices.DeleteFunc(all, func(w W) bool {
		again := seen[w]
		seen[w] = true
		return again
	})
}

// listChunk is how many paths are visited during one hold of a lock.
const listChunk = 256

// DataWatches yields every watch but the child watches, in no order. Those are the watches in Apache's
// table for data, which wchc and wchp list. It holds no lock while it yields, so a watch that is set
// or fired meanwhile may be left out or come twice.
func (t *Table[W]) DataWatches(yield func(W, string) bool) {
	t.All(func(w W, path string, kinds Kinds) bool { return kinds == Child || yield(w, path) })
}

// All is DataWatches for every watch. It yields each of a watcher's paths once, with its kinds of watch there.
func (t *Table[W]) All(yield func(W, string, Kinds) bool) {
	for i := range t.groups {
		if !t.groups[i].all(yield) {
			return
		}
	}
}

func (g *group[W]) all(yield func(W, string, Kinds) bool) bool {
	type entry struct {
		watcher W
		path    string
		kinds   Kinds
	}
	var chunk []entry
	looked := 0
	flush := func() bool {
		g.mu.Unlock()
		defer g.mu.Lock()
		for _, e := range chunk {
			if !yield(e.watcher, e.path, e.kinds) {
				return false
			}
		}
		chunk = chunk[:0]
		if looked >= listChunk {
			runtime.Gosched() // Otherwise we would take the lock again before a waiter had woken.
		}
		return true
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	for w, own := range g.watchers { // Go allows a map to change between the steps of a range.
		for path, kinds := range own.paths {
			chunk = append(chunk, entry{w, path, kinds})
			looked++
			if looked%listChunk == 0 && !flush() {
				return false
			}
		}
	}
	return flush()
}
