package cnxn

import (
	"encoding/binary"
	"sync/atomic"
	"time"

	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// This file slows clients down while the server holds much for them. What they
// send meanwhile waits in the kernel, and then in their own buffers.

const (
	// A request beyond largeRequest is read on only once there is memory for all of it.
	largeRequest = 64 << 10

	// The reply to a multiRead or setWatches can take ten times the memory of its request.
	largeRead = 4 << 10

	holdBackRetry = 5 * time.Millisecond
)

// A pace is how a connection gets on. Its own goroutines write it, and shed reads it.
type pace struct {
	reserved atomic.Int64 // the size of the large request that is being read, or 0
	missing  atomic.Int64 // how much of that has yet to come
	moved    atomic.Int64 // bytes of whole requests and of replies, while it holds memory
	heldBack atomic.Bool  // it waits for the server
	retries  atomic.Int64 // of such waits
}

func (c *conn) reserved() int { return int(c.pace.reserved.Load()) }

func (c *conn) hasReserved() bool { return c.reserved() > 0 }

// awaitTurn waits until the connection may be read, and returns false if it is closed.
func (c *conn) awaitTurn() bool {
	if !c.hasReserved() {
		if !c.await(c.mayRead) {
			return false
		}
		// A length beyond the limit has got this far only as the start of a word.
		size := c.input.frameSize()
		if size <= largeRequest || int64(size-4) > c.port.settings.MaxBuffer {
			return true
		}
		if !c.reserve(size) {
			return false
		}
	}
	return c.holdBack(c.port.Replica.Overfull)
}

// reserve waits for the memory of a large request. The session is renewed meanwhile,
// since its pings lie unread.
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
			case <-c.progress:
			case <-renew.C:
			}
		}
	}
	c.pace.missing.Store(int64(size - len(c.input.partial)))
	c.pace.reserved.Store(int64(size))
	return true
}

// holdBack waits while the server is full, and returns false if the connection is closed.
func (c *conn) holdBack(full func() bool) bool {
	for !c.client.Outbox.Closed() {
		if !full() {
			return true
		}
		c.pace.retries.Add(1)
		c.client.Touch(c.port.Now())
		time.Sleep(holdBackRetry) // It may have nothing pending, and then nothing would wake it.
	}
	return false
}

// mayHaveLargeReply is true of the requests whose replies have to be copied, however large.
func mayHaveLargeReply(frame []byte) bool {
	if len(frame) < 8 {
		return false
	}
	op := proto.OpCode(binary.BigEndian.Uint32(frame[4:]))
	return op == proto.OpGetEphemerals || len(frame) > largeRead && !op.IsWrite()
}
