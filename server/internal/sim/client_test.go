package sim

import (
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/proto"
)

const sessionTimeout = 10 * tick

// A client keeps a session as a real ZooKeeper client does, and checks every reply against the
// ledger.
type client struct {
	world    *world
	name     string
	timeout  time.Duration
	session  proto.SessionID
	password []byte
	seen     proto.Zxid  // The zxid of the last reply.
	conn     *clientConn // It is nil between connections.
	stranger bool        // The client tries to resume another client's session, so it may be refused.
	readOnly bool        // The client accepts a server in read-only mode.
	joined   bool        // The server has accepted the session on this connection.

	// A client that pings also gives up a silent connection, and the lease is checked for it. The
	// others send only what their schedule tells them to.
	pings        bool
	heard, spoke time.Duration // When it last got a frame, and last sent one.

	xid        int32      // It starts again on each connection, as in kazoo.
	sent       []*call    // The requests that await a reply, oldest first.
	lostWrites []*call    // Writes that lost their connection, until the session is resumed.
	mustSee    proto.Zxid // The last txn that such a write has led to.
	watching

	onlyReads    bool // Its workload has no writes for the moment.
	acknowledged int  // How many writes have been answered.
}

// A call is a request and, once it is done, its result.
type call struct {
	op         proto.OpCode
	path, data string // For a multi, data is that of the first part.
	body       []byte
	watch      bool
	recursive  bool    // It adds a recursive watch.
	ephemeral  bool    // It creates an ephemeral.
	number     int32   // The limit of a removeRecursive, or the children that a checkStat asks for.
	items      []*call // Of a multi.

	xid       int32
	committed proto.Zxid // The last zxid that was committed on any server when the request was sent.
	sentAt    time.Duration
	heldIn    int64 // The epoch whose leader its server lost while the request was in flight, or 0.
	done      bool
	lost      bool // The connection ended before the reply came.
	code      proto.Code
	zxid      proto.Zxid

	effect // For a write.
}

func (w *world) newClient() *client {
	c := &client{world: w, name: fmt.Sprintf("c%d", len(w.clients)+1), timeout: sessionTimeout}
	c.watches = map[string]proto.Zxid{}
	w.clients = append(w.clients, c)
	return c
}

// newPingingClient returns a client that keeps its session alive by itself.
func (w *world) newPingingClient(timeout time.Duration) *client {
	c := w.newClient()
	c.timeout, c.pings = timeout, true
	return c
}

func (c *client) String() string { return c.name }

// connect drops the client's connection, and sends a connect request to s. If s is down, the client
// is left without a connection.
func (c *client) connect(s *server) {
	c.disconnect()
	w := c.world
	if s.process == nil || s.process.replica == nil {
		return
	}
	w.tracef("%v connects to %v with session %v", c, s, c.session)
	a := &clientConn{client: c, process: s.process, number: w.events, up: pipe{world: w}, down: pipe{world: w}}
	a.remote = a.process.replica.Frontend().NewClient(netip.MustParseAddrPort("127.0.0.1:1"), func(bool) { a.woken = true })
	a.process.sockets.clients = append(a.process.sockets.clients, a)
	c.conn, c.joined, c.xid, c.heard, c.spoke = a, false, 0, w.now, w.now
	hello := jute.AppendInt(jute.AppendLong(jute.AppendInt(nil, int32(0)), c.seen), int32(c.timeout.Milliseconds()))
	a.send(jute.AppendBool(jute.AppendBuffer(jute.AppendLong(hello, c.session), c.password), c.readOnly))
	if c.pings {
		c.giveUpWhenSilent(a)
	}
}

// disconnect closes the client's connection. The server finds out, unless the connection is cut.
func (c *client) disconnect() {
	a := c.conn
	if a == nil {
		return
	}
	a.up.send(a.detach)
	for _, k := range c.sent {
		k.lost = true
		if k.op.IsWrite() {
			c.lostWrites = append(c.lostWrites, k)
		}
	}
	c.conn, c.joined, c.sent, c.lasting = nil, false, nil, nil
}

// leaveSilently gives up the connection, and its server never learns of that.
func (c *client) leaveSilently() {
	c.conn.cut()
	c.disconnect()
}

// lose takes the news that the server has closed a connection.
func (c *client) lose(a *clientConn) {
	if c.conn == a {
		c.world.tracef("%v loses its connection", c)
		c.disconnect()
	}
}

// doubts reports whether the client has cause to think that its session may end, so that it would
// let go of its locks.
func (c *client) doubts() bool { return !c.joined || c.world.now >= c.doubtsAt() }

func (c *client) doubtsAt() time.Duration { return c.heard + c.timeout*2/3 }

func (c *client) giveUpWhenSilent(a *clientConn) {
	switch w := c.world; {
	case c.conn != a:
	case w.now < c.doubtsAt():
		w.after(c.doubtsAt()-w.now, func() { c.giveUpWhenSilent(a) })
	default:
		w.tracef("%v gives up its silent connection", c)
		c.disconnect()
	}
}

// pingWhenIdle sends a ping after each third of the timeout without a request, as real clients do.
func (c *client) pingWhenIdle(a *clientConn) {
	w := c.world
	if c.conn != a {
		return
	}
	if w.now >= c.spoke+c.timeout/3 {
		c.do(ping())
	}
	w.after(c.spoke+c.timeout/3-w.now, func() { c.pingWhenIdle(a) })
}

// do sends a request and does not wait for the reply. The client must have joined.
func (c *client) do(k *call) *call {
	w := c.world
	c.xid++
	k.xid, k.committed, k.sentAt, c.spoke = c.xid, w.ledger.committed, w.now, w.now
	c.sent = append(c.sent, k)
	if k.op.IsWrite() {
		w.tracef("%v sends write %d: op %d %s", c, k.xid, k.op, k.path)
		w.ledger.requested(c, k)
	}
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
			c.event(zxid, &frame)
		} else {
			c.reply(c.takeSent(xid), zxid, code, &frame)
		}
	}
}

// join handles the reply to a connect request.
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
	w.tracef("%v has session %v", c, session)
	if c.session != 0 {
		w.reach("session resumed")
		w.ledger.resumed(c)
	}
	c.session, c.joined = session, true
	c.setWatchesAgain()
	if w.keeperClients {
		c.do(discover())
	}
	if c.pings {
		c.pingWhenIdle(c.conn)
	}
}

func (c *client) forgetSession() {
	c.disconnect()
	c.session, c.lostWrites, c.mustSee = 0, nil, 0
	clear(c.watches)
}

// takeSent returns the request that a reply answers. Only a ping's reply may come ahead of its turn.
func (c *client) takeSent(xid int32) *call {
	i := 0
	if xid == proto.PingXid {
		i = slices.IndexFunc(c.sent, func(k *call) bool { return k.op == proto.OpPing })
	}
	if i < 0 || len(c.sent) == 0 || xid != proto.PingXid && xid != c.sent[0].xid {
		c.world.failf("%v gets the reply %d out of order", c, xid)
	}
	if i > 0 {
		c.world.reach("ping ahead of its turn")
	}
	k := c.sent[i]
	c.sent = slices.Delete(c.sent, i, i+1)
	return k
}

// reply checks that a reply does not go back in time, and does not overtake a watch event. It then
// checks the result.
func (c *client) reply(k *call, zxid proto.Zxid, code proto.Code, r *jute.Reader) {
	w, l := c.world, &c.world.ledger
	k.done, k.code, k.zxid = true, code, zxid
	w.tracef("%v: request %d, op %d %s, gives %d at %v", c, k.xid, k.op, k.path, code, zxid)
	if l.disabled || code == proto.NotReadOnly {
		return
	}
	l.commit(w, c, zxid)
	if zxid < max(c.seen, c.mustSee) {
		w.failf("invariant 12: %v goes back from %v to %v", c, max(c.seen, c.mustSee), zxid)
	}
	c.checkNoEventIsMissing(zxid)
	switch {
	case k.op == proto.OpCloseSession:
		c.forgetSession()
	case k.op.IsWrite():
		c.checkWrite(k, r)
	case k.path == featureFlags:
		c.discovered(r)
	case k.op == proto.OpGetData:
		c.checkRead(k, r)
	case k.op == proto.OpMultiRead:
		c.checkMultiRead(k, r)
	case k.op == proto.OpAddWatch:
		c.beginLastingWatch(k)
	case k.op == proto.OpSync && zxid < k.committed:
		w.failf("%v syncs to %v after %v was committed", c, zxid, k.committed)
	}
	c.seen = zxid
	w.countSettled(k)
}

// countSettled counts how a request that was in flight when a leader was lost has got its reply.
func (w *world) countSettled(k *call) {
	switch {
	case k.heldIn == 0:
	case k.op == proto.OpSync:
		w.reach("held sync answered")
	case k.op.IsWrite() && k.zxid.Epoch() > k.heldIn:
		w.reach("held write sent again")
	case k.op.IsWrite():
		w.reach("held write answered from its epoch")
	}
}

// checkWrite checks that the reply gives the result of this very write's txn, and that the txn is
// later than everything that was committed before the write was sent.
func (c *client) checkWrite(k *call, r *jute.Reader) {
	w, body := c.world, r.Rest()
	got, failed := w.ledger.model.authors[k.zxid], k.code != proto.OK
	if k.op == proto.OpMulti && !failed {
		failed = r.Int() == -1 // That is the type of a part which was not done.
	}
	isOwn := got.session == c.session && got.cxid == k.xid && (k.txn == k.zxid || k.txn == 0 && k.mayHaveTxn)
	if !isOwn || failed != (got.failure != proto.OK) || k.op != proto.OpMulti && got.failure != k.code {
		w.failf("%v: write %d is answered with %d at %v, but that txn is %+v", c, k.xid, k.code, k.zxid, got)
	}
	k.txn = k.zxid
	if k.zxid <= max(c.seen, k.committed) {
		w.failf("%v: a write gets the zxid %v, but was sent after %v was committed", c, k.zxid, max(c.seen, k.committed))
	}
	existed := w.ledger.model.at(k.path, k.zxid-1).exists
	if k.code == proto.NodeExists && !existed || k.code == proto.NoNode && existed {
		w.failf("%v: write %d to %s is refused with %d for no cause", c, k.xid, k.path, k.code)
	}
	if k.isKeepers() {
		c.checkKeepersReply(k, body, got)
	} else if k.op.IsCreate() && !failed && string(r.Buffer()) != got.path {
		w.failf("%v: write %d has created %s, and the reply names another znode", c, k.xid, got.path)
	}
	c.acknowledged++
}

// checkRead checks the reply to a getData against the model, and records the watch that the request
// has set. That the read sees the session's earlier writes follows from the order of the replies.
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
	for _, later := range c.sent {
		if later.txn != 0 && later.txn <= k.zxid {
			c.world.failf("%v: read %d sees the later write %d", c, k.xid, later.xid)
		}
	}
}
