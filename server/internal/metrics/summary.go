package metrics

import (
	"cmp"
	"sync"
	"time"
)

// Millis returns d in milliseconds, which is the unit of Apache's metrics.
func Millis(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// A Aggregate holds the count, sum and extremes of some values. It has no lock.
type Aggregate struct {
	Count         int64
	Sum, Min, Max float64
}

// add records that value was seen n times.
func (p *Aggregate) add(value float64, n int) {
	p.merge(Aggregate{int64(n), value * float64(n), value, value})
}

// merge adds the values of other.
func (p *Aggregate) merge(other Aggregate) {
	if other.Count == 0 {
		return
	}
	if p.Count == 0 || other.Min < p.Min {
		p.Min = other.Min
	}
	if p.Count == 0 || other.Max > p.Max {
		p.Max = other.Max
	}
	p.Count += other.Count
	p.Sum += other.Sum
}

// Average returns the mean, or 0 if there is no value.
func (p Aggregate) Average() float64 { return p.Sum / float64(max(p.Count, 1)) }

// A Batch holds the values that one goroutine gathers for a Summary. It has no lock, and reuses its
// memory.
type Batch struct{ runs []run }

// Add records that value was seen n times.
func (b *Batch) Add(value float64, n int) {
	if last := len(b.runs) - 1; last >= 0 && b.runs[last].value == value {
		b.runs[last].count += int64(n)
	} else {
		b.runs = append(b.runs, run{value, int64(n)})
	}
}

// Clear forgets the values.
func (b *Batch) Clear() { b.runs = b.runs[:0] }

// A Summary describes a series of values. Any goroutine may use it.
type Summary struct {
	mu     sync.Mutex
	series series
}

// Merge records the values of b.
func (s *Summary) Merge(b *Batch) {
	if len(b.runs) == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.series.merge(b)
}

// Take moves the values of b into s.
func (s *Summary) Take(b *Batch) {
	s.Merge(b)
	b.Clear()
}

// Add records that value was seen n times.
func (s *Summary) Add(value float64, n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.series.add(run{value, int64(n)})
}

// AddTime records that n things took d each.
func (s *Summary) AddTime(d time.Duration, n int) { s.Add(Millis(d), n) }

// Totals returns the state of s, without starting a new period for the quantiles.
func (s *Summary) Totals() Totals { return s.totals(0) }

func (s *Summary) totals(now time.Duration) Totals {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.series.totals(now)
}

func (s *Summary) reset() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.series = series{}
}

// Sizes are the last, least and greatest of some lengths. All are -1 before any.
type Sizes struct {
	last, least, most int64 // Each is the length plus 1, so that 0 means none.
}

// Add records a length.
func (s *Sizes) Add(length int64) { s.merge(Sizes{length + 1, length + 1, length + 1}) }

func (s *Sizes) merge(later Sizes) {
	if later.last != 0 {
		*s = Sizes{later.last, min(cmp.Or(s.least, later.least), later.least), max(s.most, later.most)}
	}
}

// Get returns the three lengths.
func (s Sizes) Get() (last, least, most int64) { return s.last - 1, s.least - 1, s.most - 1 }

// Bounds are the upper ends of a Histogram's buckets, in seconds.
var Bounds = [...]float64{.0001, .00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10}

// A Histogram counts times by their length. It has no lock.
type Histogram struct {
	Buckets [len(Bounds) + 1]uint64 // not cumulative; the last has no bound
	Seconds float64
}

func (h *Histogram) add(d time.Duration, n int) {
	seconds, i := d.Seconds(), 0
	for i < len(Bounds) && seconds > Bounds[i] {
		i++
	}
	h.Buckets[i] += uint64(n)
	h.Seconds += seconds * float64(n)
}
