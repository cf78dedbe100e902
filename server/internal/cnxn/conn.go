package cnxn

import (
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zabkeeper/zabkeeper/server/internal/frontend"
)

const (
	// maxUnsent is how many bytes of replies may be unsent before the connection is no longer read.
	maxUnsent = 256 << 10

	// tightUnsent replaces maxUnsent while the budget that all connections share is tight.
	tightUnsent = 4 << 10

	// linger is how long a closing connection waits for its client to take the last replies.
	linger = 2 * time.Second
)

// A conn is one client connection. One goroutine, the reader, reads its requests and writes the
// replies that it can make itself. Replies and events from the replica are written by a second
// goroutine, which runs only while there is something to write.
type conn struct {
	port    *Port
	socket  *net.TCPConn
	stream  io.Writer // the socket, or TLS on it
	address netip.AddrPort
	client  *frontend.Client
	input   input

	onSecurePort bool
	established  time.Time
	sentWord     atomic.Bool // The client has sent a four-letter word.

	greeted   bool          // The first frame, which is the handshake, has been read.
	heldInput int           // the bytes of input that are charged to the outbox's account
	wakeup    chan struct{} // wakes the reader, which then checks whether its wait is over
	ended     chan struct{} // closed once the socket is
	interrupt sync.Once
	pace      pace

	since time.Duration // when the requests since the last handOver were read
}

func newConn(p *Port, socket *net.TCPConn, onSecurePort bool) *conn {
	address := socket.RemoteAddr().(*net.TCPAddr).AddrPort()
	c := &conn{
		port: p, socket: socket, stream: socket, onSecurePort: onSecurePort,
		wakeup: make(chan struct{}, 1), ended: make(chan struct{}), established: time.Now(),
		address: netip.AddrPortFrom(address.Addr().Unmap(), address.Port()),
	}
	c.client = p.Frontend.NewClient(c.address, c.wake)
	c.client.Outbox.Account.Budget, c.input.budget = &p.budget, &p.budget
	return c
}

// signal wakes the reader if it is waiting. It never blocks.
func (c *conn) signal() {
	select {
	case c.wakeup <- struct{}{}:
	default:
	}
}

// await waits until done returns true. It returns false if the connection is closed first.
func (c *conn) await(done func() bool) bool {
	for !c.client.Outbox.Closed() {
		if done() {
			return true
		}
		<-c.wakeup
	}
	return false
}

// wake is how the replica says that it has queued frames, answered requests or closed the outbox. It
// runs on the replica's goroutine, so it must not block. alone says that no other connection is being woken.
func (c *conn) wake(alone bool) {
	switch {
	case c.client.Outbox.Closed():
		c.stopReading()
	case alone && c.flushWithoutWaiting():
	case c.client.Outbox.Claim():
		go c.drain()
	}
	c.signal()
}

// stopReading sets the socket's deadlines, so that a blocked read returns at once and a blocked write
// returns within the time to linger.
func (c *conn) stopReading() {
	c.interrupt.Do(func() {
		_ = c.socket.SetReadDeadline(time.Now())
		_ = c.socket.SetWriteDeadline(time.Now().Add(linger))
	})
}

// serve is the reader's goroutine. It runs from the accept until the socket is closed.
func (c *conn) serve() {
	defer c.port.forget(c)
	_ = c.socket.SetKeepAlive(c.port.settings.KeepAlive)
	_ = c.socket.SetDeadline(time.Now().Add(c.port.settings.SessionlessTimeout))
	c.limitKernelQueue()

	err := c.attach()
	if err == nil {
		err = c.read()
	}
	c.report(err)
	c.handOver()
	c.client.Outbox.Close()
	c.input.partial = nil
	c.pace.reserved.Store(0)
	c.holdInput(0)
	c.client.ForgetWatches()
	c.port.Post(func() { c.port.Frontend.Disconnect(c.client) })
	c.finish()
}

// report logs and counts why a connection has ended. If the server closed it, the code that did so has
// reported that already.
func (c *conn) report(err error) {
	switch {
	case err == nil || c.client.Outbox.Closed():
		return
	case errors.Is(err, os.ErrDeadlineExceeded):
		c.port.Stats.SessionlessExpired.Add(1)
		err = errors.New("no handshake within nio.sessionlessCnxnTimeout")
	case isHangUp(err):
		if !c.client.Finished() {
			c.port.Stats.ConnectionsDropped.Add(1)
		}
		return
	}
	c.port.Log.Warn().Stringer("client", c.address).Err(err).Msg("closing a connection")
}

// finish writes what is queued and closes the socket. It first discards the client's input for a
// while, because closing a socket with unread input resets the connection, and the client could then
// lose its last replies.
func (c *conn) finish() {
	c.stopReading()
	for c.flush(); c.client.Outbox.Unsent() > 0; c.flush() {
		<-c.wakeup
	}
	if mayLinger := c.port.uncount(c); mayLinger {
		c.closeWrite()
		_ = c.socket.SetReadDeadline(time.Now().Add(linger))
		_, _ = io.Copy(io.Discard, c.socket)
	}
	_ = c.socket.Close()
}

// read reads and handles requests until the connection ends.
func (c *conn) read() error {
	for c.awaitTurn() {
		data, err := c.input.read()
		if err != nil {
			return err
		}
		if reserved := c.reserved(); len(data) < reserved {
			c.pace.missing.Store(int64(reserved - len(data)))
			c.input.keep(data)
			continue
		} else if reserved > 0 {
			c.pace.reserved.Store(0)
		}
		c.since = c.port.Now()
		rest, err := c.receive(data)
		if c.heldInput > 0 {
			c.pace.moved.Add(int64(len(data) - len(rest)))
		}
		// The rest is charged before it is copied. The copy may wait for the garbage collector, and thousands of
		// connections could meanwhile take the budget for free and read as much.
		c.client.Outbox.Account.Resize(&c.heldInput, len(rest))
		c.input.keep(rest)
		c.holdInput(0)
		if err != nil {
			return err
		}
		c.handOver()
		c.flush()
		if c.client.Throttled() {
			c.port.Stats.ThrottleWaits.Add(1)
		}
	}
	return nil
}

// holdInput charges the budget for the input that the connection keeps, plus the bytes given.
func (c *conn) holdInput(besides int) {
	c.client.Outbox.Account.Resize(&c.heldInput, max(cap(c.input.partial), c.reserved())+besides)
}

// hasRoom reports whether so few replies are unsent that the connection may produce more.
func (c *conn) hasRoom() bool {
	unsent := c.client.Outbox.Unsent()
	return unsent <= tightUnsent || unsent <= maxUnsent && !c.port.budget.Tight()
}

func (c *conn) mayRead() bool { return c.hasRoom() && !c.client.Throttled() }

// maxFrame returns the greatest length that the connection's next frame may have.
func (c *conn) maxFrame() int64 { return max(c.port.settings.MaxBuffer, c.client.MaxKeeperFrame()) }

// receive handles the whole frames in data, and returns the rest.
func (c *conn) receive(data []byte) ([]byte, error) {
	if !c.greeted && len(data) >= 4 {
		if isControl(data) {
			c.serveControl()
			return nil, nil
		}
		if answer, known := c.port.Word(data); known && answer == nil {
			return data, nil
		} else if known {
			c.answerWord(answer)
			return nil, nil
		}
	}
	for {
		frame, rest, err := cutFrame(data, c.maxFrame())
		if errors.Is(err, errTooLarge) {
			c.port.Stats.LargeRequests.Add(1)
		}
		if !c.greeted && frame != nil {
			frame, rest = completeHandshake(data, frame)
		}
		if frame == nil {
			return data, err
		}
		large := c.mayHaveLargeReply(frame)
		for large && !c.port.beginLargeReply() {
			data = c.prepareToWait(data)
			if !c.holdBack(c.port.budget.FullOfReplies) {
				return nil, nil
			}
			frame, rest = data[4:4+len(frame)], data[4+len(frame):] // The data may have moved.
			c.since = c.port.Now()
		}
		if !c.greeted {
			c.greeted = true
			_ = c.socket.SetDeadline(time.Time{})
		}
		c.client.Tally.Received(len(data) - len(rest))
		err = c.client.Receive(frame, c.since)
		if large {
			c.port.endLargeReply()
		}
		if err != nil {
			return nil, err
		}
		data = rest
		if c.client.HasRemovalWaiting() {
			data = c.prepareToWait(data)
			if !c.holdBack(func() bool { return !c.client.TryRemoval() }) {
				return nil, nil
			}
			c.since = c.port.Now()
		}
		if !c.mayReceive() {
			data = c.prepareToWait(data)
			if !c.await(c.mayReceive) {
				return nil, nil
			}
			c.since = c.port.Now()
		}
	}
}

// prepareToWait is called before the reader waits with requests still unhandled in data. It charges their
// memory to the budget, and sends on whatever has been handled so far. While memory is tight it copies
// data out of the large read buffer, so the caller must use the result in place of data.
func (c *conn) prepareToWait(data []byte) []byte {
	if c.port.budget.Tight() {
		c.input.keep(data)
		data = c.input.partial
		c.holdInput(0)
	} else {
		c.holdInput(len(scratch{}))
	}
	c.handOver()
	c.flush()
	return data
}

// answerWord answers a four-letter word and closes the connection. The word is counted before the
// answer is built, because answers such as srvr show the count of packets received.
func (c *conn) answerWord(answer func() string) {
	c.sentWord.Store(true)
	c.client.Tally.Received(4)
	c.handOver()
	text := answer()
	c.countSent(1)
	// A long listing may have waited behind other listings, and used up the deadline that was set for
	// the handshake.
	_ = c.socket.SetWriteDeadline(time.Now().Add(c.port.settings.SessionlessTimeout))
	if !c.client.Outbox.Closed() {
		_, _ = io.WriteString(c.stream, text)
	}
	c.client.Outbox.Close()
}

func (c *conn) mayReceive() bool { return c.hasRoom() && !c.client.Joining() && !c.client.Backlogged() }

// handOver records the metrics of the requests that the reader has answered, and gives the other
// requests to the replica.
func (c *conn) handOver() {
	if !c.client.Tally.Empty() {
		c.port.Stats.Record(&c.client.Tally, &c.client.Traffic, c.since, c.port.Now())
	}
	if batch, ok := c.client.TakeBatch(); ok {
		post := c.port.Post
		if batch.IsLoneRequest() {
			post = c.port.PostAndRun
		}
		post(func() { c.port.Frontend.Submit(batch) })
	}
}
