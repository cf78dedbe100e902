package main

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

// A sample is one request of a paced load. Its wait counts from when it was due to be sent, so a
// stall shows in every request that the stall delays.
type sample struct {
	due  time.Time
	wait time.Duration
}

// pace sends one request per interval, on each connection in turn, without waiting for replies. It
// stops when the function during returns, and returns each connection's samples.
func (w workload) pace(addr string, interval time.Duration, during func() error) ([][]sample, error) {
	// The schedule is published through an atomic, since it begins after the receivers have.
	var began atomic.Pointer[time.Time]
	due := func(n int) time.Time { return began.Load().Add(time.Duration(n) * interval) }
	samples := make([][]sample, w.conns)
	for conn := range samples {
		samples[conn] = make([]sample, 0, int(time.Minute/interval)/w.conns)
	}
	w.inFlight, w.onReply = 0, func(conn, i int) {
		t := due(i*w.conns + conn)
		samples[conn] = append(samples[conn], sample{t, time.Since(t)})
	}
	l, err := w.start([]string{addr})
	if err != nil {
		return nil, err
	}
	defer l.stop()

	began.Store(new(time.Now()))
	var ended atomic.Pointer[time.Time]
	sent := make(chan int, 1)
	go func() {
		n := 0
		for ; ended.Load() == nil || due(n).Before(*ended.Load()); n++ {
			sleepUntil(due(n))
			if w.onSend != nil {
				w.onSend(sample{due(n), time.Since(due(n))})
			}
			if err := l.pipes[n%w.conns].send(1); err != nil {
				l.report(err)
				break
			}
		}
		sent <- n
	}()
	err = during()
	ended.Store(new(time.Now()))
	if err != nil {
		return nil, err
	}

	// The slowest requests are the likeliest to be still on their way.
	total := -1
	for l.answered() != total {
		if len(sent) > 0 {
			total = <-sent
		}
		if err := l.wait(time.Millisecond); err != nil {
			return nil, err
		}
		if time.Since(*ended.Load()) > harness.Patience {
			return nil, fmt.Errorf("replies are missing after %v", harness.Patience)
		}
	}
	if len(l.failed) > 0 {
		return nil, <-l.failed
	}
	return samples, nil
}

// A span is a stretch of time.
type span struct{ from, to time.Time }

func (s span) length() time.Duration { return s.to.Sub(s.from) }

// waits returns the waits of the samples that were due within the span.
func (s span) waits(samples ...[]sample) (waits []time.Duration) {
	for _, list := range samples {
		for _, x := range list {
			if !x.due.Before(s.from) && !x.due.After(s.to) {
				waits = append(waits, x.wait)
			}
		}
	}
	return waits
}
