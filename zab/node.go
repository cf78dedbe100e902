package zab

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/rs/zerolog"

	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// Options are the settings of a Node.
type Options struct {
	ID                   quorum.ServerID
	Standalone           bool
	Membership, Proposed *quorum.Membership
	ReconfigEnabled      bool
	ObserverMasterPort   int

	// NewIdentity has a random Ensemble and Secret, in case this server is the first to need them.
	NewIdentity     peer.Identity
	SecretPasswords bool

	KeeperWrites bool // The caller knows the requests of that feature. The Node only tells who else does.
	Control      bool // The caller has that feature. The Node only says so to its peers.

	// InitTime and SyncTime are initLimit and syncLimit, multiplied by the tick.
	Tick, InitTime, SyncTime time.Duration
	ConnectTime              time.Duration // How long a learner tries to reach its leader.
	Heartbeat                time.Duration // The time between two. 0 turns the feature Continuity off.

	WindowBytes  int // Bounds the proposals that are sent and not yet committed.
	BacklogBytes int // Bounds what waits for one learner, or for this server's disk.
	CatchUpBytes int // The size of a batch of txns from the log. 0 turns the feature LogCatchUp off.

	// LastCounter is the last zxid counter that a leader uses before it steps down to make
	// way for a new epoch. Apache's is 0xfffffffe (ZOOKEEPER-1277).
	LastCounter uint32

	SnapCount, SnapBytes int64 // How many txns, and bytes of them, make a snapshot due.
	// A limit that is only a default gives way to the size of a large state. See snapshotSchedule.
	DefaultSnapCount, DefaultSnapBytes bool

	Seed uint64
	Log  zerolog.Logger

	// Inspect decodes a txn, and returns an error if it could not be applied. It must depend
	// on nothing but the txn.
	Inspect func(Txn) (TxnInfo, error)
}

// Recovered is what the disk held at the start.
type Recovered struct {
	History                     *History
	AcceptedEpoch, CurrentEpoch int64
	Identity                    peer.Identity
}

// A Node is one server's part in the protocol. One goroutine at a time may use it.
//
// Inputs come in batches, so that one sync of the log and one write to each socket serve many
// txns. A batch is a call of Advance, then any inputs, and then Flush. After each of those
// calls the caller must take all actions from Next.
type Node struct {
	options Options
	log     zerolog.Logger
	random  *rand.Rand
	out     output

	now        time.Duration
	deadline   time.Duration // By when the last Flush asked for the next batch.
	paused     time.Duration // How long after the deadline this batch began, if that is more than a tick.
	awake      time.Duration // A clock that all but stands still while this server does not run, and so cannot hear.
	role       role
	status     Status
	flushAgain bool // Some work had to wait until the State has caught up.
	lastDialed Link

	// These say what the disk holds, or has been asked to hold.
	history                     *History
	acceptedEpoch, currentEpoch int64
	active, proposed            *quorum.Membership
	activeText                  string // Every vote carries it, so it is printed once.
	identity                    peer.Identity

	state    State
	presence presence

	lastServed proto.Zxid // The last txn of this History that was applied in a role that serves.

	peerFeatures map[quorum.ServerID]peer.Features // Of the members that have been heard from.
	synchronized map[quorum.ServerID]bool          // The members that this process has sent its history.

	lease  time.Duration // See heartbeat.go.
	leased bool          // The lease can run out.

	lineage
	divergence
	hold
	outage     outage
	tickets    tickets
	snapshots  snapshotSchedule
	voter      voter
	retirement *retirement // Nil until Retire.
}

// A role is what differs between an election, a leader, a learner and a retired server. A
// method that replaces the role, by calling look or settle, must return at once.
type role interface {
	accepted(link Link, observerPort bool, first peer.Packet)
	packet(link Link, p peer.Packet)
	progressed(link Link)
	closed(link Link, cause error)
	notified(from quorum.ServerID, b ballot)
	// flush does what the batch has made due, and returns when it is next needed.
	flush() time.Duration
	leave()
}

// NewNode returns a Node that does nothing until Start. The state has had all of the
// recovered history applied.
func NewNode(o Options, r Recovered, state State) *Node {
	if o.Standalone {
		o.Heartbeat = 0
	}
	n := &Node{
		options: o, log: o.Log, random: rand.New(rand.NewPCG(o.Seed, uint64(o.ID))), lastDialed: firstDialedLink, deadline: never,
		history: r.History, acceptedEpoch: r.AcceptedEpoch, currentEpoch: r.CurrentEpoch, identity: r.Identity,
		active: o.Membership, proposed: o.Proposed, activeText: o.Membership.String(),
		peerFeatures: map[quorum.ServerID]peer.Features{}, synchronized: map[quorum.ServerID]bool{},
		voter: voter{down: map[quorum.ServerID]bool{}, askers: map[quorum.ServerID]question{}, silent: anybody},
		lease: noLease, hold: hold{movesSince: r.CurrentEpoch + 1},
	}
	n.state, n.snapshots.last = state, state.LoadedSize()
	n.tickets.durable = n.history.Last()
	n.status.Damaged = n.history.Last() == -1
	n.scheduleSnapshot()
	return n
}

// Start takes the Node's first role.
func (n *Node) Start() {
	if n.options.Standalone {
		n.identifyAlone()
		n.leadAlone()
		return
	}
	n.out.add(&Configure{n.active, n.proposed})
	n.listWithoutContinuity()
	n.outage = outage{Outage: Outage{Cause: Started, Detail: "the server has started", Began: n.now, PreviousEpoch: -1}}
	n.look(n.outage.Detail)
}

// Advance begins a batch of inputs at a reading of a monotonic clock.
func (n *Node) Advance(now time.Duration) {
	n.awake += min(now-n.now, 2*n.options.Heartbeat)
	n.now, n.paused = now, 0
	if late := now - n.deadline; late > n.options.Tick && !n.options.Standalone {
		n.paused = late.Round(time.Millisecond)
		n.log.Warn().Dur("for_ms", n.paused).Msg("this server did not run for a while, so its peers may have given up on it; " +
			"look for a stopped process, a paused machine, swapping or a CPU limit")
	}
}

// silence returns the cause for which a peer is given up that has not been heard from within limit.
// A server that was frozen itself has heard nobody, and must not send the operator to its peers.
func (n *Node) silence(limit time.Duration) error {
	if n.paused > 0 {
		return fmt.Errorf("this server did not run for %v", n.paused)
	}
	return fmt.Errorf("it has been silent for %v", limit)
}

// Next returns the oldest action that has not been taken, or nil if there is none. The action
// is valid until the next call. The caller may give more inputs while it carries one out.
func (n *Node) Next() Action { return n.out.next() }

// Flush ends a batch: it commits what can be committed, runs the timers, and asks for one sync
// of all that the batch has written. It returns the time by which the next batch must begin.
func (n *Node) Flush() time.Duration {
	n.flushAgain = false
	if n.tickets.unsyncedBytes > n.options.BacklogBytes && n.status.Role != Looking {
		n.lookFor(SlowDisk, "the disk is too far behind")
	}
	n.endHoldIfDue()
	deadline := never
	for flushed := role(nil); flushed != n.role; {
		flushed = n.role
		deadline = flushed.flush()
	}
	deadline = min(deadline, n.retireIfDue(), n.holdEnds())
	n.snapshotIfDue()
	n.requestSync()
	n.deadline = max(deadline, n.now)
	return deadline
}

// NeedsFlush reports, once the actions of a Flush have been carried out, whether the batch
// needs another Flush because some work depended on them.
func (n *Node) NeedsFlush() bool { return n.flushAgain }

// stateIsCurrent reports whether the State may be read. If it may not, Flush is called again.
func (n *Node) stateIsCurrent() bool {
	n.flushAgain = n.flushAgain || n.out.changesState
	return !n.out.changesState
}

// become replaces the role. Learners' requests that the caller has not yet taken are withdrawn,
// since only the old role could serve them. Answers stay, because replies to committed writes may
// wait behind them.
func (n *Node) become(r role, as Role) {
	if n.role != nil {
		n.role.leave()
	}
	if n.status.Role >= Leading {
		n.lastServed = n.history.lastApplied()
	}
	n.out.withdraw(func(a Action) bool {
		_, ok := a.(*FromLearner)
		return ok
	})
	n.out.endRole()
	n.role = r
	n.enter(as)
}

func (n *Node) enter(as Role) {
	n.status.Role, n.status.Since = as, n.now
	e := &Enter{Role: as, Epoch: n.currentEpoch, Membership: n.active, Holds: n.holding}
	if as >= Leading {
		n.voter.pause, n.acceptsLoss, n.exclusion = 0, false, exclusion{}
		n.voter.silent, n.voter.deaf = anybody, false
		n.setWaiting("", false)
		e.Holds, e.Rerouted = n.maySettle(), n.outage.Rejoined && n.outage.master != n.status.Master
		e.KeeperWrites = n.leaderHasKeeperWrites()
		n.holding = false
	}
	n.out.add(e)
}

// apply has the caller apply the logged txns up to zxid.
func (n *Node) apply(zxid proto.Zxid) {
	if txns := n.history.pendingThrough(zxid); len(txns) > 0 {
		if n.presence != loaded {
			brokenInvariant(12, "%v is applied to a state that has been dropped", txns[0].Zxid)
		}
		n.out.apply(txns)
		n.history.markApplied(len(txns))
	}
}

// replaceState goes on from another state and history.
func (n *Node) replaceState(state State, history *History) {
	n.letGo("this member has taken a snapshot, which hides what became of its requests")
	n.state, n.history, n.snapshots.last = state, history, state.LoadedSize()
	n.presence, n.lastServed = loaded, 0
	n.out.replace(state)
}

// Accepted reports a learner that has connected, with its first packet.
func (n *Node) Accepted(link Link, observerPort bool, first peer.Packet) {
	n.role.accepted(link, observerPort, first)
}

// Packet reports a packet other than SNAP.
func (n *Node) Packet(link Link, p peer.Packet) { n.role.packet(link, p) }

// Snap reports a SNAP, with the state that its stream has been decoded into.
func (n *Node) Snap(link Link, zxid proto.Zxid, state State) {
	if l, ok := n.role.(*learner); ok && l.link == link {
		l.snap(zxid, state)
	}
}

// Progressed reports that a SNAP's stream is moving, in either direction. That keeps a long
// transfer from being taken for silence.
func (n *Node) Progressed(link Link) { n.role.progressed(link) }

// Closed reports the end of a link.
func (n *Node) Closed(link Link, cause error) { n.role.closed(link, cause) }

// Drop ends the link to a learner that has sent something wrong. Its later requests that are
// still queued are withdrawn, or they would overtake the one that was not carried out.
func (n *Node) Drop(link Link, cause error) {
	n.out.withdraw(func(a Action) bool {
		request, ok := a.(*FromLearner)
		return ok && request.Link == link
	})
	n.role.closed(link, cause)
}

// RoleHasEnded reports whether the action that is being carried out belongs to a role that has ended. The caller
// has not heard of that yet, and must not propose.
func (n *Node) RoleHasEnded() bool { return n.out.inOldRole() }

// LastProposed returns a zxid below that of the txn of any request made from now on. It may be
// called while the server leads, follows or observes.
func (n *Node) LastProposed() proto.Zxid {
	if l, ok := n.role.(*leader); ok {
		return l.next - 1
	}
	return n.role.(*learner).received
}

// Propose broadcasts a txn whose zxid is LastProposed plus one. For a reconfig, membership is the
// new one, and otherwise nil. Only a leader may call it.
func (n *Node) Propose(t Txn, membership *quorum.Membership) {
	n.role.(*leader).propose(t, membership)
	n.flushAgain = true // The caller may be carrying out the actions of a Flush.
}

// Answer sends a SYNC, or the result of a REVALIDATE, once all that has been proposed so far is
// committed. With confirm, it first makes sure that it still leads. That is for an answer which
// would be wrong if another leader had taken over. Only a leader may call it.
func (n *Node) Answer(to Link, p peer.Packet, confirm bool) {
	if !n.out.inOldRole() {
		n.role.(*leader).answerInTurn(to, p, confirm)
		n.flushAgain = true // The caller may be carrying out the actions of a Flush.
	}
}

// Forward sends the leader a packet that gets no answer of its own: a write, which leads to a txn
// with the same session and cxid, a CLAIM, or the reply to a PING. Only a learner may call it.
func (n *Node) Forward(p peer.Packet) {
	if !n.out.inOldRole() {
		n.out.send(n.role.(*learner).link, p)
	}
}

// Ask sends the leader a sync or a REVALIDATE. The answer goes to the observer behind from, or
// for Self comes as a FromLeader. Only a learner may call it.
func (n *Node) Ask(from Link, p peer.Packet) {
	if !n.out.inOldRole() {
		n.role.(*learner).ask(from, p)
	}
}
