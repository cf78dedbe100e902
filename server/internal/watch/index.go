package watch

import (
	"maps"
	"math/bits"
	"slices"
	"strings"
	"sync"
)

// smallMap is how many entries Go keeps in a map's first and smallest allocation.
const smallMap = 8

// An index finds the watchers of a path. A large map is dropped once it is empty, because Go's maps do
// not shrink. A small map is kept, because making a new one for the next watch would hold the lock far
// longer.
type index[W comparable] struct {
	mu     sync.Mutex
	byKind [4]map[string]set[W]
	large  Kinds // the kinds whose map has grown beyond smallMap

	// lengths counts the recursive watches by the length of their paths, so that an ancestor of any
	// other length need not be looked up.
	lengths map[int]int
	_       [8]byte // fills a cache line
}

// A set is the watchers of one path. Most paths have a single watcher, and then the set needs no map.
type set[W comparable] struct {
	only W
	many *watcherSet[W]
}

// A watcherSet holds the members of a set that has had more than one.
type watcherSet[W comparable] struct {
	all  map[W]struct{}
	left int // how many have been removed from this map
}

// remove removes w, and reports whether any members remain. Once most members have left, it moves the
// rest to a smaller map.
func (c *watcherSet[W]) remove(w W) bool {
	delete(c.all, w)
	c.left++
	if len(c.all) > 0 && c.left > slotsPerWatch*len(c.all) {
		c.all, c.left = maps.Collect(maps.All(c.all)), 0
	}
	return len(c.all) > 0
}

func (x *index[W]) of(kind Kinds) *map[string]set[W] {
	return &x.byKind[bits.TrailingZeros8(uint8(kind))]
}

func (x *index[W]) add(w W, path string, kind Kinds) {
	x.mu.Lock()
	defer x.mu.Unlock()
	sets := x.of(kind)
	switch s, ok := (*sets)[path]; {
	case !ok:
		put(sets, path, set[W]{only: w})
		if len(*sets) > smallMap {
			x.large |= kind
		}
	case s.many == nil:
		(*sets)[path] = set[W]{many: &watcherSet[W]{all: map[W]struct{}{s.only: {}, w: {}}}}
	default:
		s.many.all[w] = struct{}{}
	}
	if kind == Recursive {
		put(&x.lengths, len(path), x.lengths[len(path)]+1)
	}
}

// remove removes a watch, which must exist.
func (x *index[W]) remove(w W, path string, kind Kinds) {
	x.mu.Lock()
	defer x.mu.Unlock()
	sets := x.of(kind)
	if many := (*sets)[path].many; many == nil || !many.remove(w) {
		delete(*sets, path)
	}
	if len(*sets) == 0 && x.large&kind != 0 {
		*sets, x.large = nil, x.large&^kind
	}
	if kind == Recursive {
		x.lengths[len(path)]--
		if x.lengths[len(path)] == 0 {
			drop(&x.lengths, len(path))
		}
	}
}

func (x *index[W]) appendSet(to []W, path string, kind Kinds) []W {
	switch s, ok := (*x.of(kind))[path]; {
	case !ok:
		return to
	case s.many == nil:
		return append(to, s.only)
	default:
		return slices.AppendSeq(to, maps.Keys(s.many.all))
	}
}

// appendWatchers appends a watcher once for each of kinds that it has on path.
func (x *index[W]) appendWatchers(to []W, path string, kinds Kinds) []W {
	x.mu.Lock()
	defer x.mu.Unlock()
	for kind := range kinds.each {
		to = x.appendSet(to, path, kind)
	}
	return to
}

// appendRecursive appends a watcher once for each of its recursive watches that
// covers path.
func (x *index[W]) appendRecursive(to []W, path string) []W {
	x.mu.Lock()
	defer x.mu.Unlock()
	for ; len(x.lengths) > 0; path = path[:max(strings.LastIndexByte(path, '/'), 1)] {
		if x.lengths[len(path)] > 0 {
			to = x.appendSet(to, path, Recursive)
		}
		if path == "/" {
			break
		}
	}
	return to
}

// put sets an entry, and makes the map first if it is nil.
func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

// drop deletes an entry, and frees the map if that leaves it empty.
func drop[K comparable, V any](m *map[K]V, key K) {
	delete(*m, key)
	if len(*m) == 0 {
		*m = nil
	}
}
