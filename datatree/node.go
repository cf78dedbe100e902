package datatree

import (
	"iter"

	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// A Node is a znode as readers see it. Its children are valid only until the next Apply, unless Freeze
// is called first. Its data and ACL never change.
type Node struct {
	tree  *Tree
	znode znode
}

// Get looks path up exactly as it is spelled. "" is a second name of the root.
func (t *Tree) Get(path string) (Node, bool) {
	if n := t.find(path); n != nil {
		return Node{t, *n}, true
	}
	return Node{}, false
}

// Data returns a copy of the data; nil is null.
func (n Node) Data() []byte { return n.znode.copyOfData() }

// SharedData returns the data without copying it.
func (n Node) SharedData() (data string, null bool) { return n.znode.data(), n.znode.isNull() }

// ACL returns the access control list.
func (n Node) ACL() []proto.ACL { return n.znode.acl.entries }

// Stat returns the Stat.
func (n Node) Stat() proto.Stat { return n.tree.stat(&n.znode) }

// Descendants counts the znodes below n.
func (n Node) Descendants() int { return int(n.znode.usage().count) - 1 }

// ChildrenSize returns the number of children, and the bytes in their names.
func (n Node) ChildrenSize() (count, nameBytes int) {
	if n.znode.children == nil {
		return 0, 0
	}
	return n.znode.numChildren(), n.znode.children.nameBytes
}

// Children yields the names of the children in order.
func (n Node) Children(yield func(string) bool) {
	n.znode.eachChild(func(child *znode) bool { return yield(child.name()) })
}

// ChildrenFrom yields the names of the children from first on, which need not
// be one of them.
func (n Node) ChildrenFrom(first string, descending bool) iter.Seq[string] {
	return func(yield func(string) bool) {
		visit := func(child *znode) bool { return yield(child.name()) }
		switch children := n.znode.children; {
		case children == nil:
		case descending:
			children.descend(first, visit)
		default:
			children.ascend(first, visit)
		}
	}
}

// Freeze keeps n and its descendants as they are now, so that they can be read while Apply runs. It
// takes constant time, but the next change of each page then has to copy that page.
func (n Node) Freeze() { n.tree.generation.Add(1) }

func (t *Tree) stat(n *znode) proto.Stat {
	m := n.meta()
	s := proto.Stat{
		Czxid: m.czxid, Mzxid: m.mzxid, Pzxid: m.pzxid, Ctime: m.ctime, Mtime: m.mtime,
		Version: m.version, Aversion: m.aversion,
		DataLength: int32(len(n.data())), NumChildren: int32(n.numChildren()),
	}
	// The stored cversion counts only creations, and clients are shown creations plus deletions, as in
	// Apache's DataNode.copyStat.
	s.Cversion = 2*n.cversion - s.NumChildren
	if t.options.kindOf(m.owner) == ephemeral {
		s.EphemeralOwner = m.session()
	}
	return s
}
