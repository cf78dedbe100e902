package zab

import (
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// Restore makes a standalone server go on from another state, as of a zxid
// beyond its history. The caller has just queued that state on the Disk. Nothing
// is served or proposed until it is durable, and then done is called.
func (n *Node) Restore(state State, zxid proto.Zxid, done func()) {
	n.machine.Replace(state)
	n.history = NewHistory(zxid, n.history.keepBytes)
	n.become(&leader{
		master: master{Node: n}, stage: storing, deadline: never, synced: map[quorum.ServerID]bool{n.options.ID: true},
	}, Syncing)
	n.writes.dirty = true
	n.whenDurable(func() {
		n.leadAlone()
		done()
	})
}
