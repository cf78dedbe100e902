// Package frontend is the side of a server that faces its clients. It takes their handshakes and
// requests, answers reads from the tree, passes writes on to the leader, keeps each connection's replies
// in the order of its requests, and sends watch events. It does no I/O, and does not know whether the
// leader is this server or another.
//
// Two kinds of goroutine run here. A connection's own goroutine uses that connection's Client. It decodes
// requests, and answers a read itself unless an earlier request is still unanswered. All else goes in a
// Batch to the replica's goroutine, which owns the Frontend.
//
// Locks are taken in this order: the view's, an outbox's, the watch table's.
package frontend

import (
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/internal/auth"
	"github.com/zabkeeper/zabkeeper/server/internal/clock"
	"github.com/zabkeeper/zabkeeper/server/internal/config"
	"github.com/zabkeeper/zabkeeper/server/internal/load"
	"github.com/zabkeeper/zabkeeper/server/internal/metrics"
	"github.com/zabkeeper/zabkeeper/server/internal/sasl"
	"github.com/zabkeeper/zabkeeper/server/internal/session"
	"github.com/zabkeeper/zabkeeper/server/internal/view"
	"github.com/zabkeeper/zabkeeper/server/internal/watch"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// A Leader takes what a Frontend cannot answer itself. It answers each kind in the order of asking.
type Leader interface {
	// IsHere reports whether the leader is this very server.
	IsHere() bool
	// LastProposed returns a zxid below that of the txn of any later Write.
	LastProposed() proto.Zxid
	// Identity returns the ensemble's, from which session passwords are made.
	Identity() *peer.Identity

	// OpenSession and Write are answered by Frontend.Applied, with a txn of the same session and cxid.
	OpenSession(id proto.SessionID, timeout time.Duration)
	Write(f peer.Forwarded, decoded *proto.Request)
	// Sync is answered by Frontend.Synced, once all that had been proposed before is applied here.
	Sync(peer.Forwarded)
	// Revalidate asks to resume a session on this server. It is answered by Frontend.Revalidated.
	Revalidate(peer.Session)
	// Claim says that this server has held the connections of these sessions, of which the first may have secret
	// passwords. It gets no answer.
	Claim(withSecrets, others []peer.Session)
}

// Options are the settings of a Frontend.
type Options struct {
	ServerID quorum.ServerID
	Auth     *auth.Policy
	SASL     *sasl.Server // Nil without SASL.
	Limits   config.Limits

	Audit     func(lines []byte) // Nil without an audit log.
	AuditUser string
	Record    func(Change) // It may be nil. Any goroutine calls it, also under the view's lock, so it must not wait.

	MinSessionTimeout, MaxSessionTimeout time.Duration
	OutstandingLimit                     int
	LocalSessions, UpgradeSessions       bool
	EagerACLCheck                        bool

	// These two matter here only for Keeper connections.
	MaxBuffer     int64
	ExtendedTypes bool

	Log   zerolog.Logger
	Stats *metrics.Stats
}

// A Frontend serves the clients of one server. Its methods are for the replica's goroutine, unless
// they say otherwise.
type Frontend struct {
	reader
	clock    *clock.Clock
	leader   Leader
	sessions *session.Table
	ids      session.IDs

	clients  map[proto.SessionID]*Client // Each session has at most one connection here.
	inFlight inFlight
	waiting  int       // How many clients have requests in their queues.
	woken    []*Client // These are told at the end of the batch that there is news.

	holding  bool // Nothing is sent to the leader. See hold.go.
	settling bool // The sync that will end the hold has been sent.

	notifier notifier
	auditor  auditor
}

// A reader is the part of a Frontend that connections' goroutines use too: all that it takes to
// answer a read. Its fields are constant, atomic, or guarded by locks of their own.
type reader struct {
	options   Options
	clientLog zerolog.Logger // For what a client can cause at will, so it is sampled.
	stats     *metrics.Stats
	view      *view.View
	watches   *watch.Table[*Client]

	// These count the requests that connections have handed over and that are not answered yet.
	outstanding, outstandingBytes atomic.Int64
	allRemovals                   atomic.Int64 // The sum of every Client's pendingRemovals.
	lastShard                     atomic.Uint32

	keeperWrites bool // The view's lock guards it. See offer.go.

	lease    lease
	stopping atomic.Bool

	load *load.Recorder
}

// New returns a Frontend that serves whenever the view's mode says so.
func New(o Options, c *clock.Clock, v *view.View, sessions *session.Table, leader Leader) *Frontend {
	f := &Frontend{
		reader: reader{
			options: o, clientLog: o.Log.Sample(&zerolog.BurstSampler{Burst: 100, Period: 10 * time.Second}), stats: o.Stats, view: v,
			watches: watch.NewTable[*Client](watch.Limits{Each: o.Limits.WatchesPerClient, All: o.Limits.Watches}),
			load:    new(load.Recorder),
		},
		clock: c, leader: leader, sessions: sessions, clients: map[proto.SessionID]*Client{},
		auditor: auditor{clock: c, policy: o.Auth, user: o.AuditUser, write: o.Audit},
	}
	f.RenewLease(clock.Never)
	return f
}

// EndBatch wakes the connections that have news. Each is woken once, however much it has been sent.
func (f *Frontend) EndBatch() {
	f.notifier.report(f.stats)
	f.auditor.flush()
	if len(f.woken) > 0 {
		f.stats.PendingSessions.Add(float64(f.waiting), 1)
	}
	for _, c := range f.woken {
		f.recordTally(c)
		c.woken = false
		c.wake(len(f.woken) == 1)
	}
	clear(f.woken)
	f.woken = f.woken[:0]
}

func (f *Frontend) wake(c *Client) {
	if !c.woken {
		c.woken = true
		f.woken = append(f.woken, c)
	}
}

// RestartIDs is called whenever the server's role changes.
func (f *Frontend) RestartIDs() { f.ids.Restart(f.options.ServerID, f.clock.UnixMs) }

// isConnected reports whether c is its session's connection.
func (f *Frontend) isConnected(c *Client) bool { return f.clients[c.session] == c }

// CloseAll closes every session's connection. The sessions go on, and so does what is in flight.
func (f *Frontend) CloseAll() {
	for _, id := range slices.Sorted(maps.Keys(f.clients)) {
		f.close(f.clients[id])
	}
}

// CloseConnection closes a session's connection, if it has one here.
func (f *Frontend) CloseConnection(id proto.SessionID) {
	if c := f.clients[id]; c != nil {
		f.close(c)
	}
}

// Disconnect forgets a Client whose goroutine has received its last frame.
func (f *Frontend) Disconnect(c *Client) {
	f.close(c)
	f.watches.RemoveAll(c)
}

// close ends a connection once its queued frames are written. Its session goes on.
func (f *Frontend) close(c *Client) {
	c.Outbox.Close()
	f.wake(c)
	if f.isConnected(c) {
		if line := f.options.Log.Debug(); line.Enabled() {
			line.Stringer("client", c.address).Stringer("session", c.session).Msg("a client's connection has ended")
		}
		delete(f.clients, c.session)
		f.reportHeard(c)
		f.recordEnd(c)
	}
	for c.queue.first != nil {
		f.drop(f.dequeue(c))
	}
}

// ReportHeard tells the session table when each client was last heard from. Connections note that by
// themselves, so the table is up to date only after this.
func (f *Frontend) ReportHeard() {
	for _, c := range f.clients {
		f.reportHeard(c)
	}
}

// reportHeard counts a client that waits for us as heard. Its pings may lie unread because we are
// throttling it, and its own timeout runs from our reply.
func (f *Frontend) reportHeard(c *Client) {
	heard := c.lastHeard()
	if c.pending.Load() > 0 {
		heard = f.clock.Elapsed
	}
	if heard > c.reported {
		c.reported = heard
		f.sessions.Heard(c.session, c.timeout, heard)
	}
}

// Counts returns the numbers of watches and of unanswered requests. Any goroutine may call it.
func (f *Frontend) Counts() (watches int, outstanding int64) {
	return f.watches.Count(), f.outstanding.Load()
}

// Watches yields the watches on data, as watch.Table.DataWatches does. Any goroutine may call it.
func (f *Frontend) Watches(yield func(proto.SessionID, string) bool) {
	for c, path := range f.watches.DataWatches {
		if id, _ := c.Session(); !yield(id, path) {
			return
		}
	}
}
