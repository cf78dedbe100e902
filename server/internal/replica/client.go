package replica

import (
	"bytes"
	"errors"
	"fmt"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/internal/auth"
	"github.com/zabkeeper/zabkeeper/server/internal/metrics"
	"github.com/zabkeeper/zabkeeper/server/internal/outbox"
	"github.com/zabkeeper/zabkeeper/server/internal/sasl"
)

// A Client is one connection. Its exported methods are for that connection's
// goroutine.
type Client struct {
	Outbox  outbox.Outbox
	Traffic metrics.Traffic
	Tally   metrics.Tally // of what the connection's goroutine has answered itself

	replica *Replica
	address netip.AddrPort
	wake    func()
	shard   uint32 // of the tree's lock

	ids         atomic.Pointer[[]proto.ID]
	heard       atomic.Int64 // when the last request was read
	pending     atomic.Int32 // requests handed over and not yet answered
	queuedReads atomic.Int32 // those that the replica is to answer by itself
	moved       atomic.Bool  // its session has been resumed on another server

	// The replica sets these before it answers the handshake.
	session proto.SessionID
	timeout time.Duration
	bound   atomic.Bool // Once it is set, any goroutine may read session and timeout.

	// These belong to the connection's goroutine.
	batch    Batch
	greeted  bool // the handshake has been read
	joined   bool // and answered
	sasl     *sasl.Acceptor
	finished bool // the request that ends the connection has been read

	// These belong to the replica's owner.
	queue    requestList // waiting for a commit, or behind one that is
	woken    bool
	reported int64 // heard, when the leader was last told

	queued      metrics.Tally // of what the replica has answered
	queuedSince time.Duration
}

// NewClient may be called from any goroutine. The replica calls wake when the
// Outbox has changed, or requests have been answered; wake must not wait.
func (r *Replica) NewClient(address netip.AddrPort, wake func()) *Client {
	c := &Client{replica: r, address: address, wake: wake, shard: r.lastShard.Add(1) % lockShards}
	c.Tally.Shard, c.queued.Shard = c.shard, c.shard
	c.setIDs(auth.Initial(address.Addr()))
	return c
}

// A request is one frame, from when it is decoded until it is answered.
type request struct {
	proto.Request
	xid         int32
	size        int
	client      *Client
	ids         []proto.ID // as they were when it was read
	received    time.Duration
	tally       *metrics.Tally        // that of the goroutine which has it
	connect     *proto.ConnectRequest // only in the handshake
	precomputed *precomputedReply

	body    []byte     // of a write, for forwarding
	after   proto.Zxid // its txn is later than this one
	isRead  bool       // it counts in queuedReads
	synced  bool       // a sync that the leader has answered
	unowned bool       // it creates an ephemeral, and its session is local
	next    *request
}

// A precomputedReply was settled when its request was read, and only waits its turn.
type precomputedReply struct {
	zxid  proto.Zxid
	code  proto.Code
	close bool
	token []byte // of SASL
}

// lastApplied, as the zxid of a precomputedReply, is filled in when its turn comes.
const lastApplied proto.Zxid = -2

type requestList struct{ first, last *request }

func (l *requestList) push(q *request) {
	if l.first == nil {
		l.first = q
	} else {
		l.last.next = q
	}
	l.last = q
}

func (l *requestList) pop() *request {
	q := l.first
	if l.first, q.next = q.next, nil; l.first == nil {
		l.last = nil
	}
	return q
}

// A Batch is the requests of one connection that the replica has to order.
type Batch struct {
	requests     requestList
	count, bytes int
}

// Receive answers a frame that was read at now, or puts it in the next batch. An
// error ends the connection. Receive must not be called while the Client is Joining.
func (c *Client) Receive(frame []byte, now time.Duration) (err error) {
	if c.finished {
		return nil
	}
	q := request{client: c, size: len(frame), ids: *c.ids.Load(), received: now, tally: &c.Tally}
	if c.greeted {
		err = c.decode(&q, frame)
	} else {
		err = c.decodeHandshake(&q, frame)
	}
	if err != nil {
		return err
	}
	if q.Op != proto.OpAuth && q.Op != proto.OpSASL {
		c.Touch(now)
	}
	if q.isLocal() && !q.Op.IsWrite() && c.batch.count == 0 && c.pending.Load() == 0 && !c.moved.Load() {
		shard := &c.replica.mu[c.shard]
		shard.RLock()
		defer shard.RUnlock()
		c.replica.answer(&q)
		return nil
	}
	queued := q // Only this copy lives on the heap.
	queued.tally = &c.queued
	if queued.isRead = q.isLocal(); queued.isRead {
		c.queuedReads.Add(1)
	}
	c.batch.requests.push(&queued)
	c.batch.count++
	c.batch.bytes += q.size
	return nil
}

// Touch renews the session. Any goroutine may call it.
func (c *Client) Touch(now time.Duration) { c.heard.Store(int64(now)) }

// RenewalInterval is how often Touch must be called to keep the session.
func (c *Client) RenewalInterval() time.Duration {
	return max(c.timeout, c.replica.options.MinSessionTimeout) / 4
}

// Session returns the connection's session and its timeout, or zeros before the handshake
// has been accepted. Any goroutine may call it.
func (c *Client) Session() (proto.SessionID, time.Duration) {
	if !c.bound.Load() {
		return 0, 0
	}
	return c.session, c.timeout
}

// Pending counts the requests that the replica has yet to answer. Any goroutine may call it.
func (c *Client) Pending() int { return int(c.pending.Load()) }

// Finished reports whether the request that ends the connection has been read.
func (c *Client) Finished() bool { return c.finished }

// isLocal reports whether this server can answer without the leader.
func (q *request) isLocal() bool {
	if q.Op == proto.OpSync && q.precomputed == nil {
		return q.synced || q.Malformed
	}
	return q.precomputed != nil || q.connect == nil && !q.Op.IsWrite()
}

func (c *Client) decodeHandshake(q *request, frame []byte) error {
	connect, err := proto.DecodeConnectRequest(bytes.Clone(frame))
	if err != nil {
		return fmt.Errorf("malformed handshake: %w", err)
	}
	q.Op, q.connect, c.greeted = proto.OpCreateSession, &connect, true
	return nil
}

func (c *Client) decode(q *request, frame []byte) error {
	r := jute.NewReader(frame)
	xid, op := r.Int(), proto.OpCode(r.Int())
	if r.Err() != nil {
		return fmt.Errorf("malformed request: %d bytes are too few for a header", len(frame))
	}
	body := r.Rest()
	if op.IsWrite() || op == proto.OpSync {
		body = bytes.Clone(body) // The frame's memory is reused before it commits.
		q.body = body
	}
	q.xid = xid
	err := q.Decode(op, body)
	switch {
	case op == proto.OpAuth || op == proto.OpSASL:
		if err == nil && op == proto.OpSASL && q.Data == nil {
			err = errors.New("null token")
		}
		if err != nil {
			return fmt.Errorf("malformed request of type %d: %w", op, err)
		}
		if op == proto.OpSASL {
			c.stepSASL(q)
		} else {
			c.authenticate(q)
		}
	case !c.replica.options.Auth.Admits(q.ids):
		c.refuse(q, 0, proto.SessionClosedRequireAuth, "the client has not authenticated")
	case errors.Is(err, proto.ErrUnknownOp):
		c.refuse(q, -1, proto.Unimplemented, "unknown opcode")
	case err != nil:
		// It fails in its turn, and the connection goes on.
	case op == proto.OpCloseSession:
		c.finished = true
	case op.IsWrite() && c.replica.createsTooDeep(&q.Request):
		q.precomputed = &precomputedReply{zxid: lastApplied, code: proto.BadArguments}
		c.overLimit(&c.replica.stats.OverPathDepth, "refusing a create: its path is over zabkeeper.maxPathDepth")
	case op.IsWrite() && c.replica.options.EagerACLCheck:
		c.checkEagerly(q)
	}
	return nil
}

// refuse makes q the connection's last request.
func (c *Client) refuse(q *request, zxid proto.Zxid, code proto.Code, cause string) {
	q.precomputed, c.finished = &precomputedReply{zxid: zxid, code: code, close: true}, true
	c.replica.clientLog.Warn().Stringer("client", c.address).Stringer("session", c.session).Int32("opcode", int32(q.Op)).
		Msg("closing a connection: " + cause)
}

func (c *Client) checkEagerly(q *request) {
	r := c.replica
	r.mu.RLock()
	defer r.mu.RUnlock()
	if code := r.tree().EagerCheck(r.options.Auth, q.ids, &q.Request); code != proto.OK {
		q.precomputed = &precomputedReply{code: code}
	}
}

// TakeBatch returns what has to go to Replica.Submit, if there is anything.
func (c *Client) TakeBatch() (Batch, bool) {
	b := c.batch
	if b.count == 0 {
		return b, false
	}
	c.batch = Batch{}
	c.pending.Add(int32(b.count))
	c.replica.outstanding.Add(int64(b.count))
	c.replica.outstandingBytes.Add(int64(b.bytes))
	return b, true
}

// Joining reports whether the handshake has been read but not answered. No
// other frame may be received meanwhile.
func (c *Client) Joining() bool {
	if c.greeted && !c.joined {
		c.joined = c.batch.count == 0 && c.pending.Load() == 0
	}
	return c.greeted && !c.joined
}
