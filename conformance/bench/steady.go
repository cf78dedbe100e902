package main

import (
	"errors"
	"time"
)

const (
	steadyRate      = 5000
	steadySnapshots = 3

	// settling is the time that a paced load runs before anything is measured.
	settling = 500 * time.Millisecond
)

// measureSteady runs the steady load through snapshots that the server takes by itself, and for a while after each.
// The load alone would need minutes to make one due, so one more client writes until it begins. No sample of that
// time counts.
func measureSteady(c *cluster) ([]figure, error) {
	n := c.sized(steadyZnodes)
	if err := c.grow(large, n); err != nil {
		return nil, err
	}
	if err := errors.Join(c.heat(), c.prepareToProvoke(), c.rest()); err != nil {
		return nil, err
	}
	var snapshots []span
	var samples [][]sample
	// If the machine pauses, the generator is late too, and no server's tail can be shorter than that.
	sends := make([]sample, 0, 60*steadyRate)
	w := c.overLarge(mix{conns: 16, reads: 1, writes: 1}, n)
	w.onSend = func(s sample) { sends = append(sends, s) }
	if _, err := c.meter("", func() (err error) {
		samples, err = w.pace(c.addrs()[0], time.Second/steadyRate, func() (err error) {
			time.Sleep(settling)
			snapshots, err = c.awaitSnapshots(c.shrunk(steadySnapshots))
			return err
		})
		return err
	}); err != nil {
		return nil, err
	}

	var during, after, late []time.Duration
	var snapshotting time.Duration
	for _, s := range snapshots {
		during, after = append(during, s.waits(samples...)...), append(after, span{s.to, s.to.Add(c.duration)}.waits(samples...)...)
		late, snapshotting = append(late, s.waits(sends)...), snapshotting+s.length()
	}
	if len(during) == 0 {
		return nil, errors.New("no request was due during a snapshot")
	}
	return []figure{
		millis(sprintf("%d/s, half writes, due while %d znodes are being snapshotted: p99", steadyRate, n), quantile(during, 990)),
		millis("the same: p99.9", quantile(during, 999)),
		millis("between snapshots: p99", quantile(after, 990)),
		millis("the same: p99.9", quantile(after, 999)),
		remark("the generator's own delay in sending during snapshots: p99; p99.9", "%v; %v",
			quantile(late, 990).Round(10*time.Microsecond), quantile(late, 999).Round(10*time.Microsecond)),
		remark("samples", "%d in %d snapshots of %.2f s in all, and %d between", len(during), len(snapshots), snapshotting.Seconds(), len(after)),
	}, nil
}

// awaitSnapshots provokes snapshots, and waits for -duration after each.
func (c *cluster) awaitSnapshots(count int) (snapshots []span, err error) {
	for range count {
		s, err := c.provoked(gentle)
		if err != nil {
			return nil, err
		}
		snapshots = append(snapshots, s)
		time.Sleep(c.duration)
	}
	return snapshots, nil
}
