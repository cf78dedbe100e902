package frontend

import (
	"fmt"

	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// This file lets a Keeper connection send a multiRead that is larger than jute.maxbuffer.
//
// ClickHouse pipelines a batch of reads to Apache, but puts the whole batch into one multiRead where it may, and never
// splits that. A table's cleanup reads 10,000 Stats at once, and a scan of a KeeperMap 65,409 znodes. So with the usual
// limit, tables that work on Apache would stop working here. A read is not logged, so no other server has to take it.

// maxOversizedReads bounds the time for which such a multiRead holds the view's lock, even if its paths are very short.
const maxOversizedReads = 1 << 17

// maxKeeperFrame is the share of the memory for clients that one connection may hold without being the first to be closed.
func (r *reader) maxKeeperFrame() int64 {
	return min(max(r.options.MaxBuffer, r.options.Limits.QueuedBytes/16), 1<<31-1)
}

// MaxKeeperFrame returns the greatest length of a frame on a Keeper connection, and 0 on any other.
func (c *Client) MaxKeeperFrame() int64 {
	if c.features() == 0 {
		return 0
	}
	return c.reader.maxKeeperFrame()
}

// decodeOversized is decode for a frame of a Keeper connection that is over jute.maxbuffer. ClickHouse knows only one
// limit for all requests, so it may send a write of that size too. That fails alone, since a close would end its session.
func (c *Client) decodeOversized(q *request, op proto.OpCode, body []byte) error {
	if op == proto.OpMultiRead {
		if err := q.DecodeWith(c.features(), op, body); err != nil || len(q.Ops) <= maxOversizedReads {
			return nil // If it is malformed, it fails in its turn.
		}
	} else if !op.IsWrite() || op == proto.OpCloseSession {
		c.reader.stats.LargeRequests.Add(1)
		return fmt.Errorf("request of type %d is over jute.maxbuffer", op)
	}
	q.Request = proto.Request{Op: op}
	q.precomputed = &precomputedReply{zxid: lastApplied, code: proto.BadArguments}
	c.overLimit(&c.reader.stats.LargeRequests, "refusing a request over jute.maxbuffer: only a multiRead of up to 131,072 reads may be that large")
	return nil
}
