//go:build apps

package clickhouse

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

// pace keeps the inserts from taking the CPU from the servers, and from making parts faster than they are merged.
const pace = 50 * time.Millisecond

// A writer inserts the rows (its replica, 0), (its replica, 1) and so on, until one fails.
type writer struct {
	*engine

	mu      sync.Mutex
	rows    int // that were acknowledged
	longest time.Duration
	err     error
}

// writers are the replicas of one table.
type writers struct {
	all  []*writer
	stop func()
}

func startWriters(t *testing.T, engines ...*engine) writers {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	ws := writers{stop: func() { cancel(); running.Wait() }}
	t.Cleanup(cancel)
	for _, e := range engines {
		e.run(t, "CREATE TABLE t (writer String, x UInt64) ENGINE = ReplicatedMergeTree('/t', '{replica}') ORDER BY x")
		ws.all = append(ws.all, &writer{engine: e})
	}
	for _, w := range ws.all {
		running.Go(func() { w.write(ctx) })
	}
	ws.awaitProgress(t)
	return ws
}

func (w *writer) write(ctx context.Context) {
	for x, ticks := 0, time.Tick(pace); ctx.Err() == nil; x++ {
		<-ticks
		began := time.Now()
		_, err := w.try(fmt.Sprintf("INSERT INTO t VALUES ('%s', %d)", w.name, x))
		w.mu.Lock()
		w.rows, w.longest, w.err = x+1, max(w.longest, time.Since(began)), err
		w.mu.Unlock()
		if err != nil {
			return
		}
	}
}

// state ends the test if an insert has failed.
func (w *writer) state(t *testing.T) (rows int, longest time.Duration) {
	t.Helper()
	w.mu.Lock()
	defer w.mu.Unlock()
	harness.Check(t, w.err)
	return w.rows, w.longest
}

// awaitProgress returns when each writer has made some more inserts.
func (ws writers) awaitProgress(t *testing.T) {
	t.Helper()
	for _, w := range ws.all {
		before, _ := w.state(t)
		harness.Await(t, "more inserts on replica "+w.name, func() bool {
			rows, _ := w.state(t)
			return rows >= before+3
		})
	}
}

// finish stops the writers, and waits until every replica has each acknowledged row exactly once.
func (ws writers) finish(t *testing.T) {
	t.Helper()
	ws.stop()
	var want []string
	for _, w := range ws.all {
		rows, longest := w.state(t)
		want = append(want, fmt.Sprintf("%s\t%d\t%[2]d\t%d", w.name, rows, rows-1))
		t.Logf("replica %s: %d inserts in %s sessions, of which the longest took %v", w.name, rows, w.sessions(t), longest.Round(time.Millisecond))
	}
	for _, w := range ws.all {
		w.await(t, "SELECT writer, count(), uniqExact(x), max(x) FROM t GROUP BY writer ORDER BY writer", strings.Join(want, "\n"))
		w.await(t, "SELECT is_readonly FROM system.replicas", "0")
	}
}
