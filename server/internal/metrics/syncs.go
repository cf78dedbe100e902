package metrics

import (
	"slices"
	"sync"
	"time"
)

// This file remembers the recent syncs of the log, and when the slow ones were. An average would hide a single one.

const (
	recentMinutes = 15
	maxSlowSyncs  = 8
)

// A Sync is one sync of the log.
type Sync struct {
	Took  time.Duration
	Ended time.Duration // By the server's monotonic clock.
}

// A SyncHistory has the recent syncs. Any goroutine may use it.
type SyncHistory struct {
	mu      sync.Mutex
	minutes [recentMinutes + 1]syncMinute // The one more is the minute that has begun.
	slow    []Sync
}

type syncMinute struct {
	number time.Duration
	times  series
	worst  Sync
}

// Add records a sync.
func (h *SyncHistory) Add(s Sync, isSlow bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	number := s.Ended / time.Minute
	m := &h.minutes[int(number)%len(h.minutes)]
	if m.number != number {
		*m = syncMinute{number: number}
	}
	m.times.add(run{Millis(s.Took), 1})
	if s.Took >= m.worst.Took {
		m.worst = s
	}
	if isSlow {
		h.slow = append(h.slow[max(len(h.slow)+1-maxSlowSyncs, 0):], s)
	}
}

// Recent returns the times of the last 15 minutes and the worst of them, and the last few slow syncs of any age, oldest first.
func (h *SyncHistory) Recent(now time.Duration) (times Totals, worst Sync, slow []Sync) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for i := range h.minutes {
		if m := &h.minutes[i]; m.times.Count > 0 && now/time.Minute-m.number <= recentMinutes {
			times.merge(m.times.Aggregate)
			times.recent = m.times.current.appendTo(times.recent)
			if m.worst.Took >= worst.Took {
				worst = m.worst
			}
		}
	}
	return times, worst, slices.Clone(h.slow)
}

// Latencies returns those of the requests that make no txn, and of those that do.
func (s *Stats) Latencies(now time.Duration) (reads, updates Totals) {
	r := s.lockRequests()
	defer r.mu.Unlock()
	return r.reads.totals(now), r.updates.totals(now)
}
