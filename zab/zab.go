// Package zab is ZooKeeper's atomic broadcast, in Apache's wire format.
//
// A Node is one server's part in it. The caller tells the Node what has happened, such
// as a packet that has arrived or a write that has become durable, and then takes from
// it a list of things to do (see Action). The Node has no goroutine, clock, socket or
// file, and never calls its caller, so the same inputs always give the same actions.
// It knows nothing of znodes or sessions.
//
// A Node cycles through four stages, and any failure returns it to the first:
//
//  1. Election nominates a leader (election.go, vote.go).
//  2. Discovery gives the leader a new epoch, and makes sure that it has every committed
//     txn (leader.go, learner.go).
//  3. Synchronization copies the leader's history to its learners, which are the followers
//     and observers (catchup.go, catchup_log.go, learner_sync.go).
//  4. Broadcast proposes and commits new txns (broadcast.go, learner_broadcast.go).
//
// Among themselves, ZabKeeper members also notice a lost leader early (heartbeat.go), keep their
// clients meanwhile (holding.go), and can name the next leader (transfer.go).
//
// A standalone server is a leader whose quorum is itself. The invariants that comments and
// panics cite by number are listed in docs/internals/replication.md.
package zab

import (
	"fmt"
	"io"
	"math"
	"time"

	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// never is the deadline of a timer that is not set.
const never = time.Duration(math.MaxInt64)

// A Txn is a transaction. Nobody changes its bytes once it has been proposed.
type Txn struct {
	Zxid  proto.Zxid
	Bytes []byte
}

// TxnInfo is the little that a Node has to know about a txn's content.
type TxnInfo struct {
	Membership []byte // For a reconfig, the text of the new membership.
	Writes     bool   // The txn may change a znode, unlike one that only opens or closes a session.
}

// A Link is a connection between a learner and its leader, or between an observer and the
// follower that serves it. No number is used twice. The caller numbers the connections that
// it accepts, from 1 up, and the Node those that it asks to have dialed.
type Link uint64

const (
	// Self stands for this server where a Link names who has asked for something.
	Self Link = 0

	firstDialedLink Link = 1 << 62
)

// A Role is what a server is at the moment.
type Role int

// The roles. In the last three everything that is applied is committed, so clients may be served.
const (
	Looking Role = iota // It takes part in an election.
	Syncing             // It has settled on a leader, and is in discovery or synchronization.
	Leading
	Following
	Observing
)

// A State is the data that the txns build, which is the tree with its sessions.
//
// The Node only reads the State that is being served, and leaves changing it to the caller.
// It calls Apply and Complete on one that has come in a SNAP, which is its own until it
// hands that over with Replace.
type State interface {
	// Apply changes nothing if it returns an error.
	Apply(Txn) error
	// Complete says that a leader's fuzzy snapshot has had all the txns of which it may hold
	// parts, and so is now the exact state at zxid.
	Complete(zxid proto.Zxid) error

	// Size measures the state as it is now, and must be cheap.
	Size() Size
	// LoadedSize is the Size that the state had in the snapshot from which it came, or zero.
	LoadedSize() Size

	// Digest returns the state's checksum. ok is false if digests are turned off.
	Digest() (digest uint64, ok bool)
	// Diverged reports whether the last txn applied was made for a state with another digest.
	Diverged() bool
	// Unwritten reports whether no client has ever changed a znode.
	Unwritten() bool
	// Resembles reports whether other shows signs of the same history, or this state has
	// nothing that could be lost.
	Resembles(other State) bool
	// Outline returns a small State that is never served, and answers Diverged, Unwritten and Resembles as this one does.
	Outline() State
}

// A Snapshot is a State frozen at a zxid.
type Snapshot struct {
	Zxid   proto.Zxid
	Digest uint64
	Encode func(io.Writer) error // It may run while the State goes on changing, and only once.
}

// brokenInvariant stops the process before a mistake of ours can reach the disk or a peer.
// It is never for something that a peer has sent.
func brokenInvariant(number int, format string, args ...any) {
	panic(fmt.Sprintf("zab: invariant %d is broken: ", number) + fmt.Sprintf(format, args...))
}
