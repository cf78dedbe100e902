package zab

import (
	"slices"

	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// Membership returns the active membership.
func (n *Node) Membership() *quorum.Membership { return n.active }

// Reconfiguring reports, while Leading, whether a reconfig awaits its commit.
func (n *Node) Reconfiguring() bool { return n.role.(*leader).reconfig != nil }

// HasSyncedQuorum reports, while Leading, whether a quorum of m is following.
func (n *Node) HasSyncedQuorum(m *quorum.Membership) bool {
	l := n.role.(*leader)
	return m.IsQuorum(l.voterWhere(func(h *handler) bool { return h.phase == upToDate && !h.observer }))
}

// allQuorums asks for a quorum of the active membership and, while another is
// proposed, of that one too.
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

// isObserver is false outside the membership: such a server follows without a vote.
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

// setProposed with a membership that is not newer than the active one withdraws
// what was proposed.
func (n *Node) setProposed(m *quorum.Membership) {
	if m.Version() <= n.active.Version() {
		m = n.active
	}
	if m.Version() == n.newest().Version() {
		return
	}
	if n.proposed = m; m == n.active {
		n.proposed = nil
	}
	n.store().SetProposed(m)
	n.network.Configure(n.active, n.proposed)
}

// activate ignores a membership that is not newer: versions only rise.
func (n *Node) activate(m *quorum.Membership) {
	if m.Version() <= n.active.Version() {
		return
	}
	n.active, n.activeText = m, m.String()
	if n.proposed != nil && n.proposed.Version() <= m.Version() {
		n.proposed = nil
	}
	n.store().SetActive(m)
	n.network.Configure(n.active, n.proposed)
	n.log.Info().Stringer("version", m.Version()).Str("membership", n.activeText).Msg("activated a membership")
}

// keepsPlace reports whether a leader under the membership was can go on under now.
func keepsPlace(leader quorum.ServerID, was, now *quorum.Membership) bool {
	before, _ := was.Server(leader)
	after, _ := now.Server(leader)
	return now.IsVoter(leader) && slices.Equal(before.QuorumAddresses(), after.QuorumAddresses())
}
