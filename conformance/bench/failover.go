package main

import (
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

const (
	failovers = 5

	// retryPause keeps the client from taking a core away from the election.
	retryPause = time.Millisecond
	// tryLimit ends a try that a server leaves unanswered while it changes its role.
	tryLimit = time.Second
)

// A loss is a way to lose the leader.
type loss struct {
	name   string
	signal syscall.Signal
}

var (
	sigkill = loss{"kill -9", syscall.SIGKILL}
	sigterm = loss{"SIGTERM", syscall.SIGTERM}
)

// measure times from the signal that hits the leader to the first write that a new leader acknowledges to an existing
// session. The first election is not counted. Each restarted server runs under load before the next failover.
func (l loss) measure(c *cluster) ([]figure, error) {
	if err := c.heat(); err != nil {
		return nil, err
	}
	var times []time.Duration
	for range 1 + c.shrunk(failovers) {
		took, err := c.failOver(l.signal)
		if err != nil {
			return nil, err
		}
		times = append(times, took)
		if err := lockstep.over(hot, hotZnodes).runFor(c.addrs(), c.runUp()*2/3); err != nil {
			return nil, err
		}
		if err := c.synchronize(); err != nil {
			return nil, err
		}
	}
	times = times[1:]
	return []figure{
		millis(fmt.Sprintf("%s of the leader to the next write: median of %d", l.name, len(times)), median(times)),
		millis("the slowest of them", slices.Max(times)),
	}, nil
}

// failOver times one loss of the leader, and then starts that server again.
func (c *cluster) failOver(signal syscall.Signal) (time.Duration, error) {
	leader, err := c.servers.Leader()
	if err != nil {
		return 0, err
	}
	survivors := slices.DeleteFunc(c.addrs(), func(addr string) bool { return addr == leader.Addr })
	session := wire.Hello{Timeout: sessionTimeout}
	before, err := writeOnce(leader.Addr, &session)
	if err != nil || before.Err != wire.OK {
		return 0, errors.Join(err, fmt.Errorf("the write before the signal gave %v", before))
	}

	began := time.Now()
	if err := syscall.Kill(leader.Pid(), signal); err != nil {
		return 0, err
	}
	var after wire.Reply
	// The old leader may still commit a write before the signal takes effect.
	for try := 0; after.Err == wire.OK && after.Zxid>>32 <= before.Zxid>>32; try++ {
		if time.Since(began) > harness.Patience {
			return 0, errors.Join(err, errors.New("no new leader acknowledges a write"))
		}
		if try > 0 {
			time.Sleep(retryPause)
		}
		after, err = writeOnce(survivors[try%len(survivors)], &session)
	}
	took := time.Since(began)
	if after.Err != wire.OK || after.Stat.Version <= before.Stat.Version {
		return 0, fmt.Errorf("the write before the signal gave %v, and the one after it %v", before, after)
	}
	if _, err := leader.Wait(); err != nil {
		return 0, err
	}
	return took, c.serve()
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
	replies, err := conn.Do(hot.setZnode(0))
	if err != nil {
		return wire.Reply{}, err
	}
	session.LastZxid = replies[0].Zxid
	return replies[0], nil
}
