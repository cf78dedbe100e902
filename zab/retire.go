package zab

import (
	"time"

	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// A retirement is a stop that has been asked for.
type retirement struct {
	by   time.Duration // A leader waits for its last commits until then.
	done bool
}

// Retire ends the Node's part for good, and leads to the action Retired. From now on the Node
// casts no vote and proposes nothing. A leader first commits what it has proposed, for at most
// limit, so that those writes get their replies.
func (n *Node) Retire(limit time.Duration) { n.retirement = &retirement{by: n.now + limit} }

// retireIfDue returns when it is next needed.
func (n *Node) retireIfDue() time.Duration {
	r := n.retirement
	if r == nil || r.done {
		return never
	}
	if n.status.Role == Leading {
		pending := n.role.(*leader).uncommitted()
		if pending > 0 && n.now < r.by {
			return r.by
		}
		n.log.Info().Stringer("zxid", n.history.lastApplied()).Int("uncommitted", pending).Msg("leading no more")
	}
	n.holding = false
	n.become(retired{n}, Looking)
	n.out.add(&Retired{})
	r.done = true
	return never
}

// retired is the last role, which ignores everything.
type retired struct{ *Node }

func (r retired) accepted(link Link, _ bool, _ peer.Packet) { r.out.add(&Close{link}) }
func (retired) packet(Link, peer.Packet)                    {}
func (retired) progressed(Link)                             {}
func (retired) closed(Link, error)                          {}
func (retired) notified(quorum.ServerID, ballot)            {}
func (retired) flush() time.Duration                        { return never }
func (retired) leave()                                      {}
