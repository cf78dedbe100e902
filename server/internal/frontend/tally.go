package frontend

import "github.com/zabkeeper/zabkeeper/jute/proto"

// This file counts replies for the metrics. Nothing else depends on it.

// statBytes is the length of a Stat, which Apache adds to the size of each read (DataTree.STAT_OVERHEAD_BYTES).
const statBytes = 68

// countReply counts the reply that is being built in the outbox.
func (q *request) countReply(xid int64, zxid proto.Zxid) {
	q.tally.Replied(q.Op, xid, zxid, q.replyLength())
}

// replyLength returns the length of that reply, or 0 if it is postponed.
func (q *request) replyLength() int64 {
	if q.postponed {
		return 0
	}
	return q.client.Outbox.Length()
}

// countRead counts so many bytes of data or names, read from a znode.
func (q *request) countRead(path string, bytes int) {
	q.tally.Reads.Add(&q.client.reader.stats.ReadBytes, path, readBytes(path, bytes))
}

func readBytes(path string, bytes int) int { return len(path) + bytes + statBytes }

// prepareTally comes before the replica's goroutine answers a request. Requests that were read at one moment
// and are answered in one batch have the same latency, so they share one record.
func (f *Frontend) prepareTally(q *request) {
	if c := q.client; c.queuedSince != q.received {
		f.recordTally(c)
		c.queuedSince = q.received
	}
}

func (f *Frontend) recordTally(c *Client) {
	if !c.queued.Empty() {
		f.stats.Record(&c.queued, &c.Traffic, c.queuedSince, f.clock.Elapsed)
	}
}
