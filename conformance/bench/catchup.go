package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/prometheus/procfs"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

// This file measures how a follower of a large tree catches up, while the other two take all the writes that they can.

// measureShortAbsence has the follower miss a few seconds of writes.
func measureShortAbsence(c *cluster) ([]figure, error) { return c.absence(0.25) }

// measureLongAbsence has it miss more than the tree weighs, so that it needs a SNAP.
func measureLongAbsence(c *cluster) ([]figure, error) { return c.absence(1.5) }

// absence kills a follower, and starts it again after so many writes for each znode.
func (c *cluster) absence(writesEach float64) ([]figure, error) {
	n := c.sized(largeZnodes)
	if err := c.grow(large, n); err != nil {
		return nil, err
	}
	leader, err := c.servers.Leader()
	if err != nil {
		return nil, err
	}
	followers := c.servers.Without(leader)
	learner := followers[0]
	l, err := writing.over(large, n).start([]string{leader.Addr, followers[1].Addr})
	if err != nil {
		return nil, err
	}
	defer l.stop()
	if err := l.wait(c.duration); err != nil {
		return nil, err
	}
	learnerBefore, _, err := memoryOf(learner)
	if err != nil {
		return nil, err
	}
	learner.Kill()
	killed := time.Now()
	if err := l.awaitReplies(int(writesEach * float64(n))); err != nil {
		return nil, err
	}
	away, logged, before := time.Since(killed), len(leader.Log()), l.answered()
	var took time.Duration
	leaderBefore, leaderPeak, err := watchMemory(leader, func() (err error) {
		took, err = c.start(harness.Ensemble{learner})
		return err
	})
	if err != nil {
		return nil, err
	}
	writes := l.answered() - before
	_, learnerPeak, err := memoryOf(learner)
	// A learner that serves can still be dropped for what it has yet to store.
	if err := errors.Join(err, l.wait(c.duration)); err != nil {
		return nil, err
	}
	log := leader.Log()[logged:]
	return []figure{
		{name: "times that the follower was dropped", value: float64(strings.Count(log, "lost a learner")), unit: " times"},
		peakAgainst("its peak resident memory, against before", learnerPeak, learnerBefore),
		peakAgainst("the leader's, against before", leaderPeak, leaderBefore),
		millis("its start to its first answer", took),
		remark("synchronized by", "%s", synchronizations(log)),
		remark("writes", "%d in %.1f s of absence, then %d a second", int(writesEach*float64(n)), away.Seconds(), int(float64(writes)/took.Seconds())),
	}, holds(learner.Addr, n)
}

// awaitReplies waits for so many more.
func (l *load) awaitReplies(n int) error {
	for goal, began := l.answered()+n, time.Now(); l.answered() < goal; {
		if err := l.wait(10 * time.Millisecond); err != nil {
			return err
		}
		if time.Since(began) > patience {
			return fmt.Errorf("%d replies have not come in %v", n, patience)
		}
	}
	return nil
}

func memoryOf(s *harness.Server) (resident, peak int, err error) {
	proc, err := procfs.NewProc(s.Pid())
	if err != nil {
		return 0, 0, err
	}
	status, err := proc.NewStatus()
	return int(status.VmRSS), int(status.VmHWM), err
}

// watchMemory takes samples while work runs, since the kernel's peak is that of the process's whole life.
func watchMemory(s *harness.Server, work func() error) (before, peak int, err error) {
	if before, _, err = memoryOf(s); err != nil {
		return 0, 0, err
	}
	done := make(chan error, 1)
	go func() { done <- work() }()
	for peak = before; ; {
		select {
		case failed := <-done:
			return before, peak, errors.Join(failed, err)
		case <-time.After(10 * time.Millisecond):
			resident, _, failed := memoryOf(s)
			peak, err = max(peak, resident), cmp.Or(err, failed)
		}
	}
}

func peakAgainst(name string, peak, before int) figure {
	ratio := float64(peak) / float64(before)
	return figure{name: name, value: ratio, unit: " times", text: sprintf("%.2f times (%d against %d MiB)", ratio, peak>>20, before>>20)}
}

// synchronizations lists what a leader's log says that it has sent to learners.
func synchronizations(log string) string {
	var ways []string
	for line := range strings.Lines(log) {
		var entry struct {
			Message, By string
			FromLog     bool `json:"from_log"`
		}
		switch err := json.Unmarshal([]byte(line), &entry); {
		case err != nil: // The log was cut in the middle of this line.
		case entry.FromLog:
			ways = append(ways, entry.By+" from the log")
		case entry.By != "":
			ways = append(ways, entry.By)
		case strings.Contains(entry.Message, "what was written while it synchronized"):
			ways = append(ways, "the log")
		}
	}
	return strings.Join(ways, ", then ")
}
