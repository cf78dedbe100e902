// Package load keeps a sample of what a server's clients have done in the last five minutes, and sums it by path and by session.
//
// It keeps a sample, and not the counts of the busiest paths or sessions, because any part of a sample can be summed
// afterwards. A million siblings that are read once each add up under their parent, and a million short sessions under
// their address. It reads no clock, and nothing but reports depends on it.
package load

import (
	"math"
	"math/bits"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// A Kind is a kind of load. Each has a sample of its own, so that a flood of one does not hide another.
type Kind uint8

// The kinds. Every member sees the last three alike, since they are txns. The others are its own clients'.
const (
	Read Kind = iota
	Refusal
	Event
	LocalSession

	Write
	GlobalSession
	ForeignRefusal // A write that came through another member. Its txn does not name a path.

	Kinds
)

const (
	// A window of up to Recent is summed from buckets of a second, and any up to Memory from longer buckets.
	Recent = 10 * time.Second
	Memory = 5 * time.Minute

	shortSpan, shortSamples = time.Second, 1024
	longSpan, longSamples   = 10 * time.Second, 512

	// countWeight is the number of bytes that make a request as likely to be sampled as a second request would.
	countWeight = 1024

	// maxPath is the longest path that is kept. A longer one counts for an ancestor.
	maxPath = 1024
)

// A Recorder holds the samples of one server. Any goroutine may use it, and its zero value is ready.
type Recorder [Kinds]Sampler

// A Sampler holds the sample of one Kind, by priority sampling (Duffield, Lund and Thorup). Each request has a priority,
// which is its weight divided by a random fraction. A bucket keeps all whose priority is above its threshold, and doubles
// that whenever it is full. So a light load is recorded exactly, and under a heavy one few requests get as far as the lock.
type Sampler struct {
	// These repeat the end and the threshold of the present short bucket, to be read without the lock.
	until     atomic.Int64
	threshold atomic.Uint64
	_         [48]byte // This keeps the lock out of their cache line.

	mu     sync.Mutex
	latest time.Duration
	short  [Recent/shortSpan + 1]bucket
	long   [Memory/longSpan + 1]bucket
}

// Add counts requests of one session on one path, which may be empty. It stands in for a random number with a hash of
// its arguments, so serial should differ between the calls for one session at one time.
func (s *Sampler) Add(now time.Duration, session proto.SessionID, serial int64, path string, count int, bytes int64) {
	if draw := Draw(now, session, serial); s.Wants(now, draw, count, bytes) {
		s.keep(sample{at: now, session: session, count: uint32(count), bytes: uint32(min(bytes, math.MaxUint32)), draw: draw}, path)
	}
}

// Wants reports whether Add would do anything. Reads would notice even the call of Add, so they ask this first, and it
// must stay short enough to be inlined.
func (s *Sampler) Wants(now time.Duration, draw uint32, count int, bytes int64) bool {
	return isAbove(weightOf(count, bytes), draw, s.threshold.Load()) || int64(now) >= s.until.Load()
}

// Draw returns the number that Add takes for random. It is never 0, which would be above every threshold.
func Draw(now time.Duration, session proto.SessionID, serial int64) uint32 {
	const golden = 0x9e3779b97f4a7c15 // The multiples of the golden ratio are spread as evenly as any can be.
	return uint32(uint64(serial+int64(session)+int64(now))*golden>>32) | 1
}

func weightOf(count int, bytes int64) uint64 { return uint64(count)*countWeight + uint64(bytes) }

// isAbove reports whether a weight, divided by the fraction draw/2³², is above a threshold.
func isAbove(weight uint64, draw uint32, threshold uint64) bool {
	scaled, _ := bits.Mul64(uint64(draw)<<32, threshold)
	return scaled < weight
}

func (s *Sampler) keep(x sample, path string) {
	if !strings.HasPrefix(path, "/") { // A read may name anything.
		path = ""
	} else if len(path) > maxPath {
		path = path[:max(strings.LastIndexByte(path[:maxPath], '/'), 1)]
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.latest = max(s.latest, x.at) // A request that has waited counts now, since its own bucket may be gone.
	x.at = s.latest
	short, long := bucketAt(s.short[:], shortSpan, x.at), bucketAt(s.long[:], longSpan, x.at)
	short.add(x, path, shortSamples)
	// The long bucket is offered only what is above the short one's threshold. It would not keep the rest, since it has less room.
	long.add(x, path, longSamples)
	if s.threshold.Load() != short.threshold { // A store would take the cache line from every other processor.
		s.threshold.Store(short.threshold)
	}
	if s.until.Load() != int64(short.until) {
		s.until.Store(int64(short.until))
	}
}

// bucketAt returns the bucket for a time, after emptying it if it was that of an earlier one.
func bucketAt(ring []bucket, span, at time.Duration) *bucket {
	b := &ring[int(at/span)%len(ring)]
	if until := at - at%span + span; b.until != until {
		*b = bucket{until: until, samples: b.samples[:0], paths: b.paths[:0]}
	}
	return b
}
