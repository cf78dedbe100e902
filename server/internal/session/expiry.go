package session

import (
	"slices"
	"time"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab"
)

// NextExpiry returns when ExpiryIsDue is next to be asked.
func (t *Table) NextExpiry() time.Duration { return t.nextExpiry }

// ExpiryIsDue reports whether a round of expiry is to run now, and schedules the next.
//
// If the round comes late, this server has been stalled, and its clients' pings lie unread in their
// sockets. Expiring now would end sessions that have done nothing wrong, so that round is left out.
// Two in a row never are.
func (t *Table) ExpiryIsDue() bool {
	now := t.clock.Elapsed
	if now < t.nextExpiry {
		return false
	}
	late := now > t.nextExpiry+t.tick/2
	t.skipped = late && !t.skipped
	t.nextExpiry = now + t.tick
	return !t.skipped
}

// Overdue returns the sessions that this server expires and whose time is up, in the order of their ids.
// contact is zab.Node.Contact.
func (t *Table) Overdue(contact func(zab.Link) (zab.Contact, bool)) (ids []proto.SessionID) {
	for _, sessions := range [...]map[proto.SessionID]*session{t.local, t.global} {
		for id, s := range sessions {
			if t.clock.Elapsed <= s.heard+s.timeout || s.moving {
				continue
			}
			if c, leased := contact(s.owner); !leased || !s.mayBeAnswered(c, t.clock.Elapsed) {
				ids = append(ids, id)
			}
		}
	}
	slices.Sort(ids)
	return ids
}

// MayExpire reports whether a session is alive and this server's to expire, and gives its timeout.
func (t *Table) MayExpire(id proto.SessionID) (timeout time.Duration, ok bool) {
	if s := t.local[id]; s != nil {
		return s.timeout, true
	}
	if s := t.global[id]; s != nil && !s.closing {
		return s.timeout, true
	}
	return 0, false
}
