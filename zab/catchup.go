package zab

import (
	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// This file is the master's side of synchronization.

// plan chooses how a learner whose log ends at last gets the history up to committed. It gets a SNAP of the
// applied state, a DIFF or a TRUNC, and then the txns after from.
//
// A zxid whose counter is 0 names no txn. It stands for the history with which that epoch began,
// which every later leader has. Apache reports such a zxid for an epoch without txns (Leader.lead).
func (h *History) plan(last, committed proto.Zxid, mayHold bool) (how peer.Type, from proto.Zxid) {
	switch {
	case last < h.base:
		return peer.Snap, h.lastApplied()
	case last.Counter() == 0:
		return peer.Diff, min(last, committed)
	case last > committed:
		return peer.Trunc, committed
	case h.before(h.indexAfter(last)) == last:
		return peer.Diff, last
	}
	// The learner's last txn was never committed, and our next one is of a later epoch. Apache
	// sends a snapshot then (LearnerHandler.queueCommittedProposals), which would cost a learner the
	// connections that it holds. The learner has all our txns before its last one, since the leader
	// that proposed that one had them.
	if mayHold {
		return peer.Trunc, h.before(h.indexAfter(last))
	}
	return peer.Snap, h.lastApplied()
}

// synchronize sends a learner the history up to committed, or begins to if that takes the log. The State must be current.
func (m *master) synchronize(h *handler, committed proto.Zxid, membership *quorum.Membership, bySnap bool) {
	// Only the identity shows that a learner's txns are of this history. Any other learner must see a SNAP
	// before it gives them up, since that is how it tells a foreign history (see giveUpHistory).
	how, from := m.history.plan(h.last, committed, m.hasContinuity(h.handshake) && m.bothConfirmed(h.handshake))
	// An empty learner counts as soon as it has any history. A crash in the middle of a DIFF would
	// leave it counting with less than it had before a wipe, so it gets a SNAP, which is all or nothing.
	empty := h.handshake.Standing == peer.Empty || !isZabKeeper(h.handshake) && h.last == 0 && h.currentEpoch == 0
	if bySnap || empty && committed > 0 || h.handshake.Diverged {
		how, from = peer.Snap, m.history.lastApplied()
	} else if how, from := m.planFromLog(h); how != peer.Snap {
		m.beginLog(h, how, from)
		return
	}
	m.beginHistory(h, how, from, committed)
	m.endHistory(h, from, committed, membership)
}

// beginHistory sends the DIFF, TRUNC or SNAP.
func (m *master) beginHistory(h *handler, how peer.Type, from, committed proto.Zxid) {
	h.sentBy = how
	if isZabKeeper(h.handshake) {
		m.out.send(h.link, m.identityPacket())
	}
	name := "DIFF"
	switch how {
	case peer.Snap:
		name = "SNAP"
		m.status.Snaps++
		m.out.add(&SendSnapshot{h.link})
	case peer.Trunc:
		name = "TRUNC"
		m.status.Truncs++
		m.out.send(h.link, peer.Packet{Type: peer.Trunc, Zxid: from})
	default:
		m.status.Diffs++
		m.out.send(h.link, peer.Packet{Type: peer.Diff, Zxid: committed})
	}
	m.log.Info().Int64("learner", int64(h.id)).Str("by", name).Stringer("from", h.last).Stringer("to", committed).
		Bool("from_log", h.phase == fromLog).Msg("synchronizing a learner")
}

// endHistory sends the txns after from up to committed and NEWLEADER, and then the proposals that
// are pending. Both come from one History in one step, so the learner can neither miss a txn
// nor get one twice. The State must be current.
func (m *master) endHistory(h *handler, from, committed proto.Zxid, membership *quorum.Membership) {
	m.recordDigest(h)
	for _, t := range m.history.txns[m.history.indexAfter(from):m.history.indexAfter(committed)] {
		m.out.send(h.link, peer.Packet{Type: peer.Proposal, Zxid: t.Zxid, Data: t.Bytes})
		m.out.send(h.link, peer.Packet{Type: peer.Commit, Zxid: t.Zxid})
	}
	m.out.send(h.link, peer.Packet{Type: peer.NewLeader, Zxid: proto.NewZxid(m.epoch, 0), Data: []byte(membership.String())})
	h.phase, h.heard, h.sentAt, h.sentThrough = historySent, m.now, m.now, committed
	if !h.observer {
		for _, t := range m.history.txns[m.history.indexAfter(committed):] {
			m.send(h, peer.Packet{Type: peer.Proposal, Zxid: t.Zxid, Data: t.Bytes})
		}
	}
}

// recordDigest keeps the State's digest for a learner's UPTODATE. The State must be current.
func (m *master) recordDigest(h *handler) {
	if digest, ok := m.state.Digest(); ok && isZabKeeper(h.handshake) {
		h.digest = jute.AppendLong(nil, int64(digest))
	}
}
