package cnxn

import (
	"slices"

	"golang.org/x/sys/unix"

	"github.com/zabkeeper/zabkeeper/zab/socket"
)

func (c *conn) drain() {
	for c.write() {
	}
}

// flush lets the reader write what is queued, once. Anything that is queued meanwhile is left to
// another goroutine, or a steady stream of events would keep the reader from reading.
func (c *conn) flush() {
	if c.client.Outbox.Claim() && c.write() {
		go c.drain()
	}
}

// flushWithoutWaiting writes a short reply on the replica's goroutine, which spares a lone request the wake-up of a
// thread. It reports whether nothing is left. TLS has no write that cannot block.
func (c *conn) flushWithoutWaiting() bool {
	raw := c.input.raw
	if raw == nil {
		return false
	}
	frames := c.client.DrainWithoutWaiting(c.port.Now(), func(b []byte) int {
		n := socket.TryWrite(raw, b)
		c.client.Traffic.BytesSent.Add(int64(n))
		return n
	})
	c.countSent(frames)
	return frames > 0
}

func (c *conn) write() (more bool) {
	frames, more := c.client.Drain(c, c.port.Now())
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

// Write writes to the socket. During a backlog it renews the session after each chunk that the client
// takes, because the connection is not being read and so the client's pings are not seen.
func (c *conn) Write(b []byte) (written int, err error) {
	c.client.Traffic.BytesSent.Add(int64(len(b)))
	if c.hasRoom() {
		return c.stream.Write(b)
	}
	for chunk := range slices.Chunk(b, maxUnsent) {
		n, err := c.stream.Write(chunk)
		written += n
		if err != nil {
			return written, err
		}
		c.pace.moved.Add(int64(n))
		c.client.Touch(c.port.Now())
	}
	return written, nil
}

// limitKernelQueue limits the unsent bytes that the kernel accepts for the socket. Otherwise a client
// that does not read could have megabytes copied into the kernel. Bytes that are already on the
// network do not count, so throughput is not limited.
func (c *conn) limitKernelQueue() {
	if raw, err := c.socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, maxUnsent) })
	}
}
