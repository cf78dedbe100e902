package zab

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// This file keeps two histories apart. A second one begins when a quorum starts
// empty: because it was wiped, or because it was added to a standalone server and
// started first. Zxids cannot tell the two apart, since each counts from epoch 1.
//
// Members with different confirmed identities ignore each other. Where one side has
// no identity, as with Apache, the member looks for other signs before it lets a
// leader replace its history, and quarantines its files if it is in any doubt.
// A history in which no client has changed a znode is worth nothing, and yields.

var errForeign = errors.New("it has the history of another ensemble")

const foreignAdvice = "This member keeps its files and stays out. To serve its history, stop the others, empty their " +
	"version-2 directories and restart all. To join theirs and quarantine these files, " + acceptLossAdvice

// isWritten reports whether a client has changed a znode, or may do so with a txn that the State
// has not had yet.
func (n *Node) isWritten() bool {
	writes := func(t Txn) bool {
		info, _ := n.options.Inspect(t) // It was made here, or has passed Inspect before.
		return info.Writes
	}
	return !n.state.Unwritten() || slices.ContainsFunc(n.out.txns, writes) || slices.ContainsFunc(n.history.txns[n.history.applied:], writes)
}

// lineage is what a member has found out about its own history, and what the operator has decided.
type lineage struct {
	acceptsLoss bool // See Node.AcceptLoss.
	outranked   bool // It has heard of another history that is worth more than its own.
	yields      bool // Its history is to be replaced, and it takes part as if it were empty.
	staysOut    bool // Status.Waiting is about another history.
	exclusion
}

// hasStandaloneHistory reports whether this member has txns that no ensemble has
// taken over. It may have acknowledged every one of them on its own.
func (n *Node) hasStandaloneHistory() bool { return n.currentEpoch == 0 && n.history.Last() > 0 }

func (n *Node) isForeign(h peer.Handshake) bool {
	if !h.Identity.Exists() || h.Identity.Ensemble == n.identity.Ensemble {
		return false
	}
	// No ensemble that has taken over a standalone server's writes is unwritten.
	return n.bothConfirmed(h) || h.Unwritten && n.hasStandaloneHistory() && n.isWritten()
}

func (n *Node) bothConfirmed(h peer.Handshake) bool {
	return h.Identity.Confirmed && n.identity.Confirmed && n.standing() != peer.Empty
}

// reconsiderHistory lets a voter's ballot decide whether our history yields, and
// begins a new election if that changes.
func (n *Node) reconsiderHistory(b ballot) {
	h := b.handshake
	if n.yields {
		// A member of our own history has logged a write that had not reached us.
		if h.Identity.Exists() && h.Identity.Ensemble == n.identity.Ensemble && !h.Unwritten && !n.isWritten() {
			n.yields = false
			n.look("a member of this history has a client's write")
		}
		return
	}
	if n.standing() != peer.Whole || n.retirement != nil {
		return
	}
	fromStandalone := !h.Identity.Confirmed && b.state == peer.Looking && b.epoch == 0 && b.zxid > 0 && n.currentEpoch > 0
	worthMore := !h.Unwritten && (n.isForeign(h) || fromStandalone)
	// Of two unwritten histories one has to give way, and preferably not one that serves.
	equal := h.Unwritten && n.isForeign(h) && n.status.Role == Looking &&
		(b.state != peer.Looking || slices.Compare(h.Identity.Ensemble[:], n.identity.Ensemble[:]) > 0)
	if !worthMore && !equal || n.isWritten() {
		return
	}
	// A follower waits for its leader, which alone knows of all the writes.
	n.outranked = true
	if _, follows := n.role.(*learner); !follows {
		n.voter.pause = 0
		n.look("another member has a different history, and no client has written to this one")
	}
}

// yieldIfOutranked comes before each election.
func (n *Node) yieldIfOutranked() {
	n.yields = n.yields || n.outranked && !n.isWritten()
	n.outranked = false
}

// explainStayingOut returns "" unless this member is kept out by its history.
func (e *election) explainStayingOut() string {
	if e.excludedFor != "" {
		return e.excludedFor + ". " + foreignAdvice
	}
	if len(e.foreign) > 0 && !e.allQuorums(func(id quorum.ServerID) bool { return !e.foreign[id] }) {
		return fmt.Sprintf("servers %v have the history of another ensemble. %s", slices.Sorted(maps.Keys(e.foreign)), foreignAdvice)
	}
	return ""
}

// An exclusion keeps a member out of all elections, until the operator decides or it
// restarts. It is for a foreign history that no identity shows.
type exclusion struct {
	excludedFor string

	suspected      vote // The leader of an epoch that should be over.
	suspectedSince time.Duration
}

// exclude also takes an identity, so that ZabKeeper members go on ignoring this one
// after its restart.
func (n *Node) exclude(cause string) {
	n.excludedFor = cause
	n.takeOwnIdentity()
}

func (n *Node) takeOwnIdentity() {
	if !n.identity.Confirmed {
		n.changeIdentity(n.ownIdentity(), n.currentEpoch)
	}
}

// excludeIfAhead takes a leader that has a quorum, and reports whether this member is
// now excluded. Our txns prove that a quorum has left every earlier epoch, so one that
// is still in such an epoch is of another history. Votes can be old, so it has to last.
func (e *election) excludeIfAhead(leader ballot) bool {
	ours := e.history.Last().Epoch()
	switch {
	case e.standing() != peer.Whole || e.bothConfirmed(leader.handshake) || leader.epoch <= 0 || leader.epoch >= ours:
		e.exclusion = exclusion{}
	case e.suspected != leader.vote:
		e.suspected, e.suspectedSince = leader.vote, e.now
	case e.now >= e.suspectedSince+resendInterval:
		e.exclude(fmt.Sprintf("server %d leads a quorum in epoch %d, and this member has txns of epoch %d, so the histories differ",
			leader.leader, leader.epoch, ours))
		e.look("this member has another history")
		return true
	}
	return false
}

// compareLastTxn marks a learner whose last zxid names another txn than it does here,
// or one that this leader has yet to propose.
func (l *leader) compareLastTxn(h *handler) {
	theirs := &h.handshake
	sum := l.history.sum(theirs.Last)
	otherTxn := sum != 0 && theirs.LastSum != 0 && sum != theirs.LastSum
	if !otherTxn && !l.isYetToPropose(theirs.Last) {
		return
	}
	l.log.Error().Int64("learner", int64(h.id)).Stringer("zxid", theirs.Last).Msg("a learner has another txn under this zxid")
	theirs.Diverged = true
	if theirs.Identity.Confirmed && !l.identity.Confirmed && l.stage < established {
		// Its ensemble has a name, and we are not of it. With a name of our own, each
		// side ignores the other.
		l.takeOwnIdentity()
		l.look("a member has the history of another ensemble")
	}
}

func (l *leader) isYetToPropose(zxid proto.Zxid) bool {
	return l.stage == established && zxid.Epoch() == l.epoch && zxid >= l.next
}

// sharesIdentity reports whether the leader is known to be of this member's ensemble.
func (l *learner) sharesIdentity() bool { return l.bothConfirmed(l.theirs) && !l.isForeign(l.theirs) }

// followsALoss reports whether an accepted loss, or a restore, lies between this
// member's history and its leader's.
func (l *learner) followsALoss() bool { return l.epoch-l.currentEpoch >= epochsAfterLoss }

// mayTruncate reports whether the txns after keep can be ones that never committed.
func (l *learner) mayTruncate(keep proto.Zxid) bool {
	last := l.history.Last()
	switch {
	case keep >= last:
		return true
	case l.hasStandaloneHistory() || l.followsALoss():
		return false
	case keep < l.history.base:
		// Txns of the leader's own epoch are to be compared with what it proposes,
		// which takes them in memory.
		return l.history.base.Epoch() == last.Epoch() && (l.sharesIdentity() || last.Epoch() != l.epoch)
	}
	// A txn of one epoch proves that all before that epoch were committed.
	return l.history.txns[l.history.indexAfter(keep)].Zxid.Epoch() == last.Epoch()
}

// giveUpHistory prepares the disk for a SNAP, which deletes the logs and snapshots.
func (l *learner) giveUpHistory(snap State) error {
	var cause string
	switch {
	case l.status.Damaged:
		return nil
	case l.yields:
		cause = "its history has given way to another"
		l.setIdentity(peer.Identity{})
	case l.standing() == peer.Empty:
		if l.reportedLast == -1 { // Its leader may count ACKs from before a wipe.
			l.status.Damaged = true
			l.store(&MarkDamaged{Cause: "the directory was empty"})
		}
		return nil
	case l.hasDiverged() && l.healedIn != l.epoch:
		cause = "its tree differed from its leader's"
	case !l.sharesIdentity() && !l.state.Resembles(snap):
		if l.hasStandaloneHistory() {
			l.exclude("this member has a standalone server's history, and its leader's tree has nothing of it")
			return errForeign
		}
		cause = "its leader's tree has nothing of its own"
	case l.hasStandaloneHistory() || l.followsALoss():
		cause = "it may have acknowledged txns that its leader lacks"
	default:
		return nil
	}
	l.status.Damaged, l.healedIn = true, l.epoch
	l.store(&MarkDamaged{Cause: cause, Quarantine: true})
	return nil
}

// needsSnap reports whether an Apache learner must get a SNAP although its last zxid is
// in our history. It tells nothing but that number, and goes on serving after a digest
// mismatch. So it gets one, the first time, where a second history is likely:
//
//   - Our history began empty, so the learner's may be from before a wipe.
//   - Our quorum needed a learner that is a whole epoch behind. It and others like it
//     may be the ones that were wiped.
func (l *leader) needsSnap(h *handler) bool {
	// Apache would replay its old log over a SNAP that is below the end of that log.
	if isZabKeeper(h.handshake) || h.last <= 0 || h.last > l.committed() || l.synchronized[h.id] {
		return false
	}
	stale := max(h.currentEpoch, h.last.Epoch()) < l.initial.zxid.Epoch()
	l.neededStale = l.neededStale || stale && h.counted && h.currentEpoch > 0
	return l.identity.FromStart || stale && l.neededStale
}
