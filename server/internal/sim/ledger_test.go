package sim

import (
	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// A ledger watches what every server stores and sends, and checks it against ZAB's invariants. Its
// messages give the numbers that the invariants have in docs/internals/replication.md.
type ledger struct {
	txns     map[proto.Zxid][]byte    // Every txn that a leader has proposed.
	epochs   map[int64]*epoch         // Every epoch whose leader got past discovery.
	promises map[promise]durableState // For each promise, the state of the server that made it.

	committed  proto.Zxid         // The last zxid that any server or client has treated as committed.
	membership *quorum.Membership // The newest membership that any server has activated.
	model      model

	requests   map[requestName]*namesakes // Every write that a client has sent.
	writesFrom map[proto.SessionID]uint64 // The number of the last connection whose write has taken effect.

	// disabled turns the checks off. The invariants describe a single history, so a schedule that
	// makes a second one sets this.
	disabled bool
}

// A promise is an ACKEPOCH that a leader may count towards its quorum. With it, a server promises
// to follow no leader of an earlier epoch.
type promise struct {
	epoch    int64
	from, to quorum.ServerID
}

type epoch struct {
	leader      quorum.ServerID
	initial     proto.Zxid // The last zxid of the history with which the epoch began.
	established bool       // Some server has served in this epoch.
}

// A durableState is the last zxid of a server's log, its acceptedEpoch and its currentEpoch.
type durableState struct {
	last              proto.Zxid
	accepted, current int64
}

// A diskProgress is what the ledger knows of one server's writes. A write is first in requested. It
// is in syncTarget once the Node has asked for a sync, and in stored once that sync has completed.
type diskProgress struct {
	requested  durableState // Everything that the Node has asked its disk to write.
	syncTarget durableState // The value of requested when the Node last asked for a sync.
	stored     durableState // What is durable. Any crash must leave at least this much.

	syncRequested bool               // The Node has asked for a sync that the disk has not begun.
	unsynced      bool               // There are writes for which no sync has begun.
	truncatingTo  proto.Zxid         // It is -1 unless a truncation is queued or running.
	pending       *quorum.Membership // What the server has proposed as leader of this epoch, and not yet activated.
}

func (l *ledger) init(m *quorum.Membership) {
	l.txns, l.epochs, l.membership = map[proto.Zxid][]byte{}, map[int64]*epoch{}, m
	l.promises = map[promise]durableState{}
	l.requests, l.writesFrom = map[requestName]*namesakes{}, map[proto.SessionID]uint64{}
	l.model.init()
}

// predecessor returns the zxid that comes before zxid. It is the same in every history that
// contains zxid.
func (l *ledger) predecessor(zxid proto.Zxid) proto.Zxid {
	if zxid.Counter() > 1 {
		return zxid - 1
	}
	return l.epochs[zxid.Epoch()].initial
}

// contains reports whether the history that ends at last contains zxid.
func (l *ledger) contains(last, zxid proto.Zxid) bool {
	for last.Epoch() > zxid.Epoch() {
		last = l.epochs[last.Epoch()].initial
	}
	return zxid == 0 || last.Epoch() == zxid.Epoch() && last >= zxid
}

// commit records that a server or client treats zxid as committed. It checks that zxid is in one
// history with all earlier commits, and applies the newly committed txns to the model.
func (l *ledger) commit(w *world, who any, zxid proto.Zxid) {
	if l.disabled {
		return
	}
	if zxid.Counter() == 0 && zxid != 0 {
		zxid = l.epochs[zxid.Epoch()].initial
	}
	if !l.contains(max(zxid, l.committed), min(zxid, l.committed)) {
		w.failf("invariant 2: %v treats %v as committed, but others have committed %v in a different history", who, zxid, l.committed)
	}
	var fresh []proto.Zxid
	for z := zxid; z > l.committed; z = l.predecessor(z) {
		fresh = append(fresh, z)
	}
	for i := len(fresh) - 1; i >= 0; i-- {
		var x txn.Txn
		if err := x.Decode(l.txns[fresh[i]]); err != nil {
			w.failf("invariant 3: %v is committed, but no leader proposed it: %v", fresh[i], err)
		}
		w.tracef("%v is committed: type %d, session %v, cxid %d, failure %d", x.Zxid, x.Type, x.Session, x.Cxid, x.Failure())
		l.checkOrigin(w, &x)
		l.model.apply(&x)
		l.committed = fresh[i]
		w.reach("commit")
	}
}

// afterStep checks the invariants that must hold whenever a server has finished a step.
func (l *ledger) afterStep(p *process) {
	w, status := p.world, p.status()
	if l.disabled {
		return
	}
	if p.idle() {
		// Take the end of the log from the Node, because the disk may have refused a truncation.
		p.stored.last = max(status.Logged, 0)
		if p.damaged && !status.Damaged && status.Epoch > 0 {
			p.damaged = false
			w.reach("healed")
		}
	}
	if status.Role >= zab.Leading {
		e := l.epochs[status.Epoch]
		if status.Role == zab.Leading && l.committed.Epoch() < status.Epoch && !l.contains(status.Applied, l.committed) {
			w.failf("invariant 6: %v leads at %v without %v", p, status.Applied, l.committed)
		}
		e.established = true
		l.commit(w, p, status.Applied)
	}
	if p.replica.Frontend().IsHolding() { // Its clients can read all that it has applied.
		l.commit(w, p, status.Applied)
	}
	if p.stats.DigestMismatches.Load() > 0 {
		w.failf("invariant 12: the tree of %v is not the leader's at %v", p, status.Applied)
	}
	// A damaged server counts as having the txn. It knows that it has lost data, so it cannot help
	// to elect a leader that lacks the txn.
	keeps := func(id quorum.ServerID) bool {
		s := w.server(id)
		return s.damaged || l.contains(s.stored.last, l.committed)
	}
	if !l.membership.IsQuorum(keeps) {
		w.failf("invariant 7: no quorum of version %v has %v on disk", l.membership.Version(), l.committed)
	}
}

// idle reports whether the disk has done everything that it was asked to do, and the Node has been
// told so.
func (p *process) idle() bool {
	return !p.working && !p.unsynced && len(p.inbox) == 0 && p.truncatingTo < 0
}

// checkDisk checks what a server loads after a crash against what its disk had reported as durable,
// and returns the loaded state.
func (l *ledger) checkDisk(s *server, r zab.Recovered) durableState {
	w, got := s.world, durableState{r.History.Last(), r.AcceptedEpoch, r.CurrentEpoch}
	switch e := l.epochs[got.current]; {
	case got.current > got.accepted || got.accepted < s.stored.accepted || got.current < s.stored.current:
		w.failf("invariant 8: %v recovers %+v after storing %+v", s, got, s.stored)
	case got.last == -1 && s.damaged:
		got.last = 0
	case got.last != 0 && l.txns[got.last] == nil:
		w.failf("invariant 11: %v recovers to %v, which no leader proposed", s, got.last)
	case e != nil && e.established && !l.contains(got.last, e.initial):
		w.failf("invariant 9: %v recovers %+v, but that epoch began at %v", s, got, e.initial)
	case !l.contains(got.last, s.stored.last):
		w.failf("invariant 10: %v recovers %+v after storing %+v", s, got, s.stored)
	}
	return got
}

// recovered checks what a starting server has loaded, and starts its diskProgress again from there.
func (l *ledger) recovered(s *server, r zab.Recovered) {
	got := durableState{r.History.Last(), r.AcceptedEpoch, r.CurrentEpoch}
	if !l.disabled {
		got = l.checkDisk(s, r)
	}
	s.damaged = r.History.Last() == -1 || s.damaged && got.last == 0 && got.current == 0
	s.diskProgress = diskProgress{syncTarget: got, stored: got, requested: got, truncatingTo: -1}
}

// voted checks that a server which votes for itself has the zxid of its vote on disk.
func (l *ledger) voted(p *process, n peer.Notification) {
	forItself := n.State == peer.Looking && n.Leader == int64(p.id) && p.status().Logged == n.Zxid
	if l.disabled || !forItself || n.Zxid == -1 {
		return
	}
	p.refreshStored()
	if !l.contains(p.stored.last, n.Zxid) {
		p.world.failf("invariant 10: %v votes with %v, having stored %+v", p, n.Zxid, p.stored)
	}
}

// refreshStored counts the whole log as durable if the disk has no work left. afterStep does the
// same, but a server may send a message before its step ends.
func (p *process) refreshStored() {
	if !p.working && !p.unsynced {
		p.stored.last = p.status().Logged
	}
}

// sent checks that whatever a packet says about its sender's disk is already durable. It also
// counts the notable packets.
func (l *ledger) sent(p *process, packet peer.Packet) {
	w, zxid, durable := p.world, packet.Zxid, true
	if l.disabled {
		return
	}
	switch packet.Type {
	case peer.LeaderInfo:
		durable = p.stored.accepted >= zxid.Epoch()
	case peer.AckEpoch:
		durable = p.stored.accepted == p.requested.accepted
		if zxid != -1 {
			p.refreshStored()
			durable = durable && zxid == p.status().Logged && l.contains(p.stored.last, zxid)
		}
		if zxid == -1 && !p.damaged {
			w.reach("TRUNC refused")
		}
	case peer.NewLeader:
		durable = p.stored.current == zxid.Epoch()
	case peer.Ack:
		if zxid.Counter() == 0 {
			durable = p.stored.current == zxid.Epoch() && l.contains(p.stored.last, l.epochs[zxid.Epoch()].initial)
		} else {
			durable = l.contains(p.stored.last, zxid)
		}
		if zxid.Epoch() < p.stored.accepted {
			w.failf("invariant 8: %v acknowledges %v, having accepted epoch %d", p, zxid, p.stored.accepted)
		}
	case peer.Trunc:
		w.reach("TRUNC")
	case peer.Diff:
		w.reach("DIFF")
	case peer.CommitAndActivate:
		w.reach("reconfig activated")
	case peer.HandOver:
		s, _ := packet.Succession()
		w.reach("hand-over for " + s.Cause)
	}
	if !durable {
		w.failf("invariant 10: %v sends %s %v, having stored %+v", p, packetName(packet.Type), zxid, p.stored)
	}
}

// promised records an ACKEPOCH that a leader may count, and checks that no server promises the same
// epoch twice. A wiped server is excused, because it cannot remember its first promise.
func (l *ledger) promised(p *process, to quorum.ServerID, packet peer.Packet) {
	if packet.Type != peer.AckEpoch || l.disabled {
		return
	}
	// A currentEpoch of -1 means that the server had accepted this epoch before. A zxid of -1 from
	// an undamaged server only asks for a SNAP. Neither is a promise.
	r := jute.NewReader(packet.Data)
	currentEpoch := r.Int()
	if currentEpoch == -1 || packet.Zxid == -1 && !p.damaged {
		return
	}
	for made := range l.promises {
		if made.epoch == p.stored.accepted && made.from == p.id && !p.wiped {
			p.world.failf("invariant 1: %v promises epoch %d twice", p, made.epoch)
		}
	}
	made := p.stored
	if p.damaged {
		made = durableState{}
	}
	l.promises[promise{p.stored.accepted, p.id, to}] = made
}

// checkDiscovery checks that a quorum has promised the epoch to this leader, and that no server in
// that quorum had a later history than the leader.
func (l *ledger) checkDiscovery(p *process, e int64) {
	own := p.requested
	if !p.replica.Node().Membership().IsQuorum(func(id quorum.ServerID) bool {
		theirs, ok := l.promises[promise{e, id, p.id}]
		return id == p.id || ok && (theirs.current < own.current || theirs.current == own.current && theirs.last <= own.last)
	}) {
		p.world.failf("invariant 1: %v gets past discovery of epoch %d without a quorum's promise", p, e)
	}
}
