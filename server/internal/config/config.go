// Package config turns what an operator gives a server (zoo.cfg, myid, the dynamic files, JVM
// properties, variables and flags) into one typed and validated Config. It also stores a changed
// membership. load.go has the steps, and table.go has the settings. Programs call it through
// package server/config.
package config

import (
	"slices"
	"time"

	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// A Config is everything that a server starts from, with defaults filled in.
// Where a field's name differs from its setting's, the comment gives the setting.
type Config struct {
	File string // The path of zoo.cfg; empty if there is none.

	ID         quorum.ServerID // myid; 1 when standalone.
	Standalone bool
	Membership *quorum.Membership // quorum.Alone(1) when standalone.
	Proposed   *quorum.Membership // From zoo.cfg.dynamic.next or dataDir. It is nil unless it is newer than Membership.

	TickTime time.Duration

	Client   Client
	Session  Session
	Storage  Storage
	Tree     Tree
	Auth     Auth
	SASL     SASL
	Secure   Secure
	Limits   Limits
	Ensemble Ensemble
	Metrics  Metrics
	Admin    Admin

	Whitelist Whitelist // 4lw.commands.whitelist
	LogLevel  string    // zabkeeper.logLevel; empty if it is not given.

	// Text is the content of zoo.cfg, and Properties is what would be system properties in Apache. The
	// admin server shows both, so their secrets are masked. So is the value of a property that is no setting.
	Text       string
	Properties map[string]string

	// Warnings are for the caller to log, one line each. They hold no secrets.
	Warnings []string

	reading               *Reading             // Nil unless a server can read the settings again.
	kept                  *kept                // Nil unless the memberships are those of the file in dataDir.
	earlierMemberships    []*quorum.Membership // See kept.earlier.
	membershipOutsideFile bool                 // A variable or a flag gives some of the membership.
}

// Client holds the settings of the client port.
type Client struct {
	Addr               string        // host:port to listen on; empty if none.
	Closed             bool          // No membership opens that port either.
	Backlog            int           // clientPortListenBacklog; 0 is the system's.
	MaxCnxns           int           // For all clients together; 0 is no limit.
	MaxClientCnxns     int           // Per client address; 0 is no limit.
	KeepAlive          bool          // clientTcpKeepAlive
	SessionlessTimeout time.Duration // nio.sessionlessCnxnTimeout
	OutstandingLimit   int           // globalOutstandingLimit
	MaxBuffer          int64         // jute.maxbuffer
	MaxBufferExtra     int64         // jute.maxbuffer.extrasize: what a txn or packet may add to MaxBuffer.
	IPv4Only           bool          // java.net.preferIPv4Stack, which holds for the server's other ports too.
}

// Network returns the name in package net of the network on which the server listens and dials.
func (c Client) Network() string {
	if c.IPv4Only {
		return "tcp4"
	}
	return "tcp"
}

// Session holds the settings of sessions.
type Session struct {
	MinTimeout     time.Duration // minSessionTimeout
	MaxTimeout     time.Duration // maxSessionTimeout
	Local          bool          // localSessionsEnabled
	LocalUpgrading bool          // localSessionsUpgradingEnabled

	SecretPasswords bool // zabkeeper.sessionPasswords
}

// AcceptLossFile, in dataDir, tells a member that waits for data to go on without it. The member
// obeys the file only within AcceptLossTimeout.
const (
	AcceptLossFile    = "zabkeeper.accept-loss"
	AcceptLossTimeout = 3 * time.Second
)

// Storage holds the settings of the log and the snapshots. Sizes are bytes.
type Storage struct {
	DataDir    string // As it was written, so it may be relative to the working directory.
	DataLogDir string

	CreateDirs bool // datadir.autocreate
	CreateDB   bool // db.autocreate

	ForceSync    bool
	FsyncWarning time.Duration // fsync.warningthresholdms
	PreAllocSize int64
	LogSizeLimit int64 // txnLogSizeLimitInKb; 0 is no limit.

	SnapCount          int
	SnapSizeLimit      int64  // snapSizeLimitInKb; 0 is no limit.
	Compression        string // snapshot.compression.method: "", "gz" or "snappy".
	TrustEmptySnapshot bool   // snapshot.trust.empty

	snapCountGiven, snapSizeGiven bool

	PurgeInterval   time.Duration // autopurge.purgeInterval; 0 means no periodic purge.
	NeverPurge      bool          // autopurge.purgeInterval is explicitly 0, so old files stay even when a disk is short of space.
	SnapRetainCount int           // At least 3.
}

const defaultSnapCount, defaultSnapSizeInKb = 100_000, 4 << 20

// SnapshotDefaults reports whether SnapCount and SnapSizeLimit are mere defaults: no source gave
// them, and no Go program has changed them since.
func SnapshotDefaults(s *Storage) (count, size bool) {
	return !s.snapCountGiven && s.SnapCount == defaultSnapCount, !s.snapSizeGiven && s.SnapSizeLimit == defaultSnapSizeInKb<<10
}

// Tree holds the settings of znodes and their transactions.
type Tree struct {
	Digest          bool // digest.enabled
	CloseSessionTxn bool // closeSessionTxn.enabled
	ExtendedTypes   bool // extendedTypesEnabled
	Emulate353TTL   bool // emulate353TTLNodes
	EnforceQuota    bool

	ContainerCheckInterval time.Duration // znode.container.checkIntervalMs
	ContainerMaxPerMinute  int           // znode.container.maxPerMinute
	ContainerMaxNeverUsed  time.Duration // znode.container.maxNeverUsedIntervalMs; 0 is for ever.
}

// Ensemble holds the settings that matter between servers.
type Ensemble struct {
	InitLimit                   int // Ticks.
	SyncLimit                   int // Ticks.
	ConnectToLearnerMasterLimit int // Ticks.

	Heartbeat time.Duration // zabkeeper.heartbeatMs; 0 is none.

	ReconfigEnabled   bool
	StandaloneEnabled bool // If set, a reconfig must leave two voters, not one.
	ReadOnlyMode      bool // readonlymode.enabled
	LeaderServes      bool

	ListenOnAllIPs     bool          // quorumListenOnAllIPs
	ObserverMasterPort int           // 0 is none.
	CnxTimeout         time.Duration // For dialing an election port; 0 is no limit.
	QuorumCnxnTimeout  time.Duration // For the first message on that port. It is SyncLimit ticks unless it is set.
	BindRetries        int           // electionPortBindRetry; 0 is for ever.
	KeepAlive          bool          // tcpKeepAlive

	MultiAddress bool // multiAddress.enabled

	// Outsider is this server's own line in zoo.cfg, if Membership does not list the server. That
	// happens once it has been removed, or before it is added. Otherwise Outsider is zero.
	Outsider quorum.Server
}

// Metrics says where /metrics is served.
type Metrics struct {
	Addr     string // host:port; empty if nowhere.
	Optional bool   // Addr is only a default, so the server starts even if the port is taken.
}

// A Whitelist lists the four-letter words that a server answers.
type Whitelist []string

// Allows reports whether the server may answer word.
func (w Whitelist) Allows(word string) bool {
	return slices.Contains(w, word) || slices.Contains(w, "*")
}
