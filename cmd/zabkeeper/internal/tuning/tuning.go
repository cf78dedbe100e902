// Package tuning adjusts Go's runtime for a server whose memory is mostly one long-lived tree. It
// changes settings of the whole process, so a library must not use it.
package tuning

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

const (
	// Garbage may grow to between minPercent and maxPercent of the live heap, or to minRoom if that is
	// more. Go's default would double the memory of a large tree, and would collect many times a second
	// with a small tree.
	minRoom, minPercent, maxPercent = 16 << 20, 8, 25

	// smallest is the heap size below which Go does not apply the percentage.
	smallest = 4 << 20

	// Go collects only when it allocates, so an idle server would keep the garbage of its last
	// requests. That memory is released in the first second in which less than quietBytes is
	// allocated, if burstBytes have been allocated since the last release.
	quietBytes, burstBytes = 256 << 10, 2 << 20

	// The next release waits restFactor times as long as the last one took.
	restFactor = 30

	fewCores = 3
)

// AddThread runs one more thread than there are cores, if those are few and GOMAXPROCS is not set. A snapshot and the
// collector can each occupy a thread for many milliseconds, and a request would otherwise wait behind them. Call it
// once the tree is loaded, because until then the collector would use that thread to slow the loading down.
func AddThread() {
	if threads := runtime.GOMAXPROCS(0); threads <= fewCores && os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(threads + 1)
	}
}

// Apply tunes the use of memory for the rest of the process's life. GOGC and GOMEMLIMIT override it.
func Apply() {
	_, _ = memlimit.Set() // Without a cgroup there is no limit to keep within.
	if os.Getenv("GOGC") == "" {
		resize(struct{}{})
	}
	go func() {
		var w watcher
		for now := range time.Tick(time.Second) {
			if w.isDue(now, read("/gc/heap/allocs:bytes")) {
				debug.FreeOSMemory()
				w.notBefore = now.Add(restFactor * time.Since(now))
			}
		}
	}()
}

func read(name string) uint64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// resize sets the collector's percentage for the current live heap, and arranges to be called
// again after the next collection.
func resize(struct{}) {
	debug.SetGCPercent(percentFor(read("/gc/heap/live:bytes")+read("/gc/scan/stack:bytes"), read("/gc/scan/total:bytes")))
	runtime.AddCleanup(new(*byte), resize, struct{}{})
}

// percentFor allows as much garbage as there is memory with pointers, since only that takes the collector's time.
// Znodes have next to none, while watches and connections have many.
func percentFor(live, withPointers uint64) int {
	live = max(live, smallest)
	return int(max(100*minRoom/live, minPercent, min(100*withPointers/live, maxPercent)))
}

// A watcher decides when to release memory, from the total number of bytes ever allocated.
type watcher struct {
	lastSecond, lastRelease uint64
	notBefore               time.Time
}

func (w *watcher) isDue(now time.Time, allocated uint64) bool {
	quiet := allocated-w.lastSecond < quietBytes
	w.lastSecond = allocated
	if !quiet || allocated-w.lastRelease < burstBytes || now.Before(w.notBefore) {
		return false
	}
	w.lastRelease = allocated
	return true
}
