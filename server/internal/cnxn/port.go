// Package cnxn is the client port: it accepts connections, cuts what they send
// into frames for the replica, and writes what the replica queues.
package cnxn

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"syscall"
	"time"

	"github.com/rs/zerolog"

	"github.com/zabkeeper/zabkeeper/server/config"
	"github.com/zabkeeper/zabkeeper/server/internal/metrics"
	"github.com/zabkeeper/zabkeeper/server/internal/replica"
)

const acceptRetry = 50 * time.Millisecond

// Options join a Port to the rest of the server.
type Options struct {
	Replica *replica.Replica
	Post    func(func()) // runs a function on the replica's goroutine, in order
	Now     func() time.Duration
	Word    func(word string) (answer string, known bool)
	Log     zerolog.Logger
	Stats   *metrics.Stats
}

// A Port is a listening socket and its connections.
type Port struct {
	Options
	settings config.Client
	running  sync.WaitGroup

	mu        sync.Mutex
	listener  *net.TCPListener
	conns     map[*conn]struct{}
	byAddress map[netip.Addr]int
	closed    bool
}

// Listen binds the port. Connections wait until Serve.
func Listen(settings config.Client) (*Port, error) {
	p := &Port{settings: settings, conns: map[*conn]struct{}{}, byAddress: map[netip.Addr]int{}}
	var err error
	if p.listener, err = p.bind(settings.Addr); err != nil {
		return nil, err
	}
	return p, nil
}

func (p *Port) bind(address string) (*net.TCPListener, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("client port: %w", err)
	}
	tcp := listener.(*net.TCPListener)
	if err := p.setBacklog(tcp); err != nil {
		return nil, errors.Join(fmt.Errorf("clientPortListenBacklog: %w", err), listener.Close())
	}
	return tcp, nil
}

// setBacklog listens again, since package net offers no choice.
func (p *Port) setBacklog(listener *net.TCPListener) error {
	if p.settings.Backlog <= 0 {
		return nil
	}
	raw, err := listener.SyscallConn()
	if err != nil {
		return err
	}
	var listenErr error
	err = raw.Control(func(fd uintptr) { listenErr = syscall.Listen(int(fd), p.settings.Backlog) })
	return errors.Join(err, listenErr)
}

// Addr returns the address that is bound.
func (p *Port) Addr() net.Addr {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.listener.Addr()
}

// Serve starts accepting connections.
func (p *Port) Serve(o Options) {
	p.Options = o
	p.acceptOn(p.listener)
}

func (p *Port) acceptOn(listener *net.TCPListener) {
	p.listener = listener
	p.running.Go(func() { p.accept(listener) })
}

// Move listens on another address, or goes on at the old one if that fails.
// Connections stay.
func (p *Port) Move(address string) error {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil
	}
	// The two may overlap, as a host and the wildcard do.
	old := p.listener.Addr().String()
	_ = p.listener.Close()
	listener, err := p.bind(resolved.String())
	if err != nil {
		var again error
		if listener, again = p.bind(old); again != nil {
			return errors.Join(err, again)
		}
	}
	p.acceptOn(listener)
	return err
}

func (p *Port) accept(listener *net.TCPListener) {
	log := p.Log.Sample(&zerolog.BurstSampler{Burst: 10, Period: 10 * time.Second})
	for {
		socket, err := listener.AcceptTCP()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil { // Out of descriptors, most likely; others go on being served.
			log.Error().Err(err).Msg("cannot accept a connection")
			time.Sleep(acceptRetry)
			continue
		}
		c := newConn(p, socket)
		if err := p.admit(c); err != nil {
			p.Stats.ConnectionsRejected.Add(1)
			log.Warn().Stringer("client", c.address).Err(err).Msg("refusing a connection")
			_ = socket.Close()
			continue
		}
		p.running.Go(c.serve)
	}
}

func (p *Port) admit(c *conn) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	all, each := p.settings.MaxCnxns, p.settings.MaxClientCnxns
	switch {
	case p.closed:
		return net.ErrClosed
	case all > 0 && p.Stats.Connections.Load() >= int64(all):
		return fmt.Errorf("there are %d connections, which is maxCnxns", all)
	case each > 0 && p.byAddress[c.address.Addr()] >= each:
		return fmt.Errorf("its address has %d connections, which is maxClientCnxns", each)
	}
	p.conns[c] = struct{}{}
	p.byAddress[c.address.Addr()]++
	p.Stats.Connections.Add(1)
	return nil
}

// uncount frees c's place under the limits before its client can see the close,
// so that it may reconnect at once.
func (p *Port) uncount(c *conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.byAddress[c.address.Addr()]--; p.byAddress[c.address.Addr()] == 0 {
		delete(p.byAddress, c.address.Addr())
	}
	p.Stats.Connections.Add(-1)
}

func (p *Port) forget(c *conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.conns, c)
}

// CloseConnections cuts every connection, with whatever it has queued.
func (p *Port) CloseConnections() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for c := range p.conns {
		c.client.Outbox.Close()
		_ = c.socket.Close()
		c.signal()
	}
}

// Close stops listening, cuts the connections and waits for their goroutines.
func (p *Port) Close() {
	p.mu.Lock()
	p.closed = true
	_ = p.listener.Close()
	p.mu.Unlock()
	p.CloseConnections()
	p.running.Wait()
}
