package zab

import "github.com/zabkeeper/zabkeeper/jute/proto"

// A member that starts without its data may have acknowledged txns that it no
// longer has. If it voted with less, a quorum could form that lacks a committed txn.
// So it reports zxid -1, acknowledges no proposal and serves no client until it has
// stored all that its leader may count on it for.
//
// A ZabKeeper leader forgets a learner's ACKs when it reconnects, so there the history
// up to NEWLEADER is enough. An Apache leader goes on counting them, so there it takes
// all that was proposed when the member joined, which any PING from that leader names.

// reported returns the last zxid as this member's vote for itself gives it.
func (n *Node) reported() proto.Zxid {
	if n.status.Damaged || n.yields {
		return -1
	}
	return n.history.Last()
}

func (l *learner) recordProposed(ping proto.Zxid) {
	if !l.pinged && ping >= 0 {
		l.pinged, l.proposedAtJoin = true, ping
	}
}

func (l *learner) healIfWhole() {
	// A counter of 0 names the history with which an epoch began.
	whole := l.proposedAtJoin.Counter() == 0 || l.proposedAtJoin <= l.tickets.durable
	if l.pinged && l.phase == upToDate && whole {
		l.heal()
	}
}

func (l *learner) heal() {
	if l.status.Damaged {
		l.log.Info().Stringer("zxid", l.history.Last()).Msg("this member has all the data, and counts again")
		l.status.Damaged = false
		l.store(&MarkHealed{})
	}
}
