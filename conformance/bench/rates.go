package main

import (
	"fmt"
	"time"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

// A mix is a stream of getData and setData.
type mix struct {
	conns, inFlight int
	reads, writes   int // Their proportion.
}

func (m mix) over(t tree, n int) workload {
	var turns []*form
	for range m.reads {
		turns = append(turns, t.get(false))
	}
	for range m.writes {
		turns = append(turns, t.set())
	}
	return workload{conns: m.conns, inFlight: m.inFlight, plan: func(conn, i int) (*form, int) {
		return turns[uint32(conn+i)%uint32(len(turns))], scatter(conn, i, n)
	}}
}

func (m mix) String() string {
	switch {
	case m.writes == 0:
		return "getData"
	case m.reads == 0:
		return "setData"
	default:
		return fmt.Sprintf("%d reads to a write", m.reads/m.writes)
	}
}

// on measures the mix on a tree of so many znodes.
func (m mix) on(t tree, znodes int) measure {
	return func(c *cluster) ([]figure, error) {
		n := max(c.sized(znodes), hotZnodes)
		if err := c.grow(t, n); err != nil {
			return nil, err
		}
		return c.rate(sprintf("%v, %d znodes of %d bytes", m, n, t.valueSize), m.over(t, n))
	}
}

// repeat returns the usual workload, which sends one form to random znodes of the hot tree.
func repeat(f *form) workload {
	return workload{conns: 16, inFlight: 64, plan: func(conn, i int) (*form, int) { return f, scatter(conn, i, hotZnodes) }}
}

func measureMulti(c *cluster) ([]figure, error) {
	if err := c.grow(hot, hotZnodes); err != nil {
		return nil, err
	}
	return c.rate("multi of a create, a setData and a delete", repeat(hot.multi()))
}

func measureGetChildren(c *cluster) ([]figure, error) {
	w, err := c.listings()
	if err != nil {
		return nil, err
	}
	return c.rate(fmt.Sprintf("getChildren of %d", hotZnodes), w)
}

func (c *cluster) listings() (workload, error) {
	if err := c.grow(hot, hotZnodes); err != nil {
		return workload{}, err
	}
	f, err := hot.listing(c.addrs()[0], hotZnodes)
	return repeat(f), err
}

// churn has each connection create a znode of its own, and delete it.
func churn() workload {
	turns := [2]*form{flat.create(wire.Persistent), flat.delete()}
	return workload{conns: 16, inFlight: 64, plan: func(conn, i int) (*form, int) { return turns[i%2], conn<<27 + i/2 }}
}

func measureCreateDelete(c *cluster) ([]figure, error) {
	if err := c.serve(); err != nil {
		return nil, err
	}
	if err := flat.makeParents(c.addrs()[0], 0); err != nil {
		return nil, err
	}
	return c.rate("create and delete, each counted", churn())
}

// heat creates the hot tree. It puts new JVMs under load, so that they compile the code for every kind of request.
func (c *cluster) heat() error {
	if err := c.grow(hot, hotZnodes); err != nil || c.warm || c.kind == harness.ZabKeeper {
		return err
	}
	c.warm = true
	mixes := []mix{writing, mostly, lockstep}
	for _, m := range mixes {
		if err := m.over(hot, hotZnodes).runFor(c.addrs(), c.warmUp*time.Duration(min(len(c.servers), 2))/time.Duration(len(mixes))); err != nil {
			return err
		}
	}
	return c.synchronize()
}

// runUp returns how long a row's load runs before it is measured. Only a JVM has code to compile in that time.
func (c *cluster) runUp() time.Duration {
	if c.kind == harness.ZabKeeper {
		return min(c.warmUp/6, time.Second)
	}
	return c.warmUp / 6
}

// sustain runs a workload on warm servers. It returns the number of replies and the cost during the measured time.
func (c *cluster) sustain(w workload) (ops int, k cost, err error) {
	if err := c.heat(); err != nil {
		return 0, k, err
	}
	l, err := w.start(c.addrs())
	if err != nil {
		return 0, k, err
	}
	defer l.stop()
	if err := l.wait(c.runUp()); err != nil {
		return 0, k, err
	}
	k, err = c.meter("", func() error {
		before := l.answered()
		err := l.wait(c.duration)
		ops = l.answered() - before
		return err
	})
	if err == nil && ops == 0 {
		err = fmt.Errorf("no reply in %v", c.duration)
	}
	return ops, k, err
}

func (c *cluster) rate(name string, w workload) ([]figure, error) {
	ops, k, err := c.sustain(w)
	return []figure{k.rate(fmt.Sprintf("%s, %dx%d", name, w.conns, w.inFlight), ops)}, err
}

// measureLoneWriter times from each reply to the next, which is one write's round trip.
func measureLoneWriter(c *cluster) ([]figure, error) {
	trips, last := make([]time.Duration, 0, 1<<20), time.Now()
	w := mix{conns: 1, inFlight: 1, writes: 1}.over(hot, hotZnodes)
	w.onReply = func(int, int) {
		now := time.Now()
		trips, last = append(trips, now.Sub(last)), now
	}
	ops, k, err := c.sustain(w)
	if err != nil {
		return nil, err
	}
	f := millis("one client, one write at a time: median", median(trips[len(trips)-ops:]))
	f.cpu = k.cpuEach(ops)
	return []figure{f}, nil
}
