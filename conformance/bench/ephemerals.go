package main

import (
	"time"

	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

const (
	closes = 3
	// aftermath is how long the work of closing a session may still delay other clients after the close is answered.
	aftermath = 500 * time.Millisecond
)

func measureCloseOfSiblings(c *cluster) ([]figure, error) {
	return c.measureClose("under one parent", flat, 0)
}

func measureCloseOfLocks(c *cluster) ([]figure, error) {
	return c.measureClose("under a parent each", tree{flat.path + "/holder", flat.valueSize}, c.sized(ephemeralCount))
}

// measureClose has one client read and another write, each every millisecond, while a third client closes its session.
// That session's ephemerals are the znodes of t. They lie beside or below the flat tree, whose size is given by
// persistent.
func (c *cluster) measureClose(where string, t tree, persistent int) ([]figure, error) {
	n := c.sized(ephemeralCount)
	if err := c.heat(); err != nil {
		return nil, err
	}
	if err := c.grow(flat, persistent); err != nil {
		return nil, err
	}
	var reads, writes, closings []time.Duration
	for range c.shrunk(closes) {
		samples, closing, err := c.closeSession(t, n)
		if err != nil {
			return nil, err
		}
		if err := hasDescendants(c.addrs()[0], flat.root(), persistent); err != nil {
			return nil, err
		}
		closings = append(closings, closing.length())
		closing.from, closing.to = closing.from.Add(-time.Millisecond), closing.to.Add(aftermath)
		reads, writes = append(reads, quantile(closing.waits(samples[0]), 1000)), append(writes, quantile(closing.waits(samples[1]), 1000))
	}
	return []figure{
		millis(sprintf("longest wait of a read while a session with %d ephemerals %s closes: median of %d", n, where, len(reads)), median(reads)),
		millis("the same of a write", median(writes)),
		millis("the close itself", median(closings)),
	}, nil
}

// closeSession opens a session with n ephemerals and closes it. It returns the samples of the reader and the writer.
func (c *cluster) closeSession(t tree, n int) (samples [][]sample, closing span, err error) {
	create := t.create(wire.Ephemeral)
	owner, err := workload{conns: 1, inFlight: 512, total: n, plan: func(_, i int) (*form, int) { return create, i }}.start(c.addrs())
	if err != nil {
		return nil, closing, err
	}
	defer owner.stop()
	if err := owner.finish(); err != nil {
		return nil, closing, err
	}
	if err := c.expect("ephemerals_count", n); err != nil {
		return nil, closing, err
	}

	forms := []*form{hot.get(false), hot.set()}
	others := workload{conns: 2, plan: func(conn, i int) (*form, int) { return forms[conn], scatter(conn, i, hotZnodes) }}
	_, err = c.meter("", func() (err error) {
		samples, err = others.pace(c.addrs()[0], time.Millisecond/2, func() error {
			time.Sleep(2 * settling) // Let the snapshot finish that the creates have started.
			closing.from = time.Now()
			_, err := succeed(owner.pipes[0].conn, wire.Req(wire.OpCloseSession))
			closing.to = time.Now()
			time.Sleep(aftermath)
			return err
		})
		return err
	})
	return samples, closing, err
}
