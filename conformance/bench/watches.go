package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

// measureFanOut times rounds in which each of many sessions has a watch on one znode.
func measureFanOut(c *cluster) ([]figure, error) {
	if err := c.heat(); err != nil {
		return nil, err
	}
	var conns []*wire.Conn
	defer func() {
		for _, conn := range conns {
			_ = conn.Send(wire.Req(wire.OpCloseSession)) // Otherwise the sessions would expire during a later row.
		}
		for _, conn := range conns {
			_, _ = conn.Recv()
			_ = conn.Close()
		}
	}()
	for range 1 + c.sized(watcherCount) {
		conn, err := connect(c.addrs()[0])
		if err != nil {
			return nil, err
		}
		conns = append(conns, conn)
	}

	var times []time.Duration
	rounds := func(d time.Duration) error {
		times = nil
		for began := time.Now(); len(times) == 0 || time.Since(began) < d; {
			took, err := fanOut(conns[0], conns[1:])
			if err != nil {
				return err
			}
			times = append(times, took)
		}
		return nil
	}
	if err := rounds(c.runUp()); err != nil {
		return nil, err
	}
	_, err := c.meter("", func() error { return rounds(c.duration) })
	return []figure{millis(sprintf("one write to the last of %d watchers: median", len(conns)-1), median(times))}, err
}

// fanOut sets the watches, and times from the sending of a write until every event has been read.
func fanOut(writer *wire.Conn, watchers []*wire.Conn) (time.Duration, error) {
	path, event := fill(hot.path, 0), hot.changed()
	for _, conn := range watchers {
		if err := conn.Send(wire.Exists(path, true)); err != nil {
			return 0, err
		}
	}
	for _, conn := range watchers {
		if r, err := conn.Recv(); err != nil || r.Event != 0 || r.Err != wire.OK {
			return 0, errors.Join(err, fmt.Errorf("setting a watch gave %v", r))
		}
	}

	arrived, failures := make([]time.Time, len(watchers)), make([]error, len(watchers))
	size := bodyAt + len(event.head.bytes)
	frames := slices.Collect(slices.Chunk(make([]byte, len(watchers)*size), size))
	var ready, done sync.WaitGroup
	ready.Add(len(watchers))
	for i, conn := range watchers {
		done.Go(func() {
			ready.Done()
			_, failures[i] = io.ReadFull(conn.TCPConn, frames[i])
			arrived[i] = time.Now()
		})
	}
	ready.Wait()
	write := hot.setZnode(0)
	began := time.Now()
	if _, err := succeed(writer, write); err != nil {
		return 0, err
	}
	done.Wait()

	for i, frame := range frames {
		if failures[i] != nil || !new(pipe).accept(event, 0, frame) {
			return 0, errors.Join(failures[i], fmt.Errorf("wrong event: %x", frame))
		}
	}
	return slices.MaxFunc(arrived, time.Time.Compare).Sub(began), nil
}

// measureWatches has twenty sessions each watch every znode of a tree, and then writes each znode.
func measureWatches(c *cluster) ([]figure, error) {
	const sessions = 20
	znodes := c.sized(watchCount / sessions)
	n := znodes * sessions
	if err := c.grow(large, znodes); err != nil {
		return nil, err
	}
	if _, err := c.settle(); err != nil {
		return nil, err
	}
	inOrder := func(f *form) plan { return func(_, i int) (*form, int) { return f, i } }

	var watchers *load
	setting, err := c.meter("set", func() (err error) {
		if watchers, err = (workload{conns: sessions, inFlight: 64, total: n, plan: inOrder(large.get(true))}).start(c.addrs()); err != nil {
			return err
		}
		return watchers.finish()
	})
	if watchers != nil {
		defer watchers.stop()
	}
	if err != nil {
		return nil, err
	}
	if err := c.expect("watch_count", n); err != nil {
		return nil, err
	}
	firing, err := c.meter("fire", func() error {
		watchers.follow(large.changed(), znodes)
		if err := (workload{conns: 1, inFlight: 256, total: znodes, plan: inOrder(large.set())}).complete(c.addrs()); err != nil {
			return err
		}
		return watchers.finish()
	})
	return []figure{
		setting.timeEach("setting a watch", n),
		firing.timeEach("firing one", n),
		bytesEach("resident memory per watch", setting.grown(), n),
		remark("watches", "%d", n),
	}, errors.Join(err, c.expect("watch_count", 0))
}
