package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

// A trial is one run, and what it has counted.
type trial struct {
	options
	members harness.Ensemble
	out     io.Writer
	began   time.Time

	writes, reads, lost, pauses, closes atomic.Int64
	longestWait, longestPause           maximum

	// These come from the members' logs.
	logRead                       []int // how many bytes of each
	epoch                         int64
	elections, rejoins, snapshots int
}

// A maximum is the longest duration since it was last taken.
type maximum struct {
	mu      sync.Mutex
	longest time.Duration
}

func (m *maximum) add(d time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.longest = max(m.longest, d)
}

func (m *maximum) take() time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	longest := m.longest
	m.longest = 0
	return longest.Round(time.Millisecond)
}

func newTrial(o options, members harness.Ensemble, out io.Writer) (*trial, error) {
	t := &trial{options: o, members: members, out: io.Discard, began: time.Now(), logRead: make([]int, len(members))}
	// The start has an election, which does not count.
	err := harness.Poll(func() error {
		for _, s := range members {
			if !strings.Contains(s.Log(), `"serving"`) {
				return fmt.Errorf("member %d has not logged that it serves", s.ID)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	err = t.readLogs()
	t.out, t.elections, t.rejoins = out, 0, 0
	return t, err
}

func (t *trial) printf(format string, args ...any) {
	fmt.Fprintf(t.out, "%8v  %s\n", time.Since(t.began).Round(time.Second), fmt.Sprintf(format, args...))
}

// runLoad runs the clients and the disturbances until the time is up or one of them fails.
func (t *trial) runLoad() error {
	t.began = time.Now()
	timed, stop := context.WithTimeout(context.Background(), t.time)
	defer stop()
	ctx, fail := context.WithCancelCause(timed)
	defer fail(nil)
	var running sync.WaitGroup
	repeat := func(rest time.Duration, step func(turn int) error) {
		running.Go(func() {
			for turn := 0; sleep(ctx, rest); turn++ {
				if err := step(turn); err != nil {
					fail(err)
				}
			}
		})
	}
	for _, s := range slices.Repeat(t.members, clientsPerMember) {
		repeat(10*time.Millisecond, func(int) error { return t.work(ctx, s) })
	}
	repeat(t.pauseEvery, t.pauseMember)
	repeat(t.closeEvery, func(turn int) error { return t.closeLargeSession(ctx, turn) })
	repeat(5*time.Second, func(int) error { return t.purge() })
	repeat(t.reportEvery, func(int) error {
		err := t.report()
		if t.enough != nil && t.enough(t) {
			stop()
		}
		return err
	})
	running.Wait()
	// An election that began at the last moment is logged only when it is over.
	if _, err := t.members.Leader(); err != nil {
		return err
	}
	if err := t.report(); err != nil {
		return err
	}
	if cause := context.Cause(ctx); cause != timed.Err() { //nolint:errorlint // A client's error may wrap a timeout.
		return cause
	}
	return nil
}

func sleep(ctx context.Context, d time.Duration) (whole bool) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}

func (t *trial) pauseMember(turn int) error {
	s := t.members[turn%len(t.members)]
	if err := s.Freeze(); err != nil {
		return err
	}
	began := time.Now()
	time.Sleep(t.pause)
	t.longestPause.add(time.Since(began))
	t.pauses.Add(1)
	return s.Thaw()
}

func (t *trial) report() error {
	for _, s := range t.members {
		if s.Exited() {
			return fmt.Errorf("member %d has exited", s.ID)
		}
	}
	if err := t.readLogs(); err != nil {
		return err
	}
	t.printf("elections %d, rejoins %d, lost connections %d; %d writes, %d reads, %d snapshots, %d pauses, "+
		"%d large sessions closed; since the last line, longest wait %v and longest pause %v",
		t.elections, t.rejoins, t.lost.Load(), t.writes.Load(), t.reads.Load(), t.snapshots, t.pauses.Load(),
		t.closes.Load(), t.longestWait.take(), t.longestPause.take())
	return nil
}

// readLogs counts what the members have logged since its last call, and prints the line that explains each outage.
func (t *trial) readLogs() error {
	for i, s := range t.members {
		for line := range strings.Lines(s.Log()[t.logRead[i]:]) {
			if !strings.HasSuffix(line, "\n") {
				break // The rest is still being written.
			}
			t.logRead[i] += len(line)
			var entry struct {
				Message  string
				Epoch    int64
				Election bool
			}
			if err := json.Unmarshal([]byte(line), &entry); err != nil {
				return fmt.Errorf("member %d logs %q: %w", s.ID, line, err)
			}
			switch entry.Message {
			case "wrote a snapshot":
				t.snapshots++
			case "serving":
				t.printf("member %d: %s", s.ID, strings.TrimSpace(line))
				if entry.Epoch > t.epoch {
					t.elections += int(entry.Epoch - t.epoch)
					t.epoch = entry.Epoch
				} else if !entry.Election {
					t.rejoins++
				}
			}
		}
	}
	return nil
}
