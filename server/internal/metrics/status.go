package metrics

import (
	"slices"
	"time"

	"github.com/zabkeeper/zabkeeper/datatree"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// Status is the state of a server at one moment.
type Status struct {
	Mode          string // as srvr shows it; empty while the server is not serving
	Zxid          proto.Zxid
	Counts        datatree.Counts
	Watches       int
	LocalSessions int
	// SecretSessions counts the sessions that may have a password which Apache cannot check. Only a
	// leader counts them.
	SecretSessions int

	Ensemble       bool
	ObserverMaster bool // The server serves observers whenever it is a follower.
	Membership     *quorum.Membership
	Peer           zab.Status
	Learners       []zab.LearnerStatus

	Connections int           // open on the client port
	Outstanding int64         // requests that have been read and not yet answered
	DiskStall   time.Duration // how long the disk has been at its current batch of work; 0 while it is idle

	Uptime time.Duration // also the reading of the server's monotonic clock
}

// Role names what the server is, whether it serves clients or not.
func (s *Status) Role() string {
	switch {
	case !s.Ensemble:
		return "standalone"
	case s.Mode == "read-only":
		return s.Mode
	}
	return memberRoles[s.Peer.Role]
}

// WithoutContinuity lists the members that this one knows to lack continuity. An observer hears from most
// members only when it looks for a leader, so what it remembers of those may be out of date, and is left out.
func (s *Status) WithoutContinuity() []quorum.ServerID {
	return slices.DeleteFunc(slices.Clone(s.Peer.WithoutContinuity), func(id quorum.ServerID) bool {
		return s.Peer.Role == zab.Observing && s.Membership.IsVoter(id) && id != s.Peer.Leader && id != s.Peer.Master
	})
}

var memberRoles = [...]string{
	zab.Looking: "looking", zab.Syncing: "syncing", zab.Leading: "leader", zab.Following: "follower", zab.Observing: "observer",
}
