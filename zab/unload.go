package zab

// This file lets a learner drop its State before it builds another, from a SNAP or from its files after a
// TRUNC. Otherwise it would need the memory of two trees.
//
// It keeps its files, its History and an Outline of the State. That is all that a vote or a handshake takes, so if the
// SNAP breaks off, the member goes on to the next leader at once, which is likely to send another. It loads its files
// again only when it has use for the State: before it leads, before it takes a DIFF or a TRUNC, and when no leader
// comes, since it may then have to serve read-only clients.

// presence says whether a Node has its State.
type presence int

const (
	loaded   presence = iota
	unloaded          // Node.state is only an Outline.
	loading           // The same, and the disk has been asked for the State.
)

// SnapBegins reports that the stream of a SNAP is about to be decoded. Once the actions that it leads to
// are carried out, nothing refers to the old State any more.
func (n *Node) SnapBegins(link Link) {
	if l, ok := n.role.(*learner); ok && l.link == link && l.phase == epochAcked && !l.begun {
		n.unload()
	}
}

// unload leaves a damaged member its State, since that could not be loaded again.
func (n *Node) unload() {
	if n.presence == loaded && !n.status.Damaged {
		n.replaceState(n.state.Outline(), n.history)
		n.presence = unloaded
	}
}

// reload gets the State back, if it was dropped. It is there by the time that whenDurable calls back, and
// nothing may be logged until then.
func (n *Node) reload(asker *learner) {
	if n.presence == unloaded {
		n.log.Info().Stringer("zxid", n.history.Last()).Msg("loading the tree again, since no snapshot has taken its place")
		n.presence, n.tickets.truncation.asker = loading, asker
		n.store(&Reload{Last: n.history.Last()})
	}
}
