package zab

import (
	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// handshake returns what this member appends to its votes, and to its first packet
// on a quorum connection.
func (n *Node) handshake() peer.Handshake {
	h := peer.Handshake{
		Features: n.features(), Standing: n.standing(), AcceptsLoss: n.acceptsLoss,
		Unwritten: !n.isWritten(), Diverged: n.hasDiverged(), MovesSince: n.movesSince,
	}
	if h.Standing != peer.Empty { // An identity that has outlived its history names nothing.
		h.Identity = n.identity
	}
	return h
}

// publicHandshake leaves out the secret, which only a leader and its learners exchange.
func (n *Node) publicHandshake() peer.Handshake {
	h := n.handshake()
	h.Identity = peer.Identity{Ensemble: h.Identity.Ensemble, Confirmed: h.Identity.Confirmed}
	return h
}

func (n *Node) features() peer.Features {
	features := peer.Identities
	if n.options.SecretPasswords {
		features |= peer.SecretPasswords
	}
	if n.options.Heartbeat > 0 {
		features |= peer.Continuity
	}
	if n.options.CatchUpBytes > 0 {
		features |= peer.LogCatchUp
	}
	if n.options.KeeperWrites {
		features |= peer.KeeperWrites
	}
	if n.options.Control {
		features |= peer.Control
	}
	return features
}

// leaderHasKeeperWrites is for a leader, or for a learner that has had its LEADERINFO.
func (n *Node) leaderHasKeeperWrites() bool {
	l, learns := n.role.(*learner)
	return n.options.KeeperWrites && (!learns || l.theirs.Features.Has(peer.KeeperWrites))
}

// recordFeatures keeps what a member has said of itself.
func (n *Node) recordFeatures(id quorum.ServerID, features peer.Features) {
	if before, heard := n.peerFeatures[id]; !heard || before != features {
		n.peerFeatures[id] = features
		n.listWithoutContinuity()
	}
}

// listWithoutContinuity brings Status.WithoutContinuity up to date. It makes a new list, since copies of the Status share the old one.
func (n *Node) listWithoutContinuity() {
	var ids []quorum.ServerID
	for _, s := range n.active.Servers() {
		features, heard := n.peerFeatures[s.ID]
		if s.ID == n.options.ID {
			features, heard = n.features(), true
		}
		if heard && !features.Has(peer.Continuity) {
			ids = append(ids, s.ID)
		}
	}
	n.status.WithoutContinuity = ids
}

// isZabKeeper reports whether a peer has sent a handshake. Apache sends none, and neither did
// ZabKeeper 0.1.0, which is treated as Apache.
func isZabKeeper(h peer.Handshake) bool { return h.Features.Has(peer.Identities) }
