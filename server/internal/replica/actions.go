package replica

import (
	"fmt"

	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/internal/view"
	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// This file carries out what the Node asks for. Package zab says what each action means.

// A Disk queues the Node's work, and does it in order. No method may wait.
type Disk interface {
	Append(zab.Txn)
	Sync(zab.Ticket)
	Truncate(after proto.Zxid, reload bool)
	Reload(last proto.Zxid)
	ReadLog(zab.ReadLog)
	Snapshot(zab.Snapshot)
	Install(zab.Snapshot)

	MarkDamaged(cause string)
	Quarantine(cause string)
	Healed()

	SetAcceptedEpoch(int64)
	SetCurrentEpoch(int64)
	SetIdentity(peer.Identity)
	SetProposed(*quorum.Membership)
	SetActive(*quorum.Membership)
}

// A Network reaches the other servers. No method may wait.
type Network interface {
	Configure(active, proposed *quorum.Membership)
	Notify(to quorum.ServerID, n peer.Notification)
	Unlink(quorum.ServerID)

	Dial(link zab.Link, addresses []string)
	ServeObservers(bool)
	Send(zab.Link, peer.Packet)
	SendSnapshot(zab.Link, zab.Snapshot)
	Close(zab.Link)

	// Flush starts sending what the batch has queued.
	Flush()
}

func (r *Replica) carryOutActions() {
	for action := r.node.Next(); action != nil; action = r.node.Next() {
		if !r.transmit(action) && !r.store(action) {
			r.serve(action)
		}
	}
}

// transmit carries out an action if it is for the network, and reports whether it was.
func (r *Replica) transmit(action zab.Action) bool {
	switch a := action.(type) {
	case *zab.Send:
		r.network.Send(a.Link, a.Packet)
	case *zab.SendSnapshot:
		r.network.SendSnapshot(a.Link, r.view.State().Snapshot())
	case *zab.Dial:
		r.network.Dial(a.Link, a.Addresses)
	case *zab.Close:
		r.network.Close(a.Link)
	case *zab.Notify:
		r.network.Notify(a.To, a.Notification)
	case *zab.Unlink:
		r.network.Unlink(a.Server)
	case *zab.Configure:
		r.network.Configure(a.Active, a.Proposed)
	case *zab.ServeObservers:
		r.network.ServeObservers(a.On)
	default:
		return false
	}
	return true
}

// store carries out an action if it is for the disk, and reports whether it was.
func (r *Replica) store(action zab.Action) bool {
	switch a := action.(type) {
	case *zab.Append:
		r.disk.Append(a.Txn)
		if r.orderer != nil || r.view.Mode() == view.Follower {
			r.meter.logged(a.Txn, r.orderer != nil)
		}
	case *zab.Sync:
		r.disk.Sync(a.Ticket)
	case *zab.Truncate:
		r.disk.Truncate(a.After, a.Reload)
	case *zab.Reload:
		r.disk.Reload(a.Last)
	case *zab.ReadLog:
		r.disk.ReadLog(*a)
	case *zab.TakeSnapshot:
		r.disk.Snapshot(r.view.State().Snapshot())
	case *zab.InstallSnapshot:
		r.disk.Install(r.view.State().Snapshot())
	case *zab.MarkDamaged:
		if a.Quarantine {
			r.disk.Quarantine(a.Cause)
		} else {
			r.disk.MarkDamaged(a.Cause)
		}
	case *zab.MarkHealed:
		r.disk.Healed()
	case *zab.StoreAcceptedEpoch:
		r.disk.SetAcceptedEpoch(a.Epoch)
	case *zab.StoreCurrentEpoch:
		r.disk.SetCurrentEpoch(a.Epoch)
	case *zab.StoreIdentity:
		r.disk.SetIdentity(a.Identity)
	case *zab.StoreProposed:
		r.disk.SetProposed(a.Membership)
	case *zab.StoreActive:
		r.disk.SetActive(a.Membership)
	default:
		return false
	}
	return true
}

// serve carries out an action for the state and its clients.
func (r *Replica) serve(action zab.Action) {
	switch a := action.(type) {
	case *zab.Apply:
		r.apply(a.Txns)
	case *zab.FromLearner:
		if err := r.fromLearner(a.Link, a.Packet, a.Features); err != nil {
			r.node.Drop(a.Link, err)
		}
	case *zab.FromLeader:
		r.fromLeader(a.Packet)
	case *zab.Enter:
		r.enter(a)
	case *zab.LetGo:
		if r.view.Mode() != view.ReadOnly { // That mode has ended the hold already, and its clients came afterwards.
			r.letGo(a.Cause)
		}
	case *zab.LearnerLost:
		r.sessions.Lost(a.Link, a.Heard)
	case *zab.Replace:
		r.replace(a.State)
	case *zab.Retired:
		r.onRetired()
	default:
		panic(fmt.Sprintf("unknown action %T", action))
	}
}
