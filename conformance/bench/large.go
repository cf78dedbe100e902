package main

import (
	"errors"
	"time"
)

// This file measures rates on the large tree. There a snapshot costs much and comes seldom, so a short sample says
// little unless it is known where the snapshots lie.

// atRest measures a mix of reads on servers that have finished their snapshots.
func (m mix) atRest(c *cluster) ([]figure, error) {
	n := c.sized(largeZnodes)
	if err := c.grow(large, n); err != nil {
		return nil, err
	}
	if err := errors.Join(c.heat(), c.rest()); err != nil {
		return nil, err
	}
	return c.rate(sprintf("%v, %d znodes", m, n), c.overLarge(m, n))
}

// fromSnapshot starts a mix, and calls measure when the first server has just begun a snapshot under that load.
func (c *cluster) fromSnapshot(m mix, n int, measure func(*load, *snapshotWatch) error) error {
	if err := c.grow(large, n); err != nil {
		return err
	}
	if err := c.prepareToProvoke(); err != nil {
		return err
	}
	l, err := c.begin(c.overLarge(m, n))
	if err != nil {
		return err
	}
	defer l.stop()
	w, err := c.watchSnapshots()
	if err != nil {
		return err
	}
	defer w.close()
	if err := c.provoke(w, hurried); err != nil {
		return err
	}
	return measure(l, w)
}

// aroundSnapshot measures a mix whose few writes would take minutes from one snapshot to the next. Its rate over that
// time lies between the two figures.
func (m mix) aroundSnapshot(c *cluster) (figures []figure, err error) {
	n := c.sized(largeZnodes)
	err = c.fromSnapshot(m, n, func(l *load, w *snapshotWatch) error {
		ops, k, err := c.count(l, func() error {
			_, err := await(w.ended, l)
			return errors.Join(err, l.wait(100*time.Millisecond)) // The snapshot of a shrunken tree may be over already.
		})
		if err != nil {
			return err
		}
		during := k.rate(sprintf("%v, %d znodes, %dx%d, during a snapshot", m, n, m.conns, m.inFlight), ops)
		ops, k, err = c.count(l, func() error { return l.wait(c.duration) })
		figures = []figure{during, k.rate("the same after it", ops)}
		return err
	})
	return figures, err
}

// A cycleRun is a stretch of pipelined writes from the beginning of one snapshot to the beginning of a later one.
type cycleRun struct {
	cost
	writes, cycles int
	lastSnapshot   string // The last that was finished.
}

// writeCycles writes to n znodes for whole cycles of the first server, and for at least the given time.
func (c *cluster) writeCycles(n int, least time.Duration) (run cycleRun, err error) {
	err = c.fromSnapshot(writing, n, func(l *load, w *snapshotWatch) (err error) {
		run.writes, run.cost, err = c.count(l, func() (err error) {
			for began := time.Now(); err == nil && (run.cycles == 0 || time.Since(began) < least); run.cycles++ {
				run.lastSnapshot, err = await(w.began, l)
			}
			return err
		})
		return err
	})
	return run, err
}

func (run cycleRun) toDisk(servers int) figure {
	return bytesEach("bytes to a server's disk for each write", run.after.written-run.before.written, servers*run.writes)
}

func measureLargeWrites(c *cluster) ([]figure, error) {
	n := c.sized(largeZnodes)
	run, err := c.writeCycles(n, c.duration)
	return []figure{
		run.rate(sprintf("setData, %d znodes, %dx%d, over whole snapshot cycles", n, writing.conns, writing.inFlight), run.writes),
		run.toDisk(len(c.servers)),
		remark("cycles", "%d, of %d writes in %.1f s", run.cycles, run.writes, run.elapsed.Seconds()),
	}, err
}
