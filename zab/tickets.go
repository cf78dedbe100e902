package zab

import "github.com/zabkeeper/zabkeeper/jute/proto"

// This file keeps track of what the disk has been asked for, and what it has done.
//
// No message may claim more than is durable (invariant 10). Suppose that a follower
// acknowledged a txn that was only in its page cache: the leader commits it on the strength
// of that copy, both lose power, and the next leader has never heard of it. So each batch
// that writes ends with a Sync, and such a message waits until that Sync's ticket is answered.

// A Ticket names one Sync. None is used twice, so a late answer cannot be taken for a new one.
type Ticket uint64

type tickets struct {
	durable       proto.Zxid // The end of the log, as of the last ticket answered.
	unsyncedBytes int

	open   syncPoint   // What has been asked for since the last ticket was issued.
	dirty  bool        // The open syncPoint needs a ticket.
	issued []syncPoint // Not yet answered, oldest first.

	truncation struct {
		after proto.Zxid
		asker *learner
	}
}

// A syncPoint is the work that one ticket covers.
type syncPoint struct {
	ticket  Ticket
	last    proto.Zxid // The end of the log.
	bytes   int
	waiters []waiter
}

// A waiter is what a role wants to do next. It is forgotten if the role has changed by then.
type waiter struct {
	role role
	run  func()
}

// store queues an action for the disk that the next ticket has to cover.
func (n *Node) store(a Action) {
	n.tickets.dirty = true
	n.out.add(a)
}

func (n *Node) logTxn(t Txn) {
	n.history.append(t)
	n.store(n.out.appends.add(Append{t}))
	n.tickets.open.bytes += len(t.Bytes)
	n.tickets.unsyncedBytes += len(t.Bytes)
}

func (n *Node) setAcceptedEpoch(epoch int64) {
	if epoch <= n.acceptedEpoch {
		brokenInvariant(8, "epoch %d is accepted after %d", epoch, n.acceptedEpoch)
	}
	n.acceptedEpoch = epoch
	n.store(&StoreAcceptedEpoch{epoch})
}

// setCurrentEpoch must come after the history for which the epoch vouches (invariant 9). A
// follower that stored the epoch first and then crashed would win the next election on that
// epoch, and have the others truncate committed txns (ZOOKEEPER-4643).
func (n *Node) setCurrentEpoch(epoch int64) {
	if epoch != n.acceptedEpoch || epoch < n.currentEpoch {
		brokenInvariant(8, "currentEpoch goes from %d to %d, and %d is accepted", n.currentEpoch, epoch, n.acceptedEpoch)
	}
	if n.currentEpoch != epoch {
		n.currentEpoch = epoch
		n.store(&StoreCurrentEpoch{epoch})
	}
}

// whenDurable calls run once all that has been asked of the disk so far is durable. If the
// disk is idle, that is at once.
func (n *Node) whenDurable(run func()) {
	t := &n.tickets
	if !t.dirty && len(t.issued) == 0 {
		t.durable = n.history.Last()
		run()
		return
	}
	t.dirty = true
	t.open.waiters = append(t.open.waiters, waiter{n.role, run})
}

func (n *Node) requestSync() {
	t := &n.tickets
	if !t.dirty {
		return
	}
	t.open.ticket++
	t.open.last = n.history.Last()
	t.issued = append(t.issued, t.open)
	t.open, t.dirty = syncPoint{ticket: t.open.ticket}, false
	n.out.add(n.out.syncs.add(Sync{t.open.ticket}))
}

// Durable answers every Sync up to the one with this ticket.
func (n *Node) Durable(ticket Ticket) {
	t := &n.tickets
	for len(t.issued) > 0 && t.issued[0].ticket <= ticket {
		point := t.issued[0]
		t.issued = t.issued[1:]
		t.durable = point.last
		t.unsyncedBytes -= point.bytes
		for _, waiter := range point.waiters {
			if waiter.role == n.role {
				waiter.run()
			}
		}
	}
}

func (n *Node) truncate(after proto.Zxid, asker *learner) {
	n.tickets.truncation.after, n.tickets.truncation.asker = after, asker
	reload := after < n.history.lastApplied() || n.presence == unloaded
	if reload {
		n.unload()
		n.presence = loading
	}
	n.store(&Truncate{After: after, Reload: reload})
}

// Truncated answers a Truncate or a Reload. If done is false, the files could not rebuild that state and
// nothing was changed. After a reload, state and history are what was loaded; otherwise they are nil.
func (n *Node) Truncated(done bool, state State, history *History) {
	t := n.tickets.truncation
	n.tickets.truncation.asker = nil
	switch {
	case state != nil:
		n.replaceState(state, history)
	case done:
		n.history.truncate(t.after)
	case n.presence == loading:
		n.presence = unloaded
	}
	// Tickets that were issued meanwhile recorded the end of the longer log.
	for i := range n.tickets.issued {
		n.tickets.issued[i].last = min(n.tickets.issued[i].last, n.history.Last())
	}
	if n.role == role(t.asker) {
		t.asker.truncated(done)
	}
}
