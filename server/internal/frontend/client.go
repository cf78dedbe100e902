package frontend

import (
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/internal/auth"
	"github.com/zabkeeper/zabkeeper/server/internal/metrics"
	"github.com/zabkeeper/zabkeeper/server/internal/outbox"
	"github.com/zabkeeper/zabkeeper/server/internal/sasl"
	"github.com/zabkeeper/zabkeeper/server/internal/view"
)

// A Client is one connection. Its exported methods are for that connection's
// goroutine.
type Client struct {
	Outbox  outbox.Outbox
	Traffic metrics.Traffic
	Tally   metrics.Tally // Counts what the connection's goroutine has answered itself.

	reader  *reader
	address netip.AddrPort
	wake    func(alone bool)
	shard   uint32 // The part of the view's lock under which it reads.

	ids             atomic.Pointer[[]proto.ID]
	recorded        atomic.Int32 // How many of ids have been reported. See record.go.
	heard           atomic.Int64 // When the last request was read.
	written         atomic.Int64 // When frames were last written.
	pending         atomic.Int32 // Requests that have been handed over and are not yet answered.
	queuedReads     atomic.Int32 // Those of them that need no leader.
	pendingRemovals atomic.Int64 // The znodes that they may remove. See removals.go.

	offered  atomic.Uint32 // The proto.Features. See discovery.go.
	longXids bool          // It is set as the handshake is read, and is constant from then on.

	// The Frontend sets these before it answers the handshake.
	session proto.SessionID
	timeout time.Duration
	bound   atomic.Bool // Once it is set, any goroutine may read session and timeout.

	// These belong to the connection's goroutine.
	batch    Batch
	greeted  bool // The handshake has been read.
	joined   bool // The handshake has been answered.
	hasAsked bool // A request other than auth, SASL or a ping has been read.
	sasl     *sasl.Acceptor
	finished bool     // The request that ends the connection has been read.
	removal  *request // It has been read, and waits for its turn. See removals.go.

	// These belong to the replica's goroutine.
	queue          requestList // Requests that wait for the leader, and those behind them.
	woken          bool
	wrote          bool          // See Change.
	apachePassword bool          // It has been given a password that Apache can check.
	dismissed      bool          // It is closed once its queue has been answered.
	waited         time.Duration // When its queue last became empty.
	reported       time.Duration // The value of heard that the session table was last given.

	queued      metrics.Tally // Counts what the replica's goroutine has answered.
	queuedSince time.Duration
}

// NewClient returns the Client of a new connection. Any goroutine may call it. wake is called when the Outbox has
// changed or requests have been answered, and must not wait. alone says that no other Client has news.
func (r *reader) NewClient(address netip.AddrPort, wake func(alone bool)) *Client {
	c := &Client{reader: r, address: address, wake: wake, shard: r.lastShard.Add(1) % view.Shards}
	c.Tally.Shard, c.queued.Shard = c.shard, c.shard
	c.setIDs(auth.Initial(address.Addr()))
	return c
}

// Receive answers a frame that was read at now, or puts it in the next batch. An
// error ends the connection. Receive must not be called while the Client is Joining, or HasRemovalWaiting.
func (c *Client) Receive(frame []byte, now time.Duration) (err error) {
	if c.finished {
		return nil
	}
	var q request // A composite literal would be built elsewhere first, and copied.
	q.client, q.size, q.ids, q.received, q.tally = c, len(frame), *c.ids.Load(), now, &c.Tally
	if c.greeted {
		err = c.decode(&q, frame)
	} else {
		err = c.decodeHandshake(&q, frame)
	}
	if err != nil {
		return err
	}
	if q.Op != proto.OpAuth && q.Op != proto.OpSASL { // As in Apache, these two renew no session.
		c.Touch(now)
	}
	// A read that has no earlier request to wait for is answered here and now.
	if q.isLocal() && !q.Op.IsWrite() && c.batch.count == 0 && c.pending.Load() == 0 {
		shard := c.reader.view.Shard(c.shard)
		shard.RLock()
		c.reader.answer(&q)
		shard.RUnlock()
		return nil
	}
	queued := q // Only this copy lives on the heap.
	queued.tally = &c.queued
	queued.isRead = q.isLocal()
	if queued.isRead {
		c.queuedReads.Add(1)
	} else if c.hasKeeperWrites() {
		queued.removals = c.weighRemovals(&queued.Request)
	}
	if queued.removals > 0 {
		c.removal = &queued
		c.TryRemoval()
	} else {
		c.batch.add(&queued)
	}
	return nil
}

// Touch renews the session. Any goroutine may call it.
func (c *Client) Touch(now time.Duration) { c.heard.Store(int64(now)) }

// RenewalInterval is how often Touch must be called to keep the session.
func (c *Client) RenewalInterval() time.Duration {
	return max(c.timeout, c.reader.options.MinSessionTimeout) / 4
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

// TakeBatch returns what has to go to Frontend.Submit, if there is anything.
func (c *Client) TakeBatch() (Batch, bool) {
	b := c.batch
	if b.count == 0 {
		return b, false
	}
	c.batch = Batch{}
	c.pending.Add(int32(b.count))
	c.reader.outstanding.Add(int64(b.count))
	c.reader.outstandingBytes.Add(int64(b.bytes))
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
