package zab

import (
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// Restore makes a standalone server go on from a backup's state, as of a zxid beyond its own
// history. The caller must have just queued that state on the disk. The Node enters Syncing, in
// which nothing is served or proposed, and enters Leading again once the state is durable.
func (n *Node) Restore(state State, zxid proto.Zxid) {
	n.replaceState(state, NewHistory(zxid, n.history.keepBytes))
	n.become(&leader{
		master: master{Node: n}, stage: storing, deadline: never, synced: map[quorum.ServerID]bool{n.options.ID: true},
	}, Syncing)
	n.tickets.dirty = true
	n.whenDurable(n.leadAlone)
}
