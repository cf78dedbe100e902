package control

import "time"

// Ensemble is the command that returns an EnsembleStatus. It takes no parameters, and needs no rights: it shows nothing
// of the tree or of any client.
const Ensemble = "ensemble"

// An EnsembleStatus is how all members are doing. Its times are by the clock of the server that answers.
type EnsembleStatus struct {
	Server     int64  `json:"server"` // The id of that server.
	Standalone bool   `json:"standalone"`
	Membership string `json:"membership"` // The newest that any member has, in the form of /zookeeper/config. Empty if Standalone.
	// Members has the servers of that membership, seen or not, and then the learners that are not in it.
	Members   []MemberStatus `json:"members"`
	Elections []Election     `json:"elections"` // The newest is first.
	Unseen    []Unseen       `json:"unseen"`
}

// A MemberStatus is one server, as it and the others tell of it.
type MemberStatus struct {
	ID           int64 `json:"id"`
	InMembership bool  `json:"in_membership"`
	Voter        bool  `json:"voter"`
	// Role is leader, follower, observer, syncing, looking, read-only or standalone. Without Own it is what the others
	// know, and may also be absent, if the leader has no word from it, or unknown.
	Role string `json:"role"`
	Zxid string `json:"zxid"` // Empty if it is unknown.
	Lag  *int64 `json:"lag"`  // In txns.

	// Each is empty if the server has none, or if it is unknown.
	ClientAddress string `json:"client_address"`
	SecureAddress string `json:"secure_address"`
	AdminURL      string `json:"admin_url"` // That of its status page.

	Own  *OwnStatus   `json:"own"`  // Nil if the server has not answered.
	Link *LearnerLink `json:"link"` // Nil unless a member that has answered has this server as a learner.
}

// An OwnStatus is what a server says of itself.
type OwnStatus struct {
	Version  string `json:"version"` // ZabKeeper's.
	UptimeMs int64  `json:"uptime_ms"`
	Serving  bool   `json:"serving"` // It takes clients.
	Leader   *int64 `json:"leader"`  // Nil unless it leads, or is up to date with a leader.

	Waiting          string  `json:"waiting"` // What it waits for, because going on could lose data.
	Outage           *Outage `json:"outage"`  // Nil unless it is without a leader.
	Damaged          bool    `json:"damaged"`
	DigestMismatches int64   `json:"digest_mismatches"`

	Znodes      int   `json:"znodes"`
	DataBytes   int64 `json:"data_bytes"`
	Watches     int   `json:"watches"`
	Connections int   `json:"connections"`
	Sessions    int   `json:"sessions"` // Those that are connected to it.
	Outstanding int64 `json:"outstanding"`

	// These count from its start or from the last reset, and so does Latency.
	PacketsReceived int64   `json:"packets_received"`
	Reads           Timings `json:"reads"`
	Writes          Timings `json:"writes"` // Those of its own clients, with their handshakes.
	Latency         Latency `json:"latency_ms"`

	Disk DiskStatus `json:"disk"`

	ConfigVersion     string  `json:"config_version"` // That of its active membership.
	StandaloneEnabled bool    `json:"standalone_enabled"`
	ReconfigEnabled   bool    `json:"reconfig_enabled"`
	Continuity        bool    `json:"continuity"`
	WithoutContinuity []int64 `json:"without_continuity"` // The members that it has last heard to lack that.
	SecretPasswords   bool    `json:"secret_passwords"`
	SecretSessions    int     `json:"secret_sessions"` // Only a leader counts them.
}

// Latency is that of all requests, as srvr shows it.
type Latency struct {
	Min float64 `json:"min"`
	Avg float64 `json:"avg"`
	Max float64 `json:"max"`
}

// Timings describe how long something has taken. The percentiles are of recent times, and are 0 if there are none.
type Timings struct {
	Count int64   `json:"count"`
	P50Ms float64 `json:"p50_ms"`
	P99Ms float64 `json:"p99_ms"`
	MaxMs float64 `json:"max_ms"`
}

// A DiskStatus describes the syncs of a server's log.
type DiskStatus struct {
	Syncs      Timings    `json:"syncs"`        // Those of the last 15 minutes.
	WorstAgoMs int64      `json:"worst_ago_ms"` // When the longest of those ended.
	Slow       []SlowSync `json:"slow"`         // The last few that the log has warned of, however old. The newest is first.
	BusyMs     int64      `json:"busy_ms"`      // How long the disk has been at its present work.
	Hanging    bool       `json:"hanging"`      // That is as long as a slow sync.
}

// A SlowSync is one sync of the log.
type SlowSync struct {
	TookMs float64 `json:"took_ms"`
	AgoMs  int64   `json:"ago_ms"`
}

// A LearnerLink is a learner as its master sees it. That is the leader, or a follower that serves observers.
type LearnerLink struct {
	Master   int64  `json:"master"`
	Host     string `json:"host"` // Where the connection comes from. It is given only for a server outside the membership.
	Observer bool   `json:"observer"`
	Synced   bool   `json:"synced"`
	Catching string `json:"catching_up"` // DIFF, TRUNC or SNAP while that is under way.
	Silent   bool   `json:"silent"`      // It is synced, but has stopped answering.
	// RoundTripMs is a moving average of the heartbeats'. It is nil if the learner gets none, as Apache does.
	RoundTripMs *float64 `json:"round_trip_ms"`
}

// An Outage is the time for which a member has been without a leader.
type Outage struct {
	Cause  string `json:"cause"`
	Detail string `json:"detail"`
	ForMs  int64  `json:"for_ms"`
}

// An Election is a change of the epoch, with or without a vote, put together from what the members remember.
type Election struct {
	Epoch          int64     `json:"epoch"`
	Leader         int64     `json:"leader"`
	PreviousLeader *int64    `json:"previous_leader"` // Nil after a start.
	Cause          string    `json:"cause"`
	Detail         string    `json:"detail"`
	Witness        int64     `json:"witness"` // The member that has given the cause.
	TookMs         int64     `json:"took_ms"`
	AgoMs          int64     `json:"ago_ms"` // Since it ended.
	At             time.Time `json:"at"`
}
