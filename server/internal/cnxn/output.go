package cnxn

import (
	"slices"

	"golang.org/x/sys/unix"
)

func (c *conn) drain() {
	for c.write() {
	}
}

// flush lets the reader write once. If events keep coming, it must not be the
// one that keeps writing them.
func (c *conn) flush() {
	if c.client.Outbox.Claim() && c.write() {
		go c.drain()
	}
}

func (c *conn) write() (more bool) {
	frames, more := c.client.Outbox.Drain(c)
	c.countSent(frames)
	if c.client.Outbox.Closed() {
		c.stopReading()
	}
	c.signal()
	return more
}

func (c *conn) countSent(packets int) {
	c.port.Stats.PacketsSent.Add(int64(packets))
	c.client.Traffic.PacketsSent.Add(int64(packets))
}

// Write renews the session of a client that is working through a backlog, since
// its pings lie unread meanwhile.
func (c *conn) Write(b []byte) (written int, err error) {
	c.client.Traffic.BytesSent.Add(int64(len(b)))
	if c.hasRoom() {
		return c.stream.Write(b)
	}
	for chunk := range slices.Chunk(b, maxUnsent) {
		n, err := c.stream.Write(chunk)
		if written += n; err != nil {
			return written, err
		}
		c.pace.moved.Add(int64(n))
		c.client.Touch(c.port.Now())
	}
	return written, nil
}

// limitKernelQueue keeps a client that does not read from having megabytes copied
// into the kernel for it. What is in flight is not limited.
func (c *conn) limitKernelQueue() {
	if raw, err := c.socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, maxUnsent) })
	}
}
