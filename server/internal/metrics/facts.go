package metrics

import (
	"slices"
	"time"

	"github.com/zabkeeper/zabkeeper/datatree"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab"
)

// Status is the state of a server at one moment.
type Status struct {
	Mode    string // as srvr shows it; empty while the server is not serving
	Zxid    proto.Zxid
	Counts  datatree.Counts
	Watches int

	Ensemble bool
	Peer     zab.Status
	Learners []zab.LearnerStatus

	Uptime              time.Duration
	OpenFiles, MaxFiles int
}

// A Kind is a Prometheus metric type.
type Kind int

// The kinds.
const (
	KindGauge Kind = iota
	KindCounter
	KindSummary
)

// A Fact is one metric. The same facts feed mntr and /metrics.
type Fact struct {
	Name   string
	Help   string
	Kind   Kind
	Value  float64 // of a gauge or counter
	Totals Totals  // of a summary
}

func gauge[T int | int64 | float64](name string, value T, help string) Fact {
	return Fact{Name: name, Help: help, Kind: KindGauge, Value: float64(value)}
}

func counter(name string, value int64, help string) Fact {
	return Fact{Name: name, Help: help, Kind: KindCounter, Value: float64(value)}
}

func summary(name string, s *Summary, help string) Fact {
	return Fact{Name: name, Help: help, Kind: KindSummary, Totals: s.Totals()}
}

// Facts returns every metric.
func (s *Stats) Facts(status Status) []Fact {
	latency := s.Latency.Totals()
	facts := []Fact{
		gauge("avg_latency", latency.Average(), "Mean time from reading a request to queueing its reply, in ms."),
		gauge("min_latency", int64(latency.Min), "The shortest such time, in whole ms."),
		gauge("max_latency", int64(latency.Max), "The longest such time, in whole ms."),
		gauge("packets_received", s.PacketsReceived.Load(), "Frames read from clients."),
		gauge("packets_sent", s.PacketsSent.Load(), "Frames written to clients."),
		gauge("num_alive_connections", s.Connections.Load(), "Open client connections."),
		gauge("outstanding_requests", s.Outstanding.Load(), "Requests read and not yet answered."),
		gauge("znode_count", status.Counts.Znodes, "Znodes; the root counts twice, as in Apache."),
		gauge("watch_count", status.Watches, "Watches."),
		gauge("ephemerals_count", status.Counts.Ephemerals, "Ephemeral znodes."),
		gauge("approximate_data_size", status.Counts.DataBytes, "Bytes of all paths and data."),
		gauge("global_sessions", status.Counts.Sessions, "Sessions."),
		gauge("open_file_descriptor_count", status.OpenFiles, "Open file descriptors of the process."),
		gauge("max_file_descriptor_count", status.MaxFiles, "The limit on them."),
		gauge("uptime", status.Uptime.Milliseconds(), "Time since the start, in ms."),
		gauge("auth_failed_count", s.AuthFailed.Load(), "Failed auth requests."),

		counter("connection_rejected", s.ConnectionsRejected.Load(), "Connections refused by maxClientCnxns or maxCnxns."),
		counter("sessionless_connections_expired", s.SessionlessExpired.Load(), "Connections that sent no handshake in time."),
		counter("stale_sessions_expired", s.SessionsExpired.Load(), "Sessions that this server expired."),
		counter("large_requests_rejected", s.LargeRequests.Load(), "Frames beyond jute.maxbuffer."),
		counter("stale_requests_dropped", s.StaleRequests.Load(), "Requests left unanswered because their connection closed."),
		counter("request_throttle_wait_count", s.ThrottleWaits.Load(), "Pauses in reading because of globalOutstandingLimit."),
		counter("digest_mismatches_count", s.DigestMismatches.Load(), "Txns after which the tree digest was not the recorded one."),
		counter("unrecoverable_error_count", s.Unrecoverable.Load(), "Errors that stop the server."),

		summary("fsynctime", &s.FsyncTime, "Time to sync the log, in ms."),
		summary("snapshottime", &s.SnapshotTime, "Time to write a snapshot, in ms."),
		summary("dbinittime", &s.LoadTime, "Time to load the snapshot and replay the log, in ms."),
		summary("election_time", &s.ElectionTime, "Time to elect a leader, in ms."),
		summary("pending_session_queue_size", &s.PendingSessions, "Connections with requests that wait for a commit."),
	}
	return slices.Concat(facts, ensembleFacts(status), unused())
}

// ensembleFacts leaves the leader's gauges out on other servers: dashboards
// find the leader by who has them.
func ensembleFacts(status Status) []Fact {
	if !status.Ensemble {
		return nil
	}
	p := &status.Peer
	facts := []Fact{
		gauge("quorum_size", p.Voters, "Voters in the membership."),
		counter("looking_count", p.Elections, "Elections that this server has entered."),
		counter("diff_count", p.Diffs+p.Truncs, "Learners that this server has synchronized by DIFF or TRUNC."),
		counter("snap_count", p.Snaps, "Learners that this server has synchronized by SNAP."),
	}
	if p.Role == zab.Leading || p.SyncedObservers > 0 {
		facts = append(facts, gauge("synced_observers", p.SyncedObservers, "Observers that this server informs."))
	}
	if p.Role != zab.Leading {
		return facts
	}
	return append(facts,
		gauge("leader_uptime", (status.Uptime-p.Since).Milliseconds(), "Time as the leader, in ms."),
		gauge("learners", p.Learners, "Connected followers and observers."),
		gauge("synced_followers", p.SyncedFollowers, "Voters that are up to date."),
		gauge("synced_non_voting_followers", p.SyncedNonVoters, "Followers without a vote that are up to date."),
		gauge("pending_syncs", p.PendingSyncs, "Syncs and session moves that wait for a commit."),
	)
}

// unused returns what common alert rules ask about features that this server
// does not have. Apache with those features off shows zero too.
func unused() []Fact {
	const noCache, noTLS = "Zero: there is no response cache.", "Zero: there is no TLS port."
	return []Fact{
		counter("response_packet_cache_hits", 0, noCache),
		counter("response_packet_cache_misses", 0, noCache),
		counter("response_packet_get_children_cache_hits", 0, noCache),
		counter("response_packet_get_children_cache_misses", 0, noCache),
		gauge("outstanding_tls_handshake", 0, noTLS),
		counter("unsuccessful_handshake", 0, noTLS),
		counter("ensemble_auth_fail", 0, "Zero: there is no ensemble scheme."),
	}
}
