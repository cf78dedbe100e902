package replica

import (
	"fmt"
	"time"

	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// connect handles a handshake.
func (r *Replica) connect(q *request) {
	c, hello := q.client, q.connect
	asked := time.Duration(hello.Timeout) * time.Millisecond
	c.timeout = min(max(asked, r.options.MinSessionTimeout), r.options.MaxSessionTimeout)
	if r.stats.Handshakes.Add(1); hello.Session != 0 {
		r.stats.Resumptions.Add(1)
	}
	switch {
	case !r.serves(hello.ReadOnly):
		r.stats.NotServing.Add(1)
		r.turnAway(q, "") // Clients keep trying; the election is logged already.
	case hello.LastZxidSeen > r.zxid():
		r.turnAway(q, fmt.Sprintf("the client has seen zxid %v, and this server is at %v", hello.LastZxidSeen, r.zxid()))
	case hello.Session == 0:
		r.openSession(q)
	default:
		r.resume(q)
	}
}

// resume handles the handshake of a session that exists already.
func (r *Replica) resume(q *request) {
	c, hello := q.client, q.connect
	// The password comes first, or anyone could close a session's connection.
	identity := r.node.Identity()
	switch {
	case r.mode == notServing:
		r.turnAway(q, "")
	case isMarked(hello.Session) && !q.synced && r.mode != readOnly && !isSecretPassword(identity, hello.Session, hello.Password):
		// Whether this one is right depends on changes that may not have arrived here yet.
		// The sync names no session, or an Apache leader would take it for that session's move.
		r.syncs.push(q)
		r.node.Sync(peer.Forwarded{Op: proto.OpSync, Body: jute.AppendString(nil, "/")})
	case !isPassword(identity, hello.Session, hello.Password):
		r.resumed(q, false)
	case r.sessions.resumeLocal(hello.Session, c.timeout, r.now.Elapsed):
		r.resumed(q, true)
	case r.mode == readOnly:
		r.turnAway(q, "") // Only a leader knows whether the session is alive.
	default:
		// From here on no write of the old connection may be taken: the answer has
		// to come after all of them.
		if old := r.clients[hello.Session]; old != nil {
			r.close(old)
		}
		r.resumes.push(q)
		r.node.Revalidate(peer.Session{ID: hello.Session, Timeout: int32(c.timeout.Milliseconds())})
	}
}

// serves reports whether a new client is taken now.
func (r *Replica) serves(acceptsReadOnly bool) bool {
	if r.mode == readOnly {
		return acceptsReadOnly && r.options.LocalSessions
	}
	return r.mode != notServing
}

// turnAway closes without a response, so that the client tries another server.
// It must never be told that its session has expired.
func (r *Replica) turnAway(q *request, cause string) {
	if cause != "" {
		r.log.Info().Stringer("client", q.client.address).Msg("closing a connection: " + cause)
	}
	q.client.Outbox.Close()
	r.release(q)
}

func (r *Replica) openSession(q *request) {
	c := q.client
	r.bind(c, r.newSessionID())
	if !r.options.LocalSessions {
		r.enqueue(q)
		r.propose(q)
		return
	}
	r.sessions.local[c.session] = &session{timeout: c.timeout, heard: r.now.Elapsed}
	r.accept(q)
	r.release(q)
}

// revalidated follows the leader's word on a session.
func (r *Replica) revalidated(q *request, valid bool) {
	if q.client.Outbox.Closed() || r.mode == notServing || valid && !r.tree().HasSession(q.connect.Session) {
		r.turnAway(q, "") // The session is just beginning or ending; a new try will tell.
		return
	}
	r.resumed(q, valid)
}

func (r *Replica) resumed(q *request, valid bool) {
	c := q.client
	if valid {
		r.bind(c, q.connect.Session)
		r.accept(q)
	} else {
		r.log.Info().Stringer("client", c.address).Stringer("session", q.connect.Session).
			Msg("closing a connection: the session has expired, or the password is wrong")
		r.respond(q, proto.ConnectResponse{})
		c.Outbox.Close()
	}
	r.release(q)
}

// bind makes c the session's only connection on this server.
func (r *Replica) bind(c *Client, session proto.SessionID) {
	if old := r.clients[session]; old != nil {
		r.close(old)
	}
	c.session = session
	c.bound.Store(true)
	r.clients[session] = c
}

func (r *Replica) accept(q *request) {
	c := q.client
	r.respond(q, proto.ConnectResponse{
		Timeout: int32(c.timeout.Milliseconds()), Session: c.session, Password: password(r.node.Identity(), c.session),
	})
}

func (r *Replica) respond(q *request, response proto.ConnectResponse) {
	response.ReadOnly, response.HasReadOnly = r.mode == readOnly, q.connect.HasReadOnly
	r.prepareTally(q)
	f := q.client.Outbox.Begin()
	f.Buf = response.Append(f.Buf)
	q.replied(0, r.zxid())
	q.client.endFrame()
}

// close ends a connection once its queued frames are written. Its session goes on.
func (r *Replica) close(c *Client) {
	c.Outbox.Close()
	r.wake(c)
	if r.clients[c.session] == c {
		delete(r.clients, c.session)
		r.noteHeard(c)
	}
	for c.queue.first != nil {
		r.drop(r.dequeue(c))
	}
}

// Disconnect forgets a Client whose goroutine has received its last frame.
func (r *Replica) Disconnect(c *Client) {
	r.close(c)
	r.watches.RemoveAll(c)
}
