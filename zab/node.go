package zab

import (
	"math/rand/v2"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// Options are the settings of a Node.
type Options struct {
	ID         quorum.ServerID
	Membership *quorum.Membership

	// A snapshot is taken after between half and all of either amount, at
	// random, so that the members of an ensemble do not take theirs at once.
	SnapCount, SnapBytes int64
	Seed                 uint64
}

// Recovered is what the disk held at the start. The Machine has applied it all.
type Recovered struct {
	Last        proto.Zxid
	Txns, Bytes int64 // since the last snapshot
}

// A Node is one server's part in the protocol. One goroutine at a time uses it.
type Node struct {
	options Options
	disk    Disk
	machine Machine

	history   history
	snapshots snapshotSchedule
	leader    *leader

	ticket Ticket     // the last one issued
	dirty  bool       // the disk has been asked for more since
	syncs  []syncMark // not yet answered, oldest first
}

// A syncMark says how far the log reached when a ticket was issued.
type syncMark struct {
	ticket Ticket
	last   proto.Zxid
}

// NewNode returns a Node that does nothing until Start.
func NewNode(o Options, r Recovered, disk Disk, machine Machine) *Node {
	n := &Node{options: o, disk: disk, machine: machine, history: history{base: r.Last}}
	n.snapshots = newSnapshotSchedule(o, rand.New(rand.NewPCG(o.Seed, uint64(o.ID))))
	n.snapshots.add(r.Txns, r.Bytes)
	return n
}

// Start takes the Node's first role.
func (n *Node) Start() {
	n.leader = newLeader(n)
	n.machine.Lead()
}

// NextZxid returns the zxid that the next proposal must have.
func (n *Node) NextZxid() proto.Zxid { return n.leader.next }

// Propose broadcasts a txn. The Machine applies it once a quorum has it on disk.
func (n *Node) Propose(t Txn) { n.leader.propose(t) }

// Flush ends a batch of events. One sync serves all that they wrote.
func (n *Node) Flush() {
	if n.dirty {
		n.ticket, n.dirty = n.ticket+1, false
		n.syncs = append(n.syncs, syncMark{n.ticket, n.history.last()})
		n.disk.Sync(n.ticket)
	}
}

// Durable answers every Disk.Sync up to ticket.
func (n *Node) Durable(ticket Ticket) {
	for len(n.syncs) > 0 && n.syncs[0].ticket <= ticket {
		mark := n.syncs[0]
		n.syncs = n.syncs[1:]
		n.leader.ack(n.options.ID, mark.last)
	}
}

// SnapshotStored answers Disk.Snapshot.
func (n *Node) SnapshotStored() { n.snapshots.running = false }

func (n *Node) log(t Txn) {
	n.history.append(t)
	n.disk.Append(t)
	n.dirty = true
}

func (n *Node) apply(txns []Txn) {
	n.machine.Apply(txns)
	for _, t := range txns {
		n.snapshots.add(1, int64(len(t.Bytes)))
	}
	if n.snapshots.begin() {
		n.disk.Snapshot(n.machine.Snapshot())
	}
}
