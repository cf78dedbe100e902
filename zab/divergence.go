package zab

import (
	"errors"
	"time"

	"github.com/zabkeeper/zabkeeper/jute"
)

// This file deals with a learner whose tree turns out not to be its leader's. It
// stops serving at once, and takes a SNAP with its old files in quarantine.
//
// It keeps its vote meanwhile. Its log still has all that it acknowledged, and if
// the leader is the one that is wrong, all the followers differ from it at once.
//
// A ZabKeeper leader sends the SNAP when the handshake asks for it. Apache sends one
// only for a last zxid of -1, which it does not count. So a learner that Apache needs
// for its quorum first follows without serving, and asks later.

var errDiverged = errors.New("this member's tree differs from the leader's, so it stops serving and takes a snapshot")

// divergedWait is how long such a member votes only for others, so that a member with the same log
// and the right tree is elected. After that it stands itself, since it may be the only one that can lead.
const divergedWait = time.Second

func (e *election) standIfDue() {
	if e.now < e.standAt {
		return
	}
	e.standAt, e.initial.leader = never, e.options.ID
	if e.voter.leader == noVote.leader {
		e.adopt(e.initial)
	}
}

type divergence struct {
	diverged bool
	healedIn int64         // The epoch in which files were last quarantined. Once in an epoch is enough.
	patience time.Duration // How long it last followed without serving.
}

// Diverged reports that a learner which serves has just applied a txn that was made for a state with
// another digest. Before a learner serves, the Node asks the State itself, and only the last txn counts.
func (n *Node) Diverged() { n.diverged, n.flushAgain = true, true }

func (n *Node) hasDiverged() bool {
	return n.diverged || n.status.Role != Leading && n.state.Diverged()
}

func (n *Node) diverge() error {
	n.diverged = true
	return errDiverged
}

// checkDigest compares the tree with the digest in a ZabKeeper leader's UPTODATE. An Apache leader's
// digest first comes with a txn, and the caller checks it there.
func (l *learner) checkDigest() {
	if l.digest == nil || !l.stateIsCurrent() {
		return
	}
	r := jute.NewReader(l.digest)
	theirs := uint64(r.Long())
	l.digest = nil
	if ours, ok := l.state.Digest(); ok && ours != theirs {
		l.log.Error().Stringer("zxid", l.history.lastApplied()).Uint64("recorded", theirs).Uint64("actual", ours).
			Msg("digest mismatch: the leader has another tree at this zxid")
		l.diverged = true
	}
}

// followWithoutServing sets the time at which to ask for the SNAP. It is random,
// so that two learners do not leave together, and doubles, so that one waits out
// the other's SNAP.
func (l *learner) followWithoutServing() {
	l.patience = min(max(2*l.patience, l.options.Tick), time.Hour)
	l.askAt = l.now + l.patience + time.Duration(l.random.Int64N(int64(2*l.patience)))
}

// leaveIfDiverged leaves the leader in order to come back for a SNAP. It returns when it is next needed.
func (l *learner) leaveIfDiverged() time.Duration {
	switch {
	case l.phase != upToDate || !l.diverged:
	case l.now < l.askAt:
		return l.askAt
	default:
		l.fail(l.diverge())
	}
	return never
}
