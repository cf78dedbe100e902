//go:build apps

package kubernetes

import (
	"errors"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/kube"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wiretest"
)

// load is clients that write without end. Each fails if it loses its session, or if a write is lost, doubled or reordered.
type load struct {
	t       *testing.T
	writers []*wiretest.Writer
}

// startLoad starts a client on port 2181 of each name, such as "zk-0.zk-headless". A client whose connection ends tries
// the other names in turn. The clients pause between writes, to leave the processors to the cluster.
func startLoad(t *testing.T, ns *kube.Namespace, names ...string) *load {
	t.Helper()
	var addrs []string
	for _, name := range names {
		addrs = append(addrs, net.JoinHostPort(ns.Host(name), "2181"))
	}
	l := &load{t: t}
	for i := range addrs {
		var w *wiretest.Writer
		// A name may resolve only a moment after its pod is ready.
		harness.Check(t, harness.Poll(func() (err error) {
			w, err = wiretest.StartWriter(4, slices.Concat(addrs[i:], addrs[:i])...)
			return err
		}))
		t.Cleanup(func() { _ = w.Stop() })
		w.Pace(20 * time.Millisecond)
		l.writers = append(l.writers, w)
	}
	return l
}

// flood ends the pauses, so that the servers have requests in flight at every moment.
func (l *load) flood() {
	for _, w := range l.writers {
		w.Pace(0)
	}
}

// progress waits until every client has had a further write acknowledged.
func (l *load) progress() {
	l.t.Helper()
	for _, w := range l.writers {
		harness.Check(l.t, w.AwaitWrites())
	}
}

// finish ends the load, checks the clients' znodes, and returns the sum of what the clients have seen.
func (l *load) finish() (sum wiretest.Tally) {
	l.t.Helper()
	l.progress()
	var err error
	for _, w := range l.writers {
		err = errors.Join(err, w.Stop())
		tally := w.Tally()
		sum.Acknowledged += tally.Acknowledged
		sum.Reconnects += tally.Reconnects
		sum.Unanswered += tally.Unanswered
		sum.LongestWait = max(sum.LongestWait, tally.LongestWait)
	}
	harness.Check(l.t, err)
	l.t.Logf("%d writes, %d reconnections, and a longest wait of %v", sum.Acknowledged, sum.Reconnects, sum.LongestWait)
	return sum
}

// stop is finish for a test in which no request may be in doubt: every write that took effect must have had its reply.
func (l *load) stop() wiretest.Tally {
	l.t.Helper()
	sum := l.finish()
	harness.Equal(l.t, "the writes that took effect without a reply", sum.Unanswered, 0)
	return sum
}
