package frontend

import (
	"io"
	"sync/atomic"
	"time"

	"github.com/zabkeeper/zabkeeper/server/internal/session"
)

// This file keeps a server silent while its lease has run out. Package session says why. Replies and events are
// queued as ever, and are only not written, so a lease that is renewed late costs no more than a delay.

type lease struct {
	renewed atomic.Int64 // A time.Duration, as from zab.Node.Lease.
	awaited atomic.Bool  // Some connection has frames that wait for a renewal.
}

// RenewLease takes the value of zab.Node.Lease. A new lease does not cover held sessions until they are claimed.
func (f *Frontend) RenewLease(renewed time.Duration) {
	if f.holding || f.lease.renewed.Load() == int64(renewed) {
		return
	}
	f.lease.renewed.Store(int64(renewed))
	if f.lease.awaited.Swap(false) {
		for _, c := range f.clients {
			if c.Outbox.Unsent() > 0 {
				f.wake(c)
			}
		}
	}
}

// Drain is Outbox.Drain, except that it writes nothing while the lease has run out. The connection is
// woken when that has changed. It is for whoever has claimed the Outbox.
func (c *Client) Drain(w io.Writer, now time.Duration) (frames int, more bool) {
	if c.mayBeAnswered(now) {
		c.noteWritten(now)
		return c.Outbox.Drain(w)
	}
	c.reader.stats.LeaseWaits.Add(1)
	c.Outbox.Unclaim()
	c.reader.lease.awaited.Store(true)
	return 0, c.mayBeAnswered(now) && c.Outbox.Claim() // The renewal may have come just before that was set.
}

// DrainWithoutWaiting is Outbox.DrainWithoutWaiting, except that it writes nothing while the lease has run out.
func (c *Client) DrainWithoutWaiting(now time.Duration, write func([]byte) int) (frames int) {
	if !c.mayBeAnswered(now) {
		return 0
	}
	return c.Outbox.DrainWithoutWaiting(func(b []byte) int {
		c.noteWritten(now)
		return write(b)
	})
}

func (c *Client) noteWritten(now time.Duration) { c.written.Store(int64(now)) }

// lastHeard returns the time from which the session's timeout is to run.
//
// A client counts from the last frame that it got, and that may be an event which came just before its next ping
// was due, a third of the timeout after its last. It would then doubt only as the session ends. So such an event
// puts the end off by up to a twelfth of the timeout.
func (c *Client) lastHeard() time.Duration {
	heard := time.Duration(c.heard.Load())
	return max(heard, c.waited, min(time.Duration(c.written.Load()), heard+c.timeout/3)-c.timeout/4)
}

// mayBeAnswered is true for a connection that is closing, since its end makes the client doubt at once.
func (c *Client) mayBeAnswered(now time.Duration) bool {
	id, timeout := c.Session()
	return id == 0 || now-session.LeaseLength(timeout) < time.Duration(c.reader.lease.renewed.Load()) || c.Outbox.Closed()
}
