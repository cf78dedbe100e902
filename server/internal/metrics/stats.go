// Package metrics holds what a server measures, and names it as Apache does.
package metrics

import (
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Stats is what the parts of one server count as they work.
type Stats struct {
	Connections     atomic.Int64
	Outstanding     atomic.Int64 // requests read and not yet answered
	PacketsReceived atomic.Int64
	PacketsSent     atomic.Int64

	ConnectionsRejected atomic.Int64
	SessionlessExpired  atomic.Int64
	SessionsExpired     atomic.Int64
	AuthFailed          atomic.Int64
	LargeRequests       atomic.Int64
	StaleRequests       atomic.Int64
	ThrottleWaits       atomic.Int64
	DigestMismatches    atomic.Int64
	Unrecoverable       atomic.Int64

	SnapshotErrors, SnapshotsLimited atomic.Int64
	RestoreErrors, RestoresLimited   atomic.Int64

	// Times are in milliseconds.
	Latency         Summary
	FsyncTime       Summary
	SnapshotTime    Summary
	RestoreTime     Summary
	LoadTime        Summary
	ElectionTime    Summary
	PendingSessions Summary
}

// A Summary describes a series of values.
type Summary struct {
	mu     sync.Mutex
	totals Totals
	recent [128]float64 // for the median
	next   int
}

// Totals describe all the values of a Summary, but Median only the recent ones.
type Totals struct {
	Count                 int64
	Sum, Min, Max, Median float64
}

// Average returns the mean, or 0 if there is no value.
func (t Totals) Average() float64 { return t.Sum / float64(max(t.Count, 1)) }

// Add records that value was seen n times.
func (s *Summary) Add(value float64, n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := &s.totals
	if t.Count == 0 {
		t.Min = value
	}
	t.Count += int64(n)
	t.Sum += value * float64(n)
	t.Min, t.Max = min(t.Min, value), max(t.Max, value)
	s.recent[s.next%len(s.recent)] = value
	s.next++
}

// AddTime records that n things took d each.
func (s *Summary) AddTime(d time.Duration, n int) { s.Add(float64(d)/float64(time.Millisecond), n) }

// Totals returns the state of s. Without any value the median is NaN.
func (s *Summary) Totals() Totals {
	s.mu.Lock()
	t, recent := s.totals, slices.Clone(s.recent[:min(s.next, len(s.recent))])
	s.mu.Unlock()
	t.Median = math.NaN()
	if slices.Sort(recent); len(recent) > 0 {
		t.Median = recent[len(recent)/2]
	}
	return t
}
