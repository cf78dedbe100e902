package sim

import (
	"container/heap"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

const (
	tick     = 400 * time.Millisecond
	syncTime = 3 * tick // syncLimit
	initTime = 6 * tick // initLimit
)

// A setup holds the settings that stay the same throughout a run.
type setup struct {
	voters, observers int
	spares            int // Servers outside the membership. They follow without a vote until a reconfig adds them.

	reconfig        bool // reconfigEnabled
	observerMasters bool // Observers learn from followers, and not from the leader.
	localSessions   bool // localSessionsEnabled
	weighted        bool // Server 1 has weight 2, and server 2 has weight 0.
	standalone      bool // The only voter runs without peers and without epochs.
	skewedVersion   bool // Server 1 has the same membership as the others, under a higher version.
	readOnlyMode    bool // readonlymode.enabled
	leaderDeclines  bool // leaderServes=no

	someWithoutHeartbeats   bool // Members may lack the feature Continuity, and change that when they restart.
	someWithoutKeeperWrites bool // The same for the feature KeeperWrites.
	keeperClients           bool // Clients ask for ClickHouse Keeper's features on each connection.
	drift                   bool // Each process has a monotonic clock with an origin and a rate of its own.

	// These go to the options of the same names in packages zab and disk.
	snapCount    int64
	historyBytes int
	windowBytes  int
	backlogBytes int
	catchUpBytes int
	lastCounter  uint32
	heartbeat    time.Duration

	maxDelay    time.Duration // The longest delay of one delivery on the network.
	distance    time.Duration // What each delivery between servers takes beyond that.
	maxDiskTime time.Duration // The longest time that one file call takes.
	snapTime    time.Duration // The time that the transfer of a SNAP takes.
}

// plainSetup returns the setup for a hand-written schedule: the network and the disks are fast, and
// the limits are too high to be reached by accident.
func plainSetup(voters int) setup {
	return setup{
		voters: voters, snapCount: 1 << 20, historyBytes: 1 << 20, windowBytes: 1 << 20, backlogBytes: 1 << 24, catchUpBytes: 200,
		lastCounter: 0xfffffffe, heartbeat: tick / 4, maxDelay: time.Millisecond, maxDiskTime: time.Millisecond,
	}
}

// A world is one simulated run: the servers, their clients, the network, the clock and the ledger.
type world struct {
	setup
	random        *rand.Rand // The source of every choice. One draw more or less changes the rest of a run.
	now           time.Duration
	queue         eventQueue
	events        uint64         // How many events have been scheduled so far.
	trace         io.Writer      // It is nil unless the run is traced.
	reached       map[string]int // The counts that reach keeps.
	faultsStopped bool

	servers []*server // The server at index i has the id i+1.
	clients []*client
	net     network
	ledger  ledger
}

// A violation describes a failed check. It is thrown as a panic, because checks run deep inside the
// server's code, and play recovers it.
type violation string

// failf ends the run with a violation. It does not return.
func (w *world) failf(format string, args ...any) {
	panic(violation(fmt.Sprintf("at %v: ", w.now) + fmt.Sprintf(format, args...)))
}

func (w *world) tracef(format string, args ...any) {
	if w.trace != nil {
		fmt.Fprintf(w.trace, "%10.6f "+format+"\n", append([]any{w.now.Seconds()}, args...)...)
	}
}

// reach counts one occurrence of something notable, such as a SNAP, so that a test can check that
// its run got there.
func (w *world) reach(what string) { w.reached[what]++ }

// newWorld returns a world whose servers have not been started yet.
func newWorld(seed uint64, s setup, trace io.Writer) *world {
	w := &world{setup: s, random: rand.New(rand.NewPCG(seed, 1)), trace: trace, reached: map[string]int{}}
	w.net.init()
	var lines []string
	for id := quorum.ServerID(1); int(id) <= s.voters+s.observers; id++ {
		lines = append(lines, serverLine(id, int(id) > s.voters))
	}
	if s.weighted {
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

// serverLine returns a server's line of the membership. The host name contains the id, which is how
// Dial finds the server.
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

// close ends the coroutines of all running processes, which would otherwise leak.
func (w *world) close() {
	for _, s := range w.servers {
		if s.process != nil {
			s.process.halt()
		}
	}
}

// chance returns true with probability p.
func (w *world) chance(p float64) bool { return w.random.Float64() < p }

// upTo returns a random duration from 0 to d.
func (w *world) upTo(d time.Duration) time.Duration {
	return time.Duration(w.random.Int64N(int64(d) + 1))
}

func pick[T any](w *world, items []T) T { return items[w.random.IntN(len(items))] }

// after schedules run to be called when the simulated clock has advanced by d.
func (w *world) after(d time.Duration, run func()) {
	w.events++
	heap.Push(&w.queue, &event{w.now + d, w.events, run})
}

// runUntil runs events until done returns true or the limit has passed, and reports whether done
// returned true.
func (w *world) runUntil(limit time.Duration, done func() bool) bool {
	for end := w.now + limit; !done(); {
		if len(w.queue) == 0 || w.queue[0].at > end {
			w.now = end
			return false
		}
		e := heap.Pop(&w.queue).(*event)
		w.now = e.at
		e.run()
	}
	return true
}

// run runs the events of the next d of simulated time.
func (w *world) run(d time.Duration) { w.runUntil(d, func() bool { return false }) }

// await runs events until done returns true, and fails the run if that takes two simulated minutes.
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

// An eventQueue is a heap of events, earliest first. Events that are due at the same time run in
// the order in which they were scheduled.
type eventQueue []*event

func (a eventQueue) Len() int      { return len(a) }
func (a eventQueue) Swap(i, j int) { a[i], a[j] = a[j], a[i] }
func (a *eventQueue) Push(e any)   { *a = append(*a, e.(*event)) }

func (a eventQueue) Less(i, j int) bool {
	return a[i].at < a[j].at || a[i].at == a[j].at && a[i].order < a[j].order
}

func (a *eventQueue) Pop() any {
	e := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return e
}

// leader returns a server that takes itself for the leader, or nil if there is none.
func (w *world) leader() *server {
	for _, s := range w.servers {
		if s.status().Role == zab.Leading {
			return s
		}
	}
	return nil
}
