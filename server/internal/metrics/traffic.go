package metrics

import (
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// Traffic counts what one connection has sent and received. Any goroutine may use it.
type Traffic struct {
	PacketsSent, BytesSent atomic.Int64

	mu      sync.Mutex
	history History
}

// History is the part of a Connection that crst resets.
type History struct {
	PacketsReceived, BytesReceived int64
	PacketsSent, BytesSent         int64

	LastOp       string // empty before the first reply, and until then the other Last fields mean nothing
	HasXid       bool
	LastXid      int64
	LastZxid     proto.Zxid
	LastResponse time.Duration // by the server's monotonic clock
	LastLatency  float64
	Latency      Aggregate // in ms
}

// A Connection is a client's connection at one moment.
type Connection struct {
	Address      netip.AddrPort
	Established  time.Time
	OnSecurePort bool
	Reading      bool
	Outstanding  int
	Session      proto.SessionID // 0 before the handshake
	Timeout      time.Duration
	History
}

func (c *Traffic) record(n *answeredBatch) {
	c.mu.Lock()
	defer c.mu.Unlock()
	h := &c.history
	h.PacketsReceived += n.packets
	h.BytesReceived += n.bytesIn
	if n.hasXid {
		h.HasXid, h.LastXid = true, n.lastXid
	}
	if n.replies > 0 {
		h.LastOp, h.LastZxid, h.LastResponse, h.LastLatency = operations[n.lastOp].short, n.lastZxid, n.at, Millis(n.latency)
		h.Latency.add(Millis(n.latency), n.replies)
	}
}

// History returns what the connection has done since it opened or was last reset.
func (c *Traffic) History() History {
	c.mu.Lock()
	defer c.mu.Unlock()
	h := c.history
	h.PacketsSent, h.BytesSent = c.PacketsSent.Load(), c.BytesSent.Load()
	return h
}

// Reset forgets the history.
func (c *Traffic) Reset() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.history = History{}
	c.PacketsSent.Store(0)
	c.BytesSent.Store(0)
}
