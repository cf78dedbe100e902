package replica

import (
	"crypto/subtle"
	"math"
	"time"

	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// connect handles a handshake.
func (r *Replica) connect(q *request) {
	c, hello := q.client, q.connect
	if hello.LastZxidSeen > r.tree().Zxid() {
		// Not "expired": the client must try a server that is not behind it.
		r.log.Info().Stringer("client", c.address).Stringer("seen", hello.LastZxidSeen).Stringer("zxid", r.tree().Zxid()).
			Msg("closing a connection: the client has seen a later zxid than this server")
		c.Outbox.Close()
		r.release(q)
		return
	}
	asked := time.Duration(hello.Timeout) * time.Millisecond
	c.timeout = min(max(asked, r.options.MinSessionTimeout), r.options.MaxSessionTimeout)
	if hello.Session == 0 {
		r.bind(c, r.newSessionID())
		r.enqueue(q)
		q.zxid = r.node.NextZxid()
		r.proposed.push(q)
		r.leader.createSession(c.session, c.timeout)
		return
	}
	// The password comes first, or anyone could close a session's connection.
	password := hello.Session.Password()
	if subtle.ConstantTimeCompare(password[:], hello.Password) == 1 && r.leader.resume(hello.Session, c.timeout) {
		r.bind(c, hello.Session)
		r.accept(q)
	} else {
		r.log.Info().Stringer("client", c.address).Stringer("session", hello.Session).
			Msg("closing a connection: the session has expired, or the password is wrong")
		r.respond(q, proto.ConnectResponse{})
		c.Outbox.Close()
	}
	r.complete(q)
}

// bind makes c the session's only connection on this server.
func (r *Replica) bind(c *Client, session proto.SessionID) {
	if old := r.clients[session]; old != nil {
		r.close(old)
	}
	c.session = session
	r.clients[session] = c
}

func (r *Replica) accept(q *request) {
	c := q.client
	r.respond(q, proto.ConnectResponse{
		Timeout: int32(c.timeout.Milliseconds()), Session: c.session, Password: c.session.Password(),
	})
}

func (r *Replica) respond(q *request, response proto.ConnectResponse) {
	response.HasReadOnly = q.connect.HasReadOnly
	f := q.client.Outbox.Begin()
	f.Buf = response.Append(f.Buf)
	q.client.endFrame()
}

// close ends a connection once its queued frames are written. Its session goes on.
func (r *Replica) close(c *Client) {
	c.Outbox.Close()
	r.wake(c)
	if r.clients[c.session] == c {
		delete(r.clients, c.session)
		r.leader.touch(c.session, time.Duration(c.heard.Load()))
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

func (r *Replica) sessionClosed(session proto.SessionID) {
	delete(r.leader.sessions, session)
	if c := r.clients[session]; c != nil {
		r.close(c)
	}
}

// resetSessionIDs follows Apache: the server's id, 40 bits of a millisecond
// clock, and a count.
func (r *Replica) resetSessionIDs() {
	r.lastSession = proto.SessionID(int64(r.options.Zab.ID)<<56|r.now.UnixMs&(1<<40-1)<<16) - 1
}

func (r *Replica) newSessionID() proto.SessionID {
	for {
		r.lastSession++
		// The lowest value marks containers. A clock can repeat itself.
		if r.lastSession != math.MinInt64 && r.lastSession != 0 && !r.tree().HasSession(r.lastSession) {
			return r.lastSession
		}
	}
}
