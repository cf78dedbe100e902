// Package cnxn is the client port: it accepts connections, cuts what they send
// into frames for the replica, and writes what the replica queues.
package cnxn

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/rs/zerolog"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/internal/certs"
	"github.com/zabkeeper/zabkeeper/server/internal/config"
	"github.com/zabkeeper/zabkeeper/server/internal/frontend"
	"github.com/zabkeeper/zabkeeper/server/internal/metrics"
	"github.com/zabkeeper/zabkeeper/server/internal/outbox"
)

const (
	acceptRetry = 50 * time.Millisecond

	// Up to maxReservedDescriptors file descriptors are kept from clients, because a server that
	// cannot open its next log or snapshot has to stop.
	maxReservedDescriptors = 1024
)

// Options join a Port to the rest of the server.
type Options struct {
	Frontend   *frontend.Frontend
	Post       func(func()) // runs a function on the replica's goroutine, in order
	PostAndRun func(func()) // is Post, but may run the replica on the caller's goroutine
	Now        func() time.Duration
	Log        zerolog.Logger
	Stats      *metrics.Stats

	Secure         config.Secure
	Stores         *certs.Stores // nil without TLS
	MaxQueuedBytes int64

	// Word reports whether a connection's first bytes are a four-letter word. For a known word, answer
	// is nil until the word's argument has arrived too.
	Word func(input []byte) (answer func() string, known bool)
	// Control serves a connection that has sent control.Word, and already has those identities. It must not close it.
	Control func(ctx context.Context, conn net.Conn, from netip.Addr, ids []proto.ID)
}

// A Port is a listening socket and its connections.
type Port struct {
	Options
	settings   config.Client
	maxSockets int
	secure     *net.TCPListener // nil if there is none
	budget     outbox.Budget
	building   chan struct{} // holds a token for each large reply that is being built
	running    sync.WaitGroup
	stopped    context.Context
	stop       context.CancelFunc
	counted    atomic.Int64 // connections that count towards maxCnxns; written under mu

	mu        sync.Mutex
	listener  *net.TCPListener
	conns     map[*conn]struct{}
	byAddress map[netip.Addr]int
	wanted    string // the address of the latest Move
}

// Listen binds the client port, if the settings have one. No connection is accepted until Serve. With
// retryLookup, a host name that does not resolve yet is no error, and Serve keeps trying it.
func Listen(settings config.Client, retryLookup bool) (*Port, error) {
	p := &Port{settings: settings, conns: map[*conn]struct{}{}, byAddress: map[netip.Addr]int{}}
	p.stopped, p.stop = context.WithCancel(context.Background())
	var limit syscall.Rlimit
	err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit)
	descriptors := int(min(limit.Cur, math.MaxInt32))
	p.maxSockets = descriptors - min(descriptors/4, maxReservedDescriptors)
	if err == nil && settings.Addr != "" {
		p.listener, err = p.bind(settings.Addr)
	}
	if _, unresolved := errors.AsType[*net.DNSError](err); err != nil && (!unresolved || !retryLookup) {
		p.stop()
		return nil, err
	}
	return p, nil
}

// Serve starts accepting connections.
func (p *Port) Serve(o Options) {
	p.Options = o
	// The log is sampled, because clients can cause most of its lines at will.
	p.Log = o.Log.Sample(&zerolog.BurstSampler{Burst: 100, Period: 10 * time.Second})
	p.budget.Limit, p.budget.Exceeded = o.MaxQueuedBytes, make(chan struct{}, 1)
	p.building = make(chan struct{}, runtime.GOMAXPROCS(0))
	p.running.Go(p.shed)
	if p.secure != nil {
		p.running.Go(func() { p.accept(p.secure) })
	}
	if p.listener != nil {
		p.acceptOn(p.listener)
	} else if p.settings.Addr != "" {
		p.Move(p.settings.Addr)
	}
}

func (p *Port) accept(listener *net.TCPListener) {
	log := p.Log.Sample(&zerolog.BurstSampler{Burst: 10, Period: 10 * time.Second})
	for {
		socket, err := listener.AcceptTCP()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil { // Most likely the process is out of file descriptors.
			log.Error().Err(err).Msg("cannot accept a connection")
			time.Sleep(acceptRetry)
			continue
		}
		c := newConn(p, socket, listener == p.secure)
		if err := p.admit(c); err != nil {
			p.Stats.ConnectionsRejected.Add(1)
			log.Warn().Stringer("client", c.address).Err(err).Msg("refusing a connection")
			_ = socket.Close()
			continue
		}
		p.running.Go(c.serve)
	}
}

// admit counts c among the connections, or returns the limit that refuses it.
func (p *Port) admit(c *conn) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	all, each := p.settings.MaxCnxns, p.settings.MaxClientCnxns
	switch {
	case p.stopped.Err() != nil:
		return net.ErrClosed
	case len(p.conns) >= p.maxSockets:
		return fmt.Errorf("there are %d connections, and the other file descriptors are kept for the data; raise ulimit -n", len(p.conns))
	case all > 0 && p.Count() >= all:
		return fmt.Errorf("there are %d connections, which is maxCnxns", all)
	case each > 0 && p.byAddress[c.address.Addr()] >= each:
		return fmt.Errorf("its address has %d connections, which is maxClientCnxns", each)
	}
	p.conns[c] = struct{}{}
	p.byAddress[c.address.Addr()]++
	p.counted.Add(1)
	return nil
}

// uncount stops counting c towards the limits. It is called before the client can see the close, so
// that the client can reconnect at once. It also reports whether c may linger: lingering connections
// get only a quarter of the sockets, so that they cannot crowd out the others.
func (p *Port) uncount(c *conn) (mayLinger bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.byAddress[c.address.Addr()]--
	if p.byAddress[c.address.Addr()] == 0 {
		delete(p.byAddress, c.address.Addr())
	}
	p.counted.Add(-1)
	lingering := len(p.conns) - p.Count()
	return lingering <= p.maxSockets/4
}

func (p *Port) forget(c *conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.conns, c)
	close(c.ended)
}

// CloseConnections closes every connection at once, and discards its queued replies.
func (p *Port) CloseConnections() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for c := range p.conns {
		c.cut()
	}
}

// AwaitClosing gives the clients of the connections that are closing a moment to take their last replies and hang
// up. Once the socket is gone, a client that is still sending gets a reset, and may never read those replies.
func (p *Port) AwaitClosing() {
	limit := time.After(linger / 2)
	for _, c := range p.all() {
		if id, _ := c.client.Session(); id != 0 && c.client.Outbox.Closed() {
			select {
			case <-c.ended:
			case <-limit:
				return
			}
		}
	}
}

// Close stops listening, and waits until every connection has written its replies and ended.
func (p *Port) Close() {
	p.mu.Lock()
	p.stop()
	for _, listener := range []*net.TCPListener{p.listener, p.secure} {
		if listener != nil {
			_ = listener.Close()
		}
	}
	for c := range p.conns {
		c.client.Outbox.Close()
		c.stopReading()
		_ = c.socket.CloseRead() // Otherwise the connection would linger until the client closes it.
		c.signal()
	}
	p.mu.Unlock()
	p.running.Wait()
}
