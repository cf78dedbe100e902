package metrics

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// This file finds quantiles. Every value is counted in a bucket, so the memory
// is bounded and no rate of values can crowd a slow one out.

const (
	// quantilePeriod is the least time for which a value counts.
	quantilePeriod = time.Minute

	// Each power of two has 32 buckets, so whole numbers below 64 have one each.
	bucketBits = 5
	// The buckets reach from a microsecond to four years, in milliseconds.
	lowest, octaves = 1.0 / (1 << 10), 47
)

// A run is a value that was seen count times.
type run struct {
	value float64
	count int64
}

type octave [1 << bucketBits]run

// buckets keep the greatest value of each, so a quantile is a value that was seen
// and is never too low. An octave is made when the first value falls in it.
type buckets struct {
	octaves [octaves]*octave
	used    bool
}

func (b *buckets) add(r run) {
	// The exponent and the first bits of the fraction are a logarithmic scale.
	const shift = 52 - bucketBits
	i := min((math.Float64bits(max(r.value, lowest))-math.Float64bits(lowest))>>shift, octaves<<bucketBits-1)
	if b.octaves[i>>bucketBits] == nil {
		b.octaves[i>>bucketBits] = new(octave)
	}
	bucket := &b.octaves[i>>bucketBits][i%(1<<bucketBits)]
	bucket.value, bucket.count, b.used = max(bucket.value, r.value), bucket.count+r.count, true
}

// moveTo leaves b empty, and keeps its octaves for the next values.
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

// A series describes all its values, and remembers the recent ones. It has no lock.
type series struct {
	Part
	current  buckets
	previous []run
	began    time.Duration // when current was last emptied
}

func (s *series) add(r run) {
	if r.count > 0 {
		s.Add(r.value, int(r.count))
		s.current.add(r)
	}
}

func (s *series) merge(b *Batch) {
	for _, r := range b.runs {
		s.add(r)
	}
}

// totals also ends a period that is over, so that whoever adds a value needs no
// clock. A series without new values keeps its old ones, as elections are rare.
func (s *series) totals(now time.Duration) Totals {
	if s.current.used && now-s.began >= quantilePeriod {
		s.previous, s.began = s.current.moveTo(s.previous[:0]), now
	}
	return Totals{s.Part, s.current.appendTo(slices.Clone(s.previous))}
}

// Totals are a series at one moment.
type Totals struct {
	Part
	recent []run
}

// Quantiles are those of the recent values, and at most a 32nd too high. Without
// any value they are NaN.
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
			if value, below = r.value, below+r.count; float64(below) >= rank*float64(all) {
				break
			}
		}
		quantiles[rank] = value
	}
	return quantiles
}
