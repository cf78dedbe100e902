package datatree

import "github.com/zabkeeper/zabkeeper/jute/proto"

// This file measures subtrees for `zabkeeper du`. A parent knows the count and the data of its descendants, but neither
// the bytes of their paths nor their ephemerals, so all are looked at. The tree is frozen for that, and Apply goes on.

// A Size is what a znode and its descendants hold.
type Size struct{ Znodes, Bytes, Ephemerals int64 }

// A Measurer says what to tell of a subtree.
type Measurer struct {
	// Shown reports whether a znode with this ACL, or anything below it, may be given to Subtree.
	Shown func([]proto.ACL) bool
	// Subtree is given each subtree that begins at most Depth levels down. The path is valid only during the call.
	Subtree func(path []byte, size Size)
	Depth   int
	// Ephemeral is given the owner of each ephemeral.
	Ephemeral func(proto.SessionID)
	// Progress is given the number of znodes so far, now and then. If it returns false the walk ends.
	Progress func(znodes int64) bool
}

// progressEvery is the number of znodes between the calls of Progress.
const progressEvery = 1 << 14

// Measure walks the subtree at path, and reports whether it exists. Its bytes are those of the paths and the data.
func (f *FrozenPart) Measure(path string, m Measurer) bool {
	n, below, ok := f.Get(path)
	if ok {
		w := measuring{Measurer: m, tree: f.tree, acls: below.acls, path: []byte(path)}
		w.measure(n.znode, len(path), m.Depth)
	}
	return ok
}

type measuring struct {
	Measurer
	tree    *Tree
	acls    []*acl
	path    []byte // That of the znode at hand, as long as it may be shown.
	znodes  int64
	stopped bool
}

// measure is given the length of n's path, and how many more levels may be shown, which is negative if n may not.
func (w *measuring) measure(n znode, pathLength, levels int) Size {
	e := n.entry()
	size := Size{Znodes: 1, Bytes: int64(pathLength + len(e.data))}
	if w.tree.options.kindOf(e.owner) == ephemeral {
		size.Ephemerals = 1
		w.Ephemeral(e.session())
	}
	if w.znodes++; w.znodes%progressEvery == 0 && !w.Progress(w.znodes) {
		w.stopped = true
	}
	if levels >= 0 && !w.Shown(w.acls[e.acl].entries) {
		levels = -1
	}
	if children := n.children(); children != nil {
		w.addChildren(&size, children, pathLength, levels)
	}
	if levels >= 0 {
		w.Subtree(w.path[:pathLength], size)
	}
	return size
}

func (w *measuring) addChildren(size *Size, c *children, pathLength, levels int) {
	if pathLength == len("/") {
		pathLength = 0
	}
	c.ascend("", func(child znode) bool {
		name := child.name()
		if levels > 0 {
			w.path = append(append(w.path[:pathLength], '/'), name...)
		}
		part := w.measure(child, pathLength+1+len(name), levels-1)
		size.Znodes, size.Bytes, size.Ephemerals = size.Znodes+part.Znodes, size.Bytes+part.Bytes, size.Ephemerals+part.Ephemerals
		return !w.stopped
	})
}
