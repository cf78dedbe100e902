package frontend

import (
	"slices"
	"strings"
	"sync/atomic"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/internal/watch"
)

const (
	// maxOutstandingBytes does for large requests what globalOutstandingLimit does for many.
	maxOutstandingBytes = 32 << 20

	// maxQueuedReads bounds the reads of one connection that wait behind its writes. The replica's goroutine
	// answers them all at once, while every other client waits, and even if nobody reads the replies.
	maxQueuedReads = 128
)

// Backlogged reports whether the connection must receive no frame for now.
func (c *Client) Backlogged() bool {
	return c.queuedReads.Load() >= maxQueuedReads || c.pendingRemovals.Load() >= maxPendingRemovals
}

// Throttled reports whether the connection should stop reading for now. As in Apache's
// ZooKeeperServer.shouldThrottle, a connection with nothing outstanding is never held up by the others.
func (c *Client) Throttled() bool {
	r := c.reader
	return c.pending.Load() > 0 && (r.outstanding.Load() > int64(r.options.OutstandingLimit) || r.Overfull())
}

// Overfull reports whether large requests had better stay unread. Any goroutine may call it.
func (r *reader) Overfull() bool { return r.outstandingBytes.Load() > maxOutstandingBytes }

func (c *Client) overLimit(counter *atomic.Int64, message string) {
	counter.Add(1)
	c.reader.clientLog.Warn().Stringer("client", c.address).Stringer("session", c.session).Msg(message)
}

// endFrame completes the frame begun in the outbox, and closes a connection that holds too much. A connection
// stops being read long before that. It gets so far only through what cannot be held back, which is events and
// the reads that waited for a write.
func (c *Client) endFrame() {
	if r := c.reader; c.Outbox.End() > r.options.Limits.QueuedBytesPerClient {
		c.Outbox.Close()
		c.overLimit(&r.stats.OverClientBytes, "closing a connection: its unread replies and events are over zabkeeper.maxQueuedBytesPerClient")
	} else if c.Outbox.Account.OverBudget() && !c.Outbox.Closed() { // One batch can queue much before the port gets to look.
		c.Outbox.Close()
		c.overLimit(&r.stats.OverQueuedBytes, "closing a connection: clients are over zabkeeper.maxQueuedBytes, and this one holds much of it")
	}
}

// replyFits reports whether the frame being built is within zabkeeper.maxReplyBytes.
func (c *Client) replyFits() bool { return c.Outbox.Length() <= c.reader.options.Limits.ReplyBytes }

// refuseLargeReply returns the code for a read whose reply does not fit. ClickHouse gives up its session on a
// MarshallingError, while BadArguments fails only the request.
func (c *Client) refuseLargeReply(keeper bool) proto.Code {
	c.overLimit(&c.reader.stats.OverReplyBytes, "refusing a read: its reply is over zabkeeper.maxReplyBytes")
	if keeper {
		return proto.BadArguments
	}
	return proto.MarshallingError
}

func (c *Client) watch(path string, kind watch.Kinds) proto.Code {
	if c.reader.watches.Add(c, path, kind) {
		return proto.OK
	}
	c.overLimit(&c.reader.stats.OverWatches, "refusing a watch: they are at zabkeeper.maxWatchesPerClient, or at zabkeeper.maxWatches in all")
	return proto.BadArguments // There is no code for this, and every client knows this one.
}

// ForgetWatches removes the watches of a closed connection, which spares the replica's goroutine that work.
func (c *Client) ForgetWatches() { c.reader.watches.RemoveAll(c) }

// createsTooDeep reports whether a request would create a znode below zabkeeper.maxPathDepth. Deeper znodes
// that exist already can still be used.
func (r *reader) createsTooDeep(q *proto.Request) bool {
	limit := r.options.Limits.PathDepth
	return q.Op.IsCreate() && len(q.Path) > limit && strings.Count(q.Path, "/") > limit ||
		slices.ContainsFunc(q.Ops, func(part proto.Request) bool { return r.createsTooDeep(&part) })
}
