package zab

import (
	"errors"
	"time"

	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// This file decides whether a member that has lost its leader may hold its clients' connections, and
// for how long. Package frontend does the holding.
//
// Once the member serves again, it has applied all that its earlier requests will ever lead to, and may
// send the others again. That is wrong for a client that has meanwhile moved to another server, and has
// seen there that its write did not happen. A leader with the feature Continuity records each move in a
// txn. So the member must know that every leader since its last one did so.

// A hold lasts so many times the limit of silence, if the member has heard from no quorum that is electing,
// and if it has. One that has got as far as discovery lasts for syncLimit.
const holdAlone, holdElecting = 2, 6

// holdStoring is how many times that limit a nominee that holds clients waits for its own disk.
const holdStoring = 4

type hold struct {
	holding bool

	// Every epoch from movesSince up to currentEpoch that was established had its moves recorded. A leader
	// can say that of the epochs between its last and its new one too, since none of those was established.
	movesSince int64

	limit     time.Duration // The limit of silence when the leader was lost.
	hasQuorum bool          // It has since heard from a quorum that is electing, or has settled on a leader.
}

// beginHold is called when a member stops serving.
func (n *Node) beginHold() {
	n.holding = n.options.Heartbeat > 0 && n.movesSince <= n.currentEpoch && !n.diverged
	n.limit, n.hasQuorum = n.silenceLimit(0), false
	if l, ok := n.role.(*learner); ok {
		n.limit = max(n.limit, l.beat.Limit)
	}
	for _, h := range n.learners() {
		n.limit = max(n.limit, n.silenceLimit(h.roundTrip))
	}
}

// adoptMovesSince takes what a master has said in LEADERINFO. It must come before currentEpoch is raised.
func (l *learner) adoptMovesSince() {
	switch {
	case !l.hasContinuity(l.theirs):
		l.movesSince = l.epoch + 1
	case l.theirs.MovesSince > l.currentEpoch+1:
		l.movesSince = l.theirs.MovesSince
	default:
		l.movesSince = min(l.movesSince, l.theirs.MovesSince)
	}
}

// maySettle reports whether a member that is about to serve can tell what became of its earlier requests.
func (n *Node) maySettle() bool {
	l, learns := n.role.(*learner)
	return n.holding && n.movesSince <= n.outage.PreviousEpoch && (!learns || n.hasContinuity(l.theirs))
}

func (n *Node) letGo(cause string) {
	if n.holding {
		n.holding = false
		n.out.add(&LetGo{cause})
	}
}

// holdEnds returns when the member is to let its clients go, so that they look for the majority.
func (n *Node) holdEnds() time.Duration {
	if !n.holding {
		return never
	}
	discovering := false
	switch r := n.role.(type) {
	case *election:
		// Voters tell nobody else of an election until it is over.
		n.hasQuorum = n.hasQuorum || !n.isVoter(n.options.ID) || n.allQuorums(func(id quorum.ServerID) bool {
			b, heard := r.heard[id]
			return id == n.options.ID || heard && b.state == peer.Looking
		})
	case *leader:
		n.hasQuorum, discovering = true, r.epoch != 0
	case *learner:
		n.hasQuorum, discovering = true, r.phase > registered
	}
	switch {
	case discovering:
		return n.outage.Began + max(n.options.SyncTime, holdElecting*n.limit)
	case n.hasQuorum:
		return n.outage.Began + holdElecting*n.limit
	}
	return n.outage.Began + holdAlone*n.limit
}

func (n *Node) endHoldIfDue() {
	switch l, learns := n.role.(*learner); {
	case n.diverged:
		n.letGo("this member's tree differs from the leader's")
	case n.now < n.holdEnds():
	case !n.hasQuorum:
		n.letGo("this member is in a minority")
	case learns && l.phase == registered && l.link != 0 && n.now >= l.heard+holdAlone*n.limit:
		// A nominee that has frozen too would keep the others waiting for initLimit.
		n.letGo("the next leader does not answer")
		n.voter.silent = n.status.Master
		l.fail(errors.New("it does not answer"))
	default:
		n.letGo("no leader has come in time")
	}
}
