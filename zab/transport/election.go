package transport

import (
	"bufio"
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"slices"
	"syscall"
	"time"

	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// Two servers keep a single election connection between them, which the server
// with the higher id has dialed. The server with the lower id dials only to send a
// hello, which asks the other server to dial back. Apache's QuorumCnxManager has
// the same rule.

const (
	notificationQueue = 64
	minRedialInterval = 100 * time.Millisecond
)

// An electionPeer is the state of the election connection to one other server.
// Transport.mu guards it.
type electionPeer struct {
	conn      net.Conn    // nil while there is none
	queue     chan []byte // notifications that wait to be written to conn
	dialing   bool
	redial    bool     // its hello arrived during a dial, so dial again if that dial fails
	postponed bool     // a dial is waiting until this server's own ports are bound
	announced []string // the addresses in its last hello
	lastDial  time.Time
	lastError string // the failure that was logged last, so that a repeat is not logged

	votedOn  net.Conn      // the connection on which it last sent a notification
	features peer.Features // those in that notification
}

// peer returns the state for a server, and creates it if there is none. The caller
// holds t.mu.
func (t *Transport) peer(id quorum.ServerID) *electionPeer {
	if t.voters[id] == nil {
		t.voters[id] = &electionPeer{}
	}
	return t.voters[id]
}

// forgetIfIdle drops the state for a server that is in no membership and has no
// connection, so that hellos with made-up ids cannot grow the map. The caller holds
// t.mu.
func (t *Transport) forgetIfIdle(id quorum.ServerID, p *electionPeer) {
	if p.conn == nil && !p.dialing && t.configured(id) == nil {
		delete(t.voters, id)
	}
}

// configured returns a server's election addresses in the active or the proposed
// membership, or nil if it is in neither. The caller holds t.mu.
func (t *Transport) configured(id quorum.ServerID) []string {
	s, ok := t.active.Server(id)
	if !ok && t.proposed != nil {
		s, ok = t.proposed.Server(id)
	}
	if !ok {
		return nil
	}
	return s.ElectionAddresses()
}

// Notify carries out the action of that name.
func (t *Transport) Notify(to quorum.ServerID, n peer.Notification) {
	t.mu.Lock()
	defer t.mu.Unlock()
	p := t.peer(to)
	if p.conn == nil {
		t.startDial(to, p)
		return
	}
	select {
	case p.queue <- jute.AppendBuffer(nil, n.Append(nil)):
	default:
		p.unlink() // The queue is full, so the peer has stopped reading.
	}
}

// Unlink carries out the action of that name.
func (t *Transport) Unlink(id quorum.ServerID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.peer(id).unlink()
}

func (p *electionPeer) unlink() {
	if p.conn != nil {
		_ = p.conn.Close()
		close(p.queue)
		p.conn, p.queue = nil, nil
	}
}

// startDial dials a server's election port in the background. The caller holds t.mu.
func (t *Transport) startDial(id quorum.ServerID, p *electionPeer) {
	// This server sends no vote until its own ports are bound. Otherwise it might
	// win the election while no follower can connect to it.
	p.postponed = t.bound[electionPort] == 0 || t.bound[quorumPort] == 0
	if p.dialing || p.postponed {
		return
	}
	p.dialing, p.redial, p.lastDial = true, false, time.Now()
	hello := peer.Hello{ID: int64(t.options.ID), Addresses: t.self.ElectionAddresses(), MultiAddress: t.options.MultiAddress}
	configured, announced := t.configured(id), p.announced
	t.running.Go(func() {
		// The configured address is tried first. Behind a proxy or NAT, the address
		// that the peer announces for itself may be unreachable from here.
		conn, err := t.dial(t.ctx, configured)
		if err != nil && len(announced) > 0 && !slices.Equal(announced, configured) {
			conn, err = t.dial(t.ctx, announced)
		}
		if err == nil {
			defer t.adopt(conn)()
			err = t.introduce(conn, hello.Append(nil))
		}
		t.dialed(id, p, err)
		if err == nil && id < t.options.ID {
			_ = t.exchangeVotes(id, conn)
		}
	})
}

// dialed records the outcome of a dial. If the dial failed and the peer has not
// connected in the meantime, it tells the Node that the peer is unreachable.
func (t *Transport) dialed(id quorum.ServerID, p *electionPeer, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	p.dialing = false
	if !p.redial {
		p.announced = nil
	}
	switch {
	case t.ctx.Err() != nil:
	case err == nil:
		p.lastError = ""
	case p.redial:
		t.startDial(id, p)
	case p.conn == nil:
		if p.lastError != err.Error() {
			p.lastError = err.Error()
			t.log.Warn().Int64("server", int64(id)).Err(err).Msg("cannot reach an election port")
		}
		t.host.Report(func(n *zab.Node) { n.Unreachable(id) })
	}
	t.forgetIfIdle(id, p)
}

// acceptVoter serves a connection to the election port until it ends.
func (t *Transport) acceptVoter(conn *peerConn) error {
	hello, err := peer.ReadHello(conn)
	if err == nil && hello.Control {
		return t.acceptControl(conn, quorum.ServerID(hello.ID))
	}
	if err == nil {
		err = t.admit(conn, hello.ID > int64(t.options.ID))
	}
	if err != nil {
		return err
	}
	id := quorum.ServerID(hello.ID)
	switch {
	case id == t.options.ID:
		return fmt.Errorf("another server has myid %d too, or a server line leads back to this one", id)
	case id < t.options.ID:
		t.dialBack(id, hello.Addresses)
		return nil
	case id == math.MaxInt64:
		// An observer without an id sends Apache's QuorumPeer.OBSERVER_ID. Each such
		// observer gets a negative id of its own, so that they do not replace each other.
		t.mu.Lock()
		t.lastAnonymous--
		id = t.lastAnonymous
		t.mu.Unlock()
	}
	// The oldest form of a hello is only an id, and almost any eight bytes look like
	// an id. Such a connection counts as a peer's only once it has sent a valid vote.
	if len(hello.Addresses) > 0 {
		t.greeted(conn)
	}
	return t.exchangeVotes(id, conn)
}

// dialBack answers the hello of a server with a lower id. That server sends a hello
// only when it has no connection, so an existing connection to it is dead. A
// wildcard among the announced addresses names no host, and is dropped.
func (t *Transport) dialBack(id quorum.ServerID, announced []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	p := t.peer(id)
	p.unlink()
	p.redial, p.announced = p.dialing, slices.DeleteFunc(announced, func(address string) bool {
		a, err := netip.ParseAddrPort(address)
		return err == nil && a.Addr().IsUnspecified()
	})
	t.startDial(id, p)
}

// exchangeVotes uses conn as the election connection to a server, and returns when
// the connection ends or is replaced.
func (t *Transport) exchangeVotes(id quorum.ServerID, conn net.Conn) error {
	queue := make(chan []byte, notificationQueue)
	t.mu.Lock()
	if t.withdrawn {
		t.mu.Unlock()
		return nil
	}
	p := t.peer(id)
	p.unlink()
	p.conn, p.queue = conn, queue
	t.host.Report(func(n *zab.Node) { n.Linked(id) })
	t.mu.Unlock()

	t.running.Go(func() {
		for message := range queue {
			_, _ = conn.Write(message) // The reader notices a broken connection.
		}
	})
	err := t.readVotes(id, conn)

	t.mu.Lock()
	defer t.mu.Unlock()
	if p.conn == conn {
		p.unlink()
		// A single dial shows whether the peer's process is gone. If it is, the
		// election need not wait for its vote.
		switch addresses := t.configured(id); {
		case t.ctx.Err() != nil || addresses == nil || time.Since(p.lastDial) < minRedialInterval:
			t.host.Report(func(n *zab.Node) { n.Unreachable(id) })
		case id < t.options.ID:
			t.startDial(id, p)
		default:
			t.running.Go(func() { t.probe(id, p, addresses) })
		}
		t.forgetIfIdle(id, p)
	}
	return err
}

// probe tells the Node if a server with a higher id is down. It sends no hello. A
// hello would make that server drop the connection that it may be dialing right
// now, and the loss of that connection would cause another hello, without end.
func (t *Transport) probe(id quorum.ServerID, p *electionPeer, addresses []string) {
	if t.answers(addresses, minRedialInterval) {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if p.conn == nil {
		t.host.Report(func(n *zab.Node) { n.Unreachable(id) })
	}
}

// answers reports whether a live process listens on an election port. The port of
// a dying process still accepts connections for a moment and then resets them, so
// answers waits for such a reset.
func (t *Transport) answers(addresses []string, wait time.Duration) bool {
	conn, err := t.dial(t.ctx, addresses)
	if err != nil {
		return false
	}
	defer closeOnStop(t.ctx, conn)()
	_ = conn.socket().CloseWrite() // The read reports a reset.
	_ = conn.SetReadDeadline(time.Now().Add(wait))
	_, err = conn.Read(make([]byte, 1))
	return !errors.Is(err, syscall.ECONNRESET)
}

// readVotes hands the notifications on conn to the Node. It skips a notification
// that does not decode.
func (t *Transport) readVotes(id quorum.ServerID, conn net.Conn) error {
	s := jute.NewStream(bufio.NewReader(conn), peer.MaxNotification)
	for {
		message := s.Buffer()
		if s.Err() != nil {
			return s.Err()
		}
		if len(message) == 0 {
			return errors.New("empty notification")
		}
		m, err := peer.DecodeNotification(message)
		if err != nil {
			continue
		}
		t.greeted(conn)
		t.recordFeatures(id, conn, m.Handshake.Features)
		if !t.await(func(n *zab.Node) { n.Notified(id, m) }) {
			return nil
		}
	}
}

// await reports an event and waits until it has been handled, so that no peer
// can fill the Node's inbox. It returns false if the Transport stops first.
func (t *Transport) await(event func(*zab.Node)) bool {
	done := make(chan struct{})
	t.host.Report(func(n *zab.Node) {
		close(done)
		event(n)
	})
	select {
	case <-done:
		return true
	case <-t.ctx.Done():
		return false
	}
}
