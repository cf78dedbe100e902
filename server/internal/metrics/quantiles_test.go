package metrics

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/zabkeeper/zabkeeper/jute/proto"
)

func quantiles(s *Stats, uptime time.Duration, name, key string, ranks ...float64) string {
	return fmt.Sprint(find(metrics(s, Status{Uptime: uptime}), name, key).Totals.Quantiles(ranks...))
}

func TestTheTailOfABatchShows(t *testing.T) {
	var s Stats
	var batch Batch
	for range 10 {
		batch.Add(1000, 2)
		batch.Add(1, 98)
		s.AckLatency.Merge("1", &batch)
		s.Propagation.Take(&batch)
	}
	equal(t, "a summary", quantiles(&s, 0, "propagation_latency", "", .5, .99), "map[0.5:1 0.99:1000]")
	equal(t, "one with keys", quantiles(&s, 0, "ack_latency", "1", .5, .99), "map[0.5:1 0.99:1000]")
}

func TestTheMedianOfSizesIsOneOfThem(t *testing.T) {
	var s Stats
	var tally Tally
	for _, size := range []int{10, 90000, 10} {
		tally.Reads.Add(&s.ReadBytes, "/a/x", size)
	}
	s.Record(&tally, new(Traffic), 0, 0)
	equal(t, "median", quantiles(&s, 0, "read_per_namespace", "a", .5), "map[0.5:10]")
}

func TestAStallIsNotCrowdedOutBeforeTheNextScrape(t *testing.T) {
	var s Stats
	record := func(batches int, latency time.Duration) {
		for range batches {
			var tally Tally
			tally.Replied(proto.OpGetData, 1, 1, 1)
			s.Record(&tally, new(Traffic), 0, latency)
		}
	}
	record(100, time.Second)
	record(5000, time.Millisecond)
	equal(t, "p99", quantiles(&s, 0, "readlatency", "", .99), "map[0.99:1000]")
}

func TestQuantilesForgetOldValuesOnceThereAreNewOnes(t *testing.T) {
	var s Stats
	greatest := func(uptime time.Duration) string { return quantiles(&s, uptime, "election_time", "", 1) }
	equal(t, "without values", greatest(0), "map[1:NaN]")
	s.ElectionTime.Add(500, 1)
	equal(t, "at the first scrape", greatest(time.Hour), "map[1:500]")
	equal(t, "with nothing newer", greatest(2*time.Hour), "map[1:500]")
	s.ElectionTime.Add(30, 1)
	equal(t, "with a new value", greatest(3*time.Hour), "map[1:30]")
	s.ElectionTime.Add(3, 1)
	equal(t, "at another scrape in the same period", greatest(3*time.Hour+quantilePeriod-1), "map[1:30]")
	equal(t, "later", greatest(3*time.Hour+quantilePeriod), "map[1:3]")
	equal(t, "the greatest ever", find(metrics(&s, Status{}), "election_time", "").Totals.Max, 500)
}

func TestAQuantileIsNeverTooLowAndAtMostAThirtySecondTooHigh(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values := rapid.SliceOfN(rapid.OneOf(rapid.Just(0.0), rapid.Float64Range(.002, 100), rapid.Float64Range(1, 1e10)), 1, 200).Draw(t, "values")
		rank := rapid.Float64Range(.001, 1).Draw(t, "rank")
		var s Summary
		var batch Batch
		for _, value := range values {
			batch.Add(value, 1)
		}
		s.Take(&batch)
		slices.Sort(values)
		want := values[int(math.Ceil(rank*float64(len(values))))-1]
		if got := s.Totals().Quantiles(rank)[rank]; got < want || got > want*33/32 {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestABatchOfDifferentValuesAllocatesNothing(t *testing.T) {
	var s Stats
	var batch Batch
	var runs KeyedBatch
	equal(t, "allocations", testing.AllocsPerRun(100, func() {
		for i := range 1000 {
			batch.Add(float64(i), 1)
			runs.Add(&s.WriteBytes, "/a/x", i)
		}
		s.Propagation.Take(&batch)
		runs.Flush(&s.WriteBytes)
	}), 0)
}
