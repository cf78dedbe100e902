package sim

import (
	"bytes"
	"slices"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/internal/frontend"
	"github.com/zabkeeper/zabkeeper/zab"
)

// A clientConn is a client's connection. Its methods stand in for the server's goroutines that serve it.
type clientConn struct {
	client   *client
	process  *process
	remote   *frontend.Client
	number   uint64   // A later connection has a higher one.
	up, down pipe     // To the server, and to the client.
	unread   [][]byte // Frames that have arrived, and that the server has not read yet.
	gone     bool     // The server has closed its side.
	woken    bool     // The replica has had news for it in this step.

	boundAt         proto.Zxid // What the server had applied when it gave the connection its session.
	read            int32      // How many frames the server has read, which is one more than the last xid.
	submitted       int32      // How many of those the replica has been given.
	lastWrite       *call
	hasLastingWatch bool // The workload has asked for one.
	keeperWrites    bool // The server has offered them.
}

func (a *clientConn) send(frame []byte) {
	a.up.send(func() {
		a.unread = append(a.unread, frame)
		if len(a.up.queue) == 0 || a.client.world.chance(0.5) {
			a.serve()
		}
	})
}

// serve passes the requests that have arrived to the replica, and sends the replies that are ready.
func (a *clientConn) serve() {
	p, w := a.process, a.client.world
	if p.halted || a.gone {
		return
	}
	if p.paused && !p.connectionsRun {
		a.woken = true // It is served after the step with which the pause ends.
		return
	}
	a.readFrames()
	var frames bytes.Buffer
	if a.remote.Outbox.Claim() {
		a.remote.Drain(&frames, p.Now())
	}
	closed := a.remote.Outbox.Closed()
	dismissed := closed && a.isDismissed()
	if closed {
		a.detach()
	}
	if closed || frames.Len() > 0 {
		a.down.send(func() {
			a.client.receive(a, frames.Bytes())
			if dismissed && a.client.conn == a {
				w.ledger.dismissed(a.client)
			}
			if closed {
				a.client.lose(a)
			}
		})
	}
}

func (a *clientConn) readFrames() {
	p := a.process
	if session, _ := a.remote.Session(); session != 0 && a.boundAt == 0 {
		a.boundAt = p.status().Applied
	}
	for len(a.unread) > 0 && !a.remote.Joining() && !a.remote.Outbox.Closed() {
		if err := a.remote.Receive(a.unread[0], p.Now()); err != nil {
			p.world.failf("%v refuses a frame of %v: %v", p, a.client, err)
		}
		a.unread = a.unread[1:]
		a.read++
	}
	if batch, ok := a.remote.TakeBatch(); ok {
		read := a.read
		p.post(func() {
			a.submitted = read
			p.replica.Frontend().Submit(batch)
		})
	}
}

// isDismissed reports whether Replica.Leave is the only cause for which the server can have closed the
// connection. The others are a hold that has ended, and a session that has ended or is being resumed.
// A resumption that passes through an observer master, or a leader without heartbeats, closes the old
// connection there before any txn shows it.
func (a *clientConn) isDismissed() bool {
	p, w := a.process, a.client.world
	session, _ := a.remote.Session()
	m := &w.ledger.model
	unseenMoves := w.someWithoutHeartbeats || w.observerMasters && p.status().Role != zab.Observing
	return p.leaving && p.stats.ConnectionsLetGo.Load() == p.letGoBeforeLeaving &&
		!unseenMoves && m.moved[session] <= a.boundAt && !m.closed[session]
}

// detach closes the server's side of the connection.
func (a *clientConn) detach() {
	p := a.process
	if a.gone || p.halted {
		return
	}
	a.gone = true
	a.remote.Outbox.Close()
	p.sockets.clients = slices.DeleteFunc(p.sockets.clients, func(other *clientConn) bool { return other == a })
	p.post(func() { p.replica.Frontend().Disconnect(a.remote) })
}

// cut loses all that is on its way in either direction, and all that follows. Neither side is told.
func (a *clientConn) cut() {
	a.client.world.tracef("%v is cut off from %v", a.client, a.process)
	a.up.queue, a.up.cut = nil, true
	a.down.queue, a.down.cut = nil, true
}
