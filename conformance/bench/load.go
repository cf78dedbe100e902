package main

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

// A plan returns request number i of a connection. It is called again to check the reply, so it must always give the
// same result.
type plan func(conn, i int) (f *form, znode int)

// A workload is what some connections send.
type workload struct {
	conns, inFlight int
	plan            plan
	total           int // The number of requests of all connections together; 0 means no limit.
	onReply         func(conn, i int)
	onSend          func(sample) // A paced load tells it how late each request is sent.
	singly          bool         // Each request gets a write call of its own.
	addr            string       // If it is set, all connections go to this server.
}

const sweepConns = 16

// sweep sends one request for each of n znodes.
func sweep(f *form, n int) workload {
	return workload{conns: sweepConns, inFlight: 64, total: n, plan: func(conn, i int) (*form, int) { return f, i*sweepConns + conn }}
}

// shuffled makes a sweep take its znodes in a random order, which is the same for every server.
func (w workload) shuffled() workload {
	order, inOrder := rand.New(rand.NewPCG(1, 1)).Perm(w.total), w.plan
	w.plan = func(conn, i int) (*form, int) {
		f, znode := inOrder(conn, i)
		return f, at(order, znode)
	}
	return w
}

// scatter picks one of n znodes uniformly, and picks the same for every server.
func scatter(conn, i, n int) int { return int(hash(conn, i) >> 32 * uint64(n) >> 32) }

// hash is the mixing step of SplitMix64.
func hash(conn, i int) uint64 {
	x := (uint64(conn)<<40 + uint64(i) + 1) * 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	return (x ^ x>>27) * 0x94d049bb133111eb
}

// load is a workload that is running.
type load struct {
	pipes   []*pipe
	running sync.WaitGroup
	failed  chan error
}

// start spreads the connections over addrs. The caller must stop the load.
func (w workload) start(addrs []string) (*load, error) {
	l := &load{failed: make(chan error, 1)}
	for i := range w.conns {
		p := &pipe{index: i, plan: w.plan, total: math.MaxInt32, singly: w.singly, onReply: w.onReply}
		if w.total > 0 {
			p.total = (w.total + w.conns - 1 - i) / w.conns
		}
		if err := p.open(cmp.Or(w.addr, addrs[i%len(addrs)])); err != nil {
			l.stop()
			return nil, err
		}
		l.pipes = append(l.pipes, p)
	}
	l.run(w.inFlight)
	return l, nil
}

func (l *load) run(inFlight int) {
	for _, p := range l.pipes {
		l.running.Go(func() { l.report(p.run(inFlight)) })
	}
}

// report keeps the first error.
func (l *load) report(err error) {
	if err != nil {
		select {
		case l.failed <- err:
		default:
		}
	}
}

// follow makes each connection of a finished load wait for n watch events.
func (l *load) follow(event *form, n int) {
	for _, p := range l.pipes {
		first := p.total
		p.plan, p.total = func(_, i int) (*form, int) { return event, i - first }, first+n
	}
	l.run(0)
}

func (l *load) stop() {
	for _, p := range l.pipes {
		_ = p.conn.Close()
	}
	l.running.Wait()
}

// answered is the number of replies that have been checked.
func (l *load) answered() (n int) {
	for _, p := range l.pipes {
		n += int(p.answered.Load())
	}
	return n
}

// wait lets the load run, unless a connection fails.
func (l *load) wait(d time.Duration) error {
	select {
	case err := <-l.failed:
		return err
	case <-time.After(d):
		return nil
	}
}

// finish waits until all requests of a workload with a total have been answered.
func (l *load) finish() error {
	done := make(chan struct{})
	go func() { l.running.Wait(); close(done) }()
	for before := l.answered(); ; before = l.answered() {
		select {
		case err := <-l.failed:
			return err
		case <-done:
			if len(l.failed) > 0 {
				return <-l.failed
			}
			return nil
		case <-time.After(harness.Patience):
			if l.answered() == before {
				return fmt.Errorf("no reply for %v", harness.Patience)
			}
		}
	}
}

// complete runs a workload to its end.
func (w workload) complete(addrs []string) error {
	l, err := w.start(addrs)
	if err != nil {
		return err
	}
	defer l.stop()
	return l.finish()
}

// runFor runs a workload that has no total, for a given time.
func (w workload) runFor(addrs []string, d time.Duration) error {
	l, err := w.start(addrs)
	if err != nil {
		return err
	}
	defer l.stop()
	return l.wait(d)
}
