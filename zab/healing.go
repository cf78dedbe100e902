package zab

import "github.com/zabkeeper/zabkeeper/jute/proto"

// A member that starts without its data may have acknowledged txns that it no
// longer has, and an Apache leader goes on counting such ACKs. If it voted with
// less, a quorum could form that lacks a committed txn. So it reports zxid -1 and
// acknowledges no proposal until it has stored all that its leader had proposed
// when it joined, which any PING from that leader names.

// reported returns the last zxid as votes and ACKEPOCH give it.
func (n *Node) reported() proto.Zxid {
	if n.status.Damaged {
		return -1
	}
	return n.history.Last()
}

func (l *learner) noteProposed(ping proto.Zxid) {
	if !l.pinged && ping >= 0 {
		l.pinged, l.proposedAtJoin = true, ping
	}
}

func (l *learner) healIfWhole() {
	// A counter of 0 names the history with which an epoch began.
	whole := l.proposedAtJoin.Counter() == 0 || l.proposedAtJoin <= l.writes.durable
	if l.status.Damaged && l.pinged && l.phase == upToDate && whole {
		l.log.Info().Stringer("zxid", l.writes.durable).Msg("this member has all the data, and counts again")
		l.status.Damaged = false
		l.store().Healed()
	}
}
