package main

import (
	"time"

	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

const (
	closes = 3
	// aftermath is how long after a close is answered its work may still hold up others.
	aftermath = 500 * time.Millisecond
)

// measureClose has one client read and another write, each every millisecond, while a third's session closes.
func measureClose(c *cluster) ([]figure, error) {
	n := c.sized(ephemeralCount)
	if err := c.heat(); err != nil {
		return nil, err
	}
	if err := flat.makeParents(c.addrs()[0], n); err != nil {
		return nil, err
	}
	var reads, writes, closings []time.Duration
	for range c.shrunk(closes) {
		samples, closing, err := c.closeSession(n)
		if err != nil {
			return nil, err
		}
		closings = append(closings, closing.length())
		closing.from, closing.to = closing.from.Add(-time.Millisecond), closing.to.Add(aftermath)
		reads, writes = append(reads, quantile(closing.waits(samples[0]), 1000)), append(writes, quantile(closing.waits(samples[1]), 1000))
	}
	return []figure{
		millis(sprintf("longest wait of a read while a session with %d ephemerals under one parent closes: median of %d", n, len(reads)), median(reads)),
		millis("the same of a write", median(writes)),
		millis("the close itself", median(closings)),
	}, nil
}

// closeSession makes a session with n ephemerals and closes it. The samples are the reader's and the writer's.
func (c *cluster) closeSession(n int) (samples [][]sample, closing span, err error) {
	create := flat.create(wire.Ephemeral)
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
	if _, err := c.meter("", func() (err error) {
		samples, err = others.pace(c.addrs()[0], time.Millisecond/2, func() error {
			time.Sleep(2 * settling) // For the snapshot that the creates have begun.
			closing.from = time.Now()
			_, err := succeed(owner.pipes[0].conn, wire.Req(wire.OpCloseSession))
			closing.to = time.Now()
			time.Sleep(aftermath)
			return err
		})
		return err
	}); err != nil {
		return nil, closing, err
	}
	_, err = flat.listing(c.addrs()[0], 0)
	return samples, closing, err
}
