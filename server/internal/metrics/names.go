package metrics

import "sync/atomic"

// A named gives a field of Stats its metric's name and help. A test compares them with
// docs/operate/monitoring.md.
type named[T any] struct {
	name  string
	kind  Kind
	value *T
	help  string
}

func (s *Stats) counters() []named[atomic.Int64] {
	return []named[atomic.Int64]{
		{"connection_request_count", Counter, &s.Handshakes, "Handshakes read"},
		{"connection_revalidate_count", Counter, &s.Resumptions, "Handshakes that asked to resume a session"},
		{"cnxn_closed_without_zk_server_running", Counter, &s.NotServing, "Handshakes turned away while not serving"},
		{"connection_rejected", Counter, &s.ConnectionsRejected, "Connections refused by maxClientCnxns, maxCnxns or the limit on files"},
		{"connection_drop_count", Counter, &s.ConnectionsDropped, "Connections that the client cut without closing its session"},
		{"sessionless_connections_expired", Counter, &s.SessionlessExpired, "Connections that sent no handshake in time"},
		{"stale_sessions_expired", Counter, &s.SessionsExpired, "Sessions that this server expired"},
		{"large_requests_rejected", Counter, &s.LargeRequests, "Frames beyond jute.maxbuffer"},
		{"stale_requests", Counter, &s.StaleRequests, "Requests still waiting when their connection closed"},
		{"stale_requests_dropped", Counter, &s.StaleRequests, "Stale requests left unanswered; always equal to stale_requests"},
		{"stale_replies", Counter, &s.StaleReplies, "Writes committed after their connection closed"},
		{"request_throttle_wait_count", Counter, &s.ThrottleWaits, "Pauses in reading because of globalOutstandingLimit"},
		{"unsuccessful_handshake", Counter, &s.FailedHandshakes, "TLS handshakes of clients that failed"},
		{"non_mtls_local_conn_count", Gauge, &s.PlainLocal, "Plain connections from loopback that a unified client port has taken"},
		{"non_mtls_remote_conn_count", Gauge, &s.PlainRemote, "Plain connections from other addresses that a unified client port has taken"},
		{"insecure_admin_count", Counter, &s.InsecureAdmin, "Plain connections that a unified admin port has taken"},
		{"ensemble_auth_success", Counter, &s.EnsembleMatched, "Clients that named this ensemble"},
		{"ensemble_auth_fail", Counter, &s.EnsembleMismatched, "Clients that named another ensemble"},
		{"ensemble_auth_skip", Counter, &s.EnsembleSkipped, "Checks of the ensemble's name in which the client or the server had none"},
		{"watch_bytes", Counter, &s.WatchBytes, "Bytes of watch events"},
		{"digest_mismatches_count", Counter, &s.DigestMismatches, "Txns after which the tree digest was not the recorded one"},
		{"unrecoverable_error_count", Counter, &s.Unrecoverable, "Errors that stop the server"},
		{"snapshot_error_count", Counter, &s.SnapshotErrors, "Snapshot commands that failed"},
		{"snapshot_rate_limited_count", Counter, &s.SnapshotsLimited, "Snapshot commands that came too soon"},
		{"restore_error_count", Counter, &s.RestoreErrors, "Restore commands that failed"},
		{"restore_rate_limited_count", Counter, &s.RestoresLimited, "Restore commands that came too soon"},
		{"looking_count", Counter, &s.Elections, "Times that this member began to look for a leader"},
		{"diff_count", Counter, &s.Diffs, "Learners synchronized by DIFF or TRUNC"},
		{"snap_count", Counter, &s.Snaps, "Learners synchronized by SNAP"},
		{"quit_leading_due_to_disloyal_voter", Counter, &s.Desertions, "Attempts to lead given up because voters had moved on"},
		{"revalidate_count", Counter, &s.Revalidations, "Sessions that learners asked this leader to resume"},
		{"proposal_count", Counter, &s.Proposals, "Txns proposed as a leader"},
		{"commit_count", Counter, &s.Commits, "Txns committed as a leader"},
		{"learner_proposal_received_count", Counter, &s.ProposalsReceived, "Proposals received as a follower"},
		{"learner_commit_received_count", Counter, &s.CommitsReceived, "Commits received as a follower or an observer"},
	}
}

func (s *Stats) summaries() []named[Summary] {
	return []named[Summary]{
		{"pending_session_queue_size", Median, &s.PendingSessions, "Connections with requests that wait for a commit"},
		{"node_created_watch_count", Median, &s.Watchers[0], "Watches fired by a create that fired any"},
		{"node_deleted_watch_count", Median, &s.Watchers[1], "Watches fired by a delete that fired any"},
		{"node_changed_watch_count", Median, &s.Watchers[2], "Watches fired by a setData that fired any"},
		{"node_children_watch_count", Median, &s.Watchers[3], "Watches fired by a change of children that fired any"},
		{"fsynctime", Median, &s.FsyncTime, "Time to sync the log, in ms"},
		{"sync_processor_batch_size", Median, &s.FsyncBatch, "Txns in one sync of the log"},
		{"snapshottime", Median, &s.SnapshotTime, "Time to write a snapshot, in ms"},
		{"restore_time", Median, &s.RestoreTime, "Time of a restore command, in ms"},
		{"dbinittime", Median, &s.LoadTime, "Time to load the snapshot and replay the log, in ms"},
		{"startup_snap_load_time", Median, &s.SnapshotLoadTime, "The snapshot's part of dbinittime, in ms"},
		{"startup_txns_load_time", Median, &s.ReplayTime, "The log's part of dbinittime, in ms"},
		{"startup_txns_loaded", Median, &s.Replayed, "Txns replayed from the log"},
		{"election_time", Median, &s.ElectionTime, "Time to elect a leader, in ms"},
		{"follower_sync_time", Median, &s.FollowerSyncTime, "Time from an election to serving as a follower, in ms"},
		{"observer_sync_time", Median, &s.ObserverSyncTime, "Time from an election to serving as an observer, in ms"},
		{"unavailable_time", Median, &s.UnavailableTime, "Time spent outside a quorum, in ms"},
		{"leader_unavailable_time", Median, &s.LeaderUnavailableTime, "Time spent outside a quorum before this server became the leader, in ms"},
		{"inflight_diff_count", Median, &s.InflightDiffs, "DIFFs and TRUNCs under way when one begins"},
		{"inflight_snap_count", Median, &s.InflightSnaps, "SNAPs under way when one begins"},
		{"propagation_latency", Percentiles, &s.Propagation, "Age of a txn when it is applied, in ms"},
		{"proposal_latency", Percentiles, &s.ProposalLatency, "Age of a txn when this follower receives it, in ms"},
		{"proposal_ack_creation_latency", Percentiles, &s.AckCreation, "Age of a txn when this voter has it on disk, in ms"},
		{"quorum_ack_latency", Percentiles, &s.QuorumAck, "Age of a txn when this leader commits it, in ms"},
		{"commit_propagation_latency", Percentiles, &s.CommitPropagation, "Age of a txn when its commit reaches this learner, in ms"},
	}
}

func (s *Stats) keyed() []named[Keyed] {
	return []named[Keyed]{
		{"read_per_namespace", Median, &s.ReadBytes, "Bytes of path, data and Stat in a read, by top-level znode"},
		{"write_per_namespace", Median, &s.WriteBytes, "Bytes of path and data in a write, by top-level znode"},
		{"quota_exceeded_error_per_namespace", Counter, &s.QuotaErrors, "Writes that a hard quota refused, by top-level znode"},
		{"ack_latency", Percentiles, &s.AckLatency, "Age of a txn when a voter acknowledges it to this leader, in ms, by id"},
		{"learner_handler_qp_size", Median, &s.QueueSize, "Packets that waited for one write to a learner, by id"},
		{"learner_handler_qp_time_ms", Percentiles, &s.QueueTime, "Time that the oldest packet waited for a write to a learner, in ms, by id"},
	}
}
