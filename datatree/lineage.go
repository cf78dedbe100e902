package datatree

import (
	"slices"

	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// This file gives evidence of which history a tree comes from. A server uses it before it lets a
// leader replace its tree.

// Unwritten reports whether no znode was ever created, changed or deleted.
func (t *Tree) Unwritten() bool {
	for _, path := range []string{"/", systemPath, quotaPath} {
		n := t.find(path)
		if !n.exists() {
			return false
		}
		if m := n.entry(); m.pzxid != 0 || m.mzxid != 0 || m.aversion != 0 {
			return false
		}
	}
	return true
}

// An Outline is the evidence that outlives a tree. It shares no memory with the tree.
type Outline struct {
	Unwritten bool       // What Tree.Unwritten reported.
	children  []creation // Those of the root that a txn has created.
}

type creation struct {
	name string
	zxid proto.Zxid
	time int64
}

// Outline returns the tree's. Its cost depends on the number of children of the root.
func (t *Tree) Outline() *Outline {
	o := &Outline{Unwritten: t.Unwritten()}
	t.root().eachChild(func(child znode) bool {
		if e := child.entry(); e.czxid != 0 {
			o.children = append(o.children, creation{string(child.name()), e.czxid, e.ctime})
		}
		return true
	})
	return o
}

// Resembles reports whether other evidently comes from the same history as the outlined tree. The evidence is a
// child of the root that has the same creation zxid and time in both. If no txn has created a child of the
// outlined tree's root, it resembles any tree.
func (o *Outline) Resembles(other *Tree) bool {
	return len(o.children) == 0 || slices.ContainsFunc(o.children, func(ours creation) bool {
		theirs := other.root().child(ours.name)
		return theirs.exists() && theirs.entry().czxid == ours.zxid && theirs.entry().ctime == ours.time
	})
}
