package replica

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab"
)

// The leader alone expires global sessions, and learners tell it whom they have
// heard from. A local session has no txn, and is its own server's business.

const (
	self   zab.Link = 0
	nobody zab.Link = math.MaxUint64 // under a new leader, until a server uses it
)

type session struct {
	timeout time.Duration
	heard   time.Duration
	owner   zab.Link // the only route by which it may write
	closing bool     // from here on its writes fail, so no ephemeral outlives it
}

// sessions is what a server knows of sessions in its present role.
type sessions struct {
	local      map[proto.SessionID]*session
	touched    map[proto.SessionID]int32    // for the leader, with their timeouts
	routes     map[proto.SessionID]zab.Link // of an observer master: where each was last resumed
	nextExpiry time.Duration
	stalled    bool // the last round of expiry came late, and was left out
}

func newSessions() sessions {
	return sessions{
		local: map[proto.SessionID]*session{}, touched: map[proto.SessionID]int32{}, routes: map[proto.SessionID]zab.Link{},
	}
}

func (s *sessions) resumeLocal(id proto.SessionID, timeout, now time.Duration) bool {
	local := s.local[id]
	if local != nil {
		local.timeout, local.heard = timeout, now
	}
	return local != nil
}

func (s *sessions) closeLocal(id proto.SessionID) bool {
	_, was := s.local[id]
	delete(s.local, id)
	return was
}

// resetSessionIDs follows Apache: the server's id, 40 bits of a millisecond
// clock, and a count.
func (r *Replica) resetSessionIDs() {
	first := proto.SessionID(int64(r.options.Zab.ID)<<56 | r.now.UnixMs&(1<<40-1)<<16)
	if r.lastSession == 0 || first > r.lastSession {
		r.lastSession = first - 1
	}
}

func (r *Replica) newSessionID() proto.SessionID {
	for {
		r.lastSession++
		// The lowest value marks containers. A clock can repeat itself.
		if id := marked(r.node.Identity(), r.lastSession); id != math.MinInt64 && id != 0 && !r.tree().HasSession(id) {
			return id
		}
	}
}

func (r *Replica) createSession(id proto.SessionID, timeout time.Duration) {
	if r.leader != nil {
		r.leader.createSession(self, id, 0, timeout)
		return
	}
	body := jute.AppendInt(nil, int32(timeout.Milliseconds()))
	r.node.Forward(peer.Forwarded{Session: id, Op: proto.OpCreateSession, Body: body})
}

// upgradeIfNeeded makes a local session global before it creates an ephemeral.
// The client does not see that txn, and its write follows without waiting.
func (r *Replica) upgradeIfNeeded(q *request) {
	c := q.client
	if r.sessions.local[c.session] == nil {
		return
	}
	ephemeral := func(op proto.Request) bool { return op.Op.IsCreate() && op.Mode.IsEphemeral() }
	switch {
	case !ephemeral(q.Request) && !slices.ContainsFunc(q.Ops, ephemeral):
	case r.options.UpgradeSessions:
		r.sessions.closeLocal(c.session)
		r.createSession(c.session, c.timeout)
	default:
		q.unowned = true
	}
}

func (r *Replica) sessionClosed(id proto.SessionID) {
	if r.leader != nil && r.leader.global[id] != nil && r.leader.global[id].closing {
		delete(r.leader.global, id)
		delete(r.leader.secret, id)
	}
	delete(r.sessions.routes, id)
	if c := r.clients[id]; c != nil {
		r.close(c)
	}
}

// noteHeard takes what a connection has heard to whoever expires its session.
// A client that waits for us counts as heard: its pings may lie unread because
// we are throttling it.
func (r *Replica) noteHeard(c *Client) {
	heard := c.heard.Load()
	if c.pending.Load() > 0 {
		heard = int64(r.now.Elapsed)
	}
	s := r.sessions.local[c.session]
	if s == nil && r.leader != nil {
		s = r.leader.global[c.session]
	}
	switch {
	case s != nil:
		s.heard = max(s.heard, time.Duration(heard))
	case r.leader == nil && heard > c.reported:
		c.reported, r.sessions.touched[c.session] = heard, int32(c.timeout.Milliseconds())
	}
}

func (r *Replica) takeTouched() []peer.Session {
	for _, c := range r.clients {
		r.noteHeard(c)
	}
	touched := make([]peer.Session, 0, len(r.sessions.touched))
	for id, timeout := range r.sessions.touched {
		touched = append(touched, peer.Session{ID: id, Timeout: timeout})
	}
	clear(r.sessions.touched)
	slices.SortFunc(touched, func(a, b peer.Session) int { return cmp.Compare(a.ID, b.ID) })
	return touched
}

func (r *Replica) expireSessions() {
	for _, c := range r.clients {
		r.noteHeard(c)
	}
	expired := r.overdueSessions(nil, r.sessions.local)
	if r.leader != nil {
		expired = r.overdueSessions(expired, r.leader.global)
	}
	slices.Sort(expired)
	for _, id := range expired {
		r.Expire(id)
	}
}

func (r *Replica) overdueSessions(ids []proto.SessionID, sessions map[proto.SessionID]*session) []proto.SessionID {
	for id, s := range sessions {
		if r.now.Elapsed > s.heard+s.timeout {
			ids = append(ids, id)
		}
	}
	return ids
}

// Expire ends a session as its timeout would. It reports whether the session
// was alive, and this server's to expire.
func (r *Replica) Expire(id proto.SessionID) bool {
	s := r.sessions.local[id]
	if s == nil {
		return r.leader != nil && r.leader.expire(id)
	}
	r.logExpiry(id, s)
	r.sessions.closeLocal(id)
	r.sessionClosed(id)
	return true
}

func (r *Replica) logExpiry(id proto.SessionID, s *session) {
	r.log.Info().Stringer("session", id).Dur("timeout_ms", s.timeout).Msg("session expired")
	r.stats.SessionsExpired.Add(1)
}
