package cnxn

import (
	"errors"
	"fmt"
	"net"
	"syscall"
	"time"
)

const resolveRetry = time.Second

func (p *Port) bind(address string) (*net.TCPListener, error) {
	listener, err := net.Listen(p.settings.Network(), address)
	if err != nil {
		return nil, fmt.Errorf("client port: %w", err)
	}
	tcp := listener.(*net.TCPListener)
	if err := p.setBacklog(tcp); err != nil {
		return nil, errors.Join(fmt.Errorf("clientPortListenBacklog: %w", err), listener.Close())
	}
	return tcp, nil
}

// setBacklog applies clientPortListenBacklog by calling listen a second time, because package net has
// no way to choose the backlog.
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

// Addr returns the address that is bound, or "".
func (p *Port) Addr() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.listener == nil {
		return ""
	}
	return p.listener.Addr().String()
}

func (p *Port) acceptOn(listener *net.TCPListener) {
	p.listener = listener
	p.running.Go(func() { p.accept(listener) })
}

// Move starts to listen on another address, as soon as the host name resolves. If that address cannot
// be bound, the port goes back to the old address. Open connections are not affected, and Move does
// not wait.
func (p *Port) Move(address string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stopped.Err() != nil {
		return
	}
	p.wanted = address
	p.running.Go(func() {
		for tries := 0; ; tries++ {
			resolved, err := net.ResolveTCPAddr(p.settings.Network(), address)
			if p.moveIfWanted(address, resolved) {
				return
			}
			if tries == 0 {
				p.Log.Warn().Err(err).Msg("cannot listen for clients yet; trying again")
			}
			select {
			case <-p.stopped.Done():
			case <-time.After(resolveRetry):
			}
		}
	})
}

// moveIfWanted binds the resolved address, unless the port has stopped or a later Move has replaced
// this one. It returns false if the name has yet to resolve, so that Move tries again.
func (p *Port) moveIfWanted(address string, resolved *net.TCPAddr) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stopped.Err() != nil || p.wanted != address {
		return true
	}
	if resolved == nil {
		return false
	}
	// The old listener is closed first, because the two addresses may overlap, as a host's address and
	// the wildcard do.
	candidates := []string{resolved.String()}
	if p.listener != nil {
		candidates = append(candidates, p.listener.Addr().String())
		_ = p.listener.Close()
	}
	for _, candidate := range candidates {
		listener, err := p.bind(candidate)
		if err == nil {
			p.Log.Info().Stringer("clients", listener.Addr()).Msg("listening")
			p.acceptOn(listener)
			break
		}
		p.Log.Error().Err(err).Msg("cannot listen for clients")
	}
	return true
}
