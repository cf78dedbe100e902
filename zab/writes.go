package zab

import "github.com/zabkeeper/zabkeeper/jute/proto"

// writes follows what the disk has been asked for. Nothing that is sent may
// claim more than is durable, so each such message waits for a ticket.
type writes struct {
	durable       proto.Zxid // the end of the log, as of the last ticket answered
	unsyncedBytes int

	open   syncMark // what has been asked for since the last ticket
	dirty  bool
	issued []syncMark // not yet answered, oldest first

	truncation struct {
		after proto.Zxid
		asker *learner
	}
}

type syncMark struct {
	ticket  Ticket
	last    proto.Zxid
	bytes   int
	waiters []waiter
}

// A waiter runs only if the role that left it is still the Node's.
type waiter struct {
	role role
	run  func()
}

// store returns the Disk, for work that the next ticket has to cover.
func (n *Node) store() Disk {
	n.writes.dirty = true
	return n.disk
}

func (n *Node) logTxn(t Txn) {
	n.history.append(t)
	n.store().Append(t)
	n.writes.open.bytes += len(t.Bytes)
	n.writes.unsyncedBytes += len(t.Bytes)
}

func (n *Node) setAcceptedEpoch(epoch int64) {
	n.acceptedEpoch = epoch
	n.store().SetAcceptedEpoch(epoch)
}

// setCurrentEpoch vouches for the history, and so must be asked for after it.
func (n *Node) setCurrentEpoch(epoch int64) {
	if n.currentEpoch != epoch {
		n.currentEpoch = epoch
		n.store().SetCurrentEpoch(epoch)
	}
}

// whenDurable calls run once all that was asked of the disk so far is durable,
// which may be at once.
func (n *Node) whenDurable(run func()) {
	w := &n.writes
	if !w.dirty && len(w.issued) == 0 {
		w.durable = n.history.Last()
		run()
		return
	}
	w.dirty = true
	w.open.waiters = append(w.open.waiters, waiter{n.role, run})
}

func (n *Node) requestSync() {
	w := &n.writes
	if !w.dirty {
		return
	}
	w.open.ticket++
	w.open.last = n.history.Last()
	w.issued = append(w.issued, w.open)
	w.open, w.dirty = syncMark{ticket: w.open.ticket}, false
	n.disk.Sync(w.open.ticket)
}

// Durable answers every Disk.Sync up to ticket.
func (n *Node) Durable(ticket Ticket) {
	w := &n.writes
	for len(w.issued) > 0 && w.issued[0].ticket <= ticket {
		mark := w.issued[0]
		w.issued = w.issued[1:]
		w.durable = mark.last
		w.unsyncedBytes -= mark.bytes
		for _, waiter := range mark.waiters {
			if waiter.role == n.role {
				waiter.run()
			}
		}
	}
}

func (n *Node) truncate(after proto.Zxid, asker *learner) {
	n.writes.truncation.after, n.writes.truncation.asker = after, asker
	n.store().Truncate(after, after < n.history.lastApplied())
}

// Truncated answers Disk.Truncate. Unless done, nothing was changed. state and
// history are the result of a reload.
func (n *Node) Truncated(done bool, state State, history *History) {
	t := n.writes.truncation
	n.writes.truncation.asker = nil
	switch {
	case state != nil:
		n.history = history
		n.machine.Replace(state)
	case done:
		n.history.truncate(t.after)
	}
	// Tickets issued meanwhile saw the longer log.
	for i := range n.writes.issued {
		n.writes.issued[i].last = min(n.writes.issued[i].last, n.history.Last())
	}
	if n.role == role(t.asker) {
		t.asker.truncated(done)
	}
}
