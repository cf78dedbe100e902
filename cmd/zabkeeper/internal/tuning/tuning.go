// Package tuning fits Go's runtime to a server whose memory is mostly one
// long-lived tree. Its settings are the whole process's, so a library must not use it.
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
	// Garbage may take a quarter of what is live, and at least minRoom. Go's default
	// would double a large tree, and collect around a small one many times a second.
	minRoom, roomPercent = 16 << 20, 25

	// smallest is the heap below which Go does not apply the percentage.
	smallest = 4 << 20

	// Go collects only as it allocates, and so would sit on what the last requests
	// have freed. That is given back in the first quiet second after a burst.
	quietBytes, burstBytes = 256 << 10, 2 << 20

	// restFactor times as long as that took must pass before the next time.
	restFactor = 30

	fewCores = 3
)

// Apply lasts for the rest of the process. GOGC, GOMEMLIMIT and GOMAXPROCS overrule it.
func Apply() {
	// A snapshot and the collector can each keep a thread for many milliseconds. With
	// one to spare the kernel shares out the cores, and it lets a request in at once.
	if threads := runtime.GOMAXPROCS(0); threads <= fewCores && os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(threads + 1)
	}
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

// resize has itself called again after the next collection.
func resize(struct{}) {
	debug.SetGCPercent(percentFor(read("/gc/heap/live:bytes") + read("/gc/scan/stack:bytes")))
	runtime.AddCleanup(new(*byte), resize, struct{}{})
}

func percentFor(live uint64) int { return int(max(roomPercent, 100*minRoom/max(live, smallest))) }

// A watcher follows the total that was ever allocated.
type watcher struct {
	lastSecond, lastRelease uint64
	notBefore               time.Time
}

func (w *watcher) isDue(now time.Time, allocated uint64) bool {
	quiet := allocated-w.lastSecond < quietBytes
	if w.lastSecond = allocated; !quiet || allocated-w.lastRelease < burstBytes || now.Before(w.notBefore) {
		return false
	}
	w.lastRelease = allocated
	return true
}
