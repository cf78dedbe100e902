// Package zab is ZooKeeper's atomic broadcast, on Apache's wire. A Node is told
// of events, and asks its Disk, Network and Machine for effects. It has no
// goroutine, clock, socket or file of its own, so the same events always give
// the same effects.
//
// A Node goes round election, discovery, synchronization and broadcast; any
// failure returns it to election. A standalone server is a leader whose quorum
// is itself.
package zab

import (
	"io"

	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// A Txn is a transaction. Its bytes are never changed, and mean nothing here.
type Txn struct {
	Zxid  proto.Zxid
	Bytes []byte
}

// A Snapshot is the Machine's exact state at a zxid.
type Snapshot struct {
	Zxid   proto.Zxid
	Digest uint64
	Encode func(io.Writer) error // may run beside the Machine
}

// A Ticket marks a point in what was asked of the Disk. None is used twice, so
// a late completion cannot be taken for a new one.
type Ticket uint64

// A Disk queues work and does it in order: each step is durable before a later
// one can be, except among appends. No method waits. If some work fails, the
// server stops.
type Disk interface {
	// Append adds to the log.
	Append(Txn)
	// Truncate drops all that follows a zxid, and with reload builds the state
	// again. It is answered by Node.Truncated.
	Truncate(after proto.Zxid, reload bool)
	// Install replaces all snapshots and logs by s.
	Install(s Snapshot)
	// Snapshot starts a new log, and stores s while later work goes on. It is
	// answered by Node.SnapshotStored.
	Snapshot(s Snapshot)

	// MarkDamaged has a restart recover no history, until Healed.
	MarkDamaged(cause string)
	// SetAside is MarkDamaged, and also moves the logs and snapshots to where
	// nothing deletes them. Install must follow.
	SetAside(cause string)
	Healed()

	SetIdentity(peer.Identity)

	SetAcceptedEpoch(int64)
	SetCurrentEpoch(int64)
	// SetProposed stores a proposed membership; the active one means none.
	SetProposed(*quorum.Membership)
	SetActive(*quorum.Membership)

	// Sync is answered by Node.Durable once all that came before it is durable.
	Sync(Ticket)
}

// A Link is a connection between a learner and its leader. None is 0, and none
// is used twice.
type Link uint64

// A Network reaches the other servers. No method waits.
type Network interface {
	// Configure says where the servers are. proposed may be nil.
	Configure(active, proposed *quorum.Membership)

	// Notify sends to a server's election port. Without a connection it drops
	// the message and dials, which leads to Node.Linked or Node.Unreachable.
	Notify(to quorum.ServerID, n peer.Notification)
	// Unlink drops the election connection to a server.
	Unlink(quorum.ServerID)

	// Dial connects to the first address that answers. The Link can be sent to
	// at once; a failure is reported by Node.Closed.
	Dial(addresses []string) Link
	// ServeObservers opens or closes the observer master port.
	ServeObservers(bool)
	// Send queues a packet. A Link whose queue overflows is closed.
	Send(Link, peer.Packet)
	// SendSnapshot queues a SNAP and its stream.
	SendSnapshot(Link, Snapshot)
	// Close ends a Link after trying to send what it has queued.
	Close(Link)
	// Flush starts sending what is queued.
	Flush()
}

// A Role is what a Node is to its Machine.
type Role int

// Clients may be served in the last three: all that is applied is committed.
const (
	Looking Role = iota
	Syncing
	Leading
	Following
	Observing
)

// A State is a Machine's state while it is built aside.
type State interface {
	// Apply changes nothing if it returns an error.
	Apply(Txn) error
	// Complete says that a leader's fuzzy snapshot has had all the txns that it
	// may hold parts of, and so is the exact state at zxid.
	Complete(zxid proto.Zxid) error
}

// A Machine is the state that is replicated, with its sessions.
type Machine interface {
	// Enter announces a new role. What was asked of the Node before is forgotten.
	Enter(Role)
	// Inspect returns an error unless Apply can take the txn. For a reconfig it
	// returns the text of the new membership.
	Inspect(Txn) (membership []byte, err error)
	// Apply carries out txns. It must not keep the slice.
	Apply([]Txn)
	// Snapshot freezes the state.
	Snapshot() Snapshot
	// Replace puts a State in the place of the present one.
	Replace(State)

	// Digest returns the state's checksum, unless digests are turned off.
	Digest() (digest uint64, ok bool)
	// Diverged reports whether the state is not the one that its txns were made for.
	Diverged() bool
	// Unwritten reports whether no client has changed the state, nor will with these txns.
	Unwritten(pending []Txn) bool
	// Resembles reports whether a State shows that it comes from the same history,
	// or the present one has nothing to lose.
	Resembles(State) bool

	// Write is a learner's request to the leader, and must lead to exactly one
	// call of Node.Propose.
	Write(from Link, f peer.Forwarded)
	// Resume asks the leader whether a session is alive, and if so gives it to
	// the server behind from, or to the leader itself for 0.
	Resume(from Link, s peer.Session) bool
	// Moving tells a learner that a session is being resumed on the observer
	// behind to, or on the learner itself for 0.
	Moving(to Link, id proto.SessionID)
	// Moved reports whether the last Moving of a session named another link.
	Moved(from Link, id proto.SessionID) bool
	// Touch reports sessions that a learner has heard from.
	Touch([]peer.Session)
	// Touched returns the sessions heard from since the last call.
	Touched() []peer.Session

	// Synced answers the oldest Node.Sync.
	Synced()
	// Revalidated answers the oldest Node.Revalidate.
	Revalidated(valid bool)
}
