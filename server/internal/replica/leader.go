package replica

import (
	"time"

	"github.com/rs/zerolog"

	"github.com/zabkeeper/zabkeeper/datatree"
	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
	"github.com/zabkeeper/zabkeeper/server/internal/metrics"
	"github.com/zabkeeper/zabkeeper/zab"
)

// leader is what a replica does only while it leads: it turns writes into
// txns, expires sessions and reaps znodes.
type leader struct {
	*Replica
	preparer *datatree.Preparer

	// global counts proposals in, unlike the tree's list.
	global map[proto.SessionID]*session
	// secret holds those whose clients may have a password that Apache cannot check.
	secret map[proto.SessionID]struct{}

	overdue  []string // found by the last scan and not yet reaped
	nextScan time.Duration
	nextReap time.Duration
}

func newLeader(r *Replica) *leader {
	o := &r.options
	policy := datatree.Policy{Authorizer: o.Auth, MaxTxnBytes: o.MaxTxnBytes, Digests: o.Digests, ListEphemerals: o.ListEphemerals}
	if o.EnforceQuota {
		log := r.log.Sample(&zerolog.BurstSampler{Burst: 10, Period: time.Minute})
		policy.OnQuotaExcess = func(e datatree.QuotaExcess) {
			if e.Hard {
				r.stats.QuotaErrors.Add(metrics.Namespace(e.Path), 1)
			}
			log.Warn().Str("path", e.Path).Str("unit", e.Unit).Int64("total", e.Total).Int64("limit", e.Limit).
				Bool("refused", e.Hard).Msg("quota exceeded")
		}
	}
	l := &leader{
		Replica: r, preparer: datatree.NewPreparer(r.tree(), policy), global: map[proto.SessionID]*session{},
		secret: map[proto.SessionID]struct{}{}, nextScan: r.now.Elapsed + o.ReapInterval,
	}
	// Nobody knows when these were last heard, so each gets its whole timeout.
	for id, timeout := range r.tree().Sessions() {
		l.global[id] = &session{timeout: time.Duration(timeout) * time.Millisecond, heard: r.now.Elapsed, owner: nobody}
		if isMarked(id) {
			l.secret[id] = struct{}{}
		}
	}
	return l
}

// notePassword records which kind a session's client is about to be given.
func (l *leader) notePassword(id proto.SessionID) {
	if needsSecret(l.node.Identity(), id) {
		l.secret[id] = struct{}{}
	} else {
		delete(l.secret, id)
	}
}

func (l *leader) header(id proto.SessionID, cxid int32) txn.Header {
	return txn.Header{Session: id, Cxid: cxid, Zxid: l.node.LastProposed() + 1, Time: l.now.UnixMs}
}

func (l *leader) broadcast(h txn.Header, encoded []byte) {
	l.node.Propose(zab.Txn{Zxid: h.Zxid, Bytes: encoded}, nil)
}

// forwarded handles a learner's write. Whatever it is, it gets its one txn:
// the learner's later writes wait behind it.
func (l *leader) forwarded(from zab.Link, f peer.Forwarded) {
	if r := jute.NewReader(f.Body); f.Op == proto.OpCreateSession {
		if timeout := r.Int(); r.Err() == nil {
			l.createSession(from, f.Session, f.Cxid, time.Duration(timeout)*time.Millisecond)
			return
		}
	}
	var q proto.Request
	if q.Decode(f.Op, f.Body) != nil || !f.Op.IsWrite() {
		q.Malformed = true
	}
	l.write(from, f.Session, f.Cxid, &q, f.IDs)
}

// write proposes exactly one txn, which records a failure if need be.
func (l *leader) write(from zab.Link, id proto.SessionID, cxid int32, q *proto.Request, ids []proto.ID) {
	h, caller := l.header(id, cxid), datatree.Caller{IDs: ids}
	caller.Refusal, caller.EphemeralRefusal = l.checkSession(from, id)
	switch {
	case q.Malformed:
		l.broadcast(h, l.preparer.Refuse(h, proto.MarshallingError))
	case q.Op == proto.OpReconfig:
		l.reconfig(h, q.Reconfig, caller)
	default:
		if s := l.global[id]; s != nil && q.Op == proto.OpCloseSession {
			s.closing = true
		}
		l.broadcast(h, l.preparer.Prepare(h, q, caller))
	}
}

// checkSession returns why a session may not write, and may not own a znode.
func (l *leader) checkSession(from zab.Link, id proto.SessionID) (write, own proto.Code) {
	s := l.global[id]
	switch {
	case s == nil && l.sessions.local[id] != nil:
		return proto.OK, proto.EphemeralOnLocalSession
	case s == nil && l.options.LocalSessions && from != self:
		return proto.OK, proto.SessionExpired // Only its own server knows a local session.
	case s == nil || s.closing:
		return proto.SessionExpired, proto.SessionExpired
	case s.owner != nobody && s.owner != from:
		return proto.SessionMoved, proto.SessionMoved
	}
	s.owner = from
	return proto.OK, proto.OK
}

func (l *leader) createSession(from zab.Link, id proto.SessionID, cxid int32, timeout time.Duration) {
	l.global[id] = &session{timeout: timeout, heard: l.now.Elapsed, owner: from}
	l.notePassword(id)
	h := l.header(id, cxid)
	l.broadcast(h, l.preparer.CreateSession(h, int32(timeout.Milliseconds())))
}

// resume renews a session and gives it to a new connection, if it is alive.
func (l *leader) resume(from zab.Link, resumed peer.Session) bool {
	if from != self {
		l.stats.Revalidations.Add(1)
	}
	s := l.touch(resumed)
	if s == nil {
		return false
	}
	if c := l.clients[resumed.ID]; c != nil && from != self {
		c.moved.Store(true)
	}
	s.owner = from
	l.notePassword(resumed.ID)
	return true
}

// touch renews a session, and returns it if it is alive.
func (l *leader) touch(heard peer.Session) *session {
	s := l.global[heard.ID]
	if s == nil || s.closing {
		return nil
	}
	s.timeout, s.heard = time.Duration(heard.Timeout)*time.Millisecond, l.now.Elapsed
	return s
}

func (l *leader) expire(id proto.SessionID) bool {
	s := l.global[id]
	if s == nil || s.closing {
		return false
	}
	l.logExpiry(id, s)
	l.write(self, id, 0, &proto.Request{Op: proto.OpCloseSession}, nil)
	return true
}

// reap removes overdue containers and TTL nodes at the permitted rate.
func (l *leader) reap() {
	now, maxNeverUsed := l.now.Elapsed, l.options.MaxNeverUsed.Milliseconds()
	if len(l.overdue) == 0 && now >= l.nextScan {
		l.overdue = l.preparer.Overdue(l.age, maxNeverUsed)
		l.nextScan, l.nextReap = now+l.options.ReapInterval, max(l.nextReap, now)
	}
	for ; len(l.overdue) > 0 && now >= l.nextReap; l.overdue = l.overdue[1:] {
		h := l.header(0, 0)
		if encoded := l.preparer.Reap(h, l.overdue[0], l.age, maxNeverUsed); encoded != nil {
			l.broadcast(h, encoded)
			l.nextReap += time.Minute / time.Duration(l.options.ReapsPerMinute)
		}
	}
}

func (l *leader) reapDue() time.Duration {
	if len(l.overdue) > 0 {
		return l.nextReap
	}
	return l.nextScan
}
