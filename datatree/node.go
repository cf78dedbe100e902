package datatree

import (
	"bytes"
	"iter"

	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// A Node is a znode as readers see it. It is valid only until the next Apply, and so is whatever its methods return,
// unless they say otherwise.
type Node struct {
	tree  *Tree
	znode znode
	acl   *acl
}

// Get looks path up exactly as it is spelled. "" is a second name of the root.
func (t *Tree) Get(path string) (Node, bool) {
	if n := t.find(path); n.exists() {
		return Node{t, n, t.aclOf(n)}, true
	}
	return Node{}, false
}

func (t *Tree) aclOf(n znode) *acl { return t.acls.byID[n.aclID()] }

// Data returns a copy of the data; nil is null.
func (n Node) Data() []byte { return bytes.Clone(n.znode.data()) }

// SharedData returns the data without copying it; nil is null. Large data never changes, which lasting reports.
func (n Node) SharedData() (data []byte, lasting bool) {
	return n.znode.data(), n.znode.link().content != nil
}

// ACL returns the access control list, which never changes.
func (n Node) ACL() []proto.ACL { return n.acl.entries }

// Stat returns the Stat.
func (n Node) Stat() (s proto.Stat) {
	n.ReadStat(&s)
	return s
}

// ReadStat is Stat without the copies that returning one takes, which a getData would notice.
func (n Node) ReadStat(s *proto.Stat) {
	var m meta
	data, tail := n.znode.parts()
	m.decode(tail)
	n.tree.setStat(s, &m, len(data), n.znode.numChildren())
}

// Descendants counts the znodes below n.
func (n Node) Descendants() int { return int(n.znode.usage().count) - 1 }

// ChildrenSize returns the number of children, and the bytes in their names.
func (n Node) ChildrenSize() (count, nameBytes int) {
	if c := n.znode.children(); c != nil {
		return c.count, c.nameBytes
	}
	return 0, 0
}

// Children yields copies of the names of the children, in order.
func (n Node) Children(yield func(string) bool) { n.ChildrenFrom("", false)(yield) }

// ChildrenFrom yields copies of the names of the children from first on, which need not be one of them.
func (n Node) ChildrenFrom(first string, descending bool) iter.Seq[string] {
	return func(yield func(string) bool) {
		visit := func(child znode) bool { return yield(string(child.name())) }
		switch children := n.znode.children(); {
		case children == nil:
		case descending:
			children.descend(first, visit)
		default:
			children.ascend(first, visit)
		}
	}
}

// AppendChildren appends the names of the children in order, each as a jute string.
func (n Node) AppendChildren(b []byte) []byte {
	if c := n.znode.children(); c != nil {
		return c.appendNames(b)
	}
	return b
}

// FreezeChildren returns the names of the children as they are now, to be read while Apply runs. It takes constant
// time, but the next change of each page of these children has to copy that page.
func (n Node) FreezeChildren() iter.Seq[[]byte] {
	c := n.znode.children()
	if c != nil {
		c.listed.Store(true)
	}
	return func(yield func([]byte) bool) {
		_ = c == nil || c.ascend("", func(child znode) bool { return yield(child.name()) })
	}
}

func (t *Tree) stat(e *entry, numChildren int) (s proto.Stat) {
	t.setStat(&s, &e.meta, len(e.data), numChildren)
	return s
}

func (t *Tree) setStat(s *proto.Stat, m *meta, dataLength, numChildren int) {
	s.Czxid, s.Mzxid, s.Pzxid, s.Ctime, s.Mtime = m.czxid, m.mzxid, m.pzxid, m.ctime, m.mtime
	s.Version, s.Aversion, s.DataLength, s.NumChildren = m.version, m.aversion, int32(dataLength), int32(numChildren)
	// The stored cversion counts only creations, and clients are shown creations plus deletions, as in
	// Apache's DataNode.copyStat.
	s.Cversion, s.EphemeralOwner = 2*m.cversion-s.NumChildren, 0
	if t.options.kindOf(m.owner) == ephemeral {
		s.EphemeralOwner = m.session()
	}
}
