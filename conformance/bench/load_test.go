package main

import (
	"fmt"
	"testing"
	"time"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
	"github.com/zabkeeper/zabkeeper/server/servertest"
)

func serveTree(t *testing.T, tr tree, n int) (addrs []string) {
	addrs = []string{servertest.Start(t).Addr()}
	harness.Check(t, tr.makeParents(addrs[0], n))
	harness.Check(t, sweep(tr.create(wire.Persistent), n).complete(addrs))
	return addrs
}

func version(t *testing.T, addr string) int {
	replies, err := perform(addr, wire.Exists(fill(hot.path, 0), false))
	harness.Check(t, err)
	return int(replies[0].Stat.Version)
}

func TestCountedWritesReachedTheServer(t *testing.T) {
	addrs := serveTree(t, hot, 1)
	w := mix{conns: 1, inFlight: 64, reads: 1, writes: 1}.over(hot, 1)
	l, err := w.start(addrs)
	harness.Check(t, err)
	defer l.stop()
	harness.Check(t, harness.Poll(func() error {
		harness.Check(t, l.wait(0))
		if n := l.answered(); n < 1000 {
			return fmt.Errorf("only %d replies", n)
		}
		return nil
	}))
	l.stop()
	if uncounted := version(t, addrs[0]) - l.answered()/2; uncounted < 0 || uncounted > w.inFlight {
		t.Errorf("%d replies were counted, half to writes, and %d writes were not", l.answered(), uncounted)
	}
}

func TestLostZnodeIsNoticed(t *testing.T) {
	const n = 37
	addrs := serveTree(t, large, n)
	harness.Check(t, holds(addrs[0], n))
	harness.Check(t, sweep(large.get(false), n).complete(addrs))
	_, err := perform(addrs[0], wire.Delete(fill(large.path, 20)))
	harness.Check(t, err)
	if holds(addrs[0], n) == nil || sweep(large.get(false), n).complete(addrs) == nil {
		t.Error("the tree passes without one of its znodes")
	}
}

func TestAShuffledSweepAndVariedWritesSentSinglyLeaveTheTree(t *testing.T) {
	const n = 100
	addrs := serveTree(t, hot, 1)
	harness.Check(t, large.makeParents(addrs[0], n))
	harness.Check(t, sweep(large.create(wire.Persistent), n).shuffled().complete(addrs))
	w := mix{conns: 2, inFlight: 64, reads: 1, writes: 1, singly: true, varied: true}.over(large, n)
	w.total = 4 * n
	harness.Check(t, w.complete(addrs))
	harness.Check(t, holds(addrs[0], n))
	if sweep(large.get(false), n).complete(addrs) == nil {
		t.Error("every value still has its first length")
	}
}

func TestPacedLoadSamplesEveryRequestFromWhenItWasDue(t *testing.T) {
	addrs := serveTree(t, hot, 1)
	const interval, stall = time.Millisecond, 30 * time.Millisecond
	set, stalled := hot.set(), make(chan struct{})
	first := true
	w := workload{conns: 1, plan: func(_, i int) (*form, int) {
		if i == 0 && first { // The sender asks before the receiver does.
			first = false
			time.Sleep(stall)
			close(stalled)
		}
		return set, 0
	}}
	samples, err := w.pace(addrs[0], interval, func() error { <-stalled; return nil })
	harness.Check(t, err)
	if got := len(samples[0]); got < int(stall/interval) || got != version(t, addrs[0]) {
		t.Fatalf("%d samples of %d writes", got, version(t, addrs[0]))
	}
	for i, s := range samples[0] {
		if least := stall - time.Duration(i)*interval; s.wait < least {
			t.Errorf("request %d was held up for %v, and shows %v", i, least, s.wait)
		}
	}
	if got := (span{samples[0][3].due, samples[0][7].due}).waits(samples...); len(got) != 5 {
		t.Errorf("a span of 5 requests has %d", len(got))
	}
}

func TestFanOutChecksItsEvents(t *testing.T) {
	addrs := serveTree(t, hot, 1)
	var conns []*wire.Conn
	for range 3 {
		conn, err := connect(addrs[0])
		harness.Check(t, err)
		defer conn.Close()
		conns = append(conns, conn)
	}
	_, err := fanOut(conns[0], conns[1:])
	harness.Check(t, err)
	_, err = perform(addrs[0], wire.Delete(fill(hot.path, 0)))
	harness.Check(t, err)
	if _, err := fanOut(conns[0], conns[1:]); err == nil {
		t.Error("a round passes without its znode")
	}
}
