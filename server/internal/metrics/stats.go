// Package metrics holds what a server measures, and names it as Apache does.
//
// It only observes: nothing that is kept here decides how a client is served. A number that
// does decide, such as the count of connections, stays with its owner and arrives in a Status.
package metrics

import (
	"sync"
	"sync/atomic"
	"time"
)

// Stats is what the parts of one server count as they work. The tables in
// names.go say what each field means. Times are in milliseconds.
type Stats struct {
	PacketsSent atomic.Int64
	requests    requests
	shards      [shards]shard

	// The client port.
	Handshakes, Resumptions, NotServing                         atomic.Int64
	ConnectionsRejected, ConnectionsDropped, SessionlessExpired atomic.Int64
	SessionsExpired, AuthFailed, LargeRequests                  atomic.Int64
	StaleRequests, StaleReplies, ThrottleWaits, WatchBytes      atomic.Int64
	PendingSessions                                             Summary

	// Security and limits.
	TLSHandshakes, FailedHandshakes                      atomic.Int64
	PlainLocal, PlainRemote, InsecureAdmin               atomic.Int64
	EnsembleMatched, EnsembleMismatched, EnsembleSkipped atomic.Int64
	OverQueuedBytes, OverClientBytes, OverReplyBytes     atomic.Int64
	OverWatches, OverIdentities, OverPathDepth           atomic.Int64

	// These point to counts that the logs keep themselves, because the server's log exists before the
	// server does. Each may be nil.
	DroppedLogLines, DroppedAuditLines atomic.Pointer[atomic.Int64]

	// LastBackup is when a scheduled backup was last stored, in seconds since 1970, or 0.
	LastBackup atomic.Int64

	// The tree.
	DigestMismatches                   atomic.Int64
	Watchers                           [4]Summary // indexed by proto.EventType minus 1
	ReadBytes, WriteBytes, QuotaErrors Keyed

	// The disk.
	Unrecoverable, SlowFsyncs                        atomic.Int64
	SnapshotErrors, SnapshotsLimited                 atomic.Int64
	RestoreErrors, RestoresLimited                   atomic.Int64
	FsyncTime, FsyncBatch, SnapshotTime, RestoreTime Summary
	LoadTime, SnapshotLoadTime, ReplayTime, Replayed Summary
	Syncs                                            SyncHistory
	fsyncMu                                          sync.Mutex
	fsyncs                                           Histogram

	// The ensemble.
	Elections, Diffs, Snaps, Desertions, Revalidations     atomic.Int64
	Proposals, Commits, ProposalsReceived, CommitsReceived atomic.Int64
	ConnectionsHeld, ConnectionsLetGo, LeaseWaits          atomic.Int64
	ElectionTime, FollowerSyncTime, ObserverSyncTime       Summary
	UnavailableTime, LeaderUnavailableTime                 Summary
	InflightDiffs, InflightSnaps                           Summary
	Propagation, CommitPropagation, QuorumAck              Summary
	ProposalLatency, AckCreation                           Summary
	AckLatency, QueueSize, QueueTime                       Keyed
	elections                                              elections
}

// Synced records a sync of the log.
func (s *Stats) Synced(took time.Duration, txns int) {
	s.FsyncTime.AddTime(took, 1)
	s.FsyncBatch.Add(float64(txns), 1)
	s.fsyncMu.Lock()
	defer s.fsyncMu.Unlock()
	s.fsyncs.add(took, 1)
}

// Reset clears what srvr shows. With all, it clears every counter and summary too.
func (s *Stats) Reset(all bool) {
	r := s.lockRequests()
	defer r.mu.Unlock()
	r.Served = Served{}
	s.PacketsSent.Store(0)
	if !all {
		return
	}
	r.bytesIn, r.bytesOut, r.reads, r.updates = 0, 0, series{}, series{}
	for _, c := range s.counters() {
		c.value.Store(0)
	}
	for _, m := range s.summaries() {
		m.value.reset()
	}
	for _, k := range s.keyed() {
		k.value.reset()
	}
}
