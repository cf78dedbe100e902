package main

import (
	"errors"
	"fmt"
	"path"

	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

func measureCreate(c *cluster) ([]figure, error) {
	n := c.sized(largeZnodes)
	if err := c.serve(); err != nil {
		return nil, err
	}
	k, err := c.meter("", func() error { return c.purging(func() error { return c.grow(large, n) }) })
	if err != nil {
		return nil, err
	}
	return []figure{
		k.timeEach("creating a znode", n),
		bytesEach("resident memory just after, per znode", k.grown(), n),
		remark("znodes", "%d", n),
	}, holds(c.addrs()[0], n)
}

func measureGet(c *cluster) ([]figure, error) {
	n := c.sized(largeZnodes)
	if err := c.grow(large, n); err != nil {
		return nil, err
	}
	if err := c.rest(); err != nil {
		return nil, err
	}
	ops, k, err := c.sustain(c.overLarge(reading, n))
	return []figure{k.timeEach("getData of any znode", ops)}, err
}

// measureCycle writes to the tree from one snapshot to the next. That takes long, so the same writes also serve
// for the restart at the worst moment.
func measureCycle(c *cluster) ([]figure, error) {
	n := c.sized(largeZnodes)
	run, err := c.writeCycles(n, c.duration)
	if err != nil {
		return nil, err
	}
	took, err := c.restartFrom(run.lastSnapshot, n)
	return []figure{
		run.rate("setData of any znode, over whole snapshot cycles", run.writes),
		bytesEach("resident memory then, per znode", run.after.resident, n),
		microsEach("start to first answer after kill -9 as a snapshot becomes due, per znode", took, n),
		run.toDisk(1),
	}, err
}

func measureSnapshot(c *cluster) ([]figure, error) {
	n := c.sized(largeZnodes)
	if err := c.grow(large, n); err != nil {
		return nil, err
	}
	if err := c.rest(); err != nil {
		return nil, err
	}
	var snapshot span
	_, err := c.meter("", func() (err error) {
		snapshot, err = c.newSnapshot()
		return err
	})
	return []figure{microsEach("an idle server's snapshot, per znode", snapshot.length(), n)}, err
}

// measureChildren creates, reads, lists and deletes the children of one parent.
func measureChildren(c *cluster) ([]figure, error) {
	n := c.sized(childCount)
	if err := c.serve(); err != nil {
		return nil, err
	}
	creating, err := c.meter("create", func() error { return c.grow(flat, n) })
	if err != nil {
		return nil, err
	}
	gets, getting, err := c.sustain(reading.over(flat, n))
	if err != nil {
		return nil, err
	}
	if _, err := flat.listing(c.addrs()[0], n); err != nil {
		return nil, err
	}
	const listings = 10
	listing, err := c.meter("list", func() error { return c.list(listings, n) })
	if err != nil {
		return nil, err
	}
	deleting, err := c.meter("delete", func() error { return sweep(flat.delete(), n).complete(c.addrs()) })
	return []figure{
		creating.timeEach("creating a child", n),
		getting.timeEach("getData of any child", gets),
		listing.timeEach("getChildren, per child", listings*n),
		deleting.timeEach("deleting a child", n),
		bytesEach("resident memory per child", creating.grown(), n),
		remark("children", "%d", n),
	}, err
}

// list reads the given number of listings of the flat tree. Decoding them would take longer than the server needs to
// send them, so only their size is checked.
func (c *cluster) list(times, children int) error {
	conn, err := connect(c.addrs()[0])
	if err != nil {
		return err
	}
	defer conn.Close()
	want := bodyAt + children*(4+len(path.Base(flat.path)))
	for range times {
		if err := conn.Send(wire.Req(wire.OpGetChildren, flat.root(), false)); err != nil {
			return err
		}
		if reply, err := conn.RecvFrame(); err != nil || len(reply) != want {
			return errors.Join(err, fmt.Errorf("a listing has %d bytes, not %d", len(reply), want))
		}
	}
	return nil
}
