package session

import (
	"time"

	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab"
)

// This file makes sure that a client doubts its session before the session ends, so that it lets go of
// its locks before anyone else can take them.
//
// A client doubts once it has heard nothing for two thirds of its timeout. A server that is cut off could
// go on answering it, and the leader would never know. So each side keeps to one rule:
//
//   - A server sends a session nothing once its lease (see zab.Node.Lease) is older than LeaseLength.
//   - The leader ends a session only if its server has answered every PING for a whole timeout without
//     reporting the session, or if that server's lease is older than grace. The last of those PINGs is at
//     most half a tick old, which is a quarter of the shortest usual timeout, so the client doubted before it.

// minLease leaves time for heartbeats to renew the lease of a very short session.
const minLease = 750 * time.Millisecond

// LeaseLength returns for how long after its lease was renewed a server may answer a session.
func LeaseLength(timeout time.Duration) time.Duration { return max(timeout/4, minLease) }

// grace is the lease and the client's patience after it. The lease is counted a third longer, to allow for
// clocks that drift and for the last reply's way to the client. From a timeout of 3 s up, this is the timeout.
func grace(timeout time.Duration) time.Duration {
	return max(timeout, minLease*4/3+timeout*2/3)
}

// allowForLease keeps a session alive for as long as a lease from the given time requires.
func (s *session) allowForLease(renewed time.Duration) {
	s.heard = max(s.heard, renewed+grace(s.timeout)-s.timeout)
}

// mayBeAnswered reports whether a session's server may have answered it without the leader's knowledge.
func (s *session) mayBeAnswered(c zab.Contact, now time.Duration) bool {
	return c.Echoed <= s.heard+s.timeout && now <= c.Heard+grace(s.timeout)
}

// Lost takes the end of a link to a learner, which may go on answering its sessions until its lease runs out.
func (t *Table) Lost(link zab.Link, leaseRenewed time.Duration) {
	for _, s := range t.global {
		if s.owner == link {
			s.allowForLease(leaseRenewed)
		}
	}
	t.Vouch(link)
}

// MoveApplied takes the txn that records a resumption. The session's timeout runs from here. Its new server answers
// the handshake only now, and until now its old one may have had its lease renewed without learning of the move.
func (t *Table) MoveApplied(id proto.SessionID, zxid proto.Zxid) {
	if s := t.global[id]; s != nil && s.movedAt == zxid {
		s.moving = false
		s.allowForLease(t.clock.Elapsed)
	}
	if r, known := t.routes[id]; known {
		t.routes[id] = route{r.link, r.timeout, zxid}
	}
}

// Vouch has an observer master report the sessions behind a link as heard, since it cannot tell that they
// were not. The leader takes them for this server's own, and knows nothing of the observer's lease.
func (t *Table) Vouch(link zab.Link) {
	for id, r := range t.routes {
		if r.link == link {
			t.touched[id] = int32(grace(time.Duration(r.timeout) * time.Millisecond).Milliseconds())
		}
	}
}

// Claim gives the sessions whose connections a server has held to that server's new link. A session that has moved
// since the server's last txn stays where it is, and the server will see that move.
func (t *Table) Claim(from zab.Link, held peer.Held) {
	for _, claimed := range held.Sessions {
		if s := t.global[claimed.ID]; s != nil && s.movedAt <= held.Applied && t.renew(claimed) != nil {
			s.owner = from
			if held.ApachePasswords {
				delete(t.secret, claimed.ID)
			}
		}
	}
}

// ClaimRoute is Claim on an observer master, for one session.
func (t *Table) ClaimRoute(s peer.Session, to zab.Link, applied proto.Zxid) {
	if movedAt := t.routes[s.ID].movedAt; movedAt <= applied {
		t.routes[s.ID] = route{to, s.Timeout, movedAt}
	}
}
