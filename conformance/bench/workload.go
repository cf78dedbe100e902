package main

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

// workload is a steady stream of getData and setData.
type workload struct {
	conns, inFlight int
	reads, writes   int // Their proportion.
	nodes, size     int
}

func nodePath(node int) string { return fmt.Sprintf("/bench/node-%07d", node) }

// value is what a node always holds, so that any read can be checked.
func (w workload) value(node int) []byte {
	return bytes.Repeat(fmt.Appendf(nil, "%d,", node), w.size)[:w.size]
}

func (w workload) populate(addr string) error {
	reqs := []wire.Request{wire.Create("/bench", nil, wire.Persistent)}
	for node := range w.nodes {
		reqs = append(reqs, wire.Create(nodePath(node), w.value(node), wire.Persistent))
	}
	return perform(addr, reqs...)
}

// script is what one connection sends, over and over.
func (w workload) script(conn int) *script {
	random := rand.New(rand.NewPCG(uint64(conn), 0))
	mix := w.reads + w.writes
	calls := make([]call, (max(w.inFlight, 1024)/mix+1)*mix)
	for i := range calls {
		node := random.IntN(w.nodes)
		calls[i] = call{path: nodePath(node), value: w.value(node), write: (i+conn)%mix >= w.reads}
	}
	return newScript(calls)
}

// load is a workload that is running.
type load struct {
	pipes   []*pipe
	running sync.WaitGroup
	failed  chan error
}

// start spreads the connections over addrs. The caller must stop the load.
func (w workload) start(addrs []string) (*load, error) {
	l := &load{failed: make(chan error, w.conns)}
	for i := range w.conns {
		conn, _, err := wire.Connect(addrs[i%len(addrs)], wire.Hello{Timeout: sessionTimeout})
		if err != nil {
			l.stop()
			return nil, err
		}
		l.pipes = append(l.pipes, &pipe{conn: conn.TCPConn, script: w.script(i)})
	}
	for _, p := range l.pipes {
		l.running.Go(func() { l.failed <- p.run(w.inFlight) })
	}
	return l, nil
}

func (l *load) stop() {
	for _, p := range l.pipes {
		_ = p.conn.Close()
	}
	l.running.Wait()
}

// answered is the number of replies that have been checked.
func (l *load) answered() (n int64) {
	for _, p := range l.pipes {
		n += p.answered.Load()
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

func (w workload) measure(c *cluster, o options) ([]figure, error) {
	if err := c.start(); err != nil {
		return nil, err
	}
	if err := w.populate(c.addrs()[0]); err != nil {
		return nil, err
	}
	l, err := w.start(c.addrs())
	if err != nil {
		return nil, err
	}
	defer l.stop()
	if err := l.wait(o.warmUpFor(c.kind)); err != nil {
		return nil, err
	}

	cpuBefore, _, errBefore := c.usage()
	before, began := l.answered(), time.Now()
	errLoad := l.wait(o.duration)
	ops, elapsed := float64(l.answered()-before), time.Since(began)
	cpuAfter, _, errAfter := c.usage()
	if err := errors.Join(errBefore, errLoad, errAfter); err != nil {
		return nil, err
	}
	if ops == 0 {
		return nil, fmt.Errorf("%s answered nothing in %v", c.kind, o.duration)
	}
	return []figure{
		{name: "operations", value: ops / elapsed.Seconds(), format: "%.0f/s", rate: true},
		{name: "server CPU per operation", value: (cpuAfter - cpuBefore) / ops * 1e6, format: "%.2f µs"},
	}, nil
}
