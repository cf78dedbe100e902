//go:build conformance

package nemesis

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"sync"
	"time"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

// A workload has clients that work under one znode for one round, and a checker for what they saw.
type workload interface {
	start(r *round, root string)
	// check is called when the clients have ended. It gets the znodes that they left, by their paths from the
	// workload's root.
	check(final tree) error
}

type round struct {
	*ensemble
	root      string
	seed      uint64
	workloads map[string]workload
	tally     tally

	began    time.Time
	ctx      context.Context // cancelling it makes the clients give up
	cancel   context.CancelFunc
	stopping chan struct{}
	clients  sync.WaitGroup
	lastID   int
}

type client struct {
	*session
	id  int
	rng *rand.Rand
}

func (c *client) pause() { time.Sleep(time.Duration(10+c.rng.IntN(50)) * time.Millisecond) }

// span is when a request was sent and when it was answered, on the round's clock.
type span struct{ call, done time.Duration }

func (r *round) now() time.Duration { return time.Since(r.began) }

func (r *round) over() bool {
	select {
	case <-r.stopping:
		return true
	default:
		return r.ctx.Err() != nil
	}
}

// history is a list to which several clients add.
type history[T any] struct {
	mu   sync.Mutex
	list []T
}

func (h *history[T]) add(items ...T) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.list = append(h.list, items...)
}

func beginRound(e *ensemble, number int, seed uint64, workloads map[string]workload) *round {
	r := &round{
		ensemble: e, root: fmt.Sprint("/round-", number), seed: seed, workloads: workloads,
		began: time.Now(), stopping: make(chan struct{}),
	}
	r.ctx, r.cancel = context.WithCancel(e.t.Context())
	creates := []wire.Request{wire.Create(r.root, nil, wire.Persistent)}
	for name := range workloads {
		creates = append(creates, wire.Create(path.Join(r.root, name), nil, wire.Persistent))
	}
	r.write(creates, wire.NodeExists)
	for _, name := range slices.Sorted(maps.Keys(workloads)) {
		workloads[name].start(r, path.Join(r.root, name))
	}
	return r
}

// spawn starts a client that repeats step until the round is over. The client connects to the given servers, or to all
// if none is given.
func (r *round) spawn(timeout time.Duration, step func(*client) error, servers ...*member) {
	if servers == nil {
		servers = r.members
	}
	r.lastID++
	c := &client{newSession(r.ctx, timeout, servers...), r.lastID, rand.New(rand.NewPCG(r.seed, uint64(r.lastID)))}
	r.clients.Go(func() {
		defer c.disconnect()
		var err error
		for ; !r.over() && (err == nil || transient(err)); c.pause() {
			err = step(c)
		}
		if err == nil || transient(err) {
			err = c.end()
		}
		if err != nil && r.ctx.Err() == nil {
			r.t.Errorf("client %d of %s: %v", c.id, r.root, err)
		}
	})
}

// abort ends the clients of a round that has failed, so that they do not outlive the test.
func (r *round) abort() {
	r.cancel()
	r.clients.Wait()
}

// awaitProgress returns when the clients are at work, so that a fault finds writes under way.
func (r *round) awaitProgress(least counts) {
	more := counts{}
	for what, n := range least {
		more[what] = r.tally.count(what) + n
	}
	r.await("the clients to go on", func() error { return r.tally.reaches(more) })
}

// finish ends the round and checks its histories. The ensemble must be free of faults. finish leaves the tree as the
// round found it.
func (r *round) finish(least counts) {
	r.await("the clients to do enough", func() error { return r.tally.reaches(least) })
	close(r.stopping)
	r.clients.Wait()
	r.checkRunning()

	final := r.finalTree()
	r.tally.add(leaderChanges, final.epochs()-1)
	for name, w := range r.workloads {
		if err := w.check(final.under(path.Join(r.root, name))); err != nil {
			r.t.Errorf("%s/%s: %v", r.root, name, err)
		}
	}
	r.checkLogs(r.members...)
	r.checkRunning()

	var deletes []wire.Request
	for _, p := range slices.Backward(slices.Sorted(maps.Keys(final))) {
		deletes = append(deletes, wire.Delete(p))
	}
	r.write(deletes, wire.NoNode)
}

// finalTree waits for the abandoned sessions to expire, checks that all members then have the same znodes, and returns
// those znodes.
func (r *round) finalTree() (final tree) {
	read := func(m *member) tree {
		s := newSession(r.ctx, longTimeout, m)
		nodes, err := readTree(s, r.root)
		harness.Check(r.t, err)
		harness.Check(r.t, s.end())
		return nodes
	}
	r.await("the ephemerals to vanish with their sessions", func() error { return read(r.members[0]).checkNoEphemerals() })
	final = read(r.members[0]) // Only now has the tree stopped changing.
	for _, m := range r.members[1:] {
		if err := read(m).checkEqual(final); err != nil {
			r.t.Fatalf("member %v differs from member %v: %v", m, r.members[0], err)
		}
	}
	return final
}
