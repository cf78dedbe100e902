package config

import "math"

// Limits keep one client from harming the others. Apache has no such limits, and ignores their
// settings.
type Limits struct {
	QueuedBytes          int64 // For the replies, events and incomplete requests of all clients together.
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
		row("zabkeeper.maxQueuedBytes", fileOrProperty, "", number(&m.QueuedBytes, decoded, 1, least, 1<<50)),
		row("zabkeeper.maxQueuedBytesPerClient", fileOrProperty, "67108864", count(&m.QueuedBytesPerClient, decoded, least)),
		row("zabkeeper.maxReplyBytes", fileOrProperty, "1073741824", count(&m.ReplyBytes, decoded, 1024)),
		row("zabkeeper.maxWatches", fileOrProperty, "", count(&m.Watches, decoded, 1)),
		row("zabkeeper.maxWatchesPerClient", fileOrProperty, "2000000", count(&m.WatchesPerClient, decoded, 1)),
		row("zabkeeper.maxIdentities", fileOrProperty, "1024", number(&m.Identities, decoded, 1, 2, 1<<16)),
		row("zabkeeper.maxPathDepth", fileOrProperty, "1024", count(&m.PathDepth, decoded, 1)),
	}
}

func (l *loader) resolveLimits() {
	const name = "zabkeeper.maxQueuedBytes"
	m, frames := &l.Limits, 4*l.Client.MaxBuffer
	if !l.has("zabkeeper.maxWatches") { // With one watch for each KiB, watches take at most about half of the memory.
		m.Watches = int(min(l.memory()>>10, math.MaxInt32))
	}
	if !l.has(name) {
		m.QueuedBytes = max(128<<20, 2*frames)
	} else if m.QueuedBytes < frames {
		l.fail(l.at(name), "leaves no room for large requests; the least is four times jute.maxbuffer, %d", frames)
	}
}
