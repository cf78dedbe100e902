package datatree

import "github.com/zabkeeper/zabkeeper/jute/proto"

// Lifetime returns what no Stat shows: whether n is a container, and its time to
// live in milliseconds, or 0. It does not go by the Options, which a tool that
// reads files cannot know: no session's id has the form of a TTL.
func (n Node) Lifetime() (isContainer bool, ttlMs int64) {
	owner := n.znode.meta().owner
	if mark := owner &^ maxTTL; (mark == ttlOwner || mark == containerOwner) && !n.tree.HasSession(proto.SessionID(owner)) {
		ttlMs = owner & maxTTL
	}
	return owner == containerOwner, ttlMs
}
