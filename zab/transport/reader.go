package transport

import (
	"bufio"
	"errors"
	"fmt"
	"net"

	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab"
)

const (
	readBuffer = 128 << 10

	// batchesAhead is how far a reader gets ahead of the Node. After that it
	// stops reading, which is the only way to push back on a peer.
	batchesAhead = 4
)

// A reader hands the Node all the packets of one read as one event.
type reader struct {
	transport *Transport
	link      *link
	conn      net.Conn
	isLearner bool // only then may a SNAP come

	batch    []peer.Packet
	spent    chan []peer.Packet
	progress func() // during a SNAP
}

func (t *Transport) newReader(l *link, conn net.Conn, isLearner bool) *reader {
	r := &reader{transport: t, link: l, conn: conn, isLearner: isLearner, spent: make(chan []peer.Packet, batchesAhead)}
	for range batchesAhead - 1 {
		r.spent <- nil
	}
	return r
}

// Read delivers what has been decoded before it waits for more.
func (r *reader) Read(b []byte) (int, error) {
	if err := r.deliver(); err != nil {
		return 0, err
	}
	if r.progress != nil {
		r.progress()
	}
	return r.conn.Read(b)
}

func (r *reader) deliver() error {
	if len(r.batch) == 0 {
		return nil
	}
	batch, t, id := r.batch, r.transport, r.link.id
	t.host.Report(func(n *zab.Node) {
		for _, p := range batch {
			if r.link.traffic.Received++; p.Type == peer.Request {
				r.link.traffic.Requests++
			}
			n.Packet(id, p)
		}
		clear(batch)
		r.spent <- batch[:0]
	})
	select {
	case r.batch = <-r.spent:
		return nil
	case <-r.link.ctx.Done():
		r.batch = nil
		return net.ErrClosed
	}
}

func (r *reader) run() error {
	buffered := bufio.NewReaderSize(r, readBuffer)
	// INFORMANDACTIVATE has a server id before its txn.
	s := jute.NewStream(buffered, r.transport.options.MaxPacketBytes+8)
	for {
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

func (r *reader) readSnapshot(zxid proto.Zxid, buffered *bufio.Reader, s *jute.Stream) error {
	if !r.isLearner {
		return errors.New("a learner sent SNAP")
	}
	if err := r.deliver(); err != nil {
		return err
	}
	r.progress = r.transport.newProgress(r.link)
	defer func() { r.progress = nil }()
	state, err := r.transport.host.DecodeSnapshot(buffered)
	if err != nil {
		return fmt.Errorf("its snapshot: %w", err)
	}
	if string(s.Buffer()) != peer.SnapSignature {
		return errors.Join(errors.New("its snapshot does not end with the signature"), s.Err())
	}
	r.transport.host.Report(func(n *zab.Node) { n.Snap(r.link.id, zxid, state) })
	return nil
}
