package transport

import (
	"net"
	"time"

	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/zab/socket"
)

// This file takes a link's queue to its socket.

const (
	// Up to fewBytes are written by the Node's own goroutine, since to wake the writer would take longer.
	fewBytes = 4 << 10

	// maxSpares is one buffer that is being filled, and one that is being written.
	maxSpares = 2
)

// Flush carries out the action of that name.
func (t *Transport) Flush() {
	t.batches.Add(1)
	for _, l := range t.unsent {
		l.unsent = false
		if !l.writeWithoutWaiting() {
			l.wakeWriter()
		}
	}
	clear(t.unsent)
	t.unsent = t.unsent[:0]
}

func (l *link) wakeWriter() {
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// enqueue adds a packet to the queue. The caller holds l.mu.
func (l *link) enqueue(p *peer.Packet) {
	last := len(l.queue) - 1
	if last < 0 || l.queue[last].snapshot != nil || len(l.queue[last].packets) >= chunkBytes {
		var c chunk
		if n := len(l.spares); n > 0 {
			c.packets, l.spares = l.spares[n-1], l.spares[:n-1]
		}
		l.queue = append(l.queue, c)
		last++
	}
	c := &l.queue[last]
	l.bytes -= len(c.packets)
	c.packets = p.Append(c.packets)
	l.bytes += len(c.packets)
}

// written takes back a buffer that has been written. The caller holds l.mu.
func (l *link) written(packets []byte) {
	l.bytes -= len(packets)
	if cap(packets) <= 2*chunkBytes && len(l.spares) < maxSpares {
		l.spares = append(l.spares, packets[:0])
	}
}

// writeWithoutWaiting writes a short queue while the writer is idle, and reports whether all of it has gone.
func (l *link) writeWithoutWaiting() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.tryWrite == nil || l.closing || len(l.queue) != 1 || l.queue[0].snapshot != nil || l.bytes > fewBytes {
		return false
	}
	c := &l.queue[0]
	if n := l.tryWrite(c.packets); n < len(c.packets) {
		c.packets, l.bytes = c.packets[n:], l.bytes-n
		return false
	}
	l.written(c.packets)
	if l.onBatch != nil {
		l.onBatch(l.packets, time.Since(l.since))
	}
	*c, l.queue, l.packets = chunk{}, l.queue[:0], 0
	return true
}

// nonBlockingWrite returns a function for link.tryWrite, or nil under TLS, which has no write that cannot block.
func (c *peerConn) nonBlockingWrite() func([]byte) int {
	tcp, plain := c.stream.(*net.TCPConn)
	if !plain {
		return nil
	}
	raw, _ := tcp.SyscallConn() // It fails only for a nil connection.
	return func(b []byte) int { return socket.TryWrite(raw, b) }
}

// write is the link's writer. Each time it is woken, it writes the whole queue.
func (t *Transport) write(l *link, conn *peerConn) error {
	var taken []chunk
	var standIn standIn
	tryWrite := conn.nonBlockingWrite()
	for {
		beat := false
		select {
		case <-l.ctx.Done():
			return nil
		case <-standIn.ticks:
			if beat = standIn.tick(t); !beat {
				continue
			}
		case <-l.wake:
		}
		l.mu.Lock()
		if beat && !l.closing {
			l.enqueue(&peer.Packet{Type: peer.Heartbeat, Zxid: -1})
		}
		taken, l.queue, l.tryWrite = l.queue, taken[:0], nil
		closing, packets, since := l.closing, l.packets, l.since
		l.packets = 0
		if l.beats && standIn.ticks == nil {
			standIn.ticks = time.Tick(t.options.Heartbeat)
		}
		l.mu.Unlock()
		if packets > 0 && l.onBatch != nil {
			l.onBatch(packets, time.Since(since))
		}
		for i, c := range taken {
			if err := t.writeChunk(l, conn, c); err != nil {
				return err
			}
			taken[i] = chunk{}
		}
		if closing { // The reader goes on until the other side has closed too.
			return conn.socket().CloseWrite()
		}
		l.mu.Lock()
		l.tryWrite = tryWrite
		l.mu.Unlock()
	}
}

func (t *Transport) writeChunk(l *link, conn net.Conn, c chunk) error {
	if c.snapshot != nil {
		return t.writeSnapshot(l, conn, c.snapshot)
	}
	_, err := conn.Write(c.packets)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.written(c.packets)
	return err
}
