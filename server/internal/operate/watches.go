package operate

import (
	"cmp"
	"context"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/control"
	"github.com/zabkeeper/zabkeeper/server/internal/load"
)

// This file has the questions about one member's watches. Each goes through all of them once, in bounded memory.

const (
	askMostWatched = "most_watched"
	askWatches     = "watches"

	// watchSample is the number of watches from which a member tells its most watched subtrees.
	watchSample = 1 << 16
	// spareRows are counted beyond those that are shown, since the sample may rank them wrongly.
	spareRows = 100
	// maxEstimates bounds the subtrees that are made of the sample, whose paths may be very deep.
	maxEstimates = 4 * watchSample
)

// eachWatch calls visit for the watches within top, until ctx ends.
func (s *Service) eachWatch(ctx context.Context, top string, visit func(id proto.SessionID, path string, watches int64)) error {
	looked := 0
	s.Replica.Frontend().AllWatches(func(id proto.SessionID, path string, watches int) bool {
		if top == "/" || load.Within(path, top) {
			visit(id, path, int64(watches))
		}
		looked++
		return looked%4096 != 0 || ctx.Err() == nil
	})
	return context.Cause(ctx)
}

// mostWatched estimates the watches of the subtrees that have the most.
func (s *Service) mostWatched(ctx context.Context, _ *Call, q control.UsageQuery) (map[string]int64, error) {
	var sample []string
	var seen int64
	err := s.eachWatch(ctx, q.Path, func(_ proto.SessionID, path string, watches int64) {
		for range watches {
			if seen++; len(sample) < watchSample {
				sample = append(sample, path)
			} else if i := rand.Int64N(seen); i < watchSample {
				sample[i] = path
			}
		}
	})
	// It goes level by level, so that the deepest subtrees are those left out if there are too many.
	counts := map[string]int64{}
	sampled := int64(len(sample))
	sample = slices.DeleteFunc(sample, func(path string) bool { return !load.Within(path, q.Path) })
	ends := slices.Repeat([]int{len(q.Path)}, len(sample))
	for depth, more := 0, true; depth < q.Depth && more && len(counts) < maxEstimates; depth++ {
		more = false
		for i, path := range sample {
			if ends[i] < min(len(path), maxRowPath) {
				subtree := load.Cut(path, path[:ends[i]], 1)
				if ends[i], more = len(subtree), true; len(subtree) <= maxRowPath {
					counts[subtree]++
				}
			}
		}
	}
	most := map[string]int64{}
	for _, path := range mostOf(counts, control.MaxRows+spareRows) {
		most[path] = counts[path] * seen / sampled
	}
	return most, err
}

// mostOf returns the paths that have the highest counts.
func mostOf(counts map[string]int64, limit int) []string {
	paths := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b)) })
	return paths[:min(len(paths), limit)]
}

// A pathHash stands for a path in a question, which has no room for a thousand long ones. It is FNV-1a, because that
// gives the hashes of all of a path's ancestors on the way to its own.
type pathHash uint64

func (h pathHash) add(text string) pathHash {
	for i := range len(text) {
		h = (h ^ pathHash(text[i])) * 0x100000001b3
	}
	return h
}

type watchesQuery struct {
	Top      string     `json:"top"`
	Subtrees []pathHash `json:"subtrees"`
	Longest  int        `json:"longest"` // The length of the longest of their paths.
}

type watchCounts struct {
	BySubtree map[pathHash]int64        `json:"by_subtree"`
	BySession map[proto.SessionID]int64 `json:"by_session"`
}

// countWatches counts the watches in some subtrees exactly, and those of each session within the top one.
func (s *Service) countWatches(ctx context.Context, _ *Call, q watchesQuery) (watchCounts, error) {
	counts := watchCounts{BySubtree: map[pathHash]int64{}, BySession: map[proto.SessionID]int64{}}
	for _, subtree := range q.Subtrees {
		counts.BySubtree[subtree] = 0
	}
	top := pathHash(0).add(q.Top)
	err := s.eachWatch(ctx, q.Top, func(id proto.SessionID, path string, watches int64) {
		counts.BySession[id] += watches
		counts.BySubtree[top] += watches
		if !load.Within(path, q.Top) { // A watch may be on what is no path at all.
			return
		}
		for end, hash := len(q.Top), top; end < min(len(path), q.Longest); {
			subtree := load.Cut(path, path[:end], 1)
			end, hash = len(subtree), hash.add(subtree[end:])
			if count, wanted := counts.BySubtree[hash]; wanted {
				counts.BySubtree[hash] = count + watches
			}
		}
	})
	return counts, err
}
