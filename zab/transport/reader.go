package transport

import (
	"bufio"
	"net"

	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/zab"
)

const (
	readBuffer = 128 << 10

	// batchesAhead is how many batches a reader may have waiting for the Node. At
	// that limit it stops reading, which is the only way to slow a peer down.
	batchesAhead = 4

	// A reader that has no more than fewPackets is not busy, and has them handled on its own goroutine.
	fewPackets = 4
)

// A reader decodes a link's packets. It hands the Node all the packets from one
// read of the socket as a single event.
type reader struct {
	transport *Transport
	link      *link
	conn      net.Conn
	isLearner bool // this server is the learner on the link, so it may be sent a SNAP

	batch    []peer.Packet      // decoded, and not yet handed to the Node
	free     chan []peer.Packet // batches that the Node has handled, for reuse
	progress func()
	reads    int // how often the socket has been read since the last whole packet
}

func (t *Transport) newReader(l *link, conn net.Conn, isLearner bool) *reader {
	r := &reader{transport: t, link: l, conn: conn, isLearner: isLearner, free: make(chan []peer.Packet, batchesAhead)}
	r.progress = t.newProgress(l)
	for range batchesAhead - 1 {
		r.free <- nil
	}
	return r
}

// Read reads from the socket. That may block, so Read first hands the Node the
// packets that are already decoded.
func (r *reader) Read(b []byte) (int, error) {
	if err := r.deliver(); err != nil {
		return 0, err
	}
	r.reads++
	if r.reads > 1 {
		r.progress()
	}
	return r.conn.Read(b)
}

func (r *reader) deliver() error {
	if len(r.batch) == 0 {
		return nil
	}
	batch, id, report := r.batch, r.link.id, r.transport.host.Report
	if len(batch) <= fewPackets {
		report = r.transport.host.ReportAndRun
	}
	report(func(n *zab.Node) {
		for _, p := range batch {
			r.link.traffic.Received++
			if p.Type == peer.Request {
				r.link.traffic.Requests++
			}
			n.Packet(id, p)
		}
		clear(batch)
		r.free <- batch[:0]
	})
	select {
	case r.batch = <-r.free:
		return nil
	case <-r.link.ctx.Done():
		r.batch = nil
		return net.ErrClosed
	}
}

func (r *reader) run() error {
	buffered := bufio.NewReaderSize(r, readBuffer)
	// The 8 extra bytes are for the server id that INFORMANDACTIVATE has before its txn.
	s := jute.NewStream(buffered, r.transport.options.MaxPacketBytes+8)
	for {
		r.reads = 0
		p, err := peer.ReadPacket(s)
		switch {
		case err == nil && p.Type == peer.Snap:
			err = r.readSnapshot(p.Zxid, buffered, s)
		case err == nil:
			r.batch = append(r.batch, p)
		}
		if err != nil {
			_ = r.deliver() // The link is ending anyway.
			return err
		}
	}
}
