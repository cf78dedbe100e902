package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

const (
	failovers = 7

	// retryPause keeps the client from taking a core away from the election.
	retryPause = time.Millisecond
	// tryLimit ends a try that a server leaves unanswered while it changes its role.
	tryLimit = time.Second
)

// measureFailover times from kill -9 of the leader to the next acknowledged write of a session that was on it.
// The first election is not counted, and each restarted server runs under load before the next.
func measureFailover(c *cluster, o options) ([]figure, error) {
	if err := c.start(); err != nil {
		return nil, err
	}
	if err := lockstep.populate(c.addrs()[0]); err != nil {
		return nil, err
	}
	var times []time.Duration
	for warmUp := o.warmUpFor(c.kind); len(times) <= failovers; warmUp = o.warmUpFor(c.kind) / 5 {
		if err := c.warm(warmUp); err != nil {
			return nil, err
		}
		took, err := c.failOver()
		if err != nil {
			return nil, fmt.Errorf("%s: %w", c.kind, err)
		}
		times = append(times, took)
	}
	times = times[1:]
	return []figure{
		{name: fmt.Sprint("kill -9 to next write, median of ", failovers), value: medianMillis(times), format: "%.1f ms"},
		{name: "the slowest of them", value: slices.Max(times).Seconds() * 1000, format: "%.1f ms"},
	}, nil
}

// warm runs a load, and returns when every server has applied all of it.
func (c *cluster) warm(d time.Duration) error {
	l, err := lockstep.start(c.addrs())
	if err != nil {
		return err
	}
	err = l.wait(d)
	l.stop()
	for _, addr := range c.addrs() {
		if err == nil {
			err = perform(addr) // Opening a session is a write.
		}
	}
	return err
}

// failOver times one death of the leader, and then starts that server again.
func (c *cluster) failOver() (time.Duration, error) {
	leader, err := c.servers.Leader()
	if err != nil {
		return 0, err
	}
	survivors := slices.DeleteFunc(c.addrs(), func(addr string) bool { return addr == leader.Addr })
	session := wire.Hello{Timeout: sessionTimeout}
	before, err := writeOnce(leader.Addr, &session)
	if err != nil {
		return 0, err
	}

	began := time.Now()
	leader.Kill()
	after, err := writeOnce(survivors[0], &session)
	for try := 1; err != nil && time.Since(began) < harness.Patience; try++ {
		time.Sleep(retryPause)
		after, err = writeOnce(survivors[try%len(survivors)], &session)
	}
	took := time.Since(began)
	if err != nil {
		return 0, err
	}
	if after.Err != wire.OK || before.Err != wire.OK || after.Zxid>>32 <= before.Zxid>>32 || after.Stat.Version <= before.Stat.Version {
		return 0, fmt.Errorf("the write before the kill gave %v, and the one after it %v", before, after)
	}
	return took, leader.Start(c.kind)
}

// writeOnce opens or resumes a session on a connection of its own, and writes.
func writeOnce(addr string, session *wire.Hello) (wire.Reply, error) {
	conn, err := wire.Dial(addr)
	if err != nil {
		return wire.Reply{}, err
	}
	defer conn.Close()
	defer time.AfterFunc(tryLimit, func() { _ = conn.Close() }).Stop()
	if err := conn.SendRaw(session.Frame()); err != nil {
		return wire.Reply{}, err
	}
	answer, err := conn.RecvHello()
	if err != nil {
		return wire.Reply{}, err
	}
	if answer.Session == 0 {
		return wire.Reply{Err: wire.SessionExpired}, nil
	}
	session.Session, session.Password = answer.Session, answer.Password
	replies, err := conn.Do(wire.SetData(nodePath(0), lockstep.value(0)))
	if err != nil {
		return wire.Reply{}, err
	}
	session.LastZxid = replies[0].Zxid
	return replies[0], nil
}
