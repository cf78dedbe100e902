//go:build conformance

package continuity

import (
	"errors"
	"fmt"
	"path"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wiretest"
)

const roundsInFlight = 4

// A load is a client on each of some members. Each keeps requests of many kinds in flight on a connection that it never
// replaces, and knows in advance every reply and event that it must get.
type load struct {
	t        *testing.T
	clients  []*client
	stopping atomic.Bool
	failed   atomic.Bool
	running  errgroup.Group
}

// A client writes under a root of its own, and watches the roots of the others too.
type client struct {
	wiretest.Client
	root   string
	rounds atomic.Int64   // how many have been answered in full
	zxid   int64          // of the last frame
	others map[string]int // how many events have come of each other client's children, by their parent
}

func startLoad(t *testing.T, members ...*harness.Server) *load {
	t.Helper()
	l := &load{t: t}
	base := open(t, members[0]).OK(wire.Create("/load-", nil, wire.Sequential)).Path
	for _, s := range members {
		c := &client{Client: open(t, s), root: fmt.Sprintf("%s/member-%d", base, s.ID), others: map[string]int{}}
		var reqs []wire.Request
		for _, name := range []string{"", "/counter", "/once", "/children"} {
			reqs = append(reqs, wire.Create(c.root+name, []byte("0"), wire.Persistent))
		}
		c.OK(append(reqs, wire.Req(wire.OpAddWatch, c.root+"/counter", wire.ModePersistent))...)
		l.clients = append(l.clients, c)
	}
	for _, c := range l.clients {
		c.OK(wire.Req(wire.OpSync, base))
		for _, watched := range l.clients {
			c.OK(wire.Req(wire.OpAddWatch, watched.root+"/children", wire.ModeRecursive))
		}
	}
	for _, c := range l.clients {
		l.running.Go(func() error {
			if err := c.run(&l.stopping); err != nil {
				l.failed.Store(true)
				return fmt.Errorf("the client of %s, in round %d: %w", c.root, c.rounds.Load(), err)
			}
			return nil
		})
	}
	l.awaitRounds(1)
	return l
}

// awaitRounds returns when each client has been answered so many rounds that it sent after this call.
func (l *load) awaitRounds(n int64) {
	l.t.Helper()
	var goals []int64
	for _, c := range l.clients {
		goals = append(goals, c.rounds.Load()+roundsInFlight+n)
	}
	for i, c := range l.clients {
		harness.Await(l.t, c.root+" goes on", func() bool { return c.rounds.Load() >= goals[i] || l.failed.Load() })
	}
	if l.failed.Load() {
		l.stop()
	}
}

func (l *load) stop() {
	l.t.Helper()
	l.stopping.Store(true)
	harness.Check(l.t, l.running.Wait())
}

// finish checks that the clients are still served, and that each has had all events of the others' writes.
func (l *load) finish() {
	l.t.Helper()
	l.awaitRounds(1)
	l.stop()
	for _, c := range l.clients {
		want := map[string]int{}
		for _, other := range l.clients {
			if other != c {
				want[other.root+"/children"] = 2 * int(other.rounds.Load())
			}
		}
		c.Post(wire.Req(wire.OpSync, c.root))
		harness.Check(l.t, c.expect("sync OK "+c.root))
		harness.Equal(l.t, "the events that "+c.root+" has had of the others", c.others, want)
	}
}

// round returns the requests of round i, and the frames that must answer them, in the words of describe. A write that
// is lost, doubled or out of order changes a later version or sequential name.
func (c *client) round(i int) (reqs []wire.Request, frames []string) {
	add := func(req wire.Request, answer ...string) { reqs, frames = append(reqs, req), append(frames, answer...) }
	counter, once, child := c.root+"/counter", c.root+"/once", childOf(c.root+"/children", i)
	next := strconv.Itoa(i + 1)

	add(wire.SetData(counter, []byte(next)), "DataChanged "+counter, "setData OK version "+next)
	add(wire.Create(c.root+"/children/child-", nil, wire.EphemeralSequential), "Created "+child, "create OK "+child)
	add(wire.Create(child, nil, wire.Persistent), "create NodeExists")
	// A read sees the writes before it, and none of those behind it.
	add(wire.GetData(once, true), fmt.Sprintf("getData OK %d version %d", i, 2*i))
	add(wire.Multi(wire.Req(wire.OpCheck, counter, i+1), wire.SetData(once, nil)),
		"DataChanged "+once, fmt.Sprintf("multi OK (check OK) (setData OK version %d)", 2*i+1))
	add(wire.Req(wire.OpSync, c.root), "sync OK "+c.root)
	add(wire.GetData(counter, false), "getData OK "+next+" version "+next)
	// The one-shot watch has fired, and must not fire again.
	add(wire.Req(wire.OpSetData, once, []byte(next), 2*i+1), fmt.Sprint("setData OK version ", 2*i+2))
	add(wire.Delete(child), "Deleted "+child, "delete OK")
	return reqs, frames
}

func childOf(parent string, i int) string { return fmt.Sprintf("%s/child-%010d", parent, i) }

func describe(r wire.Reply) string {
	if r.Event != 0 {
		return fmt.Sprint(r.Event, " ", r.Path)
	}
	words := []string{r.Op.String(), r.Err.String(), r.Path, string(r.Data)}
	if r.Stat != nil {
		words = append(words, fmt.Sprint("version ", r.Stat.Version))
	}
	for _, item := range r.Items {
		words = append(words, "("+describe(item)+")")
	}
	return strings.Join(strings.Fields(strings.Join(words, " ")), " ")
}

func (c *client) run(stopping *atomic.Bool) error {
	var awaited [][]string
	for sent := 0; ; {
		for ; len(awaited) < roundsInFlight && !stopping.Load(); sent++ {
			reqs, frames := c.round(sent)
			if err := c.Send(reqs...); err != nil {
				return err
			}
			awaited = append(awaited, frames)
		}
		if len(awaited) == 0 {
			return nil
		}
		if err := c.expect(awaited[0]...); err != nil {
			return err
		}
		awaited = awaited[1:]
		c.rounds.Add(1)
	}
}

// expect receives the given frames. Events of the other clients' writes may come between them.
func (c *client) expect(frames ...string) error {
	for len(frames) > 0 {
		r, err := c.Recv()
		if err != nil {
			return errors.Join(fmt.Errorf("waiting for %q", frames[0]), err)
		}
		if r.Zxid < c.zxid {
			return fmt.Errorf("%v came after zxid %#x", r, c.zxid)
		}
		c.zxid = r.Zxid
		var want string
		if r.Event != 0 && !strings.HasPrefix(r.Path, c.root+"/") {
			parent := path.Dir(r.Path)
			seen := c.others[parent]
			want = []string{"Created ", "Deleted "}[seen%2] + childOf(parent, seen/2)
			c.others[parent]++
		} else {
			want, frames = frames[0], frames[1:]
		}
		if got := describe(r); got != want {
			return fmt.Errorf("got %q with zxid %#x, want %q", got, r.Zxid, want)
		}
	}
	return nil
}
