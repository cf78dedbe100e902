package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// restart times from the launch after a kill -9 to the first answer.
func (c *cluster) restart() (time.Duration, error) {
	c.kill()
	took, err := c.start(c.servers)
	if err != nil {
		return 0, err
	}
	return took, c.saveProfiles("")
}

func measureEmptyStart(c *cluster) ([]figure, error) {
	// The first start makes the files and fills the page cache.
	if err := c.serve(); err != nil {
		return nil, err
	}
	var times []time.Duration
	for range c.shrunk(5) {
		took, err := c.restart()
		if err != nil {
			return nil, err
		}
		times = append(times, took)
	}
	return []figure{millis(fmt.Sprint("start to first answer after kill -9, empty: median of ", len(times)), median(times))}, nil
}

// restartFrom starts a standalone server from the given snapshot and all the log after it. Later snapshots are
// removed, finished or not, so it can be repeated.
func (c *cluster) restartFrom(snapshot string, n int) (time.Duration, error) {
	c.kill()
	if err := c.removeSnapshotsAfter(snapshot); err != nil {
		return 0, err
	}
	took, err := c.restart()
	if err != nil {
		return 0, err
	}
	return took, holds(c.addrs()[0], n)
}

// restartAtBest restarts a server that has just taken a snapshot.
func (c *cluster) restartAtBest(n int) (time.Duration, error) {
	if err := c.snapshot(); err != nil {
		return 0, err
	}
	took, err := c.restart()
	if err != nil {
		return 0, err
	}
	return took, holds(c.addrs()[0], n)
}

// measureLargeStart kills the server at the worst moment, when writes to the whole tree have made a snapshot due.
func measureLargeStart(c *cluster) ([]figure, error) {
	n := c.sized(largeZnodes)
	run, err := c.writeCycles(n, 0)
	if err != nil {
		return nil, err
	}
	var times []time.Duration
	for range c.shrunk(3) {
		took, err := c.restartFrom(run.lastSnapshot, n)
		if err != nil {
			return nil, err
		}
		times = append(times, took)
	}
	replayed, err := c.txnsAfter(run.lastSnapshot)
	if err != nil {
		return nil, err
	}
	best, err := c.restartAtBest(n)
	return []figure{
		millis(sprintf("start to first answer after kill -9 as a snapshot becomes due, %d znodes: median of %d", n, len(times)), median(times)),
		remark("txns replayed", "%d", replayed),
		millis("the same just after a snapshot", best),
	}, err
}

func measureRestart(c *cluster) ([]figure, error) {
	n := c.sized(largeZnodes)
	if err := c.grow(large, n); err != nil {
		return nil, err
	}
	took, err := c.restartAtBest(n)
	if err != nil {
		return nil, err
	}
	u, err := c.usage()
	return []figure{
		microsEach("start to first answer after kill -9 just after a snapshot, per znode", took, n),
		bytesEach("resident memory then, per znode", u.resident, n),
	}, err
}

func measureCatchUp(c *cluster) ([]figure, error) {
	n := c.sized(largeZnodes)
	if err := c.grow(large, n); err != nil {
		return nil, err
	}
	if err := c.snapshot(); err != nil {
		return nil, err
	}
	files, err := c.snapshotFiles()
	if err != nil {
		return nil, err
	}
	k, err := c.catchUp(files[len(files)-1], func(addr string) error { return holds(addr, n) })
	return []figure{microsEach("an empty follower's start to first answer, per znode", k.elapsed, n)}, err
}

// catchUp starts two members of three from a snapshot, in place of this cluster's server. It starts the third with no
// data, meters it until its first answer, and then checks its tree.
func (c *cluster) catchUp(snapshot string, check func(addr string) error) (k cost, err error) {
	c.kill()
	// A catch-up must fit into initLimit, which has to grow with the tree.
	three, err := newCluster(c.options, 3, "initLimit=150")
	if err != nil {
		return k, err
	}
	defer func() { _ = three.close() }()
	three.side, three.row = c.side, c.row
	for _, s := range three.servers[:2] {
		if err := errors.Join(os.Mkdir(filesOf(s), 0o755), os.Link(snapshot, filepath.Join(filesOf(s), filepath.Base(snapshot)))); err != nil {
			return k, err
		}
	}
	if _, err := three.start(three.servers[:2]); err != nil {
		return k, err
	}
	if k, err = three.meter("", three.serve); err != nil {
		return k, err
	}
	return k, check(three.addrs()[2])
}
