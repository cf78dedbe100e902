package load

import (
	"slices"
	"strings"
	"time"

	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// A Scope selects the requests that are summed.
type Scope struct {
	Window time.Duration
	Top    string // Only the requests on this subtree count. For the root, those without a path count too.
	Depth  int    // A path that is more levels below Top counts for its ancestor. With 0 none does.

	SessionsOnly bool // Nothing is summed by path.
}

// An Amount is an estimate of some requests.
type Amount struct {
	Count float64       `json:"n"`
	Bytes float64       `json:"b"`
	Idle  time.Duration `json:"i,omitempty"` // For a session, the time since the last of them.
	Below bool          `json:"d,omitempty"` // For a path, whether some are on its descendants.
}

// Sums are the requests of one Kind in a Scope. Members send them to each other.
type Sums struct {
	Count     float64                    `json:"count"`
	Sampled   bool                       `json:"sampled"`
	ByPath    map[string]Amount          `json:"by_path"`
	BySession map[proto.SessionID]Amount `json:"by_session"`
}

// Sum returns the Sums of every Kind.
func (r *Recorder) Sum(now time.Duration, in Scope) (all [Kinds]Sums) {
	for kind := range r {
		all[kind] = r[kind].sum(now, in)
	}
	return all
}

func (s *Sampler) sum(now time.Duration, in Scope) Sums {
	sums := Sums{ByPath: map[string]Amount{}, BySession: map[proto.SessionID]Amount{}}
	ring := s.short[:]
	if in.Window > Recent {
		ring = s.long[:]
	}
	for i := range ring {
		b, paths := s.copyOf(&ring[i], now-in.Window)
		sums.Sampled = sums.Sampled || b.threshold > 0
		for _, x := range b.samples {
			path := paths[:x.pathLength]
			paths = paths[x.pathLength:]
			if x.at >= now-in.Window && (in.Top == "/" || Within(path, in.Top)) {
				sums.add(&x, b.scale(&x), max(now-x.at, 0), path, in)
			}
		}
	}
	return sums
}

// copyOf holds the lock for one bucket only, since requests wait for it. It leaves out a bucket that has ended by since.
func (s *Sampler) copyOf(b *bucket, since time.Duration) (_ bucket, paths string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if b.until <= since {
		return bucket{}, ""
	}
	return bucket{threshold: b.threshold, samples: slices.Clone(b.samples)}, string(b.paths)
}

func (s *Sums) add(x *sample, scale float64, idle time.Duration, path string, in Scope) {
	count, bytes := scale*float64(x.count), scale*float64(x.bytes)
	s.Count += count
	was, known := s.BySession[x.session]
	if known {
		idle = min(idle, was.Idle)
	}
	s.BySession[x.session] = Amount{Count: was.Count + count, Bytes: was.Bytes + bytes, Idle: idle}
	if path == "" || in.SessionsOnly {
		return
	}
	row := path
	if in.Depth > 0 {
		row = Cut(path, in.Top, in.Depth)
	}
	if row != in.Top && isSequential(row) {
		row = Parent(row)
	}
	was = s.ByPath[row]
	s.ByPath[row] = Amount{Count: was.Count + count, Bytes: was.Bytes + bytes, Below: was.Below || row != path}
}

// isSequential reports whether a path ends as that of a sequential znode does.
func isSequential(path string) bool {
	const digits = 10
	return len(path) > digits && strings.Trim(path[len(path)-digits:], "0123456789") == ""
}
