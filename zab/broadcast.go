package zab

import (
	"time"

	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// broadcast is the state of an established leader.
type broadcast struct {
	next     proto.Zxid
	commitBy time.Duration // It steps down unless something commits by then. Never while nothing is pending.

	// deferred holds proposals that are not sent or logged yet, because too many bytes are
	// uncommitted or a reconfig is. Waiting for a reconfig costs one round trip, and in return
	// every txn belongs to just one membership.
	deferred []Txn
	reconfig *quorum.Membership // Set from its Propose until its commit.

	answers   answers
	exhausted bool      // The zxid counter has run out.
	transfer  *transfer // Nil unless it is handing over.
	diskWatch diskWatch
}

func (l *leader) uncommitted() int { return len(l.history.txns) - l.history.applied + len(l.deferred) }

func (l *leader) propose(t Txn, membership *quorum.Membership) {
	if t.Zxid != l.next {
		brokenInvariant(4, "%v is proposed in place of %v", t.Zxid, l.next)
	}
	if membership != nil && l.reconfig != nil {
		brokenInvariant(13, "reconfig %v is proposed while %v is pending", t.Zxid, l.reconfig.Version())
	}
	l.next++
	// A standalone server's counter just carries into the epoch, as in Apache's ZooKeeperServer.
	l.exhausted = l.exhausted || !l.options.Standalone && t.Zxid.Counter() > l.options.LastCounter
	if l.exhausted || l.retirement != nil || l.transfer != nil && l.transfer.closed {
		return // Its server will send it to the next leader, or else close its client's connection.
	}
	if membership != nil {
		l.reconfig = membership
	}
	if len(l.deferred) == 0 && l.mayBroadcast() {
		l.broadcastTxn(t)
	} else {
		l.deferred = append(l.deferred, t)
	}
}

func (l *leader) mayBroadcast() bool {
	return l.proposed == nil && l.history.pendingBytes < l.options.WindowBytes
}

func (l *leader) broadcastTxn(t Txn) {
	if !l.options.Standalone && t.Zxid.Epoch() != l.currentEpoch {
		brokenInvariant(3, "%v is proposed by the leader of epoch %d", t.Zxid, l.currentEpoch)
	}
	if l.reconfig != nil && l.reconfig.Version() == t.Zxid {
		l.setProposed(l.reconfig)
	}
	l.logTxn(t)
	for _, h := range l.handlers {
		if !h.observer {
			l.send(h, peer.Packet{Type: peer.Proposal, Zxid: t.Zxid, Data: t.Bytes})
		}
	}
}

// flushBroadcast commits what a quorum has stored, and steps down if it cannot go on. It returns
// when the pending proposals will have waited too long.
func (l *leader) flushBroadcast() time.Duration {
	before := l.history.lastApplied()
	l.confirmLeadership()
	l.commit(l.storedByQuorum())
	if l.role != role(l) {
		return never
	}
	for len(l.deferred) > 0 && l.mayBroadcast() {
		l.broadcastTxn(l.deferred[0])
		l.deferred[0], l.deferred = Txn{}, l.deferred[1:]
	}
	switch {
	case l.history.applied == len(l.history.txns) || len(l.voters()) == 1:
		l.commitBy = never
	case l.commitBy == never || l.history.lastApplied() != before:
		l.commitBy = l.now + l.options.SyncTime
	}
	quick := l.isQuick()
	switch {
	case l.now >= l.commitBy: // Our own disk may be the one that hangs, and others can do without it.
		l.lookFor(SlowDisk, "no quorum has stored a proposal within syncLimit")
	case l.exhausted:
		l.lookFor(Rollover, "the zxid counter has run out")
	case !l.allQuorums(l.selfOrLearner((*handler).upholdsLeader)):
		l.lookFor(QuorumLost, "too few followers are left")
	case quick && !l.allQuorums(l.selfOrLearner(func(h *handler) bool { return h.upholdsLeader() && l.isAudible(h) })):
		l.voter.deaf = true
		l.lookFor(QuorumLost, "too few followers answer the heartbeats")
	case l.options.Heartbeat > 0:
		l.renewLease()
		l.handOverIfDiskHangs()
		return min(l.commitBy, l.sendBeats(quick), l.advanceTransfer())
	}
	return l.commitBy
}

// upholdsLeader is false for an empty learner that waits for the others to confirm the leader.
func (h *handler) upholdsLeader() bool {
	return !h.observer && (h.awaited == 0 || h.phase > epochAcked)
}

// storedBy returns how far a voter has the log on disk. Acknowledgements come in order, so the
// last one says it all. The leader's own copy counts on the same terms, once it is durable.
func (l *leader) storedBy(id quorum.ServerID) proto.Zxid {
	if id == l.options.ID {
		return l.tickets.durable
	}
	if h := l.learner(id); h != nil && !h.observer {
		return h.acked
	}
	return 0
}

// storedByQuorum returns how far the log is on the disks of a quorum. This is the rule by which
// a txn commits.
func (l *leader) storedByQuorum() proto.Zxid {
	best := l.history.lastApplied()
	for _, voter := range l.voters() {
		stored := l.storedBy(voter)
		if stored > best && l.allQuorums(func(id quorum.ServerID) bool { return l.storedBy(id) >= stored }) {
			best = stored
		}
	}
	return best
}

// commit announces and applies the txns up to through, and puts the waiting answers in their
// places between them.
func (l *leader) commit(through proto.Zxid) {
	if through > l.history.Last() {
		brokenInvariant(3, "%v is committed, and the log ends at %v", through, l.history.Last())
	}
	nextLeader := l.options.ID
	for l.sendAnswers(through); l.history.lastApplied() < through; l.sendAnswers(through) {
		stop := through
		if len(l.answers.waiting) > 0 {
			stop = min(stop, l.answers.waiting[0].after)
		}
		for _, t := range l.history.pendingThrough(stop) {
			if l.proposed == nil || l.proposed.Version() != t.Zxid {
				l.announce(t, nil)
				continue
			}
			nextLeader = l.successor(t.Zxid)
			l.activate(l.reconfig)
			l.reconfig = nil
			l.announce(t, &nextLeader)
		}
		l.apply(stop)
	}
	if nextLeader != l.options.ID {
		l.rejoinAfterReconfig(nextLeader)
	}
}

// successor names the leader for the proposed membership: this one if it can
// stay, or else a new voter that has the reconfig, and so the whole history.
func (l *leader) successor(reconfig proto.Zxid) quorum.ServerID {
	if !keepsPlace(l.options.ID, l.active, l.proposed) {
		for _, id := range l.proposed.Voters() {
			if id != l.options.ID && l.storedBy(id) >= reconfig && l.proposed.Weight(id) > 0 {
				return id
			}
		}
	}
	return l.options.ID
}
