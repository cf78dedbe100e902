package shell

import (
	crand "crypto/rand"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/zabkeeper/zabkeeper/datatree"
	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/internal/config"
	"github.com/zabkeeper/zabkeeper/server/internal/disk"
	"github.com/zabkeeper/zabkeeper/server/internal/metrics"
	"github.com/zabkeeper/zabkeeper/server/internal/replica"
	"github.com/zabkeeper/zabkeeper/server/replicated"
	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
	"github.com/zabkeeper/zabkeeper/zab/store"
	"github.com/zabkeeper/zabkeeper/zab/transport"
)

// This file hands each part its share of the configuration.

const (
	// historyBytes of recent txns stay in memory. A learner that is further
	// behind gets them from the log, in batches of catchUpBytes, or gets a snapshot.
	historyBytes = 16 << 20
	catchUpBytes = 2 << 20
	windowBytes  = 32 << 20
	backlogBytes = 256 << 20

	lastCounter = 0xfffffffe
)

func (s *Server) backlog() int { return max(backlogBytes, 8*s.maxRecord()) }

// maxRecord is the longest txn or buffer that Apache reads with these settings.
func (s *Server) maxRecord() int {
	return int(s.config.Client.MaxBuffer + s.config.Client.MaxBufferExtra)
}

func (s *Server) storeOptions() store.Options {
	c := &s.config.Storage
	return store.Options{
		DataDir: c.DataDir, LogDir: c.DataLogDir,
		AutoCreateDirs: c.CreateDirs, AutoCreateDB: c.CreateDB, TrustEmptySnapshot: c.TrustEmptySnapshot,
		ForceSync: c.ForceSync, PreAllocBytes: c.PreAllocSize, LogSizeLimitBytes: c.LogSizeLimit,
		PurgeWhenShort: !c.NeverPurge, Compression: c.Compression, MaxRecordBytes: s.maxRecord(), Log: s.log,
	}
}

func (s *Server) stateOptions() replicated.Options {
	c := &s.config.Tree
	return replicated.Options{
		Tree:      datatree.Options{ExtendedTypes: c.ExtendedTypes, Emulate353: c.Emulate353TTL},
		MaxBuffer: s.maxRecord(), Digests: c.Digest, Log: s.log, Mismatches: &s.stats.DigestMismatches,
	}
}

func (s *Server) diskOptions() disk.Options {
	o := disk.Options{State: s.stateOptions(), FsyncWarning: s.config.Storage.FsyncWarning, Log: s.log, Stats: &s.stats}
	if !s.config.Standalone {
		o.HistoryBytes, o.Memberships = historyBytes, s.config.MembershipStore()
		o.Heals = !slices.Equal(s.config.Membership.Voters(), []quorum.ServerID{s.config.ID})
	}
	return o
}

func (s *Server) ticks(n int) time.Duration { return time.Duration(n) * s.config.TickTime }

func (s *Server) zabOptions() zab.Options {
	c, e := s.config, &s.config.Ensemble
	defaultCount, defaultSize := config.SnapshotDefaults(&c.Storage)
	return zab.Options{
		ID: c.ID, Standalone: c.Standalone, Membership: c.Membership, Proposed: c.Proposed,
		ReconfigEnabled: e.ReconfigEnabled, ObserverMasterPort: e.ObserverMasterPort,
		NewIdentity: newIdentity(), SecretPasswords: c.Session.SecretPasswords, KeeperWrites: true, Control: true,
		Tick: c.TickTime, InitTime: s.ticks(e.InitLimit), SyncTime: s.ticks(e.SyncLimit),
		ConnectTime: s.ticks(e.ConnectToLearnerMasterLimit), Heartbeat: e.Heartbeat,
		WindowBytes: windowBytes, BacklogBytes: s.backlog(), CatchUpBytes: catchUpBytes, LastCounter: lastCounter,
		SnapCount: int64(c.Storage.SnapCount), SnapBytes: c.Storage.SnapSizeLimit,
		DefaultSnapCount: defaultCount, DefaultSnapBytes: defaultSize, Seed: rand.Uint64(), Log: s.peerLog,
	}
}

func newIdentity() (i peer.Identity) {
	_, _ = crand.Read(i.Ensemble[:]) // It never fails.
	_, _ = crand.Read(i.Secret[:])
	return i
}

func (s *Server) transportOptions() transport.Options {
	e := &s.config.Ensemble
	return transport.Options{
		ID: s.config.ID, Self: e.Outsider, Network: s.config.Client.Network(),
		ListenOnAllIPs: e.ListenOnAllIPs, MultiAddress: e.MultiAddress, KeepAlive: e.KeepAlive,
		ObserverMasterPort: e.ObserverMasterPort, BindRetries: e.BindRetries,
		DialTimeout: e.CnxTimeout, GreetingTimeout: e.QuorumCnxnTimeout, Heartbeat: e.Heartbeat,
		MaxPacketBytes: s.maxRecord(), QueueBytes: s.backlog(), Guard: s.guard, Log: s.peerLog, Control: s.operate.ServeMember,
		Sending: func(learner quorum.ServerID, packets int, waited time.Duration) {
			key := strconv.FormatInt(int64(learner), 10)
			s.stats.QueueSize.Add(key, float64(packets))
			s.stats.QueueTime.Add(key, metrics.Millis(waited))
		},
	}
}

func (s *Server) replicaOptions() replica.Options {
	c, e := s.config, &s.config.Ensemble
	o := replica.Options{
		Zab: s.zabOptions(), Auth: s.authPolicy(), SASL: s.sasl, Limits: c.Limits, Record: s.operate.Record.Note,

		Tick: c.TickTime, MinSessionTimeout: c.Session.MinTimeout, MaxSessionTimeout: c.Session.MaxTimeout,
		OutstandingLimit: c.Client.OutstandingLimit / max(len(c.Membership.Voters())-1, 1),

		LeaderServes: e.LeaderServes, ReadOnlyMode: e.ReadOnlyMode, MinVoters: 1, MultiAddress: e.MultiAddress,

		MaxTxnBytes: s.maxRecord(), Digests: c.Tree.Digest, ListEphemerals: c.Tree.CloseSessionTxn,
		EnforceQuota: c.Tree.EnforceQuota, MaxBuffer: c.Client.MaxBuffer, ExtendedTypes: c.Tree.ExtendedTypes,

		ReapInterval: c.Tree.ContainerCheckInterval, MaxNeverUsed: c.Tree.ContainerMaxNeverUsed,
		ReapsPerMinute: c.Tree.ContainerMaxPerMinute,

		Log: s.log, Stats: &s.stats,
	}
	if s.audit != nil {
		o.Audit, o.AuditUser = s.audit.Add, s.auditUser()
	}
	if policy := o.Auth; c.Auth.SkipACL && !c.Auth.OpenReconfig { // skipACL opens the tree, and must not hand over the ensemble.
		o.MayReconfig = func(ids []proto.ID) bool { return policy.Administers(ids, nil) }
	}
	if e.StandaloneEnabled {
		o.MinVoters = 2
	}
	if !c.Standalone { // A standalone Apache ignores these too.
		o.LocalSessions, o.UpgradeSessions, o.EagerACLCheck = c.Session.Local, c.Session.LocalUpgrading, c.Auth.EagerACLCheck
	}
	return o
}
