// Package transport is a zab.Network over TCP: the election port, the quorum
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
	"time"

	"github.com/rs/zerolog"

	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// ErrBind marks a port that could not be bound in the attempts allowed.
var ErrBind = errors.New("cannot listen for peers")

// A Host is the server that a Transport works for. Any goroutine may call it.
type Host interface {
	// Report has event called by the goroutine that owns the Node, in order.
	Report(event func(*zab.Node))
	// DecodeSnapshot reads the stream after a SNAP, up to its signature.
	DecodeSnapshot(io.Reader) (zab.State, error)
	// Fail stops the server.
	Fail(error)
}

// Options are the settings of a Transport.
type Options struct {
	ID                 quorum.ServerID
	Self               quorum.Server // stands for this server's line until a membership has one
	Network            string        // "tcp4" for IPv4 only; empty for both versions
	ListenOnAllIPs     bool
	MultiAddress       bool
	KeepAlive          bool
	ObserverMasterPort int
	BindRetries        int // 0 is for ever

	DialTimeout     time.Duration // 0 is no limit
	GreetingTimeout time.Duration // for the first message of a connection
	MaxPacketBytes  int
	QueueBytes      int   // for each link
	Guard           Guard // nil for plain connections
	Log             zerolog.Logger

	// Sending, unless nil, is told of each batch that leaves a learner's queue.
	Sending func(learner quorum.ServerID, packets int, waited time.Duration)
}

// A Transport listens from the first Configure until Stop.
type Transport struct {
	options Options
	host    Host
	log     zerolog.Logger
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu               sync.Mutex
	reachable        context.Context // ends every connection when it is cancelled
	cutOff           context.CancelFunc
	self             quorum.Server // the last line that named this server
	active, proposed *quorum.Membership
	ports            map[port]*listener
	bound            map[portKind]int // how many of ports are open
	servesObservers  bool
	withdrawn        bool
	lingering        map[*link]struct{} // closed here, and not yet at the other end
	voters           map[quorum.ServerID]*electionPeer
	lastAnonymous    quorum.ServerID
	ungreeted        []net.Conn // oldest first
	lastLink         zab.Link

	// These belong to the goroutine that owns the Node.
	links  map[zab.Link]*link
	unsent []*link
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

// Configure implements zab.Network. A server that has been removed keeps its ports.
func (t *Transport) Configure(active, proposed *quorum.Membership) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.active, t.proposed = active, proposed
	if self, ok := active.Server(t.options.ID); ok {
		t.self = self
	}
	t.updatePorts()
}

// ServeObservers implements zab.Network.
func (t *Transport) ServeObservers(on bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.servesObservers = on
	t.updatePorts()
}

// Isolate closes every connection, and until it is called with false, each new
// one as soon as it is made.
func (t *Transport) Isolate(on bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if on {
		t.cutOff()
	} else if t.reachable.Err() != nil {
		t.reachable, t.cutOff = context.WithCancel(t.ctx)
	}
}

// adopt ties a connection to the Transport, and returns the function that closes it.
func (t *Transport) adopt(conn net.Conn) func() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.reachable.Err() != nil {
		_ = conn.Close()
	}
	return closeOnStop(t.reachable, conn)
}

// Withdraw leaves the election for good: it closes the ports, and then the
// election connections, so that a peer which dials again is refused. Links stay.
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
// what was queued, or have had their time for that.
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

// closeOnStop ties a connection to ctx, and returns the function that closes it
// earlier.
func closeOnStop(ctx context.Context, c io.Closer) func() {
	detach := context.AfterFunc(ctx, func() { _ = c.Close() })
	return func() {
		detach()
		_ = c.Close()
	}
}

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
			host, _, _ := net.SplitHostPort(address) // The dial reports a bad one.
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
