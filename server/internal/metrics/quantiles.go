package metrics

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// This file computes quantiles. Every value is counted in a bucket, where sampling would drop some. So
// the memory is bounded, and a flood of fast requests cannot hide a slow one.

const (
	// quantilePeriod is the shortest time for which a value counts towards the quantiles.
	quantilePeriod = time.Minute

	// Each power of two has 32 buckets, so every whole number below 64 has a bucket of its own.
	bucketBits = 5
	// The buckets reach from a microsecond to four years, in milliseconds.
	lowest, octaves = 1.0 / (1 << 10), 47
)

// A run is a value that was seen count times.
type run struct {
	value float64
	count int64
}

// An octave is the buckets from one power of two to the next.
type octave [1 << bucketBits]run

// buckets counts values on a logarithmic scale. Each bucket keeps its greatest value, so a quantile is
// a value that was really seen, and is never too low. An octave is allocated when the first value
// falls into it.
type buckets struct {
	octaves [octaves]*octave
	used    bool
}

func (b *buckets) add(r run) {
	// The exponent of a float64 and the first bits of its fraction form a logarithmic scale.
	const shift = 52 - bucketBits
	i := min((math.Float64bits(max(r.value, lowest))-math.Float64bits(lowest))>>shift, octaves<<bucketBits-1)
	if b.octaves[i>>bucketBits] == nil {
		b.octaves[i>>bucketBits] = new(octave)
	}
	bucket := &b.octaves[i>>bucketBits][i%(1<<bucketBits)]
	bucket.value, bucket.count, b.used = max(bucket.value, r.value), bucket.count+r.count, true
}

// moveTo appends the buckets to runs and empties b, which keeps its octaves for later values.
func (b *buckets) moveTo(runs []run) []run {
	runs, b.used = b.appendTo(runs), false
	for _, o := range b.octaves {
		if o != nil {
			*o = octave{}
		}
	}
	return runs
}

func (b *buckets) appendTo(runs []run) []run {
	for _, o := range b.octaves {
		for i := 0; o != nil && i < len(o); i++ {
			if o[i].count > 0 {
				runs = append(runs, o[i])
			}
		}
	}
	return runs
}

// A series keeps the count, sum and extremes of all its values, and buckets of the recent values. It
// has no lock.
type series struct {
	Aggregate
	current  buckets
	previous []run
	began    time.Duration // when current was last emptied
}

func (s *series) add(r run) {
	if r.count > 0 {
		s.Aggregate.add(r.value, int(r.count))
		s.current.add(r)
	}
}

func (s *series) merge(b *Batch) {
	for _, r := range b.runs {
		s.add(r)
	}
}

// totals returns the state of the series. It also starts a new period if the current period is over,
// so that adding a value needs no clock. A series that has no new values keeps its old values, or a
// rare event such as an election would soon show no quantiles.
func (s *series) totals(now time.Duration) Totals {
	if s.current.used && now-s.began >= quantilePeriod {
		s.previous, s.began = s.current.moveTo(s.previous[:0]), now
	}
	return Totals{s.Aggregate, s.current.appendTo(slices.Clone(s.previous))}
}

// Totals are a series at one moment.
type Totals struct {
	Aggregate
	recent []run
}

// Quantiles returns the quantiles of the recent values. Each is at most 1/32 too high, and is NaN if
// there are no values.
func (t Totals) Quantiles(ranks ...float64) map[float64]float64 {
	slices.SortFunc(t.recent, func(a, b run) int { return cmp.Compare(a.value, b.value) })
	var all int64
	for _, r := range t.recent {
		all += r.count
	}
	quantiles := map[float64]float64{}
	for _, rank := range ranks {
		value, below := math.NaN(), int64(0)
		for _, r := range t.recent {
			value = r.value
			below += r.count
			if float64(below) >= rank*float64(all) {
				break
			}
		}
		quantiles[rank] = value
	}
	return quantiles
}
