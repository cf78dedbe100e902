package replica

import (
	"slices"
	"strings"
	"sync/atomic"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/internal/watch"
)

const (
	// maxOutstandingBytes throttles like globalOutstandingLimit, for large requests.
	maxOutstandingBytes = 32 << 20

	// Reads behind a write are answered by the replica's goroutine, which all
	// clients wait for, and whether or not their replies are being read.
	maxQueuedReads = 128
)

// Backlogged reports whether the connection must receive no frame for now.
func (c *Client) Backlogged() bool { return c.queuedReads.Load() >= maxQueuedReads }

// Throttled reports whether the connection should stop reading for now. As in
// Apache, one with nothing outstanding is never held up by the others.
func (c *Client) Throttled() bool {
	r := c.replica
	return c.pending.Load() > 0 && (r.outstanding.Load() > int64(r.options.OutstandingLimit) || r.Overfull())
}

// Overfull reports whether large requests had better stay unread. Any goroutine may call it.
func (r *Replica) Overfull() bool { return r.outstandingBytes.Load() > maxOutstandingBytes }

func (c *Client) overLimit(counter *atomic.Int64, message string) {
	counter.Add(1)
	c.replica.clientLog.Warn().Stringer("client", c.address).Stringer("session", c.session).Msg(message)
}

// endFrame completes the frame begun in the outbox. A connection stops being read
// long before the limit. Only what cannot be held back gets it that far: events,
// and the reads that waited for a write.
func (c *Client) endFrame() {
	if r := c.replica; c.Outbox.End() > r.options.Limits.QueuedBytesPerClient {
		c.Outbox.Close()
		c.overLimit(&r.stats.OverClientBytes, "closing a connection: its unread replies and events are over zabkeeper.maxQueuedBytesPerClient")
	} else if c.Outbox.Account.OverBudget() && !c.Outbox.Closed() { // One batch can queue much before the port gets to look.
		c.Outbox.Close()
		c.overLimit(&r.stats.OverQueuedBytes, "closing a connection: clients are over zabkeeper.maxQueuedBytes, and this one holds much of it")
	}
}

// replyFits judges the frame being built.
func (c *Client) replyFits() bool { return c.Outbox.Length() <= c.replica.options.Limits.ReplyBytes }

func (c *Client) watch(path string, kind watch.Kinds) proto.Code {
	if c.replica.watches.Add(c, path, kind) {
		return proto.OK
	}
	c.overLimit(&c.replica.stats.OverWatches, "refusing a watch: they are at zabkeeper.maxWatchesPerClient, or at zabkeeper.maxWatches in all")
	return proto.BadArguments // Every client knows this code.
}

// ForgetWatches is for a closed connection. It spares the replica's goroutine that work.
func (c *Client) ForgetWatches() { c.replica.watches.RemoveAll(c) }

// createsTooDeep leaves alone the znodes that exist already.
func (r *Replica) createsTooDeep(q *proto.Request) bool {
	limit := r.options.Limits.PathDepth
	return q.Op.IsCreate() && len(q.Path) > limit && strings.Count(q.Path, "/") > limit ||
		slices.ContainsFunc(q.Ops, func(part proto.Request) bool { return r.createsTooDeep(&part) })
}
