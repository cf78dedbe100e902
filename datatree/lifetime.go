package datatree

import "github.com/zabkeeper/zabkeeper/jute/proto"

// Lifetime returns what a Stat does not show: whether n is a container, and its time to live in
// milliseconds, or 0. It does not rely on the Options, because a tool that reads files cannot know
// them. It takes the owner for a TTL if it has that form and is not a known session.
func (n Node) Lifetime() (isContainer bool, ttlMs int64) {
	owner := n.znode.entry().owner
	if prefix := owner &^ maxTTL; (prefix == ttlOwner || prefix == containerOwner) && !n.tree.HasSession(proto.SessionID(owner)) {
		ttlMs = owner & maxTTL
	}
	return owner == containerOwner, ttlMs
}
