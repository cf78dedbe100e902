package replica

import (
	"time"

	"github.com/rs/zerolog"

	"github.com/zabkeeper/zabkeeper/datatree"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/internal/auth"
	"github.com/zabkeeper/zabkeeper/server/internal/config"
	"github.com/zabkeeper/zabkeeper/server/internal/frontend"
	"github.com/zabkeeper/zabkeeper/server/internal/metrics"
	"github.com/zabkeeper/zabkeeper/server/internal/orderer"
	"github.com/zabkeeper/zabkeeper/server/internal/sasl"
	"github.com/zabkeeper/zabkeeper/zab"
)

// Options are the settings of a Replica. This file hands each part its share of them.
type Options struct {
	Zab    zab.Options
	Auth   *auth.Policy
	SASL   *sasl.Server // Nil without SASL.
	Limits config.Limits

	Audit     func(lines []byte) // Nil without an audit log.
	AuditUser string
	Record    func(frontend.Change)

	Tick                                 time.Duration
	MinSessionTimeout, MaxSessionTimeout time.Duration
	OutstandingLimit                     int

	LeaderServes                   bool
	LocalSessions, UpgradeSessions bool
	ReadOnlyMode                   bool
	MinVoters                      int                   // The fewest that a reconfig may leave.
	MayReconfig                    func([]proto.ID) bool // Nil if the ACL alone decides.
	MultiAddress                   bool

	MaxTxnBytes    int
	Digests        bool
	ListEphemerals bool
	EnforceQuota   bool
	EagerACLCheck  bool
	MaxBuffer      int64
	ExtendedTypes  bool

	ReapInterval, MaxNeverUsed time.Duration
	ReapsPerMinute             int

	Log   zerolog.Logger
	Stats *metrics.Stats
}

func (o *Options) frontend() frontend.Options {
	return frontend.Options{
		ServerID: o.Zab.ID, Auth: o.Auth, SASL: o.SASL, Limits: o.Limits, Audit: o.Audit, AuditUser: o.AuditUser, Record: o.Record,
		MinSessionTimeout: o.MinSessionTimeout, MaxSessionTimeout: o.MaxSessionTimeout, OutstandingLimit: o.OutstandingLimit,
		LocalSessions: o.LocalSessions, UpgradeSessions: o.UpgradeSessions, EagerACLCheck: o.EagerACLCheck,
		MaxBuffer: o.MaxBuffer, ExtendedTypes: o.ExtendedTypes, Log: o.Log, Stats: o.Stats,
	}
}

func (o *Options) orderer() orderer.Options {
	return orderer.Options{
		Policy: datatree.Policy{
			Authorizer: o.Auth, MaxTxnBytes: o.MaxTxnBytes, MaxRemovalBytes: int(o.MaxBuffer), Digests: o.Digests, ListEphemerals: o.ListEphemerals,
		},
		EnforceQuota: o.EnforceQuota, LocalSessions: o.LocalSessions, Leases: o.Zab.Heartbeat > 0 && !o.Zab.Standalone,
		Standalone: o.Zab.Standalone, ReconfigEnabled: o.Zab.ReconfigEnabled, MultiAddress: o.MultiAddress, MinVoters: o.MinVoters,
		MayReconfig:  o.MayReconfig,
		ReapInterval: o.ReapInterval, MaxNeverUsed: o.MaxNeverUsed, ReapsPerMinute: o.ReapsPerMinute,
		Log: o.Log, Stats: o.Stats,
	}
}
