package zab

import (
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

type leader struct {
	*Node
	next proto.Zxid

	// acked is how far each voter has the log on disk, the leader included.
	acked map[quorum.ServerID]proto.Zxid
}

func newLeader(n *Node) *leader {
	return &leader{Node: n, next: n.history.last() + 1, acked: map[quorum.ServerID]proto.Zxid{}}
}

func (l *leader) propose(t Txn) {
	l.log(t)
	l.next++
}

// ack commits whatever a quorum now has. No other voter's mark has moved, so
// the highest zxid with a quorum is one of the marks up to this one.
func (l *leader) ack(id quorum.ServerID, zxid proto.Zxid) {
	l.acked[id] = zxid
	membership, committed := l.options.Membership, l.history.base
	for _, voter := range membership.Voters() {
		mark := l.acked[voter]
		if mark > committed && membership.IsQuorum(func(id quorum.ServerID) bool { return l.acked[id] >= mark }) {
			committed = mark
		}
	}
	l.history.commit(committed, l.apply)
}
