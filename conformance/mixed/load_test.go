//go:build conformance

package mixed

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

const (
	loadTimeout = time.Minute // the timeout of the load's sessions
	batchSize   = 10
	// Each write adds an entry. Of every keepEvery entries one is kept, and the others are deleted again window writes
	// later.
	window    = 20
	keepEvery = 50

	// These are the shortest times between two batches of a worker. At flatOut, two ZabKeeper servers write so much
	// while a JVM starts that the JVM takes long to catch up.
	flatOut = time.Nanosecond
	steady  = 25 * time.Millisecond
)

// A load is a set of clients that write and watch. Each moves to another server when it loses its connection.
type load struct {
	workers  []*worker
	stopping atomic.Bool
	running  sync.WaitGroup
	held     sync.RWMutex
}

// A worker numbers its writes. Each write is conditional on the version of one counter, so a write that is lost,
// repeated or out of order makes the next write fail. A second session, which starts on another server, watches the
// counter.
type worker struct {
	root, counter   string
	servers         ensemble
	turn            int
	writer, watcher *session

	written int // writes known to be committed
	rounds  atomic.Int64
	failure atomic.Pointer[error]
}

// startLoad puts a writer and a watcher on each of the members.
func startLoad(t *testing.T, pace time.Duration, members ...*member) *load {
	t.Helper()
	l := &load{}
	for i, m := range members {
		w := &worker{servers: members, turn: i}
		w.writer, w.watcher = newSession(t, m, loadTimeout), newSession(t, members[(i+1)%len(members)], loadTimeout)
		w.root = w.writer.do(t, wire.Create("/load-", nil, wire.Sequential))[0].Path
		w.counter = w.root + "/counter"
		w.writer.do(t, wire.Create(w.counter, nil, wire.Persistent), wire.Create(w.root+"/writer", nil, wire.Ephemeral))
		w.watcher.do(t, wire.Create(w.root+"/watcher", nil, wire.Ephemeral), wire.GetData(w.counter, true))
		plantWatches(t, w.watcher, w.root+"/dormant")
		l.workers = append(l.workers, w)
	}
	for _, w := range l.workers {
		l.running.Go(func() {
			for ; !l.stopping.Load(); w.rounds.Add(1) {
				next := time.After(pace)
				l.held.RLock()
				err := w.round()
				l.held.RUnlock()
				if err != nil {
					w.failure.Store(&err)
					return
				}
				<-next
			}
		})
	}
	t.Cleanup(l.halt)
	l.awaitProgress(t)
	return l
}

func (l *load) halt() {
	l.stopping.Store(true)
	l.running.Wait()
}

// sparing38 runs a step in which learners lose their leader. If Apache 3.8.0 is among the learners, the writes pause
// during the step. Otherwise it could apply a txn twice that was still on its way to its log and its tree
// (ZOOKEEPER-4712), whichever kind leads. The sessions and watches still go through the step.
func (l *load) sparing38(t *testing.T, learners []*member, step func(writing bool)) {
	t.Helper()
	spare := slices.ContainsFunc(learners, func(m *member) bool { return m.kind == harness.Apache38 })
	if spare {
		l.held.Lock()
		defer l.held.Unlock()
		settle(t, learners)
	}
	step(!spare)
}

// settle returns when the members have logged and applied every txn.
func settle(t *testing.T, members []*member) {
	t.Helper()
	var sessions []*session
	for _, m := range members {
		sessions = append(sessions, open(t, m))
	}
	last := newRoot(t, sessions[0])
	for i, m := range members {
		m.awaitLogged(t, last)
		harness.Check(t, harness.Poll(func() error {
			if !slices.Contains(sessions[i].do(t, wire.GetChildren("/", false))[0].Names, last[1:]) {
				return fmt.Errorf("%v has not applied %s", m, last)
			}
			return nil
		}))
	}
}

func (l *load) check(t *testing.T) {
	t.Helper()
	for _, w := range l.workers {
		if err := w.failure.Load(); err != nil {
			t.Fatalf("%s: %v", w.root, *err)
		}
	}
}

// awaitProgress waits until every worker has written and watched some more.
func (l *load) awaitProgress(t *testing.T) {
	t.Helper()
	for _, w := range l.workers {
		goal := w.rounds.Load() + 3
		harness.Check(t, harness.Poll(func() error {
			if l.check(t); w.rounds.Load() < goal {
				return fmt.Errorf("%s makes no progress", w.root)
			}
			return nil
		}))
	}
}

// finish ends the load, and checks that its writes, sessions and watches are all there.
func (l *load) finish(t *testing.T) {
	t.Helper()
	l.awaitProgress(t)
	l.halt()
	l.check(t)
	for _, w := range l.workers {
		want := []string{"counter", "dormant", "watcher", "writer"}
		for n := range w.written {
			if n%keepEvery == 0 || n >= w.written-window {
				want = append(want, strconv.Itoa(n))
			}
		}
		slices.Sort(want)
		// A session that has been idle since the last change of roles has not yet noticed that its connection is gone.
		for _, s := range []*session{w.writer, w.watcher} {
			replies, err := w.insist(s, wire.GetChildren(w.root, false))
			harness.Check(t, err)
			if got := slices.Sorted(slices.Values(replies[0].Names)); !slices.Equal(got, want) {
				t.Fatalf("after %d writes %s has the children %v, want %v", w.written, w.root, got, want)
			}
		}
		events := triggerWatches(t, w.writer, w.root+"/dormant")
		w.watcher.catchUp(t)
		harness.Check(t, w.watcher.takeEvents(events...))
		w.writer.close(t)
		w.watcher.close(t)
		t.Logf("%s: %d writes, %d watch events", w.root, w.written, w.rounds.Load())
	}
}

func (w *worker) round() error {
	for goal := w.written + batchSize; w.written < goal; {
		if err := w.write(goal); err != nil {
			return err
		}
	}
	// An event comes before any reply that shows its change.
	var version int
	var failure error
	err := harness.Poll(func() error {
		version, failure = w.version(w.watcher)
		if failure == nil && version != w.written {
			return fmt.Errorf("the watcher sees %d writes of %d", version, w.written)
		}
		return nil
	})
	if err := errors.Join(err, failure); err != nil {
		return err
	}
	if err := w.watcher.takeEvents(event(wire.DataChanged, w.counter)); err != nil {
		return err
	}
	_, err = w.insist(w.watcher, wire.GetData(w.counter, true))
	return err
}

// write pipelines the writes up to number goal. If the connection is lost, it finds out how many of them were
// committed.
func (w *worker) write(goal int) error {
	var reqs []wire.Request
	for n := w.written; n < goal; n++ {
		reqs = append(reqs, w.numbered(n))
	}
	replies, err := w.writer.try(reqs...)
	for _, r := range replies {
		if r.Refused() {
			return fmt.Errorf("write %d at %v: %v", w.written, w.writer.conn.RemoteAddr(), r)
		}
		w.written++
	}
	if !errors.Is(err, errLost) {
		return err
	}
	if err := w.writer.reconnect(w.nextServer); err != nil {
		return err
	}
	// A write is ordered behind the writes that are still on their way, and a sync is not.
	if _, err := w.insist(w.writer, wire.Delete("/never-created")); err != nil {
		return err
	}
	version, err := w.version(w.writer)
	if err == nil && (version < w.written || version > goal) {
		return fmt.Errorf("%d writes were acknowledged and %d sent, and %v has %d", w.written, goal, w.writer.conn.RemoteAddr(), version)
	}
	w.written = version
	return err
}

func (w *worker) numbered(n int) wire.Request {
	data := []byte(strconv.Itoa(n))
	ops := []wire.Request{wire.Req(wire.OpSetData, w.counter, data, n), wire.Create(w.entry(n), data, wire.Persistent)}
	if old := n - window; old >= 0 && old%keepEvery != 0 {
		ops = append(ops, wire.Delete(w.entry(old)))
	}
	return wire.Multi(ops...)
}

func (w *worker) entry(n int) string { return w.root + "/" + strconv.Itoa(n) }

func (w *worker) version(s *session) (int, error) {
	replies, err := w.insist(s, wire.Req(wire.OpSync, w.counter), wire.Exists(w.counter, false))
	if err != nil {
		return 0, err
	}
	if replies[1].Refused() {
		return 0, errors.New(replies[1].String())
	}
	return int(replies[1].Stat.Version), nil
}

// insist sends requests that do no harm when repeated, on one server after another, until all are answered.
func (w *worker) insist(s *session, reqs ...wire.Request) ([]wire.Reply, error) {
	for {
		replies, err := s.try(reqs...)
		if !errors.Is(err, errLost) {
			return replies, err
		}
		if err := s.reconnect(w.nextServer); err != nil {
			return nil, err
		}
	}
}

func (w *worker) nextServer() string {
	w.turn++
	return w.servers[w.turn%len(w.servers)].Addr
}
