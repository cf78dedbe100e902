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

// An index finds the watchers of a path. A large map that has emptied is let go, since
// Go's do not shrink. A small one stays: making it anew would hold the lock far longer.
type index[W comparable] struct {
	mu     sync.Mutex
	byKind [4]map[string]set[W]
	large  Kinds

	// lengths counts recursive watches by the length of their paths. No other
	// ancestor is looked up.
	lengths map[int]int
	_       [8]byte // fills a cache line
}

// A set needs no map of its own while it has one watcher, as most do.
type set[W comparable] struct {
	only W
	many *crowd[W]
}

type crowd[W comparable] struct {
	members map[W]struct{}
	left    int // how many have been removed from this map
}

// remove moves the last few members to a map of their size, and reports whether there are any.
func (c *crowd[W]) remove(w W) bool {
	delete(c.members, w)
	if c.left++; len(c.members) > 0 && c.left > slotsPerWatch*len(c.members) {
		c.members, c.left = maps.Collect(maps.All(c.members)), 0
	}
	return len(c.members) > 0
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
		if put(sets, path, set[W]{only: w}); len(*sets) > smallMap {
			x.large |= kind
		}
	case s.many == nil:
		(*sets)[path] = set[W]{many: &crowd[W]{members: map[W]struct{}{s.only: {}, w: {}}}}
	default:
		s.many.members[w] = struct{}{}
	}
	if kind == Recursive {
		put(&x.lengths, len(path), x.lengths[len(path)]+1)
	}
}

// remove takes a watch that is there.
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
		if x.lengths[len(path)]--; x.lengths[len(path)] == 0 {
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
		return slices.AppendSeq(to, maps.Keys(s.many.members))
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

func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

func drop[K comparable, V any](m *map[K]V, key K) {
	if delete(*m, key); len(*m) == 0 {
		*m = nil
	}
}
