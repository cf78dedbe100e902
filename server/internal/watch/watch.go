// Package watch records who waits for which change.
package watch

import (
	"hash/maphash"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// Kinds is a set of kinds of watch. On one path they are independent.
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

// counted follows Apache, which has one table for data and one for children, and
// counts a connection once per path in each.
func (k Kinds) counted() int {
	return int(min(k&(Data|Persistent|Recursive), 1) + min(k&(Child|Persistent), 1))
}

// shards keeps reads that set watches from waiting for each other.
const shards = 64

// A Table holds the watches of all connections, each of which is one W. A
// group's lock is taken before an index's.
type Table[W comparable] struct {
	limits Limits
	seed   maphash.Seed
	weight atomic.Int64

	groups    [shards]group[W] // by watcher
	indexes   [shards]index[W] // by path
	recursive index[W]
}

type group[W comparable] struct {
	mu       sync.Mutex
	watchers map[W]*watcher
	count    int
	_        [40]byte // fills a cache line
}

type watcher struct {
	paths  map[string]Kinds
	weight int
	peak   int // the most paths that it has had
	vacant int // the weight of the room that they have left in the map
}

// Limits bound the watches of each W, and of all together.
type Limits struct{ Each, All int }

const (
	// When others have used up Limits.All, a W may still have a modest number, from
	// a reserve of a quarter as many again.
	modest     = 100
	minReserve = 10_000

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

// allows judges the weight of one watcher, and that of all.
func (l Limits) allows(own int, total int64) bool {
	over := total - int64(l.All)
	return own <= l.Each && (over <= 0 || own <= modest && over <= int64(max(l.All/4, minReserve)))
}

// weighVacancies counts the room that removed watches have left, since Go's maps do
// not shrink. Otherwise each connection could keep the memory of all the watches
// that it once had.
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

// Add sets a watch of one kind, unless w has too many.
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

// Remove takes kinds off path, and reports whether w had any of them.
func (t *Table[W]) Remove(w W, path string, kinds Kinds) bool {
	g := t.lockGroup(w)
	defer g.mu.Unlock()
	return t.remove(g, w, path, kinds)
}

// RemoveAll forgets w. It lets others have the lock meanwhile.
func (t *Table[W]) RemoveAll(w W) {
	g := t.lockGroup(w)
	defer g.mu.Unlock()
	for removed := 0; g.watchers[w] != nil; { // A range may miss what is added during it.
		for path := range g.watchers[w].paths {
			t.remove(g, w, path, Any)
			if removed++; removed%listChunk == 0 {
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
	if g.count += left.counted() - had.counted(); left != 0 {
		own.paths[path] = left
	} else if delete(own.paths, path); len(own.paths) == 0 {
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

// Trigger appends to fired each watcher of the change, once, and uses up the
// one-shot watches among them.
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

// listChunk is how many paths are gone through under one hold of a lock.
const listChunk = 256

// DataWatches yields the watches of Apache's table for data, in no order. It
// holds no lock while it yields, so one that is set or fired meanwhile may be
// left out, or come twice.
func (t *Table[W]) DataWatches(yield func(W, string) bool) {
	for i := range t.groups {
		if !t.groups[i].dataWatches(yield) {
			return
		}
	}
}

func (g *group[W]) dataWatches(yield func(W, string) bool) bool {
	type entry struct {
		watcher W
		path    string
	}
	var chunk []entry
	looked := 0
	flush := func() bool {
		g.mu.Unlock()
		defer g.mu.Lock()
		for _, e := range chunk {
			if !yield(e.watcher, e.path) {
				return false
			}
		}
		if chunk = chunk[:0]; looked >= listChunk {
			runtime.Gosched() // Or the lock would be ours again before a waiter had woken.
		}
		return true
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	for w, own := range g.watchers { // A map may change between the steps of a range.
		for path, kinds := range own.paths {
			if kinds&^Child != 0 {
				chunk = append(chunk, entry{w, path})
			}
			if looked++; looked%listChunk == 0 && !flush() {
				return false
			}
		}
	}
	return flush()
}
