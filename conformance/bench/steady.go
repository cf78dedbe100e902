package main

import (
	"errors"
	"time"
)

const (
	steadyRate      = 5000
	steadySnapshots = 3

	// With the default snapCount, a snapshot begins 50,000 to 100,000 txns after the last one did.
	txnsWithoutSnapshot = 46_000
	// settling is the time at the start of a stretch during which no sample counts.
	settling = 500 * time.Millisecond
)

// measureSteady runs the steady load in stretches, each until the server has taken a snapshot by itself. Between
// stretches, a burst of writes brings the next snapshot closer, which saves most of the wait.
func measureSteady(c *cluster) ([]figure, error) {
	n := c.sized(steadyZnodes)
	if err := c.grow(large, n); err != nil {
		return nil, err
	}
	if err := c.heat(); err != nil {
		return nil, err
	}
	snapshots, err := watchSnapshots(filesOf(c.servers[0]))
	if err != nil {
		return nil, err
	}
	defer snapshots.close()
	if _, err := c.provoke(snapshots); err != nil {
		return nil, err
	}

	var during, all []time.Duration
	var snapshotting time.Duration
	w := mix{conns: 16, reads: 1, writes: 1}.over(large, n)
	burst := txnsWithoutSnapshot - provokeStep
	for range c.shrunk(steadySnapshots) {
		if err := c.write(burst); err != nil {
			return nil, err
		}
		var stretch, snapshot span
		var samples [][]sample
		if _, err := c.meter("", func() (err error) {
			samples, err = w.pace(c.addrs()[0], time.Second/steadyRate, func() (err error) {
				stretch.from = time.Now().Add(settling)
				snapshot, err = snapshots.next(stretch.from)
				return err
			})
			return err
		}); err != nil {
			return nil, err
		}
		stretch.to = snapshot.to
		during, all = append(during, snapshot.waits(samples...)...), append(all, stretch.waits(samples...)...)
		snapshotting += snapshot.length()
		burst = max(1, txnsWithoutSnapshot-int(snapshot.length().Seconds()*steadyRate/2))
	}
	if len(during) == 0 {
		return nil, errors.New("no request was due during a snapshot")
	}
	return []figure{
		millis(sprintf("%d/s, half writes, due while %d znodes are being snapshotted: p99", steadyRate, n), quantile(during, 990)),
		millis("the same: p99.9", quantile(during, 999)),
		millis("with the requests between snapshots: p99", quantile(all, 990)),
		millis("the same: p99.9", quantile(all, 999)),
		remark("samples", "%d of %d in %d snapshots, %.2f s in all", len(during), len(all), c.shrunk(steadySnapshots), snapshotting.Seconds()),
	}, nil
}
