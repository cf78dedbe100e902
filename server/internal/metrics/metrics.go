package metrics

import (
	"iter"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/zabkeeper/zabkeeper/datatree"
	"github.com/zabkeeper/zabkeeper/zab"
)

// An Environment holds the inputs of Metrics that take a system call or a walk of the tree to find.
type Environment struct {
	OpenFiles, MaxFiles int
	FreeBytes           []Sample // by directory
	Quotas              iter.Seq[datatree.Quota]
}

// A Kind says how a Metric is shown.
type Kind int

// The kinds.
const (
	Gauge    Kind = iota
	Fraction      // a gauge that mntr shows with decimals
	Counter
	Median      // a summary with the median as its only quantile
	Percentiles // a summary with several quantiles
	Buckets     // a histogram
)

// A Metric is a name, its help and its current values. The same list feeds
// mntr, the monitor command and /metrics.
type Metric struct {
	Name, Help string
	Kind       Kind
	Label      string   // the name of the label that the samples' keys fill; empty if they have no keys
	Samples    []Sample // empty if the metric does not apply to this server now
}

// A Sample is the value of a Metric for one key.
type Sample struct {
	Key       string
	Value     float64   // of a gauge or a counter
	Totals    Totals    // of a summary
	Histogram Histogram // of Buckets
}

func single(name string, kind Kind, s Sample, help string) Metric {
	return Metric{Name: name, Help: help, Kind: kind, Samples: []Sample{s}}
}

func gauge[T int | int64](name string, value T, help string) Metric {
	return single(name, Gauge, Sample{Value: float64(value)}, help)
}

func bit(on bool) float64 {
	if on {
		return 1
	}
	return 0
}

// only returns the metrics, without their samples unless they apply.
func only(applies bool, metrics ...Metric) []Metric {
	for i := 0; !applies && i < len(metrics); i++ {
		metrics[i].Samples = nil
	}
	return metrics
}

// Metrics returns every metric. Its cost does not depend on the number of znodes or watches.
func (s *Stats) Metrics(status Status, env Environment) []Metric {
	metrics := slices.Concat(
		s.requestMetrics(status), s.stateMetrics(status, env), s.ensembleMetrics(status), quotaMetrics(env.Quotas),
		s.fieldMetrics(status.Uptime), s.ownMetrics(status, env), s.electionMetrics(status))
	for _, f := range metrics {
		slices.SortFunc(f.Samples, func(a, b Sample) int { return strings.Compare(a.Key, b.Key) })
	}
	return metrics
}

func (s *Stats) fieldMetrics(now time.Duration) (metrics []Metric) {
	for _, c := range s.counters() {
		metrics = append(metrics, single(c.name, c.kind, Sample{Value: float64(c.value.Load())}, c.help))
	}
	for _, m := range s.summaries() {
		metrics = append(metrics, single(m.name, m.kind, Sample{Totals: m.value.totals(now)}, m.help))
	}
	for _, k := range s.keyed() {
		samples := k.value.samples(now)
		for i := range samples {
			samples[i].Value = samples[i].Totals.Sum
		}
		metrics = append(metrics, Metric{k.name, k.help, k.kind, "key", samples})
	}
	return metrics
}

func sizeMetrics(of string, sizes Sizes, what string) []Metric {
	last, least, most := sizes.Get()
	return []Metric{
		gauge("last_"+of+"_size", last, "Bytes in the last "+what+"; -1 before any"),
		gauge("min_"+of+"_size", least, "Bytes in the shortest "+what),
		gauge("max_"+of+"_size", most, "Bytes in the longest "+what),
	}
}

func (s *Stats) requestMetrics(status Status) []Metric {
	served, r := s.Served(), s.lockRequests()
	bytesIn, bytesOut, reads, updates := r.bytesIn, r.bytesOut, r.reads.totals(status.Uptime), r.updates.totals(status.Uptime)
	r.mu.Unlock()
	return append([]Metric{
		single("avg_latency", Fraction, Sample{Value: served.Latency.Average()}, "Mean time from reading a request to queueing its reply, in ms"),
		gauge("min_latency", int64(served.Latency.Min), "Shortest time from reading a request to queueing its reply, in whole ms"),
		gauge("max_latency", served.MaxLatency(), "Longest time from reading a request to queueing its reply, rounded up to whole ms"),
		single("readlatency", Percentiles, Sample{Totals: reads}, "Latency of requests that make no txn, in ms"),
		single("updatelatency", Percentiles, Sample{Totals: updates}, "Latency of writes and handshakes, in ms"),
		gauge("num_alive_connections", status.Connections, "Open client connections"),
		gauge("outstanding_requests", status.Outstanding, "Requests read and not yet answered"),
		gauge("outstanding_tls_handshake", s.TLSHandshakes.Load(), "TLS handshakes of clients under way"),
		gauge("auth_failed_count", s.AuthFailed.Load(), "Failed attempts to authenticate"),
		gauge("packets_received", served.PacketsReceived, "Frames and words read from clients"),
		gauge("packets_sent", served.PacketsSent, "Frames and answers written to clients"),
		single("bytes_received_count", Counter, Sample{Value: float64(bytesIn)}, "Bytes read from clients"),
		single("response_bytes", Counter, Sample{Value: float64(bytesOut)}, "Bytes of replies"),
	}, sizeMetrics("client_response", served.Replies, "reply")...)
}

func (s *Stats) stateMetrics(status Status, env Environment) []Metric {
	return []Metric{
		gauge("znode_count", status.Counts.Znodes, "Znodes; the root counts twice, as in Apache"),
		gauge("watch_count", status.Watches, "Watches"),
		gauge("ephemerals_count", status.Counts.Ephemerals, "Ephemeral znodes"),
		gauge("approximate_data_size", status.Counts.DataBytes, "Bytes of all paths and data"),
		gauge("global_sessions", status.Counts.Sessions, "Sessions that all servers know"),
		gauge("local_sessions", status.LocalSessions, "Sessions that only this server knows"),
		gauge("open_file_descriptor_count", env.OpenFiles, "Open file descriptors of the process"),
		gauge("max_file_descriptor_count", env.MaxFiles, "The limit on file descriptors"),
		gauge("uptime", status.Uptime.Milliseconds(), "Time since the start, in ms"),
	}
}

// ensembleMetrics gives the leader's gauges no value on other servers, because dashboards find the
// leader by looking for the server that has them.
func (s *Stats) ensembleMetrics(status Status) []Metric {
	p := &status.Peer
	leads := status.Role() == "leader"
	return slices.Concat(
		only(status.Ensemble, gauge("quorum_size", p.Voters, "Voters in the membership; only in an ensemble")),
		only(leads || status.ObserverMaster && p.Role == zab.Following,
			gauge("synced_observers", p.SyncedObservers, "Observers that are up to date; only on a leader or an observer master")),
		only(leads,
			gauge("leader_uptime", (status.Uptime-p.Since).Milliseconds(), "Time as the leader, in ms; only on a leader"),
			gauge("learners", p.Learners, "Connected followers and observers; only on a leader"),
			gauge("synced_followers", p.SyncedFollowers, "Voters that are up to date; only on a leader"),
			gauge("synced_non_voting_followers", p.SyncedNonVoters, "Followers without a vote that are up to date; only on a leader"),
			gauge("pending_syncs", p.PendingSyncs, "Syncs and session moves that wait for a commit; only on a leader")),
		only(leads, sizeMetrics("proposal", s.Served().Proposals, "proposal of this leader")...))
}

func quotaMetrics(quotas iter.Seq[datatree.Quota]) []Metric {
	var sums byKey[[4]int64]
	for q := range quotas {
		sum := sums.at(Namespace(q.Path))
		for i, value := range [...]int64{q.CountLimit, q.BytesLimit, q.Count, q.Bytes} {
			sum[i] += value
		}
	}
	metrics := []Metric{
		{Name: "quota_count_limit_per_namespace", Help: "Sum of the quotas on znodes, by top-level znode; an unset one counts as -1"},
		{Name: "quota_bytes_limit_per_namespace", Help: "Sum of the quotas on bytes, by top-level znode; an unset one counts as -1"},
		{Name: "quota_count_usage_per_namespace", Help: "Znodes under quotas, by top-level znode"},
		{Name: "quota_bytes_usage_per_namespace", Help: "Bytes under quotas, by top-level znode"},
	}
	for i := range metrics {
		metrics[i].Label = "key"
		for key, sum := range sums {
			metrics[i].Samples = append(metrics[i].Samples, Sample{Key: key, Value: float64(sum[i])})
		}
	}
	return metrics
}

// ownMetrics returns the metrics that Apache does not have.
func (s *Stats) ownMetrics(status Status, env Environment) []Metric {
	var roles, lags, durations []Sample
	for _, role := range append(memberRoles[:], "standalone", "read-only") {
		roles = append(roles, Sample{Key: role, Value: bit(role == status.Role())})
	}
	for _, l := range status.Learners {
		if !l.Observer && len(lags) < maxKeys {
			lags = append(lags, Sample{Key: strconv.FormatInt(int64(l.ID), 10), Value: float64(l.Lag)})
		}
	}
	byOperation := s.lockRequests().byOperation
	s.requests.mu.Unlock()
	for op, h := range byOperation {
		if h != (Histogram{}) {
			durations = append(durations, Sample{Key: operations[op].label, Histogram: h})
		}
	}
	s.fsyncMu.Lock()
	fsyncs := s.fsyncs
	s.fsyncMu.Unlock()
	var refusals []Sample
	for limit, count := range map[string]*atomic.Int64{
		"maxQueuedBytes": &s.OverQueuedBytes, "maxQueuedBytesPerClient": &s.OverClientBytes, "maxReplyBytes": &s.OverReplyBytes,
		"maxWatches": &s.OverWatches, "maxIdentities": &s.OverIdentities, "maxPathDepth": &s.OverPathDepth,
	} {
		refusals = append(refusals, Sample{Key: limit, Value: float64(count.Load())})
	}
	var backups []Sample
	if at := s.LastBackup.Load(); at != 0 {
		backups = []Sample{{Value: float64(at)}}
	}
	var dropped []Sample
	for log, count := range map[string]*atomic.Int64{"server": s.DroppedLogLines.Load(), "audit": s.DroppedAuditLines.Load()} {
		if count != nil {
			dropped = append(dropped, Sample{Key: log, Value: float64(count.Load())})
		}
	}
	return []Metric{
		{"zabkeeper_request_duration_seconds", "Time from reading a request to queueing its reply", Buckets, "op", durations},
		single("zabkeeper_fsync_duration_seconds", Buckets, Sample{Histogram: fsyncs}, "Time to sync the log"),
		{"zabkeeper_role", "1 for the role that this server has, and 0 for the others", Gauge, "role", roles},
		{"zabkeeper_follower_lag_txns", "Committed txns that a connected follower has not acknowledged; only on a leader", Gauge, "follower", lags},
		single("zabkeeper_disk_stall_seconds", Fraction, Sample{Value: status.DiskStall.Seconds()}, "How long the disk has been at its present batch of work; 0 when idle"),
		{"zabkeeper_disk_free_bytes", "Space left for dataDir (data) and dataLogDir (log)", Gauge, "dir", env.FreeBytes},
		{"zabkeeper_limit_refusals_total", "Requests refused and connections closed at one of ZabKeeper's own limits", Counter, "limit", refusals},
		{"zabkeeper_dropped_log_lines_total", "Lines of the server's log or the audit log that were not read in time or could not be written", Counter, "log", dropped},
		{"zabkeeper_last_backup_timestamp_seconds", "When backup --keep last stored a backup from any member; absent before the first", Gauge, "", backups},
		single("zabkeeper_damaged", Gauge, Sample{Value: bit(status.Peer.Damaged)}, "1 while this member lacks its data, and does not count in a quorum"),
	}
}
