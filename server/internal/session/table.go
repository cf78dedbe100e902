// Package session keeps track of client sessions: which are alive, when each was last heard from,
// and by which server it may write. It also makes their ids and passwords.
//
// A global session begins and ends with a txn. Only the leader expires it, and the learners tell the
// leader whom they have heard from. A local session has no txn, and is known only to its own server.
package session

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/internal/clock"
	"github.com/zabkeeper/zabkeeper/zab"
)

// nobody owns a session under a new leader, until some server uses it.
const nobody zab.Link = math.MaxUint64

type session struct {
	timeout time.Duration
	heard   time.Duration
	owner   zab.Link   // The only link by which it may write.
	movedAt proto.Zxid // The txn by which this leader last recorded that it was resumed.
	moving  bool       // That txn is not committed yet.
	closing bool       // Its close is proposed. Later writes fail, so that no ephemeral outlives it.
}

// A route is where a session was last opened, resumed or claimed, with its timeout in milliseconds.
type route struct {
	link    zab.Link
	timeout int32
	movedAt proto.Zxid // The txn of the session's last resumption, or pendingMove.
}

// pendingMove stands for the txn of a resumption that an observer master has passed on, and has yet to apply.
const pendingMove proto.Zxid = math.MaxInt64

// A Table holds what a server knows of sessions in its present role. It belongs to the replica's goroutine.
type Table struct {
	clock *clock.Clock
	tick  time.Duration

	local map[proto.SessionID]*session

	// These are a leader's, and nil in any other role. Unlike the tree's list of sessions, global
	// already reflects the txns that are only proposed.
	global map[proto.SessionID]*session
	secret map[proto.SessionID]struct{} // Their clients may hold a password that Apache cannot check.

	// These are a learner's.
	touched map[proto.SessionID]int32 // Heard from since the leader was last told, with their timeouts.
	routes  map[proto.SessionID]route // On an observer master.

	nextExpiry time.Duration
	skipped    bool // The last round of expiry was left out.
}

// NewTable returns an empty Table that looks for overdue sessions once a tick.
func NewTable(c *clock.Clock, tick time.Duration) *Table {
	t := &Table{clock: c, tick: tick}
	t.ForgetLocal()
	t.Reset()
	return t
}

// ForgetLocal ends the local sessions, as when a server lets its clients go.
func (t *Table) ForgetLocal() { t.local = map[proto.SessionID]*session{} }

// Reset forgets all sessions but the local ones, as at every change of role.
func (t *Table) Reset() {
	*t = Table{
		clock: t.clock, tick: t.tick,
		local: t.local, touched: map[proto.SessionID]int32{}, routes: map[proto.SessionID]route{},
	}
}

// Lead takes over the tree's sessions, given with their timeouts in milliseconds. Nobody knows when
// they were last heard from, so each gets its whole timeout. With leases, the last leader's may be running yet.
func (t *Table) Lead(sessions map[proto.SessionID]int32, leases bool) {
	t.global, t.secret = map[proto.SessionID]*session{}, map[proto.SessionID]struct{}{}
	for id, timeout := range sessions {
		t.global[id] = &session{timeout: time.Duration(timeout) * time.Millisecond, heard: t.clock.Elapsed, owner: nobody}
		if leases {
			t.global[id].allowForLease(t.clock.Elapsed)
		}
		if isTagged(id) {
			t.secret[id] = struct{}{}
		}
	}
}

// OpenLocal begins a local session.
func (t *Table) OpenLocal(id proto.SessionID, timeout time.Duration) {
	t.local[id] = &session{timeout: timeout, heard: t.clock.Elapsed}
}

// IsLocal reports whether a session is one of this server's local ones.
func (t *Table) IsLocal(id proto.SessionID) bool { return t.local[id] != nil }

// ResumeLocal renews a local session, and reports whether there is one.
func (t *Table) ResumeLocal(id proto.SessionID, timeout time.Duration) bool {
	s := t.local[id]
	if s != nil {
		s.timeout, s.heard = timeout, t.clock.Elapsed
	}
	return s != nil
}

// CloseLocal ends a local session, and reports whether there was one.
func (t *Table) CloseLocal(id proto.SessionID) bool {
	was := t.IsLocal(id)
	delete(t.local, id)
	return was
}

// Open begins a global session on the leader, for the server behind from.
func (t *Table) Open(from zab.Link, id proto.SessionID, timeout time.Duration, identity *peer.Identity) {
	t.global[id] = &session{timeout: timeout, heard: t.clock.Elapsed, owner: from}
	t.recordPassword(id, identity)
}

// Resume renews a global session on the leader, and makes from the only link by which it may write.
// It reports whether the session is alive.
func (t *Table) Resume(from zab.Link, resumed peer.Session, identity *peer.Identity) bool {
	s := t.renew(resumed)
	if s == nil {
		return false
	}
	s.owner = from
	t.recordPassword(resumed.ID, identity)
	return true
}

// Moved notes on the leader that the txn with this zxid records a session's resumption.
func (t *Table) Moved(id proto.SessionID, zxid proto.Zxid) {
	s := t.global[id]
	s.movedAt, s.moving = zxid, true
}

// recordPassword records which kind a session's client is about to be given.
func (t *Table) recordPassword(id proto.SessionID, identity *peer.Identity) {
	if needsSecret(identity, id) {
		t.secret[id] = struct{}{}
	} else {
		delete(t.secret, id)
	}
}

// renew returns the global session that it has renewed, or nil if that is not alive.
func (t *Table) renew(heard peer.Session) *session {
	s := t.global[heard.ID]
	if s == nil || s.closing {
		return nil
	}
	s.timeout, s.heard = time.Duration(heard.Timeout)*time.Millisecond, max(s.heard, t.clock.Elapsed) // See allowForLease.
	return s
}

// CheckWrite returns why the leader must refuse a session's write, and why it must refuse the session
// an ephemeral. Either may be OK. anyLocal says that learners may have local sessions.
//
// A client that moves to another server may have left a write on its way from the old one. That must
// fail, or it could overwrite what the client has written since.
func (t *Table) CheckWrite(from zab.Link, id proto.SessionID, anyLocal bool) (write, ephemeral proto.Code) {
	s := t.global[id]
	switch {
	case s == nil && t.IsLocal(id):
		return proto.OK, proto.EphemeralOnLocalSession
	case s == nil && anyLocal:
		// It is taken for a local session of its server. That may be this one, if the write has been held
		// while a later request has closed or upgraded the session.
		return proto.OK, proto.SessionExpired
	case s == nil || s.closing:
		return proto.SessionExpired, proto.SessionExpired
	case s.owner != nobody && s.owner != from:
		return proto.SessionMoved, proto.SessionMoved
	}
	s.owner = from
	return proto.OK, proto.OK
}

// BeginClose notes on the leader that a global session's close is being proposed.
func (t *Table) BeginClose(id proto.SessionID) {
	if s := t.global[id]; s != nil {
		s.closing = true
	}
}

// Closed notes that a global session's close has been applied.
func (t *Table) Closed(id proto.SessionID) {
	if s := t.global[id]; s != nil && s.closing {
		delete(t.global, id)
		delete(t.secret, id)
	}
	delete(t.routes, id)
}

// OpenRoute notes on an observer master where a session is being opened.
func (t *Table) OpenRoute(s peer.Session, to zab.Link) { t.routes[s.ID] = route{to, s.Timeout, 0} }

// ResumeRoute notes on an observer master where a session is being resumed.
func (t *Table) ResumeRoute(s peer.Session, to zab.Link) {
	t.routes[s.ID] = route{to, s.Timeout, pendingMove}
}

// HasMoved reports whether a session's last route is another one than from.
func (t *Table) HasMoved(id proto.SessionID, from zab.Link) bool {
	last, known := t.routes[id]
	return known && last.link != from
}

// Heard notes when a client of this server last sent something.
func (t *Table) Heard(id proto.SessionID, timeout, at time.Duration) {
	if s := cmp.Or(t.local[id], t.global[id]); s != nil {
		s.heard = max(s.heard, at)
	} else if t.global == nil {
		t.touched[id] = int32(timeout.Milliseconds())
	}
}

// Touch takes the sessions that a learner has heard from. An observer master passes them on to its leader.
func (t *Table) Touch(sessions []peer.Session) {
	for _, s := range sessions {
		if t.global != nil {
			t.renew(s)
		} else {
			t.touched[s.ID] = s.Timeout
		}
	}
}

// TakeTouched returns the sessions that a learner has to report, in the order of their ids.
func (t *Table) TakeTouched() []peer.Session {
	touched := make([]peer.Session, 0, len(t.touched))
	for id, timeout := range t.touched {
		touched = append(touched, peer.Session{ID: id, Timeout: timeout})
	}
	clear(t.touched)
	slices.SortFunc(touched, func(a, b peer.Session) int { return cmp.Compare(a.ID, b.ID) })
	return touched
}

// Counts returns the numbers of local sessions and, on a leader, of those with secret passwords.
func (t *Table) Counts() (local, secret int) { return len(t.local), len(t.secret) }

// Status describes a session.
type Status struct {
	ID      proto.SessionID
	Local   bool
	Timeout time.Duration
	Expires time.Duration // 0 if another server decides that.
}

// List returns the sessions that this server expires, in no order.
func (t *Table) List() (all []Status) {
	for id, s := range t.local {
		all = append(all, Status{id, true, s.timeout, s.heard + s.timeout})
	}
	for id, s := range t.global {
		all = append(all, Status{id, false, s.timeout, s.heard + s.timeout})
	}
	return all
}
