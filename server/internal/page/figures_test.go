package page

import (
	"slices"
	"testing"
	"time"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/internal/metrics"
	"github.com/zabkeeper/zabkeeper/zab"
)

func TestTheLatestSamplesAreKeptInOrder(t *testing.T) {
	var h samples
	const last = maxSamples + 50
	for at := range int64(last) {
		h.add(sample{At: at + 1})
	}
	for after, first := range map[int64]int64{-1: 51, 0: 51, 60: 61, last - 1: last, last: last + 1} {
		var got, want []int64
		for _, s := range h.after(after) {
			got = append(got, s.At)
		}
		for at := first; at <= last; at++ {
			want = append(want, at)
		}
		if !slices.Equal(got, want) {
			t.Errorf("after %d come %d samples, want %d to %d", after, len(got), first, last)
		}
	}
}

func TestRatesAndMeansOutlastAReset(t *testing.T) {
	var stats metrics.Stats
	answer := func(op proto.OpCode, n int, took time.Duration) {
		var tally metrics.Tally
		for range n {
			tally.Replied(op, 1, 1, 20)
		}
		stats.Record(&tally, new(metrics.Traffic), 0, took)
	}
	answer(proto.OpGetData, 1000, time.Second)
	readsThen, writesThen := stats.Work()
	answer(proto.OpGetData, 30, time.Millisecond)
	stats.Reset(true)
	answer(proto.OpExists, 10, 5*time.Millisecond)
	answer(proto.OpMulti, 6, 8*time.Millisecond)
	reads, writes := stats.Work()
	var got sample
	got.Reads, got.ReadMs = between(readsThen, reads, 2*time.Second)
	got.Writes, got.WriteMs = between(writesThen, writes, 2*time.Second)
	if want := (sample{Reads: 20, ReadMs: 2, Writes: 3, WriteMs: 8}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestCatchingUpIsNoLoad(t *testing.T) {
	at := func(second int, zxid proto.Zxid, since time.Duration) *metrics.Status {
		return &metrics.Status{Ensemble: true, Mode: "follower", Uptime: time.Duration(second) * time.Second, Zxid: zxid, Peer: zab.Status{Since: since}}
	}
	for _, next := range []proto.Zxid{0x1_0000_0019, 0x2_0000_0014} {
		if got := txnRate(at(1, 0x1_0000_0005, 0), at(3, next, 0)); got == nil || *got != 10 {
			t.Errorf("up to %v: got %v, want 10", next, got)
		}
	}
	if got := txnRate(at(1, 0x1_0000_0005, 0), at(3, 0x1_0000_9000, 2*time.Second)); got != nil {
		t.Errorf("a member that has rejoined shows %v txns a second", *got)
	}
}
