package sim

import (
	"bytes"

	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
	"github.com/zabkeeper/zabkeeper/server/internal/replica"
	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// The ledger watches what every server stores and sends, and holds it against
// ZAB's invariants. Their numbers are those of docs/internals/replication.md.
type ledger struct {
	txns     map[proto.Zxid][]byte
	epochs   map[int64]*epoch
	promises map[promise]record // with the state of the server that made it

	committed  proto.Zxid
	membership *quorum.Membership // the newest that any server has activated
	model      model              // of what is committed, for the clients

	closed bool // a schedule has begun a second history, to which no invariant applies
}

// A promise is an ACKEPOCH that may be counted.
type promise struct {
	epoch    int64
	from, to quorum.ServerID
}

type epoch struct {
	leader      quorum.ServerID
	initial     proto.Zxid // the end of the history that it began with
	established bool
}

// A record is a server's durable state.
type record struct {
	last              proto.Zxid
	accepted, current int64
}

// An account is what the ledger knows of one server.
type account struct {
	asked  record // of the disk, as of the last ticket
	stored record // the disk has said so, and a crash must bear it out
	wanted record // of the disk, so far

	ticketed, unsynced bool
	truncatingTo       proto.Zxid         // -1 unless a truncation is queued or running
	pending            *quorum.Membership // proposed by it, in its present term as leader
}

func (l *ledger) init(m *quorum.Membership) {
	l.txns, l.epochs, l.membership = map[proto.Zxid][]byte{}, map[int64]*epoch{}, m
	l.promises = map[promise]record{}
	l.model.init()
}

// before returns the txn that precedes zxid in every history that has it.
func (l *ledger) before(zxid proto.Zxid) proto.Zxid {
	if zxid.Counter() > 1 {
		return zxid - 1
	}
	return l.epochs[zxid.Epoch()].initial
}

// holds reports whether the history that ends at last has zxid.
func (l *ledger) holds(last, zxid proto.Zxid) bool {
	for last.Epoch() > zxid.Epoch() {
		last = l.epochs[last.Epoch()].initial
	}
	return zxid == 0 || last.Epoch() == zxid.Epoch() && last >= zxid
}

// commit notes that some server or client takes zxid for committed.
func (l *ledger) commit(w *world, who any, zxid proto.Zxid) {
	if l.closed {
		return
	}
	if zxid.Counter() == 0 && zxid != 0 {
		zxid = l.epochs[zxid.Epoch()].initial
	}
	if !l.holds(max(zxid, l.committed), min(zxid, l.committed)) {
		w.failf("invariant 2: %v has %v as committed, and others %v", who, zxid, l.committed)
	}
	var fresh []proto.Zxid
	for z := zxid; z > l.committed; z = l.before(z) {
		fresh = append(fresh, z)
	}
	for i := len(fresh) - 1; i >= 0; i-- {
		var x txn.Txn
		if err := x.Decode(l.txns[fresh[i]]); err != nil {
			w.failf("invariant 3: %v is committed, and no leader proposed it: %v", fresh[i], err)
		}
		l.model.apply(&x)
		l.committed = fresh[i]
		w.reach("commit")
	}
}

func (l *ledger) afterStep(p *process) {
	w, status := p.world, p.status()
	if l.closed {
		return
	}
	if p.idle() { // A truncation may have been refused.
		p.stored.last = max(status.Logged, 0)
		if p.damaged && !status.Damaged && status.Epoch > 0 {
			p.damaged = false
			w.reach("healed")
		}
	}
	if status.Role >= zab.Leading {
		e := l.epochs[status.Epoch]
		if status.Role == zab.Leading && l.committed.Epoch() < status.Epoch && !l.holds(status.Applied, l.committed) {
			w.failf("invariant 6: %v leads at %v without %v", p, status.Applied, l.committed)
		}
		e.established = true
		l.commit(w, p, status.Applied)
	}
	if p.stats.DigestMismatches.Load() > 0 {
		w.failf("invariant 12: the tree of %v is not the leader's at %v", p, status.Applied)
	}
	// A damaged server is in no quorum that could do without the txn.
	keeps := func(id quorum.ServerID) bool {
		s := w.server(id)
		return s.damaged || l.holds(s.stored.last, l.committed)
	}
	if !l.membership.IsQuorum(keeps) {
		w.failf("invariant 7: no quorum of version %v has %v on disk", l.membership.Version(), l.committed)
	}
}

// idle reports whether the disk has done all it was asked, and the Node knows.
func (p *process) idle() bool {
	return !p.working && !p.unsynced && len(p.inbox) == 0 && p.truncatingTo < 0
}

// checkDisk holds what a crash has left against what the server had been told
// was durable.
func (l *ledger) checkDisk(s *server, r zab.Recovered) record {
	w, got := s.world, record{r.History.Last(), r.AcceptedEpoch, r.CurrentEpoch}
	switch e := l.epochs[got.current]; {
	case got.current > got.accepted || got.accepted < s.stored.accepted || got.current < s.stored.current:
		w.failf("invariant 8: %v recovers %+v after storing %+v", s, got, s.stored)
	case got.last == -1 && s.damaged:
		got.last = 0
	case got.last != 0 && l.txns[got.last] == nil:
		w.failf("invariant 11: %v recovers to %v, which no leader proposed", s, got.last)
	case e != nil && e.established && !l.holds(got.last, e.initial):
		w.failf("invariant 9: %v recovers %+v, and that epoch began at %v", s, got, e.initial)
	case !l.holds(got.last, s.stored.last):
		w.failf("invariant 10: %v recovers %+v after storing %+v", s, got, s.stored)
	}
	return got
}

func (l *ledger) recovered(s *server, r zab.Recovered) {
	got := record{r.History.Last(), r.AcceptedEpoch, r.CurrentEpoch}
	if !l.closed {
		got = l.checkDisk(s, r)
	}
	s.damaged = r.History.Last() == -1 || s.damaged && got.last == 0 && got.current == 0
	s.account = account{asked: got, stored: got, wanted: got, truncatingTo: -1}
}

// voted checks a server's vote for itself.
func (l *ledger) voted(p *process, n peer.Notification) {
	if !l.closed && n.State == peer.Looking && n.Leader == int64(p.id) && p.status().Logged == n.Zxid && n.Zxid != -1 && !p.claims(n.Zxid) {
		p.world.failf("invariant 10: %v votes with %v, having stored %+v", p, n.Zxid, p.stored)
	}
}

// claims reports whether the server may say that its disk has zxid.
func (p *process) claims(zxid proto.Zxid) bool {
	if !p.working && !p.unsynced && zxid == p.status().Logged {
		p.stored.last = zxid
	}
	return p.world.ledger.holds(p.stored.last, zxid)
}

func (l *ledger) sent(p *process, packet peer.Packet) {
	w, zxid, durable := p.world, packet.Zxid, true
	if l.closed {
		return
	}
	switch packet.Type {
	case peer.LeaderInfo:
		durable = p.stored.accepted >= zxid.Epoch()
	case peer.AckEpoch:
		durable = p.stored.accepted == p.wanted.accepted && (zxid == -1 || zxid == p.status().Logged && p.claims(zxid))
		if zxid == -1 && !p.damaged {
			w.reach("TRUNC refused")
		}
	case peer.NewLeader:
		durable = p.stored.current == zxid.Epoch()
	case peer.Ack:
		if zxid.Counter() == 0 {
			durable = p.stored.current == zxid.Epoch() && l.holds(p.stored.last, l.epochs[zxid.Epoch()].initial)
		} else {
			durable = l.holds(p.stored.last, zxid)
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
	}
	if !durable {
		w.failf("invariant 10: %v sends %s %v, having stored %+v", p, packetName(packet.Type), zxid, p.stored)
	}
}

func (l *ledger) promised(p *process, to quorum.ServerID, packet peer.Packet) {
	if packet.Type != peer.AckEpoch || l.closed {
		return
	}
	if r := jute.NewReader(packet.Data); r.Int() == -1 || packet.Zxid == -1 && !p.damaged {
		return
	}
	for made := range l.promises {
		if made.epoch == p.stored.accepted && made.from == p.id && !p.wiped {
			p.world.failf("invariant 1: %v promises epoch %d twice", p, made.epoch)
		}
	}
	made := p.stored
	if p.damaged {
		made = record{}
	}
	l.promises[promise{p.stored.accepted, p.id, to}] = made
}

// checkDiscovery demands that a quorum has promised the epoch to this leader,
// and that none of that quorum had a later history.
func (l *ledger) checkDiscovery(p *process, e int64) {
	own := p.wanted
	if !p.replica.Node().Membership().IsQuorum(func(id quorum.ServerID) bool {
		theirs, ok := l.promises[promise{e, id, p.id}]
		return id == p.id || ok && (theirs.current < own.current || theirs.current == own.current && theirs.last <= own.last)
	}) {
		p.world.failf("invariant 1: %v gets past discovery of epoch %d without a quorum's promise", p, e)
	}
}

// A watchedDisk shows the ledger what a Node asks of its disk.
type watchedDisk struct {
	replica.Disk
	p *process
}

func (d watchedDisk) Append(t zab.Txn) {
	p, w, l := d.p, d.p.world, &d.p.world.ledger
	known, ok := l.txns[t.Zxid]
	switch e := l.epochs[t.Zxid.Epoch()]; {
	case ok && !bytes.Equal(known, t.Bytes):
		w.failf("invariant 1: two txns have the zxid %v", t.Zxid)
	case ok:
	case e == nil || e.leader != p.id || p.status().Role != zab.Leading && !p.led:
		w.failf("invariant 3: %v logs %v, which its leader has not proposed", p, t.Zxid)
	case t.Zxid.Counter() > 1 && l.txns[t.Zxid-1] == nil:
		w.failf("invariant 4: %v proposes %v after a gap", p, t.Zxid)
	}
	if l.before(t.Zxid) != p.wanted.last {
		w.failf("invariant 5: %v logs %v after %v, and it follows %v", p, t.Zxid, p.wanted.last, l.before(t.Zxid))
	}
	l.txns[t.Zxid], p.wanted.last, p.unsynced = t.Bytes, t.Zxid, true
	d.Disk.Append(t)
}

// rewrite gives up, at once, the server's claim to what is not in a history.
func (d watchedDisk) rewrite(last proto.Zxid) {
	p, l := d.p, &d.p.world.ledger
	for !l.holds(last, p.stored.last) {
		p.stored.last = l.before(p.stored.last)
	}
	p.wanted.last, p.unsynced = last, true
}

func (d watchedDisk) Truncate(after proto.Zxid, reload bool) {
	if reload {
		d.p.world.reach("TRUNC of applied txns")
	}
	d.rewrite(after)
	d.p.truncatingTo = after
	d.Disk.Truncate(after, reload)
}

func (d watchedDisk) Install(s zab.Snapshot) {
	d.rewrite(s.Zxid)
	d.Disk.Install(s)
}

func (d watchedDisk) Snapshot(s zab.Snapshot) {
	d.p.world.ledger.commit(d.p.world, d.p, s.Zxid) // None may hold what is not committed.
	d.p.world.reach("snapshot")
	d.Disk.Snapshot(s)
}

func (d watchedDisk) Quarantine(cause string) {
	d.p.world.failf("invariant 12: %v quarantines its files: %s", d.p, cause)
}

func (d watchedDisk) SetIdentity(i peer.Identity) {
	d.p.unsynced = true
	d.Disk.SetIdentity(i)
}

func (d watchedDisk) SetAcceptedEpoch(e int64) {
	if e <= d.p.wanted.accepted {
		d.p.world.failf("invariant 8: %v accepts epoch %d after %d", d.p, e, d.p.wanted.accepted)
	}
	d.p.wanted.accepted, d.p.unsynced = e, true
	d.Disk.SetAcceptedEpoch(e)
}

func (d watchedDisk) SetCurrentEpoch(e int64) {
	p, w, status := d.p, d.p.world, d.p.status()
	if e < p.wanted.current || e != p.wanted.accepted {
		w.failf("invariant 8: %v sets currentEpoch %d in %+v", p, e, p.wanted)
	}
	if status.Leader == p.id {
		if other := w.ledger.epochs[e]; other != nil {
			w.failf("invariant 1: %v and s%d both lead epoch %d", p, other.leader, e)
		}
		w.ledger.checkDiscovery(p, e)
		w.ledger.epochs[e] = &epoch{leader: p.id, initial: status.Logged}
		p.pending = nil
		w.reach("epoch")
	}
	p.wanted.current, p.unsynced = e, true
	d.Disk.SetCurrentEpoch(e)
}

func (d watchedDisk) SetProposed(m *quorum.Membership) {
	p, node := d.p, d.p.replica.Node()
	switch {
	case m == node.Membership():
		p.world.reach("interrupted reconfig dropped")
	case p.status().Role == zab.Leading && p.pending != nil:
		p.world.failf("invariant 13: %v proposes %v while %v is pending", p, m.Version(), p.pending.Version())
	case p.status().Role == zab.Leading:
		p.pending = m
	}
	p.unsynced = true
	d.Disk.SetProposed(m)
}

func (d watchedDisk) SetActive(m *quorum.Membership) {
	p, w, l := d.p, d.p.world, &d.p.world.ledger
	if m.Version() > l.membership.Version() {
		proposedIn := m.Version().Epoch()
		switch {
		case m.Version().Counter() == 0: // It is the version that a first leader gives the membership in zoo.cfg.
		case proposedIn == p.wanted.current && l.epochs[proposedIn].leader == p.id:
			has := func(id quorum.ServerID) bool {
				return w.server(id).damaged || l.holds(w.server(id).stored.last, m.Version())
			}
			if !l.membership.IsQuorum(has) || !m.IsQuorum(has) {
				w.failf("invariant 13: %v activates %v without both quorums", p, m.Version())
			}
		default:
			w.reach("interrupted reconfig finished")
		}
		l.membership = m
	}
	p.pending, p.unsynced = nil, true
	d.Disk.SetActive(m)
}

func (d watchedDisk) Sync(ticket zab.Ticket) {
	d.p.asked, d.p.ticketed = d.p.wanted, true
	d.Disk.Sync(ticket)
}

// beginWork returns what the disk will have stored when its present work ends.
func (p *process) beginWork() (promised *record) {
	if !p.ticketed {
		return nil
	}
	asked := p.asked
	p.ticketed, p.unsynced = false, false
	return &asked
}

func (p *process) endWork(promised *record) {
	if promised == nil {
		return
	}
	p.stored = *promised
	if p.wanted.last != promised.last { // Perhaps a rewrite has been asked for since.
		for l := &p.world.ledger; !l.holds(p.wanted.last, p.stored.last); {
			p.stored.last = l.before(p.stored.last)
		}
	}
	if p.truncatingTo >= 0 && promised.last == p.truncatingTo {
		// The Node hears of the result first, and a refusal leaves the log as it was.
		p.post(func() {
			if p.truncatingTo = -1; p.wanted.last == promised.last {
				p.wanted.last = p.status().Logged
			}
		})
	}
}
