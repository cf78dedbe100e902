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

// Two servers keep one election connection: the one that the higher id dialed.
// The lower id dials only to say hello, which makes the other dial back.

const (
	notificationQueue = 64
	minRedialInterval = 100 * time.Millisecond
)

type electionPeer struct {
	conn      net.Conn // nil while there is none
	queue     chan []byte
	dialing   bool
	again     bool // a hello came while dialing
	postponed bool // a dial waits for our own ports
	announced []string
	lastDial  time.Time
	complaint string // the last failure that was logged
}

// peer is called with t.mu held.
func (t *Transport) peer(id quorum.ServerID) *electionPeer {
	if t.voters[id] == nil {
		t.voters[id] = &electionPeer{}
	}
	return t.voters[id]
}

// tidy forgets an idle stranger. It is called with t.mu held.
func (t *Transport) tidy(id quorum.ServerID, p *electionPeer) {
	if p.conn == nil && !p.dialing && t.configured(id) == nil {
		delete(t.voters, id)
	}
}

// configured is called with t.mu held.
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

// Notify implements zab.Network.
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
		p.unlink() // It is not reading.
	}
}

// Unlink implements zab.Network.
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

// startDial is called with t.mu held.
func (t *Transport) startDial(id quorum.ServerID, p *electionPeer) {
	// A server that cannot be dialed must not vote: it might win, and nobody could
	// follow it.
	p.postponed = t.bound[electionPort] == 0 || t.bound[quorumPort] == 0
	if p.dialing || p.postponed {
		return
	}
	p.dialing, p.again, p.lastDial = true, false, time.Now()
	hello := peer.Hello{ID: int64(t.options.ID), Addresses: t.self.ElectionAddresses(), MultiAddress: t.options.MultiAddress}
	configured, announced := t.configured(id), p.announced
	t.running.Go(func() {
		// Our own address for it comes first: behind a proxy or NAT, the one that it
		// has for itself may lead nowhere.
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

func (t *Transport) dialed(id quorum.ServerID, p *electionPeer, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if p.dialing = false; !p.again {
		p.announced = nil
	}
	switch {
	case t.ctx.Err() != nil:
	case err == nil:
		p.complaint = ""
	case p.again:
		t.startDial(id, p)
	case p.conn == nil:
		if p.complaint != err.Error() {
			p.complaint = err.Error()
			t.log.Warn().Int64("server", int64(id)).Err(err).Msg("cannot reach an election port")
		}
		t.host.Report(func(n *zab.Node) { n.Unreachable(id) })
	}
	t.tidy(id, p)
}

func (t *Transport) acceptVoter(conn *peerConn) error {
	hello, err := peer.ReadHello(conn)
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
	case id == math.MaxInt64: // An observer without an id; several may come.
		t.mu.Lock()
		t.lastAnonymous--
		id = t.lastAnonymous
		t.mu.Unlock()
	}
	// Almost any eight bytes pass for a bare id, so after one the greeting lasts
	// until the first vote.
	if len(hello.Addresses) > 0 {
		t.greeted(conn)
	}
	return t.exchangeVotes(id, conn)
}

func (t *Transport) dialBack(id quorum.ServerID, announced []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	p := t.peer(id)
	p.unlink()
	p.again, p.announced = p.dialing, slices.DeleteFunc(announced, func(address string) bool {
		a, err := netip.ParseAddrPort(address)
		return err == nil && a.Addr().IsUnspecified()
	})
	t.startDial(id, p)
}

// exchangeVotes makes conn the link to a server, until it ends or is replaced.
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
		// One dial tells whether its process is gone, which shortens an election.
		switch addresses := t.configured(id); {
		case t.ctx.Err() != nil || addresses == nil || time.Since(p.lastDial) < minRedialInterval:
			t.host.Report(func(n *zab.Node) { n.Unreachable(id) })
		case id < t.options.ID:
			t.startDial(id, p)
		default:
			t.running.Go(func() { t.probe(id, p, addresses) })
		}
		t.tidy(id, p)
	}
	return err
}

// probe dials a higher id without a hello, which would end the link that it may
// be making just now, and so start all this again.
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

// answers reports whether a process is behind an election port. The port of one
// that is dying still takes connections for a moment, and then resets them.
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
