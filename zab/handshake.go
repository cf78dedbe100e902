package zab

import "github.com/zabkeeper/zabkeeper/jute/peer"

// handshake returns what this member appends to its votes, and to its first packet
// on a quorum connection.
func (n *Node) handshake() peer.Handshake {
	h := peer.Handshake{
		Features: n.features(), Standing: n.standing(), AcceptsLoss: n.acceptsLoss,
		Unwritten: !n.isWritten(), Diverged: n.hasDiverged(),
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
	if n.options.SecretPasswords {
		return peer.Identities | peer.SecretPasswords
	}
	return peer.Identities
}

// isZabKeeper reports whether a peer has sent a handshake. Apache sends none, and neither did
// ZabKeeper 0.1.0, which is treated as Apache.
func isZabKeeper(h peer.Handshake) bool { return h.Features.Has(peer.Identities) }
