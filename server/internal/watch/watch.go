// Package watch records who waits for which change.
package watch

import (
	"runtime"
	"strings"
	"sync"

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

// A Table holds the watches of all connections, each of which is one W.
type Table[W comparable] struct {
	mu        sync.Mutex
	watchers  map[slot]map[W]struct{}
	watched   map[W]map[string]Kinds
	count     int
	recursive map[int]int // by the length of their paths; no other ancestor is looked up

	limits      Limits
	weight      map[W]int
	totalWeight int
}

type slot struct {
	path string
	kind Kinds
}

// Limits bound the watches of each W, and of all together.
type Limits struct{ Each, All int }

// modest is how many a W may have even when others have used up Limits.All.
const modest = 100

// NewTable returns an empty Table.
func NewTable[W comparable](limits Limits) *Table[W] {
	return &Table[W]{
		watchers: map[slot]map[W]struct{}{}, watched: map[W]map[string]Kinds{}, recursive: map[int]int{}, limits: limits, weight: map[W]int{},
	}
}

// weightOf counts a long path as several watches, so that the limit bounds memory.
func weightOf(path string) int { return 1 + len(path)/256 }

// Add sets a watch of one kind, unless w has too many.
func (t *Table[W]) Add(w W, path string, kind Kinds) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	had := t.watched[w][path]
	if had&kind != 0 {
		return true
	}
	own, total := t.weight[w]+weightOf(path), t.totalWeight+weightOf(path)
	if own > t.limits.Each || own > modest && total > t.limits.All {
		return false
	}
	t.weight[w], t.totalWeight = own, total
	if t.watched[w] == nil {
		t.watched[w] = map[string]Kinds{}
	}
	t.watched[w][path] = had | kind
	t.recount(path, had, had|kind)
	s := slot{path, kind}
	if t.watchers[s] == nil {
		t.watchers[s] = map[W]struct{}{}
	}
	t.watchers[s][w] = struct{}{}
	return true
}

// Has reports whether w has any of kinds on path.
func (t *Table[W]) Has(w W, path string, kinds Kinds) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.watched[w][path]&kinds != 0
}

// Remove takes kinds off path, and reports whether w had any of them.
func (t *Table[W]) Remove(w W, path string, kinds Kinds) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.remove(w, path, kinds)
}

// RemoveAll forgets w. It lets others have the lock meanwhile.
func (t *Table[W]) RemoveAll(w W) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for removed := 0; len(t.watched[w]) > 0; { // A range may miss what is added during it.
		for path := range t.watched[w] {
			t.remove(w, path, Any)
			if removed++; removed%listChunk == 0 {
				t.mu.Unlock()
				runtime.Gosched()
				t.mu.Lock()
			}
		}
	}
	delete(t.watched, w)
	delete(t.weight, w)
}

func (t *Table[W]) remove(w W, path string, kinds Kinds) bool {
	had := t.watched[w][path]
	if had&kinds == 0 {
		return false
	}
	for kind := Data; kind <= Recursive; kind <<= 1 {
		if s := (slot{path, kind}); had&kinds&kind != 0 {
			t.weight[w] -= weightOf(path)
			t.totalWeight -= weightOf(path)
			if delete(t.watchers[s], w); len(t.watchers[s]) == 0 {
				delete(t.watchers, s)
			}
		}
	}
	if left := had &^ kinds; left != 0 {
		t.watched[w][path] = left
	} else {
		delete(t.watched[w], path)
	}
	t.recount(path, had, had&^kinds)
	return true
}

// recount follows Apache, which has one table for data and one for children,
// and counts a connection once per path in each.
func (t *Table[W]) recount(path string, before, after Kinds) {
	change := func(of Kinds) int { return int(min(after&of, 1)) - int(min(before&of, 1)) }
	t.count += change(Data|Persistent|Recursive) + change(Child|Persistent)
	if by := change(Recursive); by != 0 {
		if t.recursive[len(path)] += by; t.recursive[len(path)] == 0 {
			delete(t.recursive, len(path))
		}
	}
}

// Count returns the number of watches.
func (t *Table[W]) Count() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.count
}

// Trigger appends to fired each watcher of the change, once, and uses up the
// one-shot watches among them.
func (t *Table[W]) Trigger(fired []W, event proto.EventType, path string) []W {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.count == 0 {
		return fired
	}
	kinds := Data | Persistent | Recursive
	switch event {
	case proto.NodeDeleted:
		kinds = Any
	case proto.NodeChildrenChanged:
		kinds = Child | Persistent
	}
	var room [4]map[W]struct{}
	sets := t.matching(room[:0], path, kinds)
	start := len(fired)
	for i, set := range sets {
		for w := range set {
			if !inAny(sets[:i], w) {
				fired = append(fired, w)
			}
		}
	}
	for _, w := range fired[start:] {
		t.remove(w, path, kinds&oneShot)
	}
	return fired
}

func (t *Table[W]) matching(sets []map[W]struct{}, path string, kinds Kinds) []map[W]struct{} {
	for kind := Data; kind <= Recursive; kind <<= 1 {
		if kinds&kind == 0 {
			continue
		}
		if set := t.watchers[slot{path, kind}]; set != nil {
			sets = append(sets, set)
		}
	}
	for kinds&Recursive != 0 && len(t.recursive) > 0 && path != "/" {
		path = path[:max(strings.LastIndexByte(path, '/'), 1)]
		if t.recursive[len(path)] == 0 {
			continue
		}
		if set := t.watchers[slot{path, Recursive}]; set != nil {
			sets = append(sets, set)
		}
	}
	return sets
}

func inAny[W comparable](sets []map[W]struct{}, w W) bool {
	for _, set := range sets {
		if _, ok := set[w]; ok {
			return true
		}
	}
	return false
}

// listChunk is how many paths are gone through under one hold of the lock.
const listChunk = 256

// DataWatches yields the watches of Apache's table for data, in no order. It
// holds no lock while it yields, so one that is set or fired meanwhile may be
// left out, or come twice.
func (t *Table[W]) DataWatches(yield func(W, string) bool) {
	type entry struct {
		watcher W
		path    string
	}
	var chunk []entry
	looked := 0
	flush := func() bool {
		t.mu.Unlock()
		defer t.mu.Lock()
		for _, e := range chunk {
			if !yield(e.watcher, e.path) {
				return false
			}
		}
		chunk = chunk[:0]
		runtime.Gosched() // Or the lock would be ours again before a waiter had woken.
		return true
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for w, paths := range t.watched { // A map may change between the steps of a range.
		for path, kinds := range paths {
			if kinds&^Child != 0 {
				chunk = append(chunk, entry{w, path})
			}
			if looked++; looked%listChunk == 0 && !flush() {
				return
			}
		}
	}
	flush()
}
