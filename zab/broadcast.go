package zab

import (
	"fmt"
	"time"

	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// broadcast is the state of an established leader.
type broadcast struct {
	next     proto.Zxid
	commitBy time.Duration // never while nothing is pending

	// deferred holds proposals that are not sent or logged yet, because the
	// window is full or a reconfig is out. Waiting for a reconfig costs one round
	// trip, and leaves no txn that belongs to two memberships.
	deferred []Txn
	reconfig *quorum.Membership // from Propose until its commit

	answers   answers
	exhausted bool // the zxid counter has run out
}

func (l *leader) propose(t Txn, membership *quorum.Membership) {
	if t.Zxid != l.next {
		panic(fmt.Sprintf("proposal %v in place of %v", t.Zxid, l.next))
	}
	l.next++
	// A standalone server's counter just carries into the epoch, as Apache's does.
	l.exhausted = l.exhausted || !l.options.Standalone && t.Zxid.Counter() > l.options.LastCounter
	if l.exhausted || l.retirement != nil {
		return // Its client is about to lose its connection.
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

func (l *leader) write(from Link, f peer.Forwarded) { l.machine.Write(from, f) }

// flushBroadcast returns when the pending proposals will have waited too long.
func (l *leader) flushBroadcast() time.Duration {
	before := l.history.lastApplied()
	l.confirmLeadership()
	if l.commit(l.quorumMark()); l.role != role(l) {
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
	switch {
	case l.now >= l.commitBy: // Our own disk may be the one that hangs, and others can do without it.
		l.look("no quorum has stored a proposal within syncLimit")
	case l.exhausted:
		l.look("the zxid counter has run out")
	case !l.allQuorums(l.voterWhere(func(h *handler) bool { return !h.observer && (h.awaited == 0 || h.phase >= historySent) })):
		l.look("too few followers are left")
	}
	return l.commitBy
}

// mark returns how far a server has the log on disk. Acknowledgements come in
// order, so one zxid says it all.
func (l *leader) mark(id quorum.ServerID) proto.Zxid {
	if id == l.options.ID {
		return l.writes.durable
	}
	if h := l.learner(id); h != nil && !h.observer {
		return h.acked
	}
	return 0
}

// quorumMark returns how far all quorums have the log on disk.
func (l *leader) quorumMark() proto.Zxid {
	best := l.history.lastApplied()
	for _, voter := range l.voters() {
		mark := l.mark(voter)
		if mark > best && l.allQuorums(func(id quorum.ServerID) bool { return l.mark(id) >= mark }) {
			best = mark
		}
	}
	return best
}

func (l *leader) commit(through proto.Zxid) {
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
		l.handOver(nextLeader)
	}
}

// successor names the leader for the proposed membership: this one if it can
// stay, or else a new voter that has the reconfig, and so the whole history.
func (l *leader) successor(reconfig proto.Zxid) quorum.ServerID {
	if !keepsPlace(l.options.ID, l.active, l.proposed) {
		for _, id := range l.proposed.Voters() {
			if id != l.options.ID && l.mark(id) >= reconfig && l.proposed.Weight(id) > 0 {
				return id
			}
		}
	}
	return l.options.ID
}
