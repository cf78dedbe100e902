package sim

import (
	"container/heap"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

const (
	tick     = 400 * time.Millisecond
	syncTime = 3 * tick
	initTime = 6 * tick
)

// A setup is what stays the same throughout a run.
type setup struct {
	voters, observers, spares int // spares follow without a vote until a reconfig takes them
	reconfig                  bool
	observerMasters           bool
	localSessions             bool
	weighted                  bool
	standalone                bool // the one voter has no peers and no epochs
	skewedVersion             bool // without reconfig, server 1 has a higher version of the same membership

	snapCount    int64
	historyBytes int
	windowBytes  int
	backlogBytes int
	lastCounter  uint32

	maxDelay, maxDiskTime, snapTime time.Duration
}

// plain suits a schedule that is written by hand.
func plain(voters int) setup {
	return setup{
		voters: voters, snapCount: 1 << 20, historyBytes: 1 << 20, windowBytes: 1 << 20, backlogBytes: 1 << 24,
		lastCounter: 0xfffffffe, maxDelay: time.Millisecond, maxDiskTime: time.Millisecond,
	}
}

type world struct {
	setup
	random  *rand.Rand
	now     time.Duration
	agenda  agenda
	events  uint64
	trace   io.Writer // nil for none
	reached map[string]int
	calmed  bool // no more faults

	servers []*server // the one at index i has the id i+1
	clients []*client
	net     network
	ledger  ledger
}

// A violation ends a run. It is thrown, since it is found deep inside a step.
type violation string

func (w *world) failf(format string, args ...any) {
	panic(violation(fmt.Sprintf("at %v: ", w.now) + fmt.Sprintf(format, args...)))
}

func (w *world) tracef(format string, args ...any) {
	if w.trace != nil {
		fmt.Fprintf(w.trace, "%10.6f "+format+"\n", append([]any{w.now.Seconds()}, args...)...)
	}
}

// reach counts a rare branch, so that a run can show what it has covered.
func (w *world) reach(what string) { w.reached[what]++ }

// newWorld returns servers that are not started yet.
func newWorld(seed uint64, s setup, trace io.Writer) *world {
	w := &world{setup: s, random: rand.New(rand.NewPCG(seed, 1)), trace: trace, reached: map[string]int{}}
	w.net.init()
	var lines []string
	for id := quorum.ServerID(1); int(id) <= s.voters+s.observers; id++ {
		lines = append(lines, serverLine(id, int(id) > s.voters))
	}
	if s.weighted { // Server 1 counts twice, and server 2 not at all.
		ids := strings.Split("1 2 3 4 5", " ")[:s.voters]
		lines = append(lines, "group.1="+strings.Join(ids, ":"), "weight.1=2", "weight.2=0")
	}
	text := strings.Join(lines, "\n")
	w.ledger.init(mustParse(text))
	for id := quorum.ServerID(1); int(id) <= s.voters+s.observers+s.spares; id++ {
		own := text
		if int(id) > s.voters+s.observers {
			own += "\n" + serverLine(id, false)
		}
		w.servers = append(w.servers, newServer(w, id, mustParse(own)))
	}
	if s.skewedVersion {
		w.servers[0].active = w.servers[0].active.WithVersion(5 << 32)
	}
	return w
}

// serverLine names the host after the id, which is how the network finds it.
func serverLine(id quorum.ServerID, observer bool) string {
	role := "participant"
	if observer {
		role = "observer"
	}
	return fmt.Sprintf("server.%d=s%d:2888:3888:%s;s%d:2181", id, id, role, id)
}

func mustParse(text string) *quorum.Membership {
	m, err := quorum.Parse(text)
	if err != nil {
		panic(err)
	}
	return m
}

func (w *world) server(id quorum.ServerID) *server { return w.servers[id-1] }

// close ends the coroutines of the disks.
func (w *world) close() {
	for _, s := range w.servers {
		if s.process != nil {
			s.process.halt()
		}
	}
}

func (w *world) chance(p float64) bool { return w.random.Float64() < p }

func (w *world) upTo(d time.Duration) time.Duration {
	return time.Duration(w.random.Int64N(int64(d) + 1))
}

func pick[T any](w *world, items []T) T { return items[w.random.IntN(len(items))] }

func (w *world) after(d time.Duration, run func()) {
	w.events++
	heap.Push(&w.agenda, &event{w.now + d, w.events, run})
}

// runUntil reports whether done came to hold within the limit.
func (w *world) runUntil(limit time.Duration, done func() bool) bool {
	for end := w.now + limit; !done(); {
		if len(w.agenda) == 0 || w.agenda[0].at > end {
			w.now = end
			return false
		}
		e := heap.Pop(&w.agenda).(*event)
		w.now = e.at
		e.run()
	}
	return true
}

func (w *world) run(d time.Duration) { w.runUntil(d, func() bool { return false }) }

// await demands progress.
func (w *world) await(what string, done func() bool) {
	if !w.runUntil(2*time.Minute, done) {
		w.failf("no progress: waited for %s", what)
	}
}

type event struct {
	at    time.Duration
	order uint64
	run   func()
}

type agenda []*event

func (a agenda) Len() int      { return len(a) }
func (a agenda) Swap(i, j int) { a[i], a[j] = a[j], a[i] }
func (a *agenda) Push(e any)   { *a = append(*a, e.(*event)) }

func (a agenda) Less(i, j int) bool {
	return a[i].at < a[j].at || a[i].at == a[j].at && a[i].order < a[j].order
}

func (a *agenda) Pop() any {
	e := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return e
}
