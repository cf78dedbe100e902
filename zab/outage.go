package zab

import (
	"slices"
	"time"

	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// This file keeps account of the time from when a member stops serving until it serves again.

// A Cause is why a member lost its leader, as that member saw it.
type Cause string

// The causes.
const (
	Started       Cause = "start"
	LeaderClosed  Cause = "leader_closed"  // The connection to the leader ended, as when its process is killed.
	LeaderSilent  Cause = "leader_silent"  // The leader froze, or was cut off.
	QuorumLost    Cause = "quorum_lost"    // This member led, and lost its followers.
	Transferred   Cause = "transfer"       // An administrator moved the leadership.
	LeaderStopped Cause = "leader_stopped" // The leader handed over because it was told to stop.
	SlowDisk      Cause = "slow_disk"      // The leader's disk, or this member's, did not keep up.
	Reconfigured  Cause = "reconfig"
	Rollover      Cause = "zxid_rollover"
	OtherCause    Cause = "other"
)

// Causes lists them all.
func Causes() []Cause {
	return []Cause{Started, LeaderClosed, LeaderSilent, QuorumLost, Transferred, LeaderStopped, SlowDisk, Reconfigured, Rollover, OtherCause}
}

// causeNamed takes a name that a peer has sent, and which must not become a label of the metrics unchecked.
func causeNamed(name string) Cause {
	if slices.Contains(Causes(), Cause(name)) {
		return Cause(name)
	}
	return OtherCause
}

// An Outage is a time in which a member did not serve.
type Outage struct {
	Cause  Cause
	Detail string // The cause in a sentence.
	Began  time.Duration
	Took   time.Duration

	PreviousEpoch, Epoch   int64 // Those before and after it. The first is -1 after a start.
	PreviousLeader, Leader quorum.ServerID

	// Rejoined says that there was no election: the member came back to the same leader, in the same epoch.
	Rejoined bool
}

// outage is the one that is under way, or else the last.
type outage struct {
	Outage
	master quorum.ServerID // The one before it.
}

// beginOutage does nothing unless the member serves, so the first cause of a series stands.
func (n *Node) beginOutage(cause Cause, detail string) {
	if n.status.Role >= Leading {
		n.outage = outage{Outage{Cause: cause, Detail: detail, Began: n.now, PreviousEpoch: n.currentEpoch, PreviousLeader: n.status.Leader}, n.status.Master}
		n.status.ElectionTime = 0 // A handover has no vote, and must not be given the time of an earlier one.
		n.beginHold()
	}
}

// endOutage writes the one line that explains it.
func (n *Node) endOutage(as Role) {
	o := &n.outage
	o.Took, o.Rejoined = n.now-o.Began, o.PreviousEpoch == n.currentEpoch
	o.Epoch, o.Leader = n.currentEpoch, n.status.Leader
	n.status.LastOutage = o.Outage
	n.status.Outages++
	line := n.log.Info().Str("role", [...]string{Leading: "leader", Following: "follower", Observing: "observer"}[as]).
		Int64("leader", int64(n.status.Leader)).Int64("epoch", n.currentEpoch).Stringer("zxid", n.history.lastApplied()).
		Str("cause", string(o.Cause)).Str("detail", o.Detail).Dur("took_ms", o.Took)
	if o.Cause != Started {
		line.Int64("previous_leader", int64(o.PreviousLeader)).Bool("election", !o.Rejoined).Bool("held", n.maySettle())
	}
	line.Msg("serving")
}
