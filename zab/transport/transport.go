// Package transport carries out a zab.Node's network actions over TCP: the election port, the quorum
// port and the observer master port. Host names are resolved on every attempt.
package transport

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
	"github.com/zabkeeper/zabkeeper/zab/vfs"
)

// ErrBind reports that a port could not be bound within Options.BindRetries attempts.
var ErrBind = errors.New("cannot listen for peers")

// A Host is the server that a Transport works for. Any goroutine may call it.
type Host interface {
	// Report queues an event. The goroutine that owns the Node calls the events in
	// the order in which they were reported.
	Report(event func(*zab.Node))
	// ReportAndRun is Report for a caller that holds no lock, and can spare the time to run the event itself.
	ReportAndRun(event func(*zab.Node))
	// DecodeSnapshot reads the snapshot that follows a SNAP packet. It leaves the
	// signature after the snapshot unread. It should first wait for the events that
	// have been reported, which free the memory of the old state.
	DecodeSnapshot(io.Reader) (zab.State, error)
	// Scratch returns an empty file that is deleted when it is closed.
	Scratch() (vfs.File, error)
	// Fail stops the server.
	Fail(error)
}

// Options are the settings of a Transport.
type Options struct {
	ID                 quorum.ServerID
	Self               quorum.Server // used as this server's line until a membership has a line for it
	Network            string        // "tcp4" for IPv4 only; empty for both versions
	ListenOnAllIPs     bool
	MultiAddress       bool
	KeepAlive          bool
	ObserverMasterPort int
	BindRetries        int // 0 means no limit

	DialTimeout     time.Duration // 0 means no limit
	GreetingTimeout time.Duration // bounds TLS, SASL and the first message of a connection
	Heartbeat       time.Duration // that of the Node
	MaxPacketBytes  int
	QueueBytes      int   // the most that may be queued for one link
	Guard           Guard // nil for plain connections
	Log             zerolog.Logger
	Control         ControlHandler // nil if control connections are refused

	// Sending, unless nil, is called for each batch of packets that leaves a
	// learner's queue, with the time that the oldest packet has waited.
	Sending func(learner quorum.ServerID, packets int, waited time.Duration)
}

// A Transport carries one server's traffic with its peers. It listens from the
// first call of Configure until Stop.
type Transport struct {
	options Options
	host    Host
	log     zerolog.Logger
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
	batches atomic.Int64 // counts the calls of Flush, which ends each of the Node's batches

	mu               sync.Mutex
	reachable        context.Context // ends every connection when it is cancelled
	cutOff           context.CancelFunc
	self             quorum.Server // the last line that named this server
	active, proposed *quorum.Membership
	ports            map[port]*listener
	bound            map[portKind]int // how many ports of each kind are bound now
	servesObservers  bool
	withdrawn        bool
	lingering        map[*link]struct{} // links that the Node has closed and the peer has not
	voters           map[quorum.ServerID]*electionPeer
	lastAnonymous    quorum.ServerID // the id last given to an observer that has none; it counts down from 0
	ungreeted        []net.Conn      // accepted connections that have yet to identify a peer, oldest first
	lastLink         zab.Link

	// Only the goroutine that owns the Node uses these fields.
	links  map[zab.Link]*link
	unsent []*link // links whose writers the next Flush has to wake
}

// New returns a Transport that is not listening yet.
func New(o Options, host Host) *Transport {
	o.Network = cmp.Or(o.Network, "tcp")
	t := &Transport{
		options: o, host: host, log: o.Log, self: o.Self,
		ports: map[port]*listener{}, bound: map[portKind]int{},
		voters: map[quorum.ServerID]*electionPeer{}, links: map[zab.Link]*link{}, lingering: map[*link]struct{}{},
	}
	t.ctx, t.cancel = context.WithCancel(context.Background())
	t.reachable, t.cutOff = context.WithCancel(t.ctx)
	return t
}

// Configure carries out the action of that name. A server that has been removed keeps its ports.
func (t *Transport) Configure(active, proposed *quorum.Membership) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.active, t.proposed = active, proposed
	if self, ok := active.Server(t.options.ID); ok {
		t.self = self
	}
	t.updatePorts()
}

// ServeObservers carries out the action of that name.
func (t *Transport) ServeObservers(on bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.servesObservers = on
	t.updatePorts()
}

// Isolate(true) cuts the server off from its peers, for tests. It closes every
// connection, and closes each new connection at once until Isolate(false).
func (t *Transport) Isolate(on bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if on {
		t.cutOff()
	} else if t.reachable.Err() != nil {
		t.reachable, t.cutOff = context.WithCancel(t.ctx)
	}
}

// adopt arranges for Stop and Isolate to close conn. It returns a function that
// closes conn earlier.
func (t *Transport) adopt(conn net.Conn) func() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.reachable.Err() != nil {
		_ = conn.Close()
	}
	return closeOnStop(t.reachable, conn)
}

// Withdraw takes this server out of elections permanently. It closes the ports
// before the election connections, because a peer that loses its connection dials
// again, and a refusal tells it not to wait for this server's vote. The links to
// learners stay open.
func (t *Transport) Withdraw() {
	t.mu.Lock()
	t.withdrawn = true
	closing := t.closePortsBut(nil)
	t.mu.Unlock()
	for _, stopped := range closing {
		<-stopped
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, p := range t.voters {
		p.unlink()
	}
}

// AwaitClosedLinks waits until the links that the Node has closed have delivered
// what was queued for them, or until closeLinger has passed.
func (t *Transport) AwaitClosedLinks() {
	t.mu.Lock()
	links := slices.Collect(maps.Keys(t.lingering))
	t.mu.Unlock()
	for _, l := range links {
		<-l.ctx.Done()
	}
}

// Stop closes everything and waits for the goroutines. The Node must have
// stopped calling.
func (t *Transport) Stop() {
	t.cancel()
	t.running.Wait()
}

// closeOnStop closes c when ctx is cancelled. It returns a function that closes c
// earlier.
func closeOnStop(ctx context.Context, c io.Closer) func() {
	detach := context.AfterFunc(ctx, func() { _ = c.Close() })
	return func() {
		detach()
		_ = c.Close()
	}
}

// keepAlive returns the value for the KeepAlive field of a dialer or a listener.
func (t *Transport) keepAlive() time.Duration {
	if t.options.KeepAlive {
		return 0 // The default interval.
	}
	return -1
}

// dial tries all the addresses at once, and keeps the first that connects.
func (t *Transport) dial(ctx context.Context, addresses []string) (*peerConn, error) {
	if len(addresses) == 0 {
		return nil, errors.New("no address is known")
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type result struct {
		conn *peerConn
		err  error
	}
	results := make(chan result)
	dialer := net.Dialer{Timeout: t.options.DialTimeout, KeepAlive: t.keepAlive()}
	for _, address := range addresses {
		go func() {
			conn, err := dialer.DialContext(ctx, t.options.Network, address)
			host, _, _ := net.SplitHostPort(address) // DialContext has already reported a malformed address.
			results <- result{newPeerConn(conn, host), err}
		}()
	}
	var first *peerConn
	var errs []error
	for range addresses {
		switch r := <-results; {
		case r.err != nil:
			errs = append(errs, r.err)
		case first == nil:
			first = r.conn
			cancel()
		default:
			_ = r.conn.Close()
		}
	}
	if first == nil {
		return nil, errors.Join(errs...)
	}
	return first, nil
}
