package zab

import (
	"time"

	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// Status describes a Node.
type Status struct {
	Role   Role
	Since  time.Duration   // When it entered that role.
	Leader quorum.ServerID // Meaningless while it is Looking.
	Master quorum.ServerID // Whom a learner is connected to: the leader, or an observer master.
	Epoch  int64
	Voters int

	Damaged bool // It has lost its data, and does not count until it has healed.

	// Waiting is "" unless the member is held up for the sake of data that could be lost. Then
	// it says what the member waits for, and what the operator can do.
	Waiting       string
	MayAcceptLoss bool // Node.AcceptLoss would end that wait.

	SecretPasswords bool // New sessions get a password that Apache cannot check.

	// WithoutContinuity lists the members, this one included, that were last heard to lack that feature.
	WithoutContinuity []quorum.ServerID
	HandingOver       bool   // It leads, and has begun to hand over.
	LastOutage        Outage // The one that ended when it last began to serve.
	Outage            Outage // The one that is under way, or else the last.
	Outages           int64  // How many have ended. One can begin and end within a batch, so Role does not show them all.

	// The last txn that has been handed to the disk, that is durable, and that has been applied.
	Logged, Durable, Applied proto.Zxid
	// Committed is the last applied txn that is known to be committed. It is 0 until the member has served.
	Committed proto.Zxid

	// These are counted by a leader, and by a follower that serves observers.
	Learners, SyncedFollowers, SyncedNonVoters, SyncedObservers, PendingSyncs int

	// These count from the start. Diffs, Truncs and Snaps are those sent to learners, and
	// Desertions are attempts to lead that ended because the voters had chosen another.
	Elections, Diffs, Truncs, Snaps, Desertions int64
	ElectionTime                                time.Duration // How long the last election took.
}

// Status describes the Node.
func (n *Node) Status() Status {
	s := n.status
	s.Epoch, s.Voters = n.currentEpoch, len(n.active.Voters())
	s.SecretPasswords, s.Outage = n.identity.SecretPasswords, n.outage.Outage
	s.Logged, s.Applied, s.Durable = n.history.Last(), n.history.lastApplied(), n.tickets.durable
	s.Committed = n.knownCommitted()
	switch r := n.role.(type) {
	case *leader:
		r.count(&s)
		s.PendingSyncs, s.HandingOver = len(r.answers.waiting), r.transfer != nil
	case *learner:
		r.observers.count(&s)
	}
	return s
}

func (m *master) count(s *Status) {
	s.Learners = len(m.handlers)
	for _, h := range m.handlers {
		switch {
		case h.phase < upToDate:
		case h.observer:
			s.SyncedObservers++
		case m.active.IsVoter(h.id):
			s.SyncedFollowers++
		default:
			s.SyncedNonVoters++
		}
	}
}

// A LearnerStatus describes a learner as its leader, or the follower that
// serves it, sees it.
type LearnerStatus struct {
	Link     Link
	ID       quorum.ServerID
	Observer bool
	Synced   bool      // It has been sent UPTODATE.
	Catching peer.Type // DIFF, TRUNC or SNAP while that is under way, and otherwise 0.
	Silent   bool      // It is synced, but has missed its heartbeats or two PINGs.

	HasRoundTrip bool // It has echoed a heartbeat.
	RoundTrip    time.Duration

	// Acked is how far it has said that it has the log. Lag counts the committed
	// txns after that: all of this epoch's, and the earlier ones that the History remembers.
	// An observer acknowledges no txn, so its Acked stays put and its Lag is 0.
	Acked proto.Zxid
	Lag   int64
}

// AppendLearners appends the learners that have said where their logs end.
func (n *Node) AppendLearners(all []LearnerStatus) []LearnerStatus {
	for _, h := range n.learners() {
		s := LearnerStatus{Link: h.link, ID: h.id, Observer: h.observer, Synced: h.phase == upToDate, Acked: h.last}
		switch {
		case h.phase < epochAcked:
			continue
		case h.phase == fromLog:
			s.Catching, s.Acked = h.sentBy, h.log.stored
		case h.phase == historySent:
			s.Catching = h.sentBy
		case h.phase > historySent:
			s.Acked = max(h.acked, h.sentThrough)
		}
		s.HasRoundTrip, s.RoundTrip = h.echoes > 0, h.roundTrip
		s.Silent = s.Synced && (!n.asMaster().isAudible(h) || h.echoes == 0 && n.now > h.heard+n.options.Tick)
		if !h.observer {
			s.Lag = n.history.appliedAfter(s.Acked).Count
		}
		all = append(all, s)
	}
	return all
}
