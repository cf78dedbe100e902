package server

import (
	"math/rand/v2"

	"github.com/zabkeeper/zabkeeper/datatree"
	"github.com/zabkeeper/zabkeeper/server/internal/auth"
	"github.com/zabkeeper/zabkeeper/server/internal/disk"
	"github.com/zabkeeper/zabkeeper/server/internal/replica"
	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/store"
)

// This file hands each part its share of the configuration.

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
		Compression: c.Compression, MaxRecordBytes: s.maxRecord(), Log: s.log,
	}
}

func (s *Server) stateOptions() replica.StateOptions {
	c := &s.config.Tree
	return replica.StateOptions{
		Tree:      datatree.Options{ExtendedTypes: c.ExtendedTypes, Emulate353: c.Emulate353TTL},
		MaxBuffer: s.maxRecord(), Digests: c.Digest, Log: s.log, Stats: &s.stats,
	}
}

func (s *Server) diskOptions() disk.Options {
	return disk.Options{State: s.stateOptions(), FsyncWarning: s.config.Storage.FsyncWarning, Log: s.log, Stats: &s.stats}
}

func (s *Server) authPolicy() *auth.Policy {
	c := &s.config.Auth
	p := &auth.Policy{SkipACL: c.SkipACL, SuperDigest: c.SuperDigest, Required: c.EnforceSchemes, MaxACLBytes: s.maxRecord()}
	if c.DigestEnabled {
		p.DigestHash = c.DigestAlg.New
	}
	return p
}

func (s *Server) replicaOptions() replica.Options {
	c := s.config
	return replica.Options{
		Zab: zab.Options{
			ID: c.ID, Membership: c.Membership,
			SnapCount: int64(c.Storage.SnapCount), SnapBytes: c.Storage.SnapSizeLimit, Seed: rand.Uint64(),
		},
		Auth: s.authPolicy(),

		Tick: c.TickTime, MinSessionTimeout: c.Session.MinTimeout, MaxSessionTimeout: c.Session.MaxTimeout,
		OutstandingLimit: c.Client.OutstandingLimit,

		MaxTxnBytes: s.maxRecord(), Digests: c.Tree.Digest, ListEphemerals: c.Tree.CloseSessionTxn,
		EnforceQuota: c.Tree.EnforceQuota, EagerACLCheck: c.Auth.EagerACLCheck, ReconfigEnabled: c.Ensemble.ReconfigEnabled,

		ReapInterval: c.Tree.ContainerCheckInterval, MaxNeverUsed: c.Tree.ContainerMaxNeverUsed,
		ReapsPerMinute: c.Tree.ContainerMaxPerMinute,

		Log: s.log, Stats: &s.stats,
	}
}
