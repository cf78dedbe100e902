package sim

import (
	"bytes"

	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/internal/replica"
	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// This file has the half of the ledger that watches what a server asks of its disk.

// A watchedDisk shows the ledger each request of a Node, and then passes the request to the real
// disk.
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
	if l.predecessor(t.Zxid) != p.requested.last {
		w.failf("invariant 5: %v logs %v after %v, but its predecessor is %v", p, t.Zxid, p.requested.last, l.predecessor(t.Zxid))
	}
	l.txns[t.Zxid], p.requested.last, p.unsynced = t.Bytes, t.Zxid, true
	d.Disk.Append(t)
}

// rewrite records that the log is about to be replaced by the history that ends at last. Stored
// txns outside that history stop counting as durable at once, because a crash may come at any point
// of the rewrite.
func (d watchedDisk) rewrite(last proto.Zxid) {
	p, l := d.p, &d.p.world.ledger
	for !l.contains(last, p.stored.last) {
		p.stored.last = l.predecessor(p.stored.last)
	}
	p.requested.last, p.unsynced = last, true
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
	// A snapshot may contain only committed txns.
	d.p.world.ledger.commit(d.p.world, d.p, s.Zxid)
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
	if e <= d.p.requested.accepted {
		d.p.world.failf("invariant 8: %v accepts epoch %d after %d", d.p, e, d.p.requested.accepted)
	}
	d.p.requested.accepted, d.p.unsynced = e, true
	d.Disk.SetAcceptedEpoch(e)
}

func (d watchedDisk) SetCurrentEpoch(e int64) {
	p, w, status := d.p, d.p.world, d.p.status()
	if e < p.requested.current || e != p.requested.accepted {
		w.failf("invariant 8: %v sets currentEpoch %d in %+v", p, e, p.requested)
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
	p.requested.current, p.unsynced = e, true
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
		case m.Version().Counter() == 0:
			// This is no reconfig. The first leader has given a version to the membership in zoo.cfg.
		case proposedIn == p.requested.current && l.epochs[proposedIn].leader == p.id:
			has := func(id quorum.ServerID) bool {
				return w.server(id).damaged || l.contains(w.server(id).stored.last, m.Version())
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
	d.p.syncTarget, d.p.syncRequested = d.p.requested, true
	d.Disk.Sync(ticket)
}

// beginWork runs before disk.Work. It returns the state that will be durable when that call ends,
// or nil if no sync has been requested.
func (p *process) beginWork() (synced *durableState) {
	if !p.syncRequested {
		return nil
	}
	syncTarget := p.syncTarget
	p.syncRequested, p.unsynced = false, false
	return &syncTarget
}

// endWork runs after disk.Work, and records the result of beginWork as durable.
func (p *process) endWork(synced *durableState) {
	if synced == nil {
		return
	}
	p.stored = *synced
	if p.requested.last != synced.last {
		// The Node may have asked for a TRUNC or SNAP meanwhile. What that drops does not count.
		l := &p.world.ledger
		for !l.contains(p.requested.last, p.stored.last) {
			p.stored.last = l.predecessor(p.stored.last)
		}
	}
	if p.truncatingTo >= 0 && synced.last == p.truncatingTo {
		// The disk may have refused the truncation, which leaves the log as it was. This event runs
		// after the Node has heard the result, so the Node then knows where the log ends.
		p.post(func() {
			p.truncatingTo = -1
			if p.requested.last == synced.last {
				p.requested.last = p.status().Logged
			}
		})
	}
}
