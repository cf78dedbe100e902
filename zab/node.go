package zab

import (
	"math"
	"math/rand/v2"
	"time"

	"github.com/rs/zerolog"

	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

const never = time.Duration(math.MaxInt64)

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

	Tick, InitTime, SyncTime time.Duration
	ConnectTime              time.Duration // for reaching a leader

	// WindowBytes bounds the proposals that are sent but not committed.
	// BacklogBytes bounds what waits for one learner, or for this server's disk.
	WindowBytes, BacklogBytes int
	MaxPacketBytes            int
	// LastCounter is the last zxid counter that a leader uses before it steps
	// down. Apache's is 0xfffffffe.
	LastCounter uint32

	SnapCount, SnapBytes int64
	Seed                 uint64
	Log                  zerolog.Logger
}

// Recovered is what the disk held at the start. The Machine has applied it all.
type Recovered struct {
	History                     *History
	AcceptedEpoch, CurrentEpoch int64
	Identity                    peer.Identity
}

// Status describes a Node.
type Status struct {
	Role   Role
	Since  time.Duration
	Leader quorum.ServerID // unless Looking
	Master quorum.ServerID // of a learner: the leader, or an observer master
	Epoch  int64
	Voters int

	Damaged bool // it started without its data, and does not count yet
	// Waiting is "" unless the member is held up for the sake of data that could be
	// lost. Then it says what for, and what the operator can do.
	Waiting         string
	MayAcceptLoss   bool // AcceptLoss would end that wait
	SecretPasswords bool // new sessions get a password that Apache cannot check

	Logged, Applied proto.Zxid // the last txn handed to the Disk, and to the Machine
	Durable         proto.Zxid

	// Of a leader, or a follower that serves observers.
	Learners, SyncedFollowers, SyncedNonVoters, SyncedObservers, PendingSyncs int

	// Since the start. Diffs, Truncs and Snaps count what was sent to learners.
	Elections, Diffs, Truncs, Snaps int64
	ElectionTime                    time.Duration // of the last one
	Desertions                      int64         // attempts to lead that ended because voters had moved on
}

// A Node is one server's part in the protocol. One goroutine at a time uses it,
// and passes it events in batches, each between Advance and Flush.
type Node struct {
	options Options
	log     zerolog.Logger
	random  *rand.Rand
	disk    Disk
	network Network
	machine Machine

	now    time.Duration
	role   role
	status Status

	// What the disk holds, or has been asked to.
	history                     *History
	acceptedEpoch, currentEpoch int64
	active, proposed            *quorum.Membership
	activeText                  string // every vote carries it
	identity                    peer.Identity

	peerFeatures map[quorum.ServerID]peer.Features // of the members that have been heard from
	synchronized map[quorum.ServerID]bool          // have had their history from this process

	acceptsLoss bool // see AcceptLoss
	outranked   bool // it has heard of a history that is worth more than its own
	yields      bool // its history is to be replaced, and it takes part as if it were empty
	staysOut    bool // Status.Waiting is about another history
	exclusion
	divergence

	writes    writes
	snapshots snapshotSchedule
	voter     voter

	retirement *retirement // nil until Retire
}

// A role is an election, a leader, a learner or retired. One that replaces itself, by
// look or settle, must return at once.
type role interface {
	accepted(link Link, observerPort bool, first peer.Packet)
	packet(link Link, p peer.Packet)
	progressed(link Link)
	closed(link Link, cause error)
	notified(from quorum.ServerID, b ballot)
	// flush does what the batch has made due, and returns when more will be.
	flush() time.Duration
	leave()
}

// NewNode returns a Node that does nothing until Start. A standalone one needs
// no Network.
func NewNode(o Options, r Recovered, disk Disk, network Network, machine Machine) *Node {
	n := &Node{
		options: o, log: o.Log, random: rand.New(rand.NewPCG(o.Seed, uint64(o.ID))),
		disk: disk, network: network, machine: machine,
		history: r.History, acceptedEpoch: r.AcceptedEpoch, currentEpoch: r.CurrentEpoch,
		active: o.Membership, proposed: o.Proposed, activeText: o.Membership.String(),
		identity: r.Identity, peerFeatures: map[quorum.ServerID]peer.Features{}, synchronized: map[quorum.ServerID]bool{},
		voter: voter{down: map[quorum.ServerID]bool{}, askers: map[quorum.ServerID]question{}},
	}
	n.writes.durable, n.status.Damaged = n.history.Last(), n.history.Last() == -1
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
	n.network.Configure(n.active, n.proposed)
	n.look("the server has started")
}

// Advance begins a batch of events at a reading of a monotonic clock.
func (n *Node) Advance(now time.Duration) { n.now = now }

// Flush ends a batch of events: one sync serves all that they wrote, and one
// write per link all that they sent. It returns when it is next needed.
func (n *Node) Flush() time.Duration {
	if n.writes.unsyncedBytes > n.options.BacklogBytes && n.status.Role != Looking {
		n.look("the disk is too far behind")
	}
	deadline := never
	for flushed := role(nil); flushed != n.role; {
		flushed = n.role
		deadline = flushed.flush()
	}
	deadline = min(deadline, n.retireIfDue())
	n.snapshotIfDue()
	n.requestSync()
	if !n.options.Standalone {
		n.network.Flush()
	}
	return deadline
}

// become replaces the role. What the old one was waiting for is ignored.
func (n *Node) become(r role, as Role) {
	if n.role != nil {
		n.role.leave()
	}
	n.role = r
	n.enter(as)
}

func (n *Node) enter(as Role) {
	n.status.Role, n.status.Since = as, n.now
	if as >= Leading {
		n.voter.pause, n.acceptsLoss, n.exclusion = 0, false, exclusion{}
		n.setWaiting("", false)
	}
	n.machine.Enter(as)
}

// apply hands the Machine the pending txns up to zxid.
func (n *Node) apply(zxid proto.Zxid) {
	if txns := n.history.pendingThrough(zxid); len(txns) > 0 {
		n.machine.Apply(txns)
		n.history.markApplied(len(txns))
	}
}

// Status describes the Node.
func (n *Node) Status() Status {
	s := n.status
	s.Epoch, s.Voters = n.currentEpoch, len(n.active.Voters())
	s.SecretPasswords = n.identity.SecretPasswords
	s.Logged, s.Applied, s.Durable = n.history.Last(), n.history.lastApplied(), n.writes.durable
	switch r := n.role.(type) {
	case *leader:
		r.count(&s)
		s.PendingSyncs = len(r.answers.waiting)
	case *learner:
		r.observers.count(&s)
	}
	return s
}

// Accepted reports a learner that has connected, with its first packet.
func (n *Node) Accepted(link Link, observerPort bool, first peer.Packet) {
	n.role.accepted(link, observerPort, first)
}

// Packet reports a packet other than SNAP.
func (n *Node) Packet(link Link, p peer.Packet) { n.role.packet(link, p) }

// Snap reports a SNAP with its stream decoded.
func (n *Node) Snap(link Link, zxid proto.Zxid, state State) {
	if l, ok := n.role.(*learner); ok && l.link == link {
		l.snap(zxid, state)
	}
}

// Progressed reports that a SNAP's stream is moving, in either direction.
func (n *Node) Progressed(link Link) { n.role.progressed(link) }

// Closed reports the end of a link.
func (n *Node) Closed(link Link, cause error) { n.role.closed(link, cause) }

// LastProposed returns a zxid below that of any request made from now on.
func (n *Node) LastProposed() proto.Zxid {
	if l, ok := n.role.(*leader); ok {
		return l.next - 1
	}
	return n.role.(*learner).received
}

// Propose broadcasts a txn whose zxid is LastProposed plus one, while Leading.
// For a reconfig, membership is the new one.
func (n *Node) Propose(t Txn, membership *quorum.Membership) { n.role.(*leader).propose(t, membership) }

// Forward sends a write to the leader, while Following or Observing. Its answer
// is a txn with the same session and cxid.
func (n *Node) Forward(f peer.Forwarded) {
	n.network.Send(n.role.(*learner).link, f.Packet())
}

// Sync is answered by Machine.Synced once all that the leader has proposed by
// the time it hears of f is applied here. A ZabKeeper leader also makes sure
// that it still was the leader then.
func (n *Node) Sync(f peer.Forwarded) { n.role.(server).sync(0, f) }

// Revalidate asks the leader to resume a session on this server. It is answered
// by Machine.Revalidated.
func (n *Node) Revalidate(s peer.Session) { n.role.(server).revalidate(0, s) }

// A server is a role that takes requests: from a learner's link, or from its
// own Machine, for which the link is 0.
type server interface {
	write(from Link, f peer.Forwarded)
	sync(from Link, f peer.Forwarded)
	revalidate(from Link, s peer.Session)
}
