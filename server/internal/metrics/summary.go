package metrics

import (
	"cmp"
	"math"
	"slices"
	"sync"
	"time"
)

// Quantiles are those of this many recent batches.
const summaryWindow, keyedWindow = 1024, 128

// Millis returns d in Apache's unit.
func Millis(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// A Part describes some values. It has no lock: one goroutine gathers a batch in
// it, and then merges that into a Summary.
type Part struct {
	Count         int64
	Sum, Min, Max float64
}

// Add records that value was seen n times.
func (p *Part) Add(value float64, n int) { p.Merge(Part{int64(n), value * float64(n), value, value}) }

// Merge adds the values of other.
func (p *Part) Merge(other Part) {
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
func (p Part) Average() float64 { return p.Sum / float64(max(p.Count, 1)) }

// Totals describe all the values of a series, and remember the recent batches.
type Totals struct {
	Part
	recent []batch
	next   int
}

type batch struct {
	mean  float64
	count int64
}

func (t *Totals) record(p Part, window int) {
	if p.Count == 0 {
		return
	}
	t.Merge(p)
	if b := (batch{p.Average(), p.Count}); len(t.recent) < window {
		t.recent = append(t.recent, b)
	} else {
		t.recent[t.next], t.next = b, (t.next+1)%window
	}
}

func (t Totals) clone() Totals { return Totals{Part: t.Part, recent: slices.Clone(t.recent)} }

// Quantiles takes each value of a batch to be that batch's mean. Without any
// value they are NaN.
func (t Totals) Quantiles(ranks ...float64) map[float64]float64 {
	slices.SortFunc(t.recent, func(a, b batch) int { return cmp.Compare(a.mean, b.mean) })
	var all int64
	for _, b := range t.recent {
		all += b.count
	}
	quantiles := map[float64]float64{}
	for _, rank := range ranks {
		value, below := math.NaN(), int64(0)
		for _, b := range t.recent {
			if value, below = b.mean, below+b.count; float64(below) >= rank*float64(all) {
				break
			}
		}
		quantiles[rank] = value
	}
	return quantiles
}

// A Summary describes a series of values. Any goroutine may use it.
type Summary struct {
	mu     sync.Mutex
	totals Totals
}

// Take moves the values of p into s.
func (s *Summary) Take(p *Part) {
	if p.Count == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.totals.record(*p, summaryWindow)
	*p = Part{}
}

// Add records that value was seen n times.
func (s *Summary) Add(value float64, n int) {
	var p Part
	p.Add(value, n)
	s.Take(&p)
}

// AddTime records that n things took d each.
func (s *Summary) AddTime(d time.Duration, n int) { s.Add(Millis(d), n) }

// Totals returns the state of s.
func (s *Summary) Totals() Totals {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.totals.clone()
}

func (s *Summary) reset() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.totals = Totals{}
}

// Sizes are the last, least and greatest of some lengths. All are -1 before any.
type Sizes struct {
	last, least, most int64 // each one more than the length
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
