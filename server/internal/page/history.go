package page

import (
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
	At          int64   `json:"at"`    // uptime in ms
	Reads       float32 `json:"reads"` // per second
	Writes      float32 `json:"writes"`
	ReadMs      float32 `json:"readMs,omitempty"` // the mean, if there was any request
	WriteMs     float32 `json:"writeMs,omitempty"`
	Sessions    int32   `json:"sessions"`
	Connections int32   `json:"connections"`
	Watches     int     `json:"watches"`
}

type history struct {
	mu   sync.Mutex
	ring [maxSamples]sample
	n    int // how many samples were ever added
}

func (h *history) add(s sample) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.ring[h.n%maxSamples] = s
	h.n++
}

// after returns the samples that are later than an uptime, oldest first.
func (h *history) after(ms int64) []sample {
	h.mu.Lock()
	defer h.mu.Unlock()
	later := []sample{}
	for i := h.n - 1; i >= max(h.n-maxSamples, 0) && h.ring[i%maxSamples].At > ms; i-- {
		later = append(later, h.ring[i%maxSamples])
	}
	slices.Reverse(later)
	return later
}

// Record adds a sample to the history every second, until stop is closed.
func (p *Page) Record(stop <-chan struct{}) {
	ticker := time.NewTicker(samplePeriod)
	defer ticker.Stop()
	then := p.server.Status().Uptime
	var readsThen, writesThen metrics.Work
	for {
		select {
		case <-stop:
			return
		case <-ticker.C:
		}
		status := p.server.Status()
		elapsed := status.Uptime - then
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
		p.history.add(s)
		then, readsThen, writesThen = status.Uptime, reads, writes
	}
}

func between(from, to metrics.Work, elapsed time.Duration) (perSecond, meanMs float32) {
	n := float64(to.Requests - from.Requests)
	return float32(n / elapsed.Seconds()), float32(1000 * (to.Seconds - from.Seconds) / max(n, 1))
}
