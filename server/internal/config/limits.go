package config

import (
	"math"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// Limits keep one client from harming the others. Apache has none of them, and
// ignores their settings.
type Limits struct {
	QueuedBytes          int64 // Of replies, events and incomplete requests, for all clients together.
	QueuedBytesPerClient int
	ReplyBytes           int64
	Watches              int
	WatchesPerClient     int
	Identities           int
	PathDepth            int
}

func (l *loader) limitSettings() []setting {
	const least = 1 << 20
	m := &l.Limits
	return []setting{
		row("zabkeeper.maxQueuedBytes", fileOrFlag, "", number(&m.QueuedBytes, decoded, 1, least, 1<<50)),
		row("zabkeeper.maxQueuedBytesPerClient", fileOrFlag, "67108864", count(&m.QueuedBytesPerClient, decoded, least)),
		row("zabkeeper.maxReplyBytes", fileOrFlag, "1073741824", count(&m.ReplyBytes, decoded, 1024)),
		row("zabkeeper.maxWatches", fileOrFlag, "", count(&m.Watches, decoded, 1)),
		row("zabkeeper.maxWatchesPerClient", fileOrFlag, "2000000", count(&m.WatchesPerClient, decoded, 1)),
		row("zabkeeper.maxIdentities", fileOrFlag, "1024", number(&m.Identities, decoded, 1, 2, 1<<16)),
		row("zabkeeper.maxPathDepth", fileOrFlag, "1024", count(&m.PathDepth, decoded, 1)),
	}
}

// memory returns the least of Go's memory limit, the cgroup's and the machine's memory.
func memory() uint64 {
	least := uint64(debug.SetMemoryLimit(-1))
	for _, limit := range []memlimit.Provider{memlimit.FromCgroup, memlimit.FromSystem} {
		if bytes, err := limit(); err == nil { // Not every process is in a cgroup with a limit.
			least = min(least, bytes)
		}
	}
	return least
}

func (l *loader) resolveLimits() {
	const name = "zabkeeper.maxQueuedBytes"
	m, frames := &l.Limits, 4*l.Client.MaxBuffer
	if !l.has("zabkeeper.maxWatches") { // Then they take at most about half of the memory.
		m.Watches = int(min(memory()>>10, math.MaxInt32))
	}
	if !l.has(name) {
		m.QueuedBytes = max(128<<20, 2*frames)
	} else if m.QueuedBytes < frames {
		l.fail(l.at(name), "leaves no room for large requests; the least is four times jute.maxbuffer, %d", frames)
	}
}
