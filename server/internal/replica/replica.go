// Package replica joins zab to the tree, and serves clients from it: the order
// within a session, forwarding, watches, session expiry, and reaping. It does no
// I/O and reads no clock.
//
// One goroutine owns a Replica, and calls its methods between Begin and End.
// Each connection's goroutine uses its own Client, and answers reads itself.
// Locks are taken in this order: the tree's, an outbox's, the watch table's.
package replica

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/zabkeeper/zabkeeper/datatree"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
	"github.com/zabkeeper/zabkeeper/server/internal/auth"
	"github.com/zabkeeper/zabkeeper/server/internal/config"
	"github.com/zabkeeper/zabkeeper/server/internal/metrics"
	"github.com/zabkeeper/zabkeeper/server/internal/sasl"
	"github.com/zabkeeper/zabkeeper/server/internal/watch"
	"github.com/zabkeeper/zabkeeper/server/replicated"
	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// Options are the settings of a Replica.
type Options struct {
	Zab    zab.Options
	Auth   *auth.Policy
	SASL   *sasl.Server // nil without it
	Limits config.Limits

	Audit     func(lines []byte) // nil without an audit log
	AuditUser string

	Tick                                 time.Duration
	MinSessionTimeout, MaxSessionTimeout time.Duration
	OutstandingLimit                     int

	LeaderServes                   bool
	LocalSessions, UpgradeSessions bool
	ReadOnlyMode                   bool
	MinVoters                      int // that a reconfig must leave
	MultiAddress                   bool

	MaxTxnBytes    int
	Digests        bool
	ListEphemerals bool
	EnforceQuota   bool
	EagerACLCheck  bool

	ReapInterval, MaxNeverUsed time.Duration
	ReapsPerMinute             int

	Log   zerolog.Logger
	Stats *metrics.Stats
}

// A Replica is one server's copy of the state, with its clients.
type Replica struct {
	options   Options
	log       zerolog.Logger
	clientLog zerolog.Logger // for what a client can cause at will
	stats     *metrics.Stats
	watches   *watch.Table[*Client]

	outstanding      atomic.Int64 // requests handed over by connections and not yet answered
	outstandingBytes atomic.Int64
	lastShard        atomic.Uint32

	// Only the owner writes these, so it reads them without the lock.
	mu    treeLock
	state *replicated.State
	mode  mode
	floor proto.Zxid // the start of the epoch

	peerMu         sync.Mutex
	peer           zab.Status
	learners       []zab.LearnerStatus
	membership     *quorum.Membership
	localSessions  int
	secretSessions int

	// The rest belongs to the owner.
	node        *zab.Node
	now         Time
	steps       steps
	leader      *leader // nil unless it leads
	readOnlyAt  time.Duration
	clients     map[proto.SessionID]*Client
	sessions    sessions
	lastSession proto.SessionID
	diverged    bool // the tree has been seen to differ from the leader's

	// Our clients' requests that wait for the leader, in the order of its answers.
	writes, syncs, resumes fifo[*request]

	waiting   int // clients with requests in their queues
	woken     []*Client
	fired     []*Client
	spill     func([]datatree.Event) // announce, bound once
	inspected txn.Txn
	audited   []byte
	meter     meter
	spare     []zab.LearnerStatus
}

// New returns a Replica of state, which has all that was recovered applied. A
// standalone one needs no network.
func New(o Options, state *replicated.State, recovered zab.Recovered, disk zab.Disk, network zab.Network) *Replica {
	r := &Replica{
		clientLog: o.Log.Sample(&zerolog.BurstSampler{Burst: 100, Period: 10 * time.Second}),
		options:   o, log: o.Log, stats: o.Stats, state: state, readOnlyAt: never, sessions: newSessions(),
		watches: watch.NewTable[*Client](watch.Limits{Each: o.Limits.WatchesPerClient, All: o.Limits.Watches}),
		clients: map[proto.SessionID]*Client{}, membership: o.Zab.Membership,
	}
	r.spill = r.announce
	r.node = zab.NewNode(o.Zab, recovered, meteredDisk{disk, r}, network, (*machine)(r))
	return r
}

// Node returns the Node, to which the disk and the network report.
func (r *Replica) Node() *zab.Node { return r.node }

// Begin starts a batch of events.
func (r *Replica) Begin(now Time) {
	r.setTime(now)
	r.node.Advance(now.Elapsed)
}

// End finishes a batch of events, and returns when the next one is needed at
// the latest.
func (r *Replica) End() time.Duration {
	r.runTimers()
	deadline := min(r.node.Flush(), r.nextTimer())
	r.publishStatus()
	r.flushAudit()
	if len(r.woken) > 0 {
		r.stats.PendingSessions.Add(float64(r.waiting), 1)
	}
	for _, c := range r.woken {
		r.recordTally(c)
		c.woken = false
		c.wake()
	}
	clear(r.woken)
	r.woken = r.woken[:0]
	return deadline
}

// wake has End tell the connection that there is news, once per batch.
func (r *Replica) wake(c *Client) {
	if !c.woken {
		c.woken = true
		r.woken = append(r.woken, c)
	}
}

func (r *Replica) publishStatus() {
	status, learners := r.node.Status(), r.node.AppendLearners(r.spare[:0])
	r.measureBatch(&status, learners)
	r.peerMu.Lock()
	defer r.peerMu.Unlock()
	r.peer, r.learners, r.spare = status, learners, r.learners
	r.membership, r.localSessions = r.node.Membership(), len(r.sessions.local)
	r.secretSessions = 0
	if r.leader != nil {
		r.secretSessions = len(r.leader.secret)
	}
}

// Status may be called from any goroutine.
func (r *Replica) Status() metrics.Status {
	r.mu.RLock()
	defer r.mu.RUnlock()
	r.peerMu.Lock()
	defer r.peerMu.Unlock()
	return metrics.Status{
		Mode: string(r.mode), Zxid: r.zxid(), Counts: r.tree().Counts(), Watches: r.watches.Count(),
		Ensemble: !r.options.Zab.Standalone, Peer: r.peer, Learners: slices.Clone(r.learners),
		Membership: r.membership, ObserverMaster: r.options.Zab.ObserverMasterPort != 0, LocalSessions: r.localSessions,
		SecretSessions: r.secretSessions, Outstanding: r.outstanding.Load(),
	}
}

// zxid is what clients are told. Before its first txn an epoch shows as its own
// start, on every server, so that none seems to be behind the leader.
func (r *Replica) zxid() proto.Zxid { return max(r.tree().Zxid(), r.floor) }

func (r *Replica) tree() *datatree.Tree { return r.state.Tree() }

// A fifo is a queue.
type fifo[T any] struct {
	items []T
	head  int
}

func (f *fifo[T]) len() int { return len(f.items) - f.head }

func (f *fifo[T]) peek() T { return f.items[f.head] }

func (f *fifo[T]) push(item T) {
	if f.head > 0 && f.head >= f.len() {
		n := copy(f.items, f.items[f.head:])
		clear(f.items[n:])
		f.items, f.head = f.items[:n], 0
	}
	f.items = append(f.items, item)
}

func (f *fifo[T]) pop() (item T) {
	item, f.items[f.head] = f.items[f.head], item
	f.head++
	return item
}
