package main

import (
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

// This file has each server do ClickHouse's work in the way that ClickHouse would ask it to. The requests differ, so a
// figure counts pieces of work.

// A shard is the session of one ClickHouse, and the tables that it works on.
type shard struct {
	*dialog
	tables []*replicatedTable
}

func measureClickHouseWork(c *cluster) ([]figure, error) {
	tree := newClickHouseTree(c.sized(largeZnodes))
	inserts := tree.znodes/tree.tables/len(insert) + 1
	tree.znodes = tree.tables * (len(skeleton) + inserts*len(insert))
	if err := c.serve(); err != nil {
		return nil, err
	}
	if err := c.purging(func() error { return tree.create(c.addrs()[0]) }); err != nil {
		return nil, err
	}
	if err := errors.Join(c.heat(), c.prepareToProvoke(), c.rest()); err != nil {
		return nil, err
	}

	// The scans come first, while the tree is known. The end of a load leaves some inserts half done.
	l, err := startShards(c.addrs()[0], tree, inserts, shard.scanning)
	if err != nil {
		return nil, err
	}
	defer l.stop()
	if err := l.wait(c.runUp()); err != nil {
		return nil, err
	}
	var scans int
	k, err := c.meter("scans", func() error { // The name keeps the inserts' profile from replacing this one.
		before := l.answered()
		err := l.wait(c.duration)
		scans = l.answered() - before
		return err
	})
	if err != nil {
		return nil, err
	}
	l.stop()
	scanRate := k.rate(sprintf("ClickHouse's cleanup lists a table's %d blocks and reads their Stats", inserts), scans)

	if l, err = startShards(c.addrs()[0], tree, inserts, shard.inserting); err != nil {
		return nil, err
	}
	defer l.stop()
	done, k, err := c.countCycles(l)
	name := sprintf("ClickHouse's inserts on two replicas, %d tables, %d znodes, over whole snapshot cycles", tree.tables, tree.znodes)
	return []figure{k.rate(name, done), scanRate}, err
}

// countCycles counts a load's work from the beginning of one snapshot to the beginning of a later one.
func (c *cluster) countCycles(l *load) (done int, k cost, err error) {
	if err := l.wait(3 * c.runUp()); err != nil { // A JVM has not run a multi yet.
		return 0, k, err
	}
	w, err := c.watchSnapshots()
	if err != nil {
		return 0, k, err
	}
	defer w.close()
	if err := c.provoke(w, hurried); err != nil {
		return 0, k, err
	}
	return c.count(l, func() (err error) {
		for began := time.Now(); err == nil && time.Since(began) < c.duration; {
			_, err = await(w.began, l)
		}
		return err
	})
}

// startShards divides the tables among sessions, and starts the work of each. The caller must stop the load.
func startShards(addr string, tree clickHouseTree, inserts int, work func(shard) error) (*load, error) {
	l := &load{failed: make(chan error, 1)}
	var shards []shard
	for first := range sweepConns {
		d, err := openDialog(addr)
		extended := false
		if err == nil {
			l.pipes = append(l.pipes, d.pipe)
			extended, err = d.discover()
		}
		if err != nil {
			l.stop()
			return nil, err
		}
		s := shard{dialog: d}
		for number := first; number < tree.tables; number += sweepConns {
			s.tables = append(s.tables, newReplicatedTable(tree, number, inserts, extended))
		}
		shards = append(shards, s)
	}
	for _, s := range shards {
		l.running.Go(func() { l.report(work(s)) })
	}
	return l, nil
}

// discover asks as ClickHouse does, and reports whether the server has the extensions.
func (d *dialog) discover() (bool, error) {
	d.sent, d.due = 1, 1
	replies, err := d.conn.Do(wire.Discover())
	return at(replies, 0).Err == wire.OK, errors.Join(err, d.conn.SetDeadline(time.Time{}))
}

// scanning scans one table after another until the connection is closed.
func (s shard) scanning() error {
	var rounds [][2][]call
	for _, t := range s.tables {
		list, stats := t.scan()
		rounds = append(rounds, [2][]call{list, stats})
	}
	for i := 0; ; i++ {
		for _, calls := range rounds[i%len(rounds)] {
			if err := s.exchange(calls); err != nil {
				return err
			}
		}
		s.answered.Add(1)
	}
}

// inserting inserts into all tables at once until the connection is closed.
func (s shard) inserting() error {
	for _, t := range s.tables {
		var calls []call
		for _, req := range t.prepare() {
			calls = append(calls, decoded(req, func(wire.Reply) bool { return true }))
		}
		if err := s.exchange(calls); err != nil {
			return err
		}
	}
	for {
		if err := s.insertOnce(); err != nil {
			return err
		}
		// The watch on a table's log fires when the oldest entry is removed, and is set again during the next insert.
		if done := s.answered.Add(int64(len(s.tables))); int64(s.events) != done {
			return fmt.Errorf("%d watch events have come for %d inserts", s.events, done)
		}
	}
}

// insertOnce takes the tables through an insert side by side, so that each has one request in flight.
func (s shard) insertOnce() error {
	steps := make([]func() (call, bool), len(s.tables))
	for i, t := range s.tables {
		next, stop := iter.Pull(t.insert)
		defer stop()
		steps[i] = next
	}
	for {
		var calls []call
		for _, next := range steps {
			if c, more := next(); more {
				calls = append(calls, c)
			}
		}
		if len(calls) == 0 {
			return nil
		}
		if err := s.exchange(calls); err != nil {
			return err
		}
	}
}
