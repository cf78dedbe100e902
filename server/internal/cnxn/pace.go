package cnxn

import (
	"sync/atomic"
	"time"

	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// This file slows clients down while the server holds much memory for them. It does so by not reading:
// what they send waits in the kernel, and then in their own buffers.

const (
	// The rest of a request larger than largeRequest is read only once memory is reserved for all of
	// it.
	largeRequest = 64 << 10

	// A read request larger than largeRead may have a large reply: the reply to a multiRead or
	// setWatches can take ten times the memory of the request.
	largeRead = 4 << 10

	holdBackRetry = 5 * time.Millisecond
)

// A pace records a connection's progress. The connection's goroutines write it, and Port.shed reads it
// to find the connections that have stalled.
type pace struct {
	reserved atomic.Int64 // the size of the large request that is being read, or 0
	missing  atomic.Int64 // how many bytes of that request have yet to arrive
	moved    atomic.Int64 // bytes of whole requests read and of replies written, while the connection holds memory
	heldBack atomic.Bool  // The connection is waiting for a reservation.
	retries  atomic.Int64 // how often holdBack has made the connection wait
}

func (c *conn) reserved() int { return int(c.pace.reserved.Load()) }

func (c *conn) hasReserved() bool { return c.reserved() > 0 }

// awaitTurn waits until the connection may be read, and returns false if it is closed.
func (c *conn) awaitTurn() bool {
	if !c.hasReserved() {
		if !c.await(c.mayRead) {
			return false
		}
		// cutFrame has refused any length over the limit, so what looks like such a length here is a
		// four-letter word that waits for its argument.
		size := c.input.frameSize()
		if size <= largeRequest || int64(size-4) > c.maxFrame() {
			return true
		}
		if !c.reserve(size) {
			return false
		}
	}
	return c.holdBack(c.port.Frontend.Overfull)
}

// reserve waits until memory is reserved for a large request, and returns false if the connection is
// closed first. It renews the session meanwhile, because the client's pings are not being read.
func (c *conn) reserve(size int) bool {
	r := c.client.Outbox.Account.Reserve(&c.heldInput, size, c.signal)
	if !r.Granted() {
		c.pace.heldBack.Store(true)
		defer c.pace.heldBack.Store(false)
		renew := time.NewTicker(c.client.RenewalInterval())
		defer renew.Stop()
		for c.client.Touch(c.port.Now()); !r.Granted(); c.client.Touch(c.port.Now()) {
			if c.client.Outbox.Closed() {
				r.Cancel()
				return false
			}
			select {
			case <-c.wakeup:
			case <-renew.C:
			}
		}
	}
	c.pace.missing.Store(int64(size - len(c.input.partial)))
	c.pace.reserved.Store(int64(size))
	return true
}

// holdBack waits while full returns true. It returns false if the connection is closed first.
func (c *conn) holdBack(full func() bool) bool {
	for !c.client.Outbox.Closed() {
		if !full() {
			return true
		}
		c.pace.retries.Add(1)
		c.client.Touch(c.port.Now())
		time.Sleep(holdBackRetry) // It polls, because nothing wakes a connection that has no request pending.
	}
	return false
}

// beginLargeReply reports whether there is room to build a large reply. If so, endLargeReply must follow.
//
// A reply may be charged to the budget only once it is built. So only a few are built at a time, or hundreds
// of connections could all find the same room.
func (p *Port) beginLargeReply() bool {
	p.building <- struct{}{}
	if p.budget.FullOfReplies() {
		p.endLargeReply()
		return false
	}
	return true
}

func (p *Port) endLargeReply() { <-p.building }

// mayHaveLargeReply reports whether the reply to a request may take much memory. Other large replies
// take little, because the outbox only refers to data that is in the tree.
func (c *conn) mayHaveLargeReply(frame []byte) bool {
	r := jute.NewReader(frame)
	_, op := c.client.ReadHeader(&r)
	return op == proto.OpGetEphemerals || len(frame) > largeRead && !op.IsWrite()
}
