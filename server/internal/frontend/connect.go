package frontend

import (
	"fmt"
	"time"

	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/internal/load"
	"github.com/zabkeeper/zabkeeper/server/internal/session"
	"github.com/zabkeeper/zabkeeper/server/internal/view"
)

// This file answers a connection's handshake, which opens a session or resumes one.

func (f *Frontend) connect(q *request) {
	c, hello := q.client, q.connect
	asked := time.Duration(hello.Timeout) * time.Millisecond
	c.timeout = min(max(asked, f.options.MinSessionTimeout), f.options.MaxSessionTimeout)
	f.stats.Handshakes.Add(1)
	if hello.Session != 0 {
		f.stats.Resumptions.Add(1)
	}
	f.admit(q)
}

func (f *Frontend) admit(q *request) {
	switch hello := q.connect; {
	case f.holding && !f.stopping.Load():
		f.inFlight.add(&f.inFlight.handshakes, q)
	case !f.Admits(hello.ReadOnly):
		f.stats.NotServing.Add(1)
		f.turnAway(q, "") // Clients keep trying, and the election is logged already.
	case hello.LastZxidSeen > f.view.Zxid(): // It would see the tree go back in time.
		f.turnAway(q, fmt.Sprintf("the client has seen zxid %v, and this server is at %v", hello.LastZxidSeen, f.view.Zxid()))
	case hello.Session == 0:
		f.openSession(q)
	default:
		f.resume(q)
	}
}

// Admits reports whether a new client would be served now. Any goroutine may call it under the view's lock.
func (f *Frontend) Admits(acceptsReadOnly bool) bool {
	if f.stopping.Load() {
		return false
	}
	if f.view.Mode() == view.ReadOnly { // Without a quorum only a local session can be opened.
		return acceptsReadOnly && f.options.LocalSessions
	}
	return f.view.Mode() != view.NotServing
}

func (f *Frontend) openSession(q *request) {
	c := q.client
	f.bind(c, f.ids.Next(f.leader.Identity(), f.view.Tree().HasSession))
	if !f.options.LocalSessions {
		f.enqueue(q)
		f.sendWrite(q)
		return
	}
	f.sessions.OpenLocal(c.session, c.timeout)
	f.load[load.LocalSession].Add(f.clock.Elapsed, c.session, 0, "", 1, 0)
	f.accept(q)
	f.release(q)
}

// resume checks the password before anything else. Otherwise anyone who knows a session's id could have
// its connection closed.
func (f *Frontend) resume(q *request) {
	c, hello, identity, mode := q.client, q.connect, f.leader.Identity(), f.view.Mode()
	switch {
	case f.holding:
		f.inFlight.add(&f.inFlight.handshakes, q)
	case mode == view.NotServing:
		f.turnAway(q, "")
	case !q.synced && mode != view.ReadOnly && session.NeedsLatestIdentity(identity, hello.Session, hello.Password):
		f.inFlight.add(&f.inFlight.syncs, q)
		f.leader.Sync(barrier())
	case !session.IsPassword(identity, hello.Session, hello.Password):
		f.finishResume(q, false)
	case f.sessions.ResumeLocal(hello.Session, c.timeout):
		f.finishResume(q, true)
	case mode == view.ReadOnly:
		f.turnAway(q, "") // Only a leader knows whether the session is alive.
	default:
		// The leader answers after all writes that the old connection has sent. So that one must send no more.
		f.CloseConnection(hello.Session)
		f.inFlight.add(&f.inFlight.revalidations, q)
		f.leader.Revalidate(peer.Session{ID: hello.Session, Timeout: int32(c.timeout.Milliseconds())})
	}
}

// barrier returns a sync of this server's own. It names no session, or an Apache leader would take it for that
// session's move.
func barrier() peer.Forwarded {
	return peer.Forwarded{Op: proto.OpSync, Body: jute.AppendString(nil, "/")}
}

// Revalidated answers the oldest Leader.Revalidate.
func (f *Frontend) Revalidated(valid bool) {
	q := f.inFlight.revalidations.pop()
	// A session that is valid and not in the tree is just beginning or ending. The client's next try will tell.
	if q.client.Outbox.Closed() || !f.Admits(false) || valid && !f.view.Tree().HasSession(q.connect.Session) {
		f.turnAway(q, "")
		return
	}
	f.finishResume(q, valid)
}

func (f *Frontend) finishResume(q *request, valid bool) {
	c := q.client
	if valid {
		f.bind(c, q.connect.Session)
		f.accept(q)
	} else {
		f.options.Log.Info().Stringer("client", c.address).Stringer("session", q.connect.Session).
			Msg("closing a connection: the session has expired, or the password is wrong")
		f.respond(q, proto.ConnectResponse{})
		c.Outbox.Close()
	}
	f.release(q)
}

// turnAway closes a connection without a response, so that the client tries another server. A response would
// tell it that its session has expired.
func (f *Frontend) turnAway(q *request, cause string) {
	if cause != "" {
		f.options.Log.Info().Stringer("client", q.client.address).Msg("closing a connection: " + cause)
	}
	q.client.Outbox.Close()
	f.release(q)
}

// bind makes c the session's only connection on this server.
func (f *Frontend) bind(c *Client, id proto.SessionID) {
	f.CloseConnection(id)
	c.session = id
	c.bound.Store(true)
	f.clients[id] = c
}

func (f *Frontend) accept(q *request) {
	c := q.client
	password := session.Password(f.leader.Identity(), c.session)
	c.apachePassword = password == c.session.Password()
	if line := f.options.Log.Debug(); line.Enabled() {
		line.Stringer("client", c.address).Stringer("session", c.session).Dur("timeout_ms", c.timeout).
			Bool("resumed", q.connect.Session != 0).Msg("a client has connected")
	}
	f.recordConnection(q)
	f.respond(q, proto.ConnectResponse{Timeout: int32(c.timeout.Milliseconds()), Session: c.session, Password: password})
}

func (f *Frontend) respond(q *request, response proto.ConnectResponse) {
	response.ReadOnly, response.HasReadOnly = f.view.Mode() == view.ReadOnly, q.connect.HasReadOnly
	response.LongXids = q.connect.LongXids
	f.prepareTally(q)
	frames := q.client.Outbox.Begin()
	frames.Buf = response.Append(frames.Buf)
	q.countReply(0, f.view.Zxid())
	q.client.endFrame()
}
