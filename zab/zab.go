// Package zab is ZooKeeper's atomic broadcast. A Node is told of events and
// asks its Disk and Machine for effects; it has no goroutine, clock, socket or
// file of its own, so that the same events always give the same effects.
//
// A standalone server is a leader whose quorum is itself.
package zab

import (
	"io"

	"github.com/zabkeeper/zabkeeper/jute/proto"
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

// A Disk queues work and does it in order. No method waits. If some work fails,
// the server stops.
type Disk interface {
	// Append adds to the log.
	Append(Txn)
	// Snapshot starts a new log, and stores s while later work goes on. It is
	// answered by Node.SnapshotStored.
	Snapshot(s Snapshot)
	// Sync is answered by Node.Durable once all that came before it is durable.
	Sync(Ticket)
}

// A Machine is the state that is replicated.
type Machine interface {
	// Lead says that all earlier txns are applied, and that Propose may be called.
	Lead()
	// Apply carries out committed txns. It must not keep the slice.
	Apply([]Txn)
	// Snapshot freezes the state.
	Snapshot() Snapshot
}
