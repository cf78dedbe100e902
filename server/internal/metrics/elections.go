package metrics

import (
	"slices"
	"sync"
	"time"

	"github.com/zabkeeper/zabkeeper/zab"
)

// MaxElections is how many elections a member remembers.
const MaxElections = 32

// elections counts the times that a member has begun to serve.
type elections struct {
	mu      sync.Mutex
	byCause map[zab.Cause]int64
	rejoins int64
	lengths Histogram
	last    time.Duration
	recent  []zab.Outage // The oldest is first.
}

// OutageEnded records that a member serves again. The wait after a start has no place among the lengths: it is
// mostly for other members to start, and holds up no client of this one.
func (s *Stats) OutageEnded(o zab.Outage) {
	e := &s.elections
	e.mu.Lock()
	defer e.mu.Unlock()
	if o.Rejoined {
		e.rejoins++
		return
	}
	if e.byCause == nil {
		e.byCause = map[zab.Cause]int64{}
	}
	e.byCause[o.Cause]++
	e.recent = append(e.recent[max(len(e.recent)+1-MaxElections, 0):], o)
	if o.Cause != zab.Started {
		e.lengths.add(o.Took, 1)
		e.last = o.Took
	}
}

// RecentElections returns the last outages that ended in a new epoch, oldest first.
func (s *Stats) RecentElections() []zab.Outage {
	s.elections.mu.Lock()
	defer s.elections.mu.Unlock()
	return slices.Clone(s.elections.recent)
}

// electionMetrics shows every cause from the start, because Prometheus sees no increase in a series that begins at 1.
func (s *Stats) electionMetrics(status Status) []Metric {
	e := &s.elections
	e.mu.Lock()
	defer e.mu.Unlock()
	var causes []Sample
	for _, cause := range zab.Causes() {
		causes = append(causes, Sample{Key: string(cause), Value: float64(e.byCause[cause])})
	}
	connections := []Sample{{Key: "held", Value: float64(s.ConnectionsHeld.Load())}, {Key: "closed", Value: float64(s.ConnectionsLetGo.Load())}}
	return only(status.Ensemble,
		single("zabkeeper_continuity", Gauge, Sample{Value: bit(len(status.WithoutContinuity()) == 0)},
			"1 unless this member knows of one that is Apache or an older ZabKeeper, or has heartbeats turned off"),
		Metric{"zabkeeper_elections_total", "Times that this member began to serve under a new leader", Counter, "cause", causes},
		single("zabkeeper_rejoins_total", Counter, Sample{Value: float64(e.rejoins)}, "Times that this member lost its leader and came back to it, with no election"),
		single("zabkeeper_election_duration_seconds", Buckets, Sample{Histogram: e.lengths}, "Time from giving up a leader to serving under the next"),
		single("zabkeeper_last_election_duration_seconds", Fraction, Sample{Value: e.last.Seconds()}, "The latest of those times; 0 before any"),
		Metric{"zabkeeper_election_connections_total", "Client connections that were held, or closed, when this member lost its leader", Counter, "outcome", connections},
		single("zabkeeper_lease_waits_total", Counter, Sample{Value: float64(s.LeaseWaits.Load())}, "Times that a client's replies waited for this member's lease to be renewed"))
}
