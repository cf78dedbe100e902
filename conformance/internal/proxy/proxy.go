// Package proxy carries TCP connections on loopback, so that a test can stall, delay, break or alter them.
package proxy

import (
	"bytes"
	"context"
	"net"
	"sync"
	"testing"
	"time"
)

// A Way says how the proxy treats one direction of each connection.
type Way struct {
	// Valve holds back the bytes, and the close that follows them.
	Valve *Valve
	// Editor, if not nil, is called once for each connection. The function that it returns may change the bytes as they
	// pass.
	Editor func() func([]byte)
	// Redial is how long a new connection waits for the target to listen. It counts only in the way out.
	Redial time.Duration
}

// A Proxy forwards the connections on one port to another port.
type Proxy struct {
	target    string
	out, back Way
	stop      func()

	mu      sync.Mutex
	callers map[net.Conn]bool
}

// Serve is Listen for a test.
func Serve(t testing.TB, addr, target string, out, back Way) *Proxy {
	t.Helper()
	p, err := Listen(addr, target, out, back)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	return p
}

// Listen forwards connections from addr to target. The caller must Close the Proxy.
func Listen(addr, target string, out, back Way) (*Proxy, error) {
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, err
	}
	p := &Proxy{target: target, out: out, back: back, callers: map[net.Conn]bool{}}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	p.stop = func() {
		_ = listener.Close()
		cancel()
		out.Valve.Open()
		back.Valve.Open()
		running.Wait()
	}
	running.Go(func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() { p.relay(ctx, near) })
		}
	})
	return p, nil
}

// Close opens the valves, closes every connection and stops.
func (p *Proxy) Close() { p.stop() }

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
	for began := time.Now(); err != nil && ctx.Err() == nil && time.Since(began) < p.out.Redial; {
		time.Sleep(10 * time.Millisecond)
		far, err = net.Dial("tcp", p.target)
	}
	if err != nil {
		return
	}
	defer context.AfterFunc(ctx, func() { _, _ = near.Close(), far.Close() })()
	var outward sync.WaitGroup
	outward.Go(func() { p.out.carry(far, near) })
	p.back.carry(near, far)
	outward.Wait()
}

// A chunk is bytes that have passed the valve, and the time at which they arrive.
type chunk struct {
	bytes []byte
	due   time.Time
}

// window is how many chunks may be on their way in one direction. Beyond it the sender waits, as it does for TCP's.
const window = 512

func (w Way) carry(to, from net.Conn) {
	defer to.Close()
	chunks := make(chan chunk, window)
	go w.read(from, chunks)
	for c := range chunks {
		time.Sleep(time.Until(c.due))
		_, _ = to.Write(c.bytes) // If that end has closed, the goroutine for the other direction notices.
	}
}

// read ends with an empty chunk, so that the close is delayed like the bytes.
func (w Way) read(from net.Conn, chunks chan<- chunk) {
	defer close(chunks)
	edit := func([]byte) {}
	if w.Editor != nil {
		edit = w.Editor()
	}
	buf := make([]byte, 32<<10)
	for {
		n, err := from.Read(buf)
		delay := w.Valve.pass(n)
		edit(buf[:n])
		chunks <- chunk{bytes.Clone(buf[:n]), time.Now().Add(delay)}
		if err != nil {
			return
		}
	}
}
