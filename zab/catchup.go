package zab

import (
	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// plan chooses how a learner whose log ends at last reaches the applied state:
// by DIFF or TRUNC with the txns after from, or by SNAP.
//
// A zxid x:0 is no txn. It stands for the history with which epoch x began,
// which every later leader has.
func (h *History) plan(last proto.Zxid) (how peer.Type, from proto.Zxid) {
	committed := h.lastApplied()
	switch {
	case last < h.base:
		return peer.Snap, committed
	case last.Counter() == 0:
		return peer.Diff, min(last, committed)
	case last > committed:
		return peer.Trunc, committed
	case h.before(h.indexAfter(last)) == last:
		return peer.Diff, last
	}
	// A History has no gaps, so if last is absent, the next txn is of a later epoch.
	// Apache sends a snapshot then, and its learners are safest with one.
	return peer.Snap, committed
}

// synchronize sends a learner everything up to NEWLEADER, and puts it on the
// live stream from that very point: one cursor over one history.
func (m *master) synchronize(h *handler, membership *quorum.Membership, bySnap bool) {
	committed := m.history.lastApplied()
	how, from := m.history.plan(h.last)
	// An empty learner counts as soon as it has any history, so it must get all at once.
	empty := h.handshake.Standing == peer.Empty || !extended(h.handshake) && h.last == 0 && h.currentEpoch == 0
	if bySnap || empty && committed > 0 || h.handshake.Diverged {
		how, from = peer.Snap, committed
	}
	if extended(h.handshake) {
		m.network.Send(h.link, m.identityPacket())
		if digest, ok := m.machine.Digest(); ok {
			h.digest = jute.AppendLong(nil, int64(digest))
		}
	}
	name := "DIFF"
	switch how {
	case peer.Snap:
		name = "SNAP"
		m.status.Snaps++
		m.network.SendSnapshot(h.link, m.machine.Snapshot())
	case peer.Trunc:
		name = "TRUNC"
		m.status.Truncs++
		m.network.Send(h.link, peer.Packet{Type: peer.Trunc, Zxid: from})
	default:
		m.status.Diffs++
		m.network.Send(h.link, peer.Packet{Type: peer.Diff, Zxid: committed})
	}
	m.log.Info().Int64("learner", int64(h.id)).Str("by", name).Stringer("from", h.last).Stringer("to", committed).
		Msg("synchronizing a learner")
	for _, t := range m.history.txns[m.history.indexAfter(from):m.history.applied] {
		m.network.Send(h.link, peer.Packet{Type: peer.Proposal, Zxid: t.Zxid, Data: t.Bytes})
		m.network.Send(h.link, peer.Packet{Type: peer.Commit, Zxid: t.Zxid})
	}
	m.network.Send(h.link, peer.Packet{Type: peer.NewLeader, Zxid: proto.NewZxid(m.epoch, 0), Data: []byte(membership.String())})
	h.phase, h.heard, h.sentBy, h.sentThrough = historySent, m.now, how, committed
	if !h.observer {
		for _, t := range m.history.txns[m.history.applied:] {
			m.send(h, peer.Packet{Type: peer.Proposal, Zxid: t.Zxid, Data: t.Bytes})
		}
	}
}
