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

	"github.com/zabkeeper/zabkeeper/server/internal/replica"
)

const (
	// maxUnsent is the backlog of replies at which a connection stops being read.
	maxUnsent = 256 << 10

	// tightUnsent takes its place while all connections together hold much.
	tightUnsent = 4 << 10

	// linger is how long a closing connection has to take its last replies.
	linger = 2 * time.Second
)

// A conn has one goroutine, which reads. It also writes the replies that it
// made itself; for others a second one runs while there is something to write.
type conn struct {
	port    *Port
	socket  *net.TCPConn
	stream  io.Writer // the socket, or TLS on it
	address netip.AddrPort
	client  *replica.Client
	input   input

	onSecurePort bool
	established  time.Time
	asking       atomic.Bool // it has sent a four-letter word

	greeted   bool
	heldInput int           // as charged to the outbox's account
	progress  chan struct{} // something that the reader may wait for has happened
	interrupt sync.Once
	pace      pace

	since time.Duration // when the requests since the last handOver were read
}

func newConn(p *Port, socket *net.TCPConn, onSecurePort bool) *conn {
	address := socket.RemoteAddr().(*net.TCPAddr).AddrPort()
	c := &conn{
		port: p, socket: socket, stream: socket, onSecurePort: onSecurePort,
		progress: make(chan struct{}, 1), established: time.Now(),
		address: netip.AddrPortFrom(address.Addr().Unmap(), address.Port()),
	}
	c.client = p.Replica.NewClient(c.address, c.wake)
	c.client.Outbox.Account.Budget, c.input.budget = &p.budget, &p.budget
	return c
}

func (c *conn) signal() {
	select {
	case c.progress <- struct{}{}:
	default:
	}
}

// await returns false if the connection is closed before done holds.
func (c *conn) await(done func() bool) bool {
	for !c.client.Outbox.Closed() {
		if done() {
			return true
		}
		<-c.progress
	}
	return false
}

// wake runs on the replica's goroutine, and so does not wait.
func (c *conn) wake() {
	if c.client.Outbox.Closed() {
		c.stopReading()
	} else if c.client.Outbox.Claim() {
		go c.drain()
	}
	c.signal()
}

// stopReading gets the reader out of any read or write that it is stuck in.
func (c *conn) stopReading() {
	c.interrupt.Do(func() {
		_ = c.socket.SetReadDeadline(time.Now())
		_ = c.socket.SetWriteDeadline(time.Now().Add(linger))
	})
}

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
	c.port.Post(func() { c.port.Replica.Disconnect(c.client) })
	c.finish()
}

// report says why a connection has ended, unless the server has ended it.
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

// finish writes what is queued, and closes. Closing with unread input would
// reset the connection, and the client could lose those last replies.
func (c *conn) finish() {
	c.stopReading()
	for c.flush(); c.client.Outbox.Unsent() > 0; c.flush() {
		<-c.progress
	}
	if mayLinger := c.port.uncount(c); mayLinger {
		c.closeWrite()
		_ = c.socket.SetReadDeadline(time.Now().Add(linger))
		_, _ = io.Copy(io.Discard, c.socket)
	}
	_ = c.socket.Close()
}

// read serves until the connection ends.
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

func (c *conn) holdInput(besides int) {
	c.client.Outbox.Account.Resize(&c.heldInput, max(cap(c.input.partial), c.reserved())+besides)
}

func (c *conn) hasRoom() bool {
	unsent := c.client.Outbox.Unsent()
	return unsent <= tightUnsent || unsent <= maxUnsent && !c.port.budget.Tight()
}

func (c *conn) mayRead() bool { return c.hasRoom() && !c.client.Throttled() }

// receive handles the whole frames in data, and returns the rest.
func (c *conn) receive(data []byte) ([]byte, error) {
	if !c.greeted && len(data) >= 4 {
		if answer, known := c.port.Word(data); known && answer == nil {
			return data, nil
		} else if known {
			c.answerWord(answer)
			return nil, nil
		}
	}
	for {
		frame, rest, err := cutFrame(data, c.port.settings.MaxBuffer)
		if errors.Is(err, errTooLarge) {
			c.port.Stats.LargeRequests.Add(1)
		}
		if frame == nil {
			return data, err
		}
		if c.port.budget.FullOfReplies() && mayHaveLargeReply(frame) {
			data = c.setAside(data)
			if !c.holdBack(c.port.budget.FullOfReplies) {
				return nil, nil
			}
			frame, rest, c.since = data[4:4+len(frame)], data[4+len(frame):], c.port.Now()
		}
		if !c.greeted {
			c.greeted = true
			_ = c.socket.SetDeadline(time.Time{})
		}
		c.client.Tally.Received(len(data) - len(rest))
		if err := c.client.Receive(frame, c.since); err != nil {
			return nil, err
		}
		if data = rest; !c.mayReceive() {
			if data = c.setAside(data); !c.await(c.mayReceive) {
				return nil, nil
			}
			c.since = c.port.Now()
		}
	}
}

// setAside prepares for a wait in the middle of what has been read, and returns
// data, which may have moved.
func (c *conn) setAside(data []byte) []byte {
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

// answerWord counts the word first, since some answers show that.
func (c *conn) answerWord(answer func() string) {
	c.asking.Store(true)
	c.client.Tally.Received(4)
	c.handOver()
	text := answer()
	c.countSent(1)
	// A long listing may have waited for others, and used up the time for a handshake.
	_ = c.socket.SetWriteDeadline(time.Now().Add(c.port.settings.SessionlessTimeout))
	if !c.client.Outbox.Closed() {
		_, _ = io.WriteString(c.stream, text)
	}
	c.client.Outbox.Close()
}

func (c *conn) mayReceive() bool { return c.hasRoom() && !c.client.Joining() && !c.client.Backlogged() }

// handOver gives the replica the requests that could not be answered here.
func (c *conn) handOver() {
	if !c.client.Tally.Empty() {
		c.port.Stats.Record(&c.client.Tally, &c.client.Traffic, c.since, c.port.Now())
	}
	if batch, ok := c.client.TakeBatch(); ok {
		c.port.Post(func() { c.port.Replica.Submit(batch) })
	}
}
