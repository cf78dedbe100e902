// Package proxy carries TCP connections on loopback, so that a test can stall, break or alter them.
package proxy

import (
	"context"
	"net"
	"sync"
	"testing"
)

// A Way says how the proxy treats one direction of each connection.
type Way struct {
	// Valve holds back the bytes, and the close that follows them.
	Valve *Valve
	// Editor, if not nil, is called once for each connection. The function that it returns may change the bytes as they
	// pass.
	Editor func() func([]byte)
}

// A Proxy forwards the connections on one port to another port.
type Proxy struct {
	target    string
	out, back Way

	mu      sync.Mutex
	callers map[net.Conn]bool
}

// Serve forwards connections from addr to target. When the test ends, it opens the valves and stops.
func Serve(t testing.TB, addr, target string, out, back Way) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		t.Fatal(err)
	}
	p := &Proxy{target: target, out: out, back: back, callers: map[net.Conn]bool{}}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	t.Cleanup(func() {
		_ = listener.Close()
		cancel()
		out.Valve.Open()
		back.Valve.Open()
		running.Wait()
	})
	running.Go(func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() { p.relay(ctx, near) })
		}
	})
	return p
}

// Break closes every connection on the side that dialed. The target sees the close only when the valve lets it through.
func (p *Proxy) Break() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for near := range p.callers {
		_ = near.Close()
	}
}

func (p *Proxy) track(near net.Conn) (forget func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.callers[near] = true
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.callers, near)
	}
}

func (p *Proxy) relay(ctx context.Context, near net.Conn) {
	defer near.Close()
	defer p.track(near)()
	p.out.Valve.pass(0)
	far, err := net.Dial("tcp", p.target)
	if err != nil {
		return
	}
	defer context.AfterFunc(ctx, func() { _, _ = near.Close(), far.Close() })()
	var outward sync.WaitGroup
	outward.Go(func() { p.out.carry(far, near) })
	p.back.carry(near, far)
	outward.Wait()
}

func (w Way) carry(to, from net.Conn) {
	defer to.Close()
	edit := func([]byte) {}
	if w.Editor != nil {
		edit = w.Editor()
	}
	buf := make([]byte, 32<<10)
	for {
		n, err := from.Read(buf)
		w.Valve.pass(n)
		if err != nil {
			return
		}
		edit(buf[:n])
		_, _ = to.Write(buf[:n]) // If that end has closed, the goroutine for the other direction notices.
	}
}
