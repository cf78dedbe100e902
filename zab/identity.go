package zab

import (
	"slices"

	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// This file agrees on the ensemble's peer.Identity, which Apache's files have no
// place for.
//
// A leader takes the newest Identity that it or a learner has, or else makes one,
// and each learner stores it before the leader's history. That alone would let one
// history get two: a leader may store its own and die before anyone else has it.
// So an Identity keeps nobody out until it is confirmed, which the leader does
// once a quorum has stored it. Every later leader then meets it in discovery.
//
// Changes travel in the stream of proposals, and disks work in order. So whoever
// has a txn also has the Identity under which it was proposed.

// Identity returns the ensemble's, as far as this member knows it.
func (n *Node) Identity() *peer.Identity { return &n.identity }

func (n *Node) setIdentity(i peer.Identity) {
	if i != n.identity {
		n.identity = i
		n.store(&StoreIdentity{i})
	}
}

// changeIdentity stores a change that this member has decided on.
func (n *Node) changeIdentity(i peer.Identity, epoch int64) {
	i.Version = max(i.Version+1, n.identity.Version+1, proto.NewZxid(epoch, 0))
	n.setIdentity(i)
}

func withSecretPasswords(i peer.Identity, on bool) peer.Identity {
	if on && !i.SecretPasswords {
		i.Generation++
	}
	i.SecretPasswords = on
	return i
}

// supersedes reports whether a is to be kept in place of b.
func supersedes(a, b peer.Identity) bool {
	if a.Confirmed != b.Confirmed {
		return a.Confirmed
	}
	return a.Exists() && (!b.Exists() || a.Version > b.Version)
}

// ownIdentity returns a confirmed Identity that no other server has. It keeps the secret.
func (n *Node) ownIdentity() peer.Identity {
	i := n.identity
	if !i.Exists() {
		i = n.options.NewIdentity
	}
	i.Ensemble, i.Confirmed, i.FromStart = n.options.NewIdentity.Ensemble, true, false
	i.Ensemble[0] ^= 1 // This server may have given NewIdentity to an ensemble already.
	return i
}

// identifyAlone gives a standalone server its Identity. One that was a member begins
// a history of its own here.
func (n *Node) identifyAlone() {
	i := n.identity
	if !i.Standalone {
		i = n.ownIdentity()
		i.Standalone = true
	}
	if i = withSecretPasswords(i, n.options.SecretPasswords); i != n.identity {
		n.changeIdentity(i, n.history.Last().Epoch())
	}
}

// chooseIdentity ends discovery.
func (l *leader) chooseIdentity() {
	i := l.handshake().Identity
	for _, h := range l.handlers {
		if supersedes(h.handshake.Identity, i) && !h.handshake.Diverged {
			i = h.handshake.Identity
		}
	}
	if !i.Exists() {
		// In a new ensemble no Apache member has served yet, so none is waited for.
		i = withSecretPasswords(l.options.NewIdentity, l.history.Last() == 0)
		i.FromStart = l.history.Last() == 0
	}
	if i.Confirmed && !i.Standalone {
		l.setIdentity(i)
		return
	}
	i.Standalone = false
	l.changeIdentity(i, l.epoch)
}

// reviseIdentity brings the Identity up to date with what is known of the members,
// and tells the learners.
func (l *leader) reviseIdentity() {
	i := l.identity
	for _, h := range l.handlers {
		// A confirmed one can come late if Apache members made up the quorum of discovery.
		if h.phase >= historyAcked && h.handshake.Identity.Confirmed && !i.Confirmed {
			i = h.handshake.Identity
		}
	}
	stored := func(h *handler) bool { return h.phase >= historyAcked && isZabKeeper(h.handshake) }
	if !i.Confirmed && l.stage == established && l.allQuorums(l.selfOrLearner(stored)) {
		// An older history may have a confirmed one already, on a member that is absent.
		i.Confirmed = i.FromStart || !slices.ContainsFunc(l.voters(), func(id quorum.ServerID) bool {
			features, heard := l.peerFeatures[id]
			return !l.selfOrLearner(stored)(id) && (!heard || features.Has(peer.Identities))
		})
	}
	if i = withSecretPasswords(i, l.allWantSecretPasswords(i.SecretPasswords)); i == l.identity {
		return
	}
	if i.SecretPasswords != l.identity.SecretPasswords {
		l.log.Info().Bool("secret", i.SecretPasswords).Msg("changing the kind of session passwords")
	}
	l.changeIdentity(i, l.epoch)
	l.announceIdentity()
}

// allWantSecretPasswords asks of every server to which a session could move. A
// member that has not been heard from is taken to be as it was.
func (l *leader) allWantSecretPasswords(before bool) bool {
	want := l.options.SecretPasswords
	for _, h := range l.handlers {
		want = want && h.handshake.Features.Has(peer.SecretPasswords)
	}
	for _, s := range l.newest().Servers() {
		if features, heard := l.peerFeatures[s.ID]; heard {
			want = want && features.Has(peer.SecretPasswords)
		} else if s.ID != l.options.ID {
			want = want && before
		}
	}
	return want
}

func (m *master) identityPacket() peer.Packet {
	return peer.Packet{Type: peer.NewIdentity, Zxid: -1, Data: m.identity.Append(nil)}
}

func (m *master) announceIdentity() {
	for _, h := range m.handlers {
		switch {
		case h.phase == fromLog:
			m.out.send(h.link, m.identityPacket())
		case isZabKeeper(h.handshake):
			m.send(h, m.identityPacket())
		}
	}
}

// newIdentity handles that packet. The one that precedes the leader's history
// waits until it is known that this member will take that history.
func (l *learner) newIdentity(p peer.Packet) (err error) {
	if l.offeredIdentity, err = peer.DecodeIdentity(p.Data); err == nil && l.begun && l.staged == nil {
		l.takeIdentity()
		l.observers.announceIdentity()
	}
	return err
}

// takeIdentity goes before any of the leader's history on the disk.
func (l *learner) takeIdentity() {
	switch own := l.handshake().Identity; {
	case !l.offeredIdentity.Exists():
		// This leader cannot check secret passwords, so sessions must get Apache's.
		if own.SecretPasswords {
			l.changeIdentity(withSecretPasswords(own, false), l.epoch)
		} else if l.identity != own {
			l.setIdentity(own)
		}
	case own.Confirmed && !l.offeredIdentity.Confirmed: // The leader is about to take ours.
	default:
		l.setIdentity(l.offeredIdentity)
	}
}
