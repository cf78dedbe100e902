package page

import (
	"math"
	"slices"
	"sync"
	"time"

	"github.com/zabkeeper/zabkeeper/server/internal/metrics"
)

// The server keeps the charts' history, and not the browser. An operator opens the page only after the
// trouble has begun, and a browser hardly runs a tab that is out of sight.
const (
	samplePeriod = time.Second
	maxSamples   = 3600
)

// A sample describes the time since the previous sample.
type sample struct {
	At          int64    `json:"at"`    // uptime in ms
	Reads       float32  `json:"reads"` // per second
	Writes      float32  `json:"writes"`
	ReadMs      float32  `json:"readMs,omitempty"` // the mean, if there was any request
	WriteMs     float32  `json:"writeMs,omitempty"`
	Txns        *float32 `json:"txns,omitempty"` // per second, through any member; nil on a standalone server and across an election
	Sessions    int32    `json:"sessions"`
	Connections int32    `json:"connections"`
	Watches     int      `json:"watches"`
}

type samples struct {
	mu   sync.Mutex
	ring [maxSamples]sample
	n    int // how many samples were ever added
}

func (h *samples) add(s sample) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.ring[h.n%maxSamples] = s
	h.n++
}

// after returns the samples that are later than an uptime, oldest first.
func (h *samples) after(ms int64) []sample {
	h.mu.Lock()
	defer h.mu.Unlock()
	later := []sample{}
	for i := h.n - 1; i >= max(h.n-maxSamples, 0) && h.ring[i%maxSamples].At > ms; i-- {
		later = append(later, h.ring[i%maxSamples])
	}
	slices.Reverse(later)
	return later
}

// Run adds a sample every second. Once stop is closed, it ends the page's questions to other members, and returns.
func (p *Page) Run(stop <-chan struct{}) {
	defer p.end()
	ticker := time.NewTicker(samplePeriod)
	defer ticker.Stop()
	then := p.server.Status()
	var readsThen, writesThen metrics.Work
	for {
		select {
		case <-stop:
			return
		case <-ticker.C:
		}
		status := p.server.Status()
		elapsed := status.Uptime - then.Uptime
		if elapsed < samplePeriod/2 {
			continue // The previous tick came late, and so short a time would give a misleading rate.
		}
		s := sample{
			At: status.Uptime.Milliseconds(), Watches: status.Watches,
			Sessions: int32(status.Counts.Sessions + status.LocalSessions), Connections: int32(status.Connections),
		}
		reads, writes := p.server.Stats.Work()
		s.Reads, s.ReadMs = between(readsThen, reads, elapsed)
		s.Writes, s.WriteMs = between(writesThen, writes, elapsed)
		s.Txns = txnRate(&then, &status)
		p.samples.add(s)
		then, readsThen, writesThen = status, reads, writes
	}
}

// txnRate returns nil unless the member has served under one leader at both times, since catching up is not load.
func txnRate(from, to *metrics.Status) *float32 {
	if !to.Ensemble || from.Mode == "" || to.Mode == "" || from.Peer.Since != to.Peer.Since {
		return nil
	}
	start := from.Zxid
	if start.Epoch() != to.Zxid.Epoch() { // The first txn of the epoch has come.
		start = to.Zxid &^ math.MaxUint32
	}
	return new(float32(float64(to.Zxid-start) / (to.Uptime - from.Uptime).Seconds()))
}

func between(from, to metrics.Work, elapsed time.Duration) (perSecond, meanMs float32) {
	n := float64(to.Requests - from.Requests)
	return float32(n / elapsed.Seconds()), float32(1000 * (to.Seconds - from.Seconds) / max(n, 1))
}
