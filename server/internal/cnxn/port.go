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
	listener *net.TCPListener
	running  sync.WaitGroup

	mu        sync.Mutex
	conns     map[*conn]struct{}
	byAddress map[netip.Addr]int
	closed    bool
}

// Listen binds the port. Connections wait until Serve.
func Listen(settings config.Client) (*Port, error) {
	listener, err := net.Listen("tcp", settings.Addr)
	if err != nil {
		return nil, fmt.Errorf("client port: %w", err)
	}
	p := &Port{
		settings: settings, listener: listener.(*net.TCPListener),
		conns: map[*conn]struct{}{}, byAddress: map[netip.Addr]int{},
	}
	if err := p.setBacklog(); err != nil {
		return nil, errors.Join(fmt.Errorf("clientPortListenBacklog: %w", err), listener.Close())
	}
	return p, nil
}

// setBacklog listens again, since package net offers no choice.
func (p *Port) setBacklog() error {
	if p.settings.Backlog <= 0 {
		return nil
	}
	raw, err := p.listener.SyscallConn()
	if err != nil {
		return err
	}
	var listenErr error
	err = raw.Control(func(fd uintptr) { listenErr = syscall.Listen(int(fd), p.settings.Backlog) })
	return errors.Join(err, listenErr)
}

// Addr returns the address that is bound.
func (p *Port) Addr() net.Addr { return p.listener.Addr() }

// Serve starts accepting connections.
func (p *Port) Serve(o Options) {
	p.Options = o
	p.running.Go(p.accept)
}

func (p *Port) accept() {
	log := p.Log.Sample(&zerolog.BurstSampler{Burst: 10, Period: 10 * time.Second})
	for {
		socket, err := p.listener.AcceptTCP()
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
	p.mu.Unlock()
	_ = p.listener.Close()
	p.CloseConnections()
	p.running.Wait()
}
