package transport

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

const (
	chunkBytes = 256 << 10

	// closeLinger is how long the peer has to read what is queued for a link that
	// this server has closed.
	closeLinger = time.Second
)

var errOverflow = errors.New("it does not take what it is sent, and its queue is full")

// A link is a connection between a learner and its leader or observer master. One
// goroutine reads it and another writes it. The Node only adds to its queue, or
// writes what the socket takes at once, so the Node never waits for the network.
type link struct {
	id     zab.Link
	ctx    context.Context
	abort  context.CancelCauseFunc
	wake   chan struct{}
	unsent bool // the link is in Transport.unsent

	traffic Traffic                                 // belongs to the goroutine that owns the Node
	onBatch func(packets int, waited time.Duration) // calls Options.Sending; nil unless the peer is a learner

	mu      sync.Mutex
	queue   []chunk
	bytes   int       // queued or being written
	packets int       // queued
	since   time.Time // when the oldest queued packet was queued
	spares  [][]byte  // buffers that have been written, for reuse
	closing bool
	beats   bool // the Node has sent a heartbeat, so the peer expects more

	// tryWrite returns how many bytes the socket has taken at once. It is nil while the writer is busy, and under TLS.
	tryWrite func([]byte) int
}

// A chunk is encoded packets, or a snapshot that is encoded as it is written.
type chunk struct {
	packets  []byte
	snapshot *zab.Snapshot
}

// nextAcceptedLink numbers a connection that a learner has opened. The Node numbers those that it dials.
func (t *Transport) nextAcceptedLink() zab.Link {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.lastLink++
	return t.lastLink
}

func (t *Transport) newLink(id zab.Link) *link {
	l := &link{id: id, wake: make(chan struct{}, 1)}
	l.ctx, l.abort = context.WithCancelCause(t.ctx)
	return l
}

// Dial carries out the action of that name.
func (t *Transport) Dial(id zab.Link, addresses []string) {
	l := t.newLink(id)
	t.links[l.id] = l
	t.running.Go(func() {
		conn, err := t.dial(l.ctx, addresses)
		if err == nil {
			defer t.adopt(conn)()
			defer closeOnStop(l.ctx, conn)()
			err = t.introduce(conn, nil)
		}
		if err == nil {
			err = t.run(l, conn, t.newReader(l, conn, true))
		}
		t.finish(l, err)
	})
}

// acceptLearner serves a connection to the quorum port or the observer master port
// until it ends. The Node hears of the connection only if its first packet is
// FOLLOWERINFO or OBSERVERINFO.
func (t *Transport) acceptLearner(conn *peerConn, observerPort bool) error {
	if err := t.admit(conn, false); err != nil {
		return err
	}
	const maxFirstPacket = 1 << 10
	first, err := peer.ReadPacket(jute.NewStream(io.LimitReader(conn, maxFirstPacket), maxFirstPacket))
	if err != nil {
		return err
	}
	if first.Type != peer.FollowerInfo && first.Type != peer.ObserverInfo {
		return fmt.Errorf("the first packet has type %d", first.Type)
	}
	t.greeted(conn)
	l := t.newLink(t.nextAcceptedLink())
	l.traffic = Traffic{Address: conn.RemoteAddr().String(), Established: time.Now()}
	if info := jute.NewReader(first.Data); t.options.Sending != nil {
		learner := quorum.ServerID(info.Long())
		l.onBatch = func(packets int, waited time.Duration) { t.options.Sending(learner, packets, waited) }
	}
	t.host.Report(func(n *zab.Node) {
		t.links[l.id] = l
		n.Accepted(l.id, observerPort, first)
	})
	t.finish(l, t.run(l, conn, t.newReader(l, conn, false)))
	return nil
}

// run starts the link's writer, reads until the link ends, and returns the cause.
func (t *Transport) run(l *link, conn *peerConn, r *reader) error {
	defer closeOnStop(l.ctx, conn)()
	t.running.Go(func() {
		if err := t.write(l, conn); err != nil {
			// The reader gets a little longer, because packets that the peer sent
			// before it closed may still be waiting.
			_ = conn.SetReadDeadline(time.Now().Add(closeLinger))
		}
	})
	return r.run()
}

// finish ends a link and tells the Node why, unless the Node closed the link itself.
func (t *Transport) finish(l *link, err error) {
	l.abort(err)
	cause := context.Cause(l.ctx)
	if errors.Is(cause, io.EOF) {
		cause = errors.New("it closed the connection")
	} else if failure, ok := errors.AsType[*net.OpError](cause); ok && failure.Op != "dial" {
		cause = failure.Err // Anybody may ask for the cause of the last election, and need not learn the addresses.
	}
	t.host.Report(func(n *zab.Node) {
		if t.links[l.id] != nil {
			delete(t.links, l.id)
			n.Closed(l.id, cause)
		}
	})
}

// Send carries out the action of that name.
func (t *Transport) Send(to zab.Link, p peer.Packet) {
	l := t.markUnsent(to)
	if l == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.bytes > t.options.QueueBytes {
		l.closing, l.queue = true, nil
		l.abort(errOverflow)
	}
	if l.closing {
		return
	}
	l.packets++
	if l.packets == 1 && l.onBatch != nil {
		l.since = time.Now()
	}
	if p.Type == peer.Heartbeat && !l.beats {
		l.beats = true
		l.wakeWriter() // It has to start its standIn.
	}
	l.traffic.Sent++
	if p.Type != peer.Ping {
		l.traffic.LastZxid = max(l.traffic.LastZxid, p.Zxid)
	}
	l.enqueue(&p)
}

// SendSnapshot carries out the action of that name.
func (t *Transport) SendSnapshot(to zab.Link, s zab.Snapshot) {
	if l := t.markUnsent(to); l != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.queue = append(l.queue, chunk{snapshot: &s})
	}
}

// Close carries out the action of that name.
func (t *Transport) Close(id zab.Link) {
	l := t.markUnsent(id)
	if l == nil {
		return
	}
	delete(t.links, id)
	l.mu.Lock()
	l.closing = true
	l.mu.Unlock()

	t.mu.Lock()
	defer t.mu.Unlock()
	t.lingering[l] = struct{}{}
	timer := time.AfterFunc(closeLinger, func() { l.abort(net.ErrClosed) })
	context.AfterFunc(l.ctx, func() {
		timer.Stop()
		t.mu.Lock()
		defer t.mu.Unlock()
		delete(t.lingering, l)
	})
}

// markUnsent returns the link with this id, or nil if it is closed. It arranges for
// the next Flush to wake the writer of the link.
func (t *Transport) markUnsent(id zab.Link) *link {
	l := t.links[id]
	if l != nil && !l.unsent {
		l.unsent = true
		t.unsent = append(t.unsent, l)
	}
	return l
}

// newProgress returns a function that tells the Node, at most once per interval,
// that a snapshot or a long packet is still being transferred. Otherwise the Node would take a long
// transfer for a silent peer.
func (t *Transport) newProgress(l *link) func() {
	const interval = 50 * time.Millisecond
	last := time.Now()
	return func() {
		if time.Since(last) >= interval {
			last = time.Now()
			t.host.Report(func(n *zab.Node) { n.Progressed(l.id) })
		}
	}
}
