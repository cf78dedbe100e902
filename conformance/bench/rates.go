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
	singly, varied  bool
}

func (m mix) over(t tree, n int) workload {
	get, sets := t.get(false), []*form{t.set()}
	if m.varied {
		get, sets = t.varied()
	}
	return workload{conns: m.conns, inFlight: m.inFlight, singly: m.singly, plan: func(conn, i int) (*form, int) {
		if uint32(conn+i)%uint32(m.reads+m.writes) < uint32(m.reads) {
			return get, scatter(conn, i, n)
		}
		return sets[scatter(conn+m.conns, i, len(sets))], scatter(conn, i, n)
	}}
}

// overLarge returns the mix on the large tree, to which alone -vary applies.
func (c *cluster) overLarge(m mix, n int) workload {
	m.varied = c.vary
	return m.over(large, n)
}

func (m mix) String() string {
	switch {
	case m.singly:
		m.singly = false
		return m.String() + " with a write call for each"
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

// begin starts a workload on warm servers, and returns after its run-up. The caller must stop the load.
func (c *cluster) begin(w workload) (*load, error) {
	if err := c.heat(); err != nil {
		return nil, err
	}
	w.singly = w.singly || c.singly
	l, err := w.start(c.addrs())
	if err != nil {
		return nil, err
	}
	if err := l.wait(c.runUp()); err != nil {
		l.stop()
		return nil, err
	}
	return l, nil
}

// sustain runs a workload. It returns the number of replies and the cost during the measured time.
func (c *cluster) sustain(w workload) (ops int, k cost, err error) {
	l, err := c.begin(w)
	if err != nil {
		return 0, k, err
	}
	defer l.stop()
	return c.count(l, func() error { return l.wait(c.duration) })
}

// count returns the number of a load's replies, and the cost, until wait returns.
func (c *cluster) count(l *load, wait func() error) (ops int, k cost, err error) {
	k, err = c.meter("", func() error {
		before := l.answered()
		err := wait()
		ops = l.answered() - before
		return err
	})
	if err == nil && ops == 0 {
		err = fmt.Errorf("no reply in %v", k.elapsed)
	}
	return ops, k, err
}

func (c *cluster) rate(name string, w workload) ([]figure, error) {
	ops, k, err := c.sustain(w)
	return []figure{k.rate(fmt.Sprintf("%s, %dx%d", name, w.conns, w.inFlight), ops)}, err
}

func measureLoneWriter(c *cluster) ([]figure, error) {
	f, err := c.loneWriter("one client, one write at a time: median", c.servers[0])
	return []figure{f}, err
}

// measureLoneWriters puts the client on a follower, and then on the leader, which saves its writes two hops.
func measureLoneWriters(c *cluster) ([]figure, error) {
	if err := c.heat(); err != nil {
		return nil, err
	}
	leader, err := c.servers.Leader()
	if err != nil {
		return nil, err
	}
	far, err := c.loneWriter("one client of a follower, one write at a time: median", c.servers.Without(leader)[0])
	if err != nil {
		return nil, err
	}
	near, err := c.loneWriter("the same of the leader", leader)
	return []figure{far, near}, err
}

// loneWriter times from each reply to the next, which is one write's round trip.
func (c *cluster) loneWriter(name string, s *harness.Server) (figure, error) {
	trips, last := make([]time.Duration, 0, 1<<20), time.Now()
	w := mix{conns: 1, inFlight: 1, writes: 1}.over(hot, hotZnodes)
	w.addr, w.onReply = s.Addr, func(int, int) {
		now := time.Now()
		trips, last = append(trips, now.Sub(last)), now
	}
	ops, k, err := c.sustain(w)
	if err != nil {
		return figure{}, err
	}
	f := millis(name, median(trips[len(trips)-ops:]))
	f.cpu = k.cpuEach(ops)
	return f, nil
}
