package replica

import (
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/zabkeeper/zabkeeper/datatree"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
	"github.com/zabkeeper/zabkeeper/zab"
)

// leader is what a replica does only while it leads: it turns writes into
// txns, expires sessions and reaps znodes.
type leader struct {
	*Replica
	preparer *datatree.Preparer

	// sessions counts proposals in, unlike the tree's list.
	sessions   map[proto.SessionID]*session
	nextExpiry time.Duration

	overdue  []string // found by the last scan and not yet reaped
	nextScan time.Duration
	nextReap time.Duration
}

type session struct {
	timeout time.Duration
	heard   time.Duration
	closing bool // from here on its writes fail, so no ephemeral outlives it
}

func newLeader(r *Replica) *leader {
	o := &r.options
	policy := datatree.Policy{Authorizer: o.Auth, MaxTxnBytes: o.MaxTxnBytes, Digests: o.Digests, ListEphemerals: o.ListEphemerals}
	if o.EnforceQuota {
		log := r.log.Sample(&zerolog.BurstSampler{Burst: 10, Period: time.Minute})
		policy.OnQuotaExcess = func(e datatree.QuotaExcess) {
			log.Warn().Str("path", e.Path).Str("unit", e.Unit).Int64("total", e.Total).Int64("limit", e.Limit).
				Bool("refused", e.Hard).Msg("quota exceeded")
		}
	}
	l := &leader{
		Replica: r, preparer: datatree.NewPreparer(r.tree(), policy), sessions: map[proto.SessionID]*session{},
		nextScan: r.now.Elapsed + o.ReapInterval,
	}
	// Nobody knows when these were last heard, so each gets its whole timeout.
	for id, timeout := range r.tree().Sessions() {
		l.sessions[id] = &session{timeout: time.Duration(timeout) * time.Millisecond, heard: r.now.Elapsed}
	}
	return l
}

func (l *leader) header(id proto.SessionID, cxid int32) txn.Header {
	return txn.Header{Session: id, Cxid: cxid, Zxid: l.node.NextZxid(), Time: l.now.UnixMs}
}

func (l *leader) broadcast(h txn.Header, encoded []byte) {
	l.node.Propose(zab.Txn{Zxid: h.Zxid, Bytes: encoded})
}

// write proposes exactly one txn, which records a failure if need be.
func (l *leader) write(id proto.SessionID, cxid int32, q *proto.Request, ids []proto.ID) {
	h, caller, s := l.header(id, cxid), datatree.Caller{IDs: ids}, l.sessions[id]
	if s == nil || s.closing {
		caller.Refusal = proto.SessionExpired
	}
	switch {
	case q.Malformed:
		l.broadcast(h, l.preparer.Refuse(h, proto.MarshallingError))
	case q.Op == proto.OpReconfig:
		l.broadcast(h, l.preparer.Refuse(h, l.reconfigRefusal(caller)))
	default:
		if q.Op == proto.OpCloseSession && s != nil {
			s.closing = true
		}
		l.broadcast(h, l.preparer.Prepare(h, q, caller))
	}
}

func (l *leader) reconfigRefusal(caller datatree.Caller) proto.Code {
	switch {
	case !l.options.ReconfigEnabled:
		return proto.ReconfigDisabled
	case caller.Refusal != proto.OK:
		return caller.Refusal
	}
	return proto.Unimplemented
}

func (l *leader) createSession(id proto.SessionID, timeout time.Duration) {
	l.sessions[id] = &session{timeout: timeout, heard: l.now.Elapsed}
	h := l.header(id, 0)
	l.broadcast(h, l.preparer.CreateSession(h, int32(timeout.Milliseconds())))
}

// resume renews a session for a new connection, if it is alive.
func (l *leader) resume(id proto.SessionID, timeout time.Duration) bool {
	s := l.sessions[id]
	if s == nil || s.closing {
		return false
	}
	s.timeout, s.heard = timeout, l.now.Elapsed
	return true
}

func (l *leader) touch(id proto.SessionID, heard time.Duration) {
	if s := l.sessions[id]; s != nil {
		s.heard = max(s.heard, heard)
	}
}

// Expire ends a session as its timeout would, and reports whether it was alive.
func (r *Replica) Expire(id proto.SessionID) bool {
	s := r.leader.sessions[id]
	if s == nil || s.closing {
		return false
	}
	r.log.Info().Stringer("session", id).Dur("timeout_ms", s.timeout).Msg("session expired")
	r.stats.SessionsExpired.Add(1)
	r.leader.write(id, 0, &proto.Request{Op: proto.OpCloseSession}, nil)
	return true
}

// runTimers does what is due, and returns when the next thing is.
func (l *leader) runTimers() time.Duration {
	now := l.now.Elapsed
	if now >= l.nextExpiry {
		l.expireSessions()
		l.nextExpiry = now + l.options.Tick
	}
	return min(l.nextExpiry, l.reap())
}

func (l *leader) expireSessions() {
	var expired []proto.SessionID
	for id, s := range l.sessions {
		if c := l.clients[id]; c != nil {
			s.heard = max(s.heard, c.lastHeard(l.now.Elapsed))
		}
		if l.now.Elapsed > s.heard+s.timeout {
			expired = append(expired, id)
		}
	}
	slices.Sort(expired)
	for _, id := range expired {
		l.Expire(id)
	}
}

// lastHeard counts a client that waits for us as present: its pings may lie
// unread because we are throttling it.
func (c *Client) lastHeard(now time.Duration) time.Duration {
	if c.pending.Load() > 0 {
		return now
	}
	return time.Duration(c.heard.Load())
}

// reap removes overdue containers and TTL nodes at the permitted rate, and
// returns when it has more to do.
func (l *leader) reap() time.Duration {
	now, maxNeverUsed := l.now.Elapsed, l.options.MaxNeverUsed.Milliseconds()
	if len(l.overdue) == 0 && now >= l.nextScan {
		l.overdue = l.preparer.Overdue(l.now.UnixMs, maxNeverUsed)
		l.nextScan, l.nextReap = now+l.options.ReapInterval, max(l.nextReap, now)
	}
	for ; len(l.overdue) > 0 && now >= l.nextReap; l.overdue = l.overdue[1:] {
		h := l.header(0, 0)
		if encoded := l.preparer.Reap(h, l.overdue[0], maxNeverUsed); encoded != nil {
			l.broadcast(h, encoded)
			l.nextReap += time.Minute / time.Duration(l.options.ReapsPerMinute)
		}
	}
	if len(l.overdue) > 0 {
		return l.nextReap
	}
	return l.nextScan
}
