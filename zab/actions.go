package zab

import (
	"time"

	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// An Action is something that a Node wants done. It is a pointer to one of the types in
// this file. The caller takes actions from Node.Next and starts each in turn, without
// waiting for the disk or the network.
type Action any

// The actions for the disk. It must do them in order: each is durable before a later one can
// be, except that Appends may share a sync. If one fails, the server must stop.
type (
	// Append adds a txn to the log.
	Append struct{ Txn Txn }
	// Sync is to be answered by Node.Durable once all that came before it is durable.
	Sync struct{ Ticket Ticket }
	// Truncate drops all txns after a zxid. With Reload some of them have been applied, so the
	// state must be loaded again. It is to be answered by Node.Truncated.
	Truncate struct {
		After  proto.Zxid
		Reload bool
	}
	// Reload loads the state again, from files whose log ends at Last. It is to be answered by Node.Truncated,
	// like a Truncate with Reload that has dropped nothing.
	Reload struct{ Last proto.Zxid }
	// TakeSnapshot starts a new log, and stores the state as it is now while later work goes
	// on. It is to be answered by Node.SnapshotStored.
	TakeSnapshot struct{}
	// InstallSnapshot replaces all snapshots and logs by the state as it is now.
	InstallSnapshot struct{}

	// MarkDamaged makes a restart recover no history, until MarkHealed. With Quarantine the logs
	// and snapshots are also moved to where nothing deletes them. InstallSnapshot follows.
	MarkDamaged struct {
		Cause      string
		Quarantine bool
	}
	// MarkHealed undoes MarkDamaged, or the same mark made by a recovery.
	MarkHealed struct{}

	// StoreAcceptedEpoch records the promise to follow no leader of an earlier epoch.
	StoreAcceptedEpoch struct{ Epoch int64 }
	// StoreCurrentEpoch records whose history the log holds.
	StoreCurrentEpoch struct{ Epoch int64 }
	// StoreIdentity records the ensemble's identity.
	StoreIdentity struct{ Identity peer.Identity }
	// StoreProposed records a proposed membership. The active one means that none is proposed.
	StoreProposed struct{ Membership *quorum.Membership }
	// StoreActive records the membership that a restart is to begin with.
	StoreActive struct{ Membership *quorum.Membership }
)

// ReadLog reads about Bytes of the logged txns after one zxid and up to another, all of which are durable. From is
// what the last answer for this Link gave. It is to run beside the disk's other work, and to be answered by
// Node.LogRead. Its failure does not stop the server.
type ReadLog struct {
	Link           Link
	After, Through proto.Zxid
	From           LogPosition
	Bytes          int
}

// The actions for the network. A standalone server gets none.
type (
	// Configure says where the other servers are. Proposed may be nil.
	Configure struct{ Active, Proposed *quorum.Membership }
	// Notify sends a vote to a server's election port. Without a connection the vote is dropped and
	// the port is dialed, which is to be answered by Node.Linked or Node.Unreachable.
	Notify struct {
		To           quorum.ServerID
		Notification peer.Notification
	}
	// Unlink closes the election connection to a server.
	Unlink struct{ Server quorum.ServerID }

	// Dial connects a new Link to the first address that answers. Packets may be sent to it at once.
	// A failure is to be reported by Node.Closed.
	Dial struct {
		Link      Link
		Addresses []string
	}
	// ServeObservers opens or closes the observer master port.
	ServeObservers struct{ On bool }
	// Send queues a packet. A Link whose queue overflows is to be closed.
	Send struct {
		Link   Link
		Packet peer.Packet
	}
	// SendSnapshot queues a SNAP of the state as it is now.
	SendSnapshot struct{ Link Link }
	// Close ends a Link after trying to send what it has queued.
	Close struct{ Link Link }
)

// The actions for the state and its clients. These are done on the spot.
type (
	// Enter announces a new role. A question that was asked before it will get no answer.
	//
	// Without Holds, nothing can be learned of the writes that were forwarded before it. With Holds, each of
	// them that takes effect is still applied here. If the role is one that serves, a sync that is asked now
	// is answered after the last of those.
	//
	// Rerouted is the exception. This observer has another master than before, in the same epoch, so its
	// writes may still be on their way through the old one. Only a Claim of their sessions stops them.
	//
	// KeeperWrites says that the role is one that serves, and that both this server and its leader have that feature.
	Enter struct {
		Role            Role
		Epoch           int64
		Membership      *quorum.Membership
		Holds, Rerouted bool
		KeeperWrites    bool
	}
	// LetGo takes back the Holds of the last Enter.
	LetGo struct{ Cause string }
	// Retired says that Node.Retire has finished.
	Retired struct{}
	// Apply carries out txns. The slice is valid until the next call of Node.Next.
	Apply struct{ Txns []Txn }
	// Replace puts another State in the place of the one being served.
	Replace struct{ State State }

	// FromLearner is a learner's REQUEST, REVALIDATE or CLAIM, or the sessions in its PING. A leader answers
	// a write with exactly one Node.Propose, and a sync or a REVALIDATE with one Node.Answer. A follower
	// that serves observers passes a write on with Node.Forward, and a sync or a REVALIDATE with Node.Ask. It
	// reports the sessions in its own answer to the leader's next PING.
	FromLearner struct {
		Link     Link
		Packet   peer.Packet
		Features peer.Features // The learner's.
	}
	// LearnerLost reports the end of the link to a learner whose lease is no newer than Heard.
	LearnerLost struct {
		Link  Link
		Heard time.Duration
	}
	// FromLeader is a PING, which asks for the sessions that have been heard from, or the answer to the
	// oldest sync or REVALIDATE of this server. A leader gets its own answers this way too.
	FromLeader struct{ Packet peer.Packet }
)
