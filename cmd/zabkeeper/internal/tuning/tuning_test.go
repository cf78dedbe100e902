package tuning

import (
	"runtime"
	"testing"
	"time"
)

func TestThePercentageFollowsTheLiveHeap(t *testing.T) {
	await := func(what string, holds func(percent uint64) bool) {
		t.Helper()
		for deadline := time.Now().Add(time.Minute); !holds(read("/gc/gogc:percent")); runtime.GC() {
			if time.Now().After(deadline) {
				t.Fatalf("with %s it stays at %d", what, read("/gc/gogc:percent"))
			}
		}
	}
	resize(struct{}{})
	large := make([]byte, 16*minRoom)
	await("a large heap without pointers", func(percent uint64) bool { return percent == minPercent })
	pointers := make([]*byte, minRoom)
	await("many pointers", func(percent uint64) bool { return percent == maxPercent })
	runtime.KeepAlive(large)
	runtime.KeepAlive(pointers)
	await("a small heap", func(percent uint64) bool { return percent > 200 })
}

func TestMemoryIsGivenBackOnceInTheQuietAfterABurst(t *testing.T) {
	var w watcher
	var total uint64
	now := time.Unix(1, 0)
	for i, second := range []struct {
		allocated uint64
		rest      time.Duration
		want      bool
	}{
		{1000, 0, false},
		{burstBytes, 0, false},
		{quietBytes, 0, false},
		{1000, 4 * time.Second, true},
		{1000, 0, false},
		{burstBytes, 0, false},
		{0, 0, false},
		{0, 0, true},
		{0, 0, false},
	} {
		now, total = now.Add(time.Second), total+second.allocated
		if got := w.isDue(now, total); got != second.want {
			t.Fatalf("second %d: %v", i, got)
		}
		if second.rest > 0 {
			w.notBefore = now.Add(second.rest)
		}
	}
}
