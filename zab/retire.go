package zab

import (
	"time"

	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// A retirement is a stop that has been asked for.
type retirement struct {
	by   time.Duration
	done func() // nil once it has been called
}

// Retire ends the Node's part for good, and then calls done. From now on it
// casts no vote and proposes nothing. A leader first commits what it has
// proposed, for at most limit, so that those writes get their replies.
func (n *Node) Retire(limit time.Duration, done func()) {
	n.retirement = &retirement{n.now + limit, done}
}

// retireIfDue returns when it will be.
func (n *Node) retireIfDue() time.Duration {
	r := n.retirement
	if r == nil || r.done == nil {
		return never
	}
	if n.status.Role == Leading {
		pending := len(n.history.txns) - n.history.applied + len(n.role.(*leader).deferred)
		if pending > 0 && n.now < r.by {
			return r.by
		}
		n.log.Info().Stringer("zxid", n.history.lastApplied()).Int("uncommitted", pending).Msg("leading no more")
	}
	n.become(retired{n}, Looking)
	r.done()
	r.done = nil
	return never
}

type retired struct{ *Node }

func (r retired) accepted(link Link, _ bool, _ peer.Packet) { r.network.Close(link) }
func (retired) packet(Link, peer.Packet)                    {}
func (retired) progressed(Link)                             {}
func (retired) closed(Link, error)                          {}
func (retired) notified(quorum.ServerID, ballot)            {}
func (retired) flush() time.Duration                        { return never }
func (retired) leave()                                      {}
