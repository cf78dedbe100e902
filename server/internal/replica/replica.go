// Package replica is one server's copy of the state, with its clients. It joins these parts, and does
// no I/O:
//
//   - zab.Node agrees with the other servers on the order of txns.
//   - view.View is the tree that the txns are applied to.
//   - frontend.Frontend faces the clients' connections.
//   - orderer.Orderer turns writes into txns, while this server leads.
//   - session.Table knows which sessions are alive.
//
// None of them knows the Replica. One goroutine owns it, and passes it batches of events through Step.
package replica

import (
	"time"

	"github.com/zabkeeper/zabkeeper/datatree"
	"github.com/zabkeeper/zabkeeper/jute/txn"
	"github.com/zabkeeper/zabkeeper/server/internal/clock"
	"github.com/zabkeeper/zabkeeper/server/internal/frontend"
	"github.com/zabkeeper/zabkeeper/server/internal/inspect"
	"github.com/zabkeeper/zabkeeper/server/internal/orderer"
	"github.com/zabkeeper/zabkeeper/server/internal/session"
	"github.com/zabkeeper/zabkeeper/server/internal/view"
	"github.com/zabkeeper/zabkeeper/server/replicated"
	"github.com/zabkeeper/zabkeeper/zab"
)

// A Replica's methods are for events that Step runs, unless they say otherwise.
type Replica struct {
	options Options
	disk    Disk
	network Network // Nil on a standalone server.

	clock    clock.Clock
	node     *zab.Node
	view     *view.View
	sessions *session.Table
	frontend *frontend.Frontend
	orderer  *orderer.Orderer // Nil unless this server leads.

	serves     bool          // Its role is one that serves.
	readOnlyAt time.Duration // When a server that is still without a quorum begins to serve reads.
	onServing  func()        // Called once, when a restored state is served.
	onRetired  func()
	departure  *departure // Nil unless the server is leaving.
	freezings  []*Freezing

	spill     func([]datatree.Event) // Made once, since every txn is given it.
	decoded   [txnsPerHold]txn.Txn   // The txns that are being applied.
	applying  *txn.Txn               // The one of them whose turn it is.
	meter     meter
	published published
}

// New returns a Replica of a state that has had all of the recovered history applied. Its first event must
// be Node().Start.
func New(o Options, state *replicated.State, recovered zab.Recovered, disk Disk, network Network) *Replica {
	r := &Replica{options: o, disk: disk, network: network, view: view.New(state), readOnlyAt: clock.Never}
	o.Zab.Inspect = newTxnInspector(o.MaxTxnBytes)
	r.node = zab.NewNode(o.Zab, recovered, state)
	r.sessions = session.NewTable(&r.clock, o.Tick)
	r.frontend = frontend.New(o.frontend(), &r.clock, r.view, r.sessions, leaderLink{r})
	r.spill = func(events []datatree.Event) { r.frontend.Announce(r.applying, events) }
	r.meter = meter{clock: &r.clock, stats: o.Stats, id: o.Zab.ID, standalone: o.Zab.Standalone}
	r.published.membership = o.Zab.Membership
	return r
}

// Node returns the part to which the disk and the network report.
func (r *Replica) Node() *zab.Node { return r.node }

// Frontend returns the part to which connections report. Any goroutine may call it.
func (r *Replica) Frontend() *frontend.Frontend { return r.frontend }

// Inspector returns a reader of the tree for the admin port. Any goroutine may call it.
func (r *Replica) Inspector() *inspect.Inspector {
	o := &r.options
	return &inspect.Inspector{View: r.view, Auth: o.Auth, Stats: o.Stats, MaxPathDepth: o.Limits.PathDepth, Admits: r.frontend.Admits}
}

// Step runs a batch of events and the timers that are due. It returns the time by which it must be called again.
//
// What the events write is synced once, what they send is flushed once, and each connection is woken once.
// So the more has been waiting, the less each request costs.
func (r *Replica) Step(now clock.Time, events ...func()) time.Duration {
	if jumped := r.clock.Set(now); jumped > 0 {
		r.options.Log.Warn().Int64("by_ms", jumped).Msg("the wall clock has jumped ahead; nothing expires early for that")
	}
	r.node.Advance(now.Elapsed)
	for _, event := range events {
		event()
		r.carryOutActions()
	}
	r.runTimers()
	r.carryOutActions()
	var deadline time.Duration
	for again := true; again; again = r.node.NeedsFlush() {
		deadline = r.node.Flush()
		r.carryOutActions()
	}
	if r.network != nil {
		r.network.Flush()
	}
	r.publishStatus()
	r.frontend.RenewLease(r.node.Lease())
	r.frontend.EndBatch()
	return min(deadline, r.nextTimer())
}

func (r *Replica) runTimers() {
	if r.clock.Elapsed >= r.readOnlyAt {
		r.serveReadOnly()
	}
	if r.sessions.ExpiryIsDue() {
		r.expireSessions()
	}
	if r.orderer != nil {
		r.orderer.Reap()
	}
	r.advanceDeparture()
}

func (r *Replica) nextTimer() time.Duration {
	next := min(r.readOnlyAt, r.sessions.NextExpiry(), r.nextDeparture())
	if r.orderer != nil {
		return min(next, r.orderer.NextReap())
	}
	return next
}

// Freeze returns the state as it is now, and whether all of it is known to be committed.
func (r *Replica) Freeze() (s zab.Snapshot, committed bool) {
	return r.view.State().Snapshot(), r.node.Status().Role >= zab.Leading
}
