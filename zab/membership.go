package zab

import (
	"slices"

	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// Membership returns the active membership.
func (n *Node) Membership() *quorum.Membership { return n.active }

// Reconfiguring reports whether a reconfig awaits its commit. Only a leader may call it.
func (n *Node) Reconfiguring() bool { return n.role.(*leader).reconfig != nil }

// HasSyncedQuorum reports whether a quorum of m is up to date. Only a leader may call it.
func (n *Node) HasSyncedQuorum(m *quorum.Membership) bool {
	l := n.role.(*leader)
	return m.IsQuorum(l.selfOrLearner(func(h *handler) bool { return h.phase == upToDate && !h.observer }))
}

// allQuorums reports whether the servers that pass has are a quorum of the active membership
// and, while another is proposed, of that one too. Nobody knows yet which of the two will decide
// what comes next, and their quorums need have no server in common.
func (n *Node) allQuorums(has func(quorum.ServerID) bool) bool {
	return n.active.IsQuorum(has) && (n.proposed == nil || n.proposed.IsQuorum(has))
}

func (n *Node) isVoter(id quorum.ServerID) bool {
	return n.active.IsVoter(id) || n.proposed != nil && n.proposed.IsVoter(id)
}

// voters returns those of both memberships, sorted.
func (n *Node) voters() []quorum.ServerID {
	if n.proposed == nil {
		return n.active.Voters()
	}
	all := slices.Concat(n.active.Voters(), n.proposed.Voters())
	slices.Sort(all)
	return slices.Compact(all)
}

func (n *Node) canLead(id quorum.ServerID) bool {
	return n.active.IsVoter(id) && n.active.Weight(id) > 0
}

// isObserver is false for a server that the membership leaves out. That one follows without a vote.
func (n *Node) isObserver() bool {
	self, ok := n.active.Server(n.options.ID)
	return ok && self.Observer
}

func (n *Node) server(id quorum.ServerID) (quorum.Server, bool) {
	if s, ok := n.active.Server(id); ok || n.proposed == nil {
		return s, ok
	}
	return n.proposed.Server(id)
}

// newest returns the proposed membership, or else the active one.
func (n *Node) newest() *quorum.Membership {
	if n.proposed != nil {
		return n.proposed
	}
	return n.active
}

// setProposed stores a proposed membership. Given one that is not newer than the active one, it
// withdraws the proposal.
func (n *Node) setProposed(m *quorum.Membership) {
	if m.Version() <= n.active.Version() {
		m = n.active
	}
	if m.Version() == n.newest().Version() {
		return
	}
	n.proposed = m
	if m == n.active {
		n.proposed = nil
	}
	n.store(&StoreProposed{m})
	n.out.add(&Configure{n.active, n.proposed})
}

// activate makes m the active membership, unless that one is as new. Versions only rise.
func (n *Node) activate(m *quorum.Membership) {
	if m.Version() <= n.active.Version() {
		return
	}
	n.active, n.activeText = m, m.String()
	if n.proposed != nil && n.proposed.Version() <= m.Version() {
		n.proposed = nil
	}
	n.listWithoutContinuity()
	n.store(&StoreActive{m})
	n.out.add(&Configure{n.active, n.proposed})
	n.log.Info().Stringer("version", m.Version()).Str("membership", n.activeText).Msg("activated a membership")
}

// keepsPlace reports whether a leader can stay when the membership changes: it must still be a
// voter, at the same address.
func keepsPlace(leader quorum.ServerID, was, now *quorum.Membership) bool {
	before, _ := was.Server(leader)
	after, _ := now.Server(leader)
	return now.IsVoter(leader) && slices.Equal(before.QuorumAddresses(), after.QuorumAddresses())
}
