package sim

import (
	"bytes"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/internal/frontend"
)

const sessionTimeout = 10 * tick

// A client keeps a session as a real ZooKeeper client does, and checks every reply against the
// ledger.
type client struct {
	world    *world
	name     string
	session  proto.SessionID
	password []byte
	seen     proto.Zxid    // The zxid of the last reply.
	conn     *clientConn   // It is nil between connections.
	stranger bool          // The client tries to resume another client's session, so it may be refused.
	joined   bool          // The server has accepted the session on this connection.
	heard    time.Duration // When the server last sent something.

	xid     int32                 // It starts again on each connection, as in kazoo.
	sent    []*call               // The requests that await a reply, oldest first.
	watches map[string]proto.Zxid // For each watched path, the zxid at which the watch was set.

	acknowledged int // How many writes have been answered.
}

// A call is a request and, once it is done, its result.
type call struct {
	op    proto.OpCode
	path  string
	body  []byte
	watch bool

	xid       int32
	committed proto.Zxid // The last zxid that was committed on any server when the request was sent.
	done      bool
	lost      bool // The connection ended before the reply came.
	code      proto.Code
	zxid      proto.Zxid
}

func (w *world) newClient() *client {
	c := &client{world: w, name: fmt.Sprintf("c%d", len(w.clients)+1), watches: map[string]proto.Zxid{}}
	w.clients = append(w.clients, c)
	return c
}

func (c *client) String() string { return c.name }

// A clientConn is a client's connection, including the server's side of it.
type clientConn struct {
	client   *client
	process  *process
	remote   *frontend.Client
	up, down pipe     // To the server, and to the client.
	unread   [][]byte // Frames that have arrived, and that the server has not read yet.
	gone     bool     // The server has closed its side.
	woken    bool     // The replica has had news for it in this step.
}

// connect drops the client's connection, and sends a connect request to s. If s is down, the client
// is left without a connection.
func (c *client) connect(s *server) {
	c.disconnect()
	w := c.world
	if s.process == nil || s.process.replica == nil {
		return
	}
	w.tracef("%v connects to %v with session %v", c, s, c.session)
	a := &clientConn{client: c, process: s.process, up: pipe{world: w}, down: pipe{world: w}}
	a.remote = a.process.replica.Frontend().NewClient(netip.MustParseAddrPort("127.0.0.1:1"), func() { a.woken = true })
	a.process.sockets.clients = append(a.process.sockets.clients, a)
	c.conn, c.joined, c.xid, c.heard = a, false, 0, w.now
	hello := jute.AppendInt(jute.AppendLong(jute.AppendInt(nil, int32(0)), c.seen), int32(sessionTimeout.Milliseconds()))
	a.send(jute.AppendBuffer(jute.AppendLong(hello, c.session), c.password))
}

func (c *client) disconnect() {
	if a := c.conn; a != nil {
		a.up.send(a.detach)
		for _, k := range c.sent {
			k.lost = true
		}
		c.conn, c.joined, c.sent = nil, false, nil
	}
}

func (a *clientConn) send(frame []byte) {
	a.up.send(func() {
		a.unread = append(a.unread, frame)
		if len(a.up.queue) == 0 || a.client.world.chance(0.5) {
			a.serve()
		}
	})
}

// serve does the work of the real server's goroutines for a connection: it passes the requests that
// have arrived to the replica, and sends the replies that are ready.
func (a *clientConn) serve() {
	p, w := a.process, a.client.world
	if p.halted || a.gone {
		return
	}
	if p.paused {
		w.after(tick, a.serve)
		return
	}
	for len(a.unread) > 0 && !a.remote.Joining() && !a.remote.Outbox.Closed() {
		if err := a.remote.Receive(a.unread[0], w.now); err != nil {
			w.failf("%v refuses a frame of %v: %v", p, a.client, err)
		}
		a.unread = a.unread[1:]
	}
	if batch, ok := a.remote.TakeBatch(); ok {
		p.post(func() { p.replica.Frontend().Submit(batch) })
	}
	if a.remote.Outbox.Claim() {
		var frames bytes.Buffer
		if n, _ := a.remote.Drain(&frames, w.now); n > 0 {
			a.down.send(func() { a.client.receive(a, frames.Bytes()) })
		}
	}
	if a.remote.Outbox.Closed() {
		a.detach()
	}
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
	a.serverClosed(false)
}

// serverClosed lets the client find out that the server's side is closed. After a power cut
// (silently), the client finds out nothing.
func (a *clientConn) serverClosed(silently bool) {
	if !silently {
		a.down.send(func() {
			if a.client.conn == a {
				a.client.disconnect()
			}
		})
	}
}

// do sends a request and does not wait for the reply. The client must have joined.
func (c *client) do(k *call) *call {
	c.xid++
	k.xid, k.committed = c.xid, c.world.ledger.committed
	c.sent = append(c.sent, k)
	c.conn.send(append(jute.AppendInt(jute.AppendInt(nil, k.xid), k.op), k.body...))
	return k
}

func (c *client) receive(a *clientConn, frames []byte) {
	for r := jute.NewReader(frames); c.conn == a && len(r.Rest()) > 0; {
		c.heard = c.world.now
		frame := jute.NewReader(r.Buffer())
		if !c.joined {
			c.join(&frame)
			continue
		}
		xid, zxid, code := frame.Int(), proto.Zxid(frame.Long()), proto.Code(frame.Int())
		if xid == -1 {
			c.event(&frame)
		} else {
			c.reply(xid, zxid, code, &frame)
		}
	}
}

// join handles the reply to a connect request. A client that resumes its session sets its watches
// again.
func (c *client) join(r *jute.Reader) {
	w, m := c.world, &c.world.ledger.model
	_, _, session := r.Int(), r.Int(), proto.SessionID(r.Long())
	c.password = r.Buffer()
	if session == 0 {
		if !m.closed[c.session] && !w.localSessions && !w.ledger.disabled && !c.stranger {
			w.failf("%v is told that session %v has expired, but no txn that closes it is committed", c, c.session)
		}
		w.reach("session expired")
		c.forgetSession()
		return
	}
	if c.session != 0 {
		w.reach("session resumed")
	}
	c.session, c.joined = session, true
	if len(c.watches) > 0 {
		paths := proto.AppendTexts(jute.AppendLong(nil, c.seen), slices.Sorted(maps.Keys(c.watches)))
		c.do(&call{op: proto.OpSetWatches, body: proto.AppendTexts(proto.AppendTexts(paths, nil), nil)})
	}
}

func (c *client) forgetSession() {
	c.disconnect()
	c.session = 0
	clear(c.watches)
}

// event handles a watch event.
func (c *client) event(r *jute.Reader) {
	_, _, path := r.Int(), r.Int(), string(r.Buffer())
	if _, ok := c.watches[path]; !ok {
		c.world.failf("%v gets an event for %s before the reply that set the watch", c, path)
	}
	delete(c.watches, path)
	c.world.reach("watch event")
}

// reply checks that a reply comes in order, does not go back in time, and does not overtake a watch
// event. It then checks the result.
func (c *client) reply(xid int32, zxid proto.Zxid, code proto.Code, r *jute.Reader) {
	w, l := c.world, &c.world.ledger
	if i := slices.IndexFunc(c.sent, func(k *call) bool { return k.op == proto.OpPing }); xid == proto.PingXid && i > 0 {
		ping := c.sent[i] // A held write must not starve the pings behind it.
		c.sent = slices.Insert(slices.Delete(c.sent, i, i+1), 0, ping)
	}
	if len(c.sent) == 0 || xid != c.sent[0].xid && (xid != proto.PingXid || c.sent[0].op != proto.OpPing) {
		w.failf("%v gets the reply %d out of order", c, xid)
	}
	k := c.sent[0]
	c.sent = c.sent[1:]
	k.done, k.code, k.zxid = true, code, zxid
	w.tracef("%v: op %d %s gives %d at %v", c, k.op, k.path, code, zxid)
	if l.disabled {
		return
	}
	l.commit(w, c, zxid)
	if zxid < c.seen {
		w.failf("invariant 12: %v goes back from %v to %v", c, c.seen, zxid)
	}
	for path, since := range c.watches {
		if missed := l.model.at(path, zxid); missed.zxid > since {
			w.failf("%v is answered at %v before the event for %s at %v", c, zxid, path, missed.zxid)
		}
	}
	switch {
	case k.op == proto.OpCloseSession:
		c.forgetSession()
	case k.op.IsWrite():
		c.checkWrite(k)
	case k.op == proto.OpGetData:
		c.checkRead(k, r)
	case k.op == proto.OpSync && zxid < k.committed:
		w.failf("%v syncs to %v after %v was committed", c, zxid, k.committed)
	}
	c.seen = zxid
}

// checkWrite checks that the zxid in the reply is that of this very write, and is later than
// everything that was committed before the write was sent.
func (c *client) checkWrite(k *call) {
	w := c.world
	got := w.ledger.model.authors[k.zxid]
	if got.session != c.session || got.cxid != k.xid || k.op != proto.OpMulti && got.failure != k.code {
		w.failf("%v: write %d is answered with %d at %v, but that txn is %+v", c, k.xid, k.code, k.zxid, got)
	}
	if k.zxid <= max(c.seen, k.committed) {
		w.failf("%v: a write gets the zxid %v, but was sent after %v was committed", c, k.zxid, max(c.seen, k.committed))
	}
	c.acknowledged++
}

// checkRead checks the reply to a getData against the model, and records the watch that the request
// has set.
func (c *client) checkRead(k *call, r *jute.Reader) {
	want, got := c.world.ledger.model.at(k.path, k.zxid), change{}
	if k.code == proto.OK {
		got = change{exists: true, data: string(r.Buffer())}
		r.Long()
		got.zxid = proto.Zxid(r.Long())
		if _, has := c.watches[k.path]; k.watch && !has {
			c.watches[k.path] = k.zxid
		}
	}
	if got != want && (got.exists || want.exists) {
		c.world.failf("%v reads %+v from %s at %v, but the committed state is %+v", c, got, k.path, k.zxid, want)
	}
}
