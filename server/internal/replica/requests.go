package replica

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab"
)

// This file takes clients' requests to the leader, and its answers back. They come from this server's own
// frontend or from a learner. A leader handles both alike, and any other server passes them on.

// leaderLink is the leader as the frontend sees it.
type leaderLink struct{ r *Replica }

func (l leaderLink) IsHere() bool              { return l.r.orderer != nil }
func (l leaderLink) LastProposed() proto.Zxid  { return l.r.node.LastProposed() }
func (l leaderLink) Identity() *peer.Identity  { return l.r.node.Identity() }
func (l leaderLink) Sync(f peer.Forwarded)     { l.r.sync(zab.Self, f) }
func (l leaderLink) Revalidate(s peer.Session) { l.r.revalidate(zab.Self, s) }

func (l leaderLink) Claim(withSecrets, others []peer.Session) {
	for i, held := range [][]peer.Session{withSecrets, others} {
		for some := range slices.Chunk(held, (l.r.options.MaxTxnBytes-1)/peer.SessionSize) {
			l.r.claim(zab.Self, peer.Held{Sessions: some, Applied: l.r.view.Tree().Zxid(), ApachePasswords: i == 1})
		}
	}
}

func (l leaderLink) OpenSession(id proto.SessionID, timeout time.Duration) {
	if l.IsHere() {
		l.r.orderer.OpenSession(zab.Self, id, 0, timeout)
		return
	}
	f := peer.Forwarded{Session: id, Op: proto.OpCreateSession, Body: jute.AppendInt(nil, int32(timeout.Milliseconds()))}
	l.r.node.Forward(f.Packet())
}

func (l leaderLink) Write(f peer.Forwarded, decoded *proto.Request) {
	if l.IsHere() {
		l.r.orderer.Write(zab.Self, f.Session, f.Cxid, decoded, f.IDs)
	} else {
		l.r.node.Forward(f.Packet())
	}
}

// fromLearner handles a REQUEST, REVALIDATE, CLAIM or PING. An error means that the learner is to be dropped.
func (r *Replica) fromLearner(from zab.Link, p peer.Packet, features peer.Features) error {
	if p.Type == peer.Request {
		f, err := p.Forwarded()
		if err != nil {
			return fmt.Errorf("malformed REQUEST: %w", err)
		}
		return r.request(from, f, features.Has(peer.KeeperWrites))
	}
	if p.Type == peer.Claim {
		held, err := p.Held()
		if err == nil {
			r.claim(from, held)
		}
		return err
	}
	sessions, err := p.Sessions()
	switch {
	case p.Type == peer.Revalidate && (err != nil || len(sessions) != 1):
		return errors.New("malformed REVALIDATE")
	case p.Type == peer.Revalidate:
		r.revalidate(from, sessions[0])
	case err == nil:
		r.sessions.Touch(sessions)
	}
	return err
}

// request takes a learner's write or sync.
//
// Apache forwards a multi without decoding it, and would answer one with Keeper's operations in it as if each item had
// made one part. So only a learner that knows those operations may send them. From any other they are malformed, as
// they are under an Apache leader.
func (r *Replica) request(from zab.Link, f peer.Forwarded, keeperWrites bool) error {
	switch {
	case f.Op == proto.OpSync:
		r.sync(from, f)
	case r.orderer != nil && keeperWrites && r.frontend.HasKeeperWrites():
		r.orderer.Forwarded(from, f, proto.WriteFeatures)
	case r.orderer != nil:
		r.orderer.Forwarded(from, f, 0)
	case r.sessions.HasMoved(f.Session, from):
		// To the leader, this follower and its observers are one owner of a session. So it would take this
		// write, which is older than the session's move among them, and let it overwrite a later one. Only
		// a leader can refuse a write, so we hang up on the observer instead.
		return fmt.Errorf("it forwards a write of session %v, which has moved", f.Session)
	case f.Op == proto.OpCreateSession:
		body := jute.NewReader(f.Body)
		r.sessions.OpenRoute(peer.Session{ID: f.Session, Timeout: body.Int()}, from)
		r.node.Forward(f.Packet())
	case f.Op == proto.OpMulti && !keeperWrites && r.frontend.HasKeeperWrites() && new(proto.Request).Decode(f.Op, f.Body) != nil:
		f.Body = []byte{} // The leader takes it for this server's, and must still find it malformed.
		r.node.Forward(f.Packet())
	default:
		r.node.Forward(f.Packet())
	}
	return nil
}

// claim gives held sessions to the server behind from.
func (r *Replica) claim(from zab.Link, held peer.Held) {
	if r.orderer != nil {
		r.sessions.Claim(from, held)
		return
	}
	for _, s := range held.Sessions {
		if r.routes(s.ID) {
			r.sessions.ClaimRoute(s, from, held.Applied)
		}
	}
	r.node.Forward(held.Packet())
}

// routes reports whether this server, as an observer master, has to remember by which link a session may write.
func (r *Replica) routes(id proto.SessionID) bool {
	return r.options.Zab.ObserverMasterPort != 0 && r.view.Tree().HasSession(id)
}

func (r *Replica) sync(from zab.Link, f peer.Forwarded) {
	if r.orderer != nil {
		r.node.Answer(from, peer.Packet{Type: peer.Sync}, true)
	} else {
		r.node.Ask(from, f.Packet())
	}
}

// CatchUp is frontend.Frontend.CatchUp for a server in any role.
func (r *Replica) CatchUp(outcome chan<- bool) {
	switch {
	case r.options.Zab.Standalone:
		outcome <- true
	case r.serves || r.frontend.IsHolding():
		r.frontend.CatchUp(outcome)
	default:
		outcome <- false
	}
}

// revalidate resumes a session on the server behind from, if the session is alive.
func (r *Replica) revalidate(from zab.Link, s peer.Session) {
	if r.orderer == nil {
		if r.routes(s.ID) {
			r.sessions.ResumeRoute(s, from)
		}
		r.frontend.CloseConnection(s.ID)
		r.node.Ask(from, peer.Packet{Type: peer.Revalidate, Zxid: -1, Data: peer.AppendSessions(nil, s)})
		return
	}
	if r.node.RoleHasEnded() {
		return
	}
	valid := r.sessions.Resume(from, s, r.node.Identity())
	switch {
	case valid && r.options.Zab.Heartbeat > 0 && !r.options.Zab.Standalone:
		r.orderer.RecordMove(s.ID)
	case valid: // No member holds connections under this leader, so none needs the txn.
		r.frontend.CloseConnection(s.ID)
	}
	if from != zab.Self {
		r.options.Stats.Revalidations.Add(1)
	}
	// A refusal needs proof that this server still leads. A deposed leader does not know the sessions that its
	// successor has opened, and would make a client give up one that is alive.
	answer := peer.Packet{Type: peer.Revalidate, Zxid: -1, Data: jute.AppendBool(jute.AppendLong(nil, s.ID), valid)}
	r.node.Answer(from, answer, !valid)
}

func (r *Replica) fromLeader(p peer.Packet) {
	switch p.Type {
	case peer.Sync:
		if !r.frontend.IsSettling() || !r.node.RoleHasEnded() { // Otherwise the hold is about to begin again.
			r.frontend.Synced()
		}
	case peer.Revalidate:
		answer := jute.NewReader(p.Data)
		answer.Long() // The session's id.
		r.frontend.Revalidated(answer.Bool())
	case peer.Ping:
		r.answerPing(p.Zxid)
	}
}

// answerPing lists the sessions that have been heard from, in as many packets as they need.
func (r *Replica) answerPing(zxid proto.Zxid) {
	r.frontend.ReportHeard()
	for _, link := range r.node.LateObservers() {
		r.sessions.Vouch(link)
	}
	touched := r.sessions.TakeTouched()
	if len(touched) == 0 { // Apache's LearnerHandler needs empty data here, not null.
		r.node.Forward(peer.Packet{Type: peer.Ping, Zxid: zxid, Data: []byte{}})
	}
	for some := range slices.Chunk(touched, r.options.MaxTxnBytes/peer.SessionSize) {
		r.node.Forward(peer.Packet{Type: peer.Ping, Zxid: zxid, Data: peer.AppendSessions(nil, some...)})
	}
}
