package gozk

import (
	"context"
	"errors"
	"io"
	"log"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zabkeeper/zabkeeper/conformance/gozk/internal/recipe"
	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

const (
	// patience bounds every wait. No test waits that long unless it fails.
	patience       = 30 * time.Second
	sessionTimeout = time.Minute
)

var (
	open  = zk.WorldACL(zk.PermAll)
	quiet = log.New(io.Discard, "", 0)
)

// A client is a session and the network under it.
type client struct {
	*recipe.Session
	*link
}

func (s servers) connect(t *testing.T) client {
	t.Helper()
	return s.connectFor(t, sessionTimeout)
}

func (s servers) connectFor(t *testing.T, timeout time.Duration) client {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 2*patience)
	t.Cleanup(cancel)
	l := &link{ctx: t.Context()}
	// The client sleeps for a second each time it has tried every server in the list, so the list is made long.
	session, err := recipe.Connect(ctx, slices.Repeat(s.addrs, 100), timeout, l.dial, quiet)
	harness.Check(t, err)
	// The workaround in socket for the client's data race needs to know that setWatches will come. So every client
	// always has a watch, and drops its first connection.
	_, _, _, err = session.ExistsW("/never-created")
	harness.Check(t, err)
	l.unplug()
	l.watching.Store(true)
	l.plug()
	c := client{session, l}
	c.catchUp(t)
	return c
}

// connectLossy returns clients that lose the replies to some of their writes.
func (s servers) connectLossy(t *testing.T, n int) []client {
	t.Helper()
	clients := make([]client, n)
	for i := range clients {
		clients[i] = s.connect(t)
		clients[i].loseEvery.Store(5)
		clients[i].writes.Store(int64(i))
	}
	return clients
}

// kill expires a client's session while the client is unplugged. The client finds out after plug.
func (s servers) kill(c client) {
	c.unplug()
	s.expire(c.SessionID())
}

// contend runs the rounds of all clients at once, and disrupts the servers twice meanwhile.
func (s servers) contend(t *testing.T, clients, rounds int, step func(client, round int) error) {
	t.Helper()
	steps := make(chan error)
	for c := range clients {
		go func() {
			for round := range rounds {
				select {
				case steps <- step(c, round):
				case <-t.Context().Done():
					return
				}
			}
		}()
	}
	total := clients * rounds
	for done := range total {
		harness.Check(t, receive(t, steps))
		if done == total/3 || done == 2*total/3 {
			s.disrupt()
		}
	}
}

// catchUp waits until the client is connected and sees every write that has been acknowledged.
func (c client) catchUp(t *testing.T) {
	t.Helper()
	harness.Check(t, c.roundTrip())
}

func (c client) roundTrip() error {
	return c.Retry(func() error { return errOf(c.Sync("/")) })
}

func (c client) create(t *testing.T, znodes ...string) {
	t.Helper()
	for _, znode := range znodes {
		harness.Check(t, errOf(c.Create(znode, nil, zk.FlagPersistent, open)))
	}
}

// read returns a znode as it is now.
func (c client) read(t *testing.T, znode string) (data string, stat *zk.Stat) {
	t.Helper()
	c.catchUp(t)
	harness.Check(t, c.Retry(func() error {
		bytes, s, err := c.Get(znode)
		data, stat = string(bytes), s
		return err
	}))
	return data, stat
}

// list returns the children as they are now, sorted. A missing znode has none.
func (c client) list(t *testing.T, dir string) (names []string) {
	t.Helper()
	c.catchUp(t)
	err := c.Retry(func() (err error) {
		names, _, err = c.Children(dir)
		return err
	})
	if !errors.Is(err, zk.ErrNoNode) {
		harness.Check(t, err)
	}
	return slices.Sorted(slices.Values(names))
}

func (c client) awaitChildren(t *testing.T, dir string, n int) {
	t.Helper()
	harness.Eventually(t, "the number of children of "+dir, func() int { return len(c.list(t, dir)) }, n)
}

func pause() { time.Sleep(2 * time.Millisecond) }

// poll reports whether done came true before ctx ended.
func poll(ctx context.Context, done func() bool) bool {
	for ; ctx.Err() == nil; pause() {
		if done() {
			return true
		}
	}
	return false
}

// start runs f in the background.
func start(f func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- f() }()
	return result
}

func receive[T any](t *testing.T, ch <-chan T) T {
	t.Helper()
	select {
	case value := <-ch:
		return value
	case <-time.After(patience):
		t.Fatal("nothing came")
		panic("unreachable")
	}
}

func errOf[T any](_ T, err error) error          { return err }
func errOf2[T, U any](_ T, _ U, err error) error { return err }

func refused(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

// A journal collects values from many goroutines.
type journal[T any] struct {
	mu     sync.Mutex
	values []T
}

func (j *journal[T]) add(value T) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.values = append(j.values, value)
}

func (j *journal[T]) all() []T {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.values)
}

func (j *journal[T]) last() (value T) {
	if all := j.all(); len(all) > 0 {
		value = all[len(all)-1]
	}
	return value
}

func tally[T comparable](values []T) map[T]int {
	counts := map[T]int{}
	for _, value := range values {
		counts[value]++
	}
	return counts
}
