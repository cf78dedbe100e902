package datatree

import (
	"iter"
	"slices"
	"strings"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
)

// This file turns Keeper's removeRecursive into a delete of each znode that the subtree will have once all earlier
// proposals are applied. All writes wait meanwhile, so the walk never goes further than one txn can hold.

// deleteFraming is what a delete adds to a multi besides its path: a type and two lengths.
const deleteFraming = 12

// A removal is the walk through one subtree. Each znode is counted as soon as its parent is reached.
type removal struct {
	*Preparer
	znodesLeft, bytesLeft int
	found                 []*subtreeNode // children first
	denied                bool           // The caller may not delete one of them.
}

// A subtreeNode is a znode as the overlay shows it.
type subtreeNode struct {
	path   string
	future future
	stored znode // what the tree has at that path, if anything
}

func (p *Preparer) removeRecursive(parts []txn.Op, q *proto.Request) ([]txn.Op, proto.Code) {
	top, code := p.removable(q.Path)
	switch {
	case !top.exists:
		return append(parts, emptyCheck(q.Path)), code
	case !p.authorizer.Allows(p.caller.IDs, top.acl, proto.PermDelete):
		return parts, proto.NoAuth
	}
	// The limit counts the znode itself, but one without children goes even with a limit of 0.
	r := removal{Preparer: p, znodesLeft: max(int(q.Limit)-1, 0), bytesLeft: p.removalBytesLeft - deleteFraming - len(q.Path)}
	n := subtreeNode{q.Path, top, p.tree.find(q.Path)}
	switch {
	case !r.mayFit(q.Path, p.fewestBelow(n.stored)) || !r.walk(&n):
		return parts, proto.NotEmpty
	case r.denied:
		return parts, proto.NoAuth
	}
	p.removalBytesLeft = r.bytesLeft
	parentPath, _ := splitPath(q.Path)
	p.loseChildren(p.header.Zxid, parentPath, 1)
	parts, p.changes, p.undo = slices.Grow(parts, len(r.found)), slices.Grow(p.changes, len(r.found)), slices.Grow(p.undo, len(r.found))
	for _, gone := range r.found {
		p.put(p.header.Zxid, gone.path, &gone.future, &future{})
		parts = append(parts, txn.Op{Type: txn.Delete, Path: gone.path})
	}
	return parts, proto.OK
}

// mayFit reports whether so many more znodes below path would be within the bounds if their names were short.
func (r *removal) mayFit(path string, znodes int) bool {
	return znodes <= r.znodesLeft && znodes*(deleteFraming+len(path)+len("/x")) <= r.bytesLeft
}

// walk finds n with its descendants, and reports whether they are within the bounds.
func (r *removal) walk(n *subtreeNode) bool {
	if !r.mayFit(n.path, n.future.numChildren) {
		return false
	}
	children := r.childrenOf(n)
	for i := range children {
		if !r.walk(&children[i]) {
			return false
		}
	}
	r.denied = r.denied || !r.authorizer.Allows(r.caller.IDs, n.future.acl, proto.PermDelete)
	r.found = append(r.found, n)
	return true
}

// childrenOf counts the children that a znode will have, and returns them sorted. It returns only some if they are
// beyond the bounds.
func (r *removal) childrenOf(n *subtreeNode) []subtreeNode {
	if n.future.numChildren == 0 {
		return nil
	}
	children := make([]subtreeNode, 0, n.future.numChildren)
	add := func(child subtreeNode) {
		children = append(children, child)
		r.znodesLeft, r.bytesLeft = r.znodesLeft-1, r.bytesLeft-deleteFraming-len(child.path)
	}
	for path, f := range r.changedChildren(n.path) {
		add(subtreeNode{path, f, r.tree.find(path)})
	}
	changed := len(children)
	if n.stored.exists() {
		for child := range n.stored.eachChild {
			// The tree may have very many more children, whose deletion has been proposed.
			if len(children) == n.future.numChildren || r.bytesLeft < 0 {
				break
			}
			path := n.path + "/" + string(child.name())
			if f := r.untouched(path, child); f.exists {
				add(subtreeNode{path, f, child})
			}
		}
	}
	if changed > 0 {
		slices.SortFunc(children, func(a, b subtreeNode) int { return strings.Compare(a.path, b.path) })
	}
	return children
}

// fewestBelow returns a lower bound on the descendants that a znode of the tree will have. It takes every znode that
// a proposal has touched, or that ends with a closing session, for one of them that is deleted.
func (o *overlay) fewestBelow(n znode) int {
	if !n.exists() {
		return 0
	}
	count := int(n.usage().count) - 1 - len(o.futures)
	for session := range o.closed {
		if count <= 0 {
			break
		}
		if owned := o.tree.ephemerals[session]; owned != nil {
			count -= owned.Len()
		}
	}
	return max(count, 0)
}

// untouched is get for a znode of the tree that is at hand, but it takes one that is in futures for missing.
func (o *overlay) untouched(path string, n znode) (f future) {
	switch _, touched := o.futures[path]; {
	case touched:
	case len(o.closed) > 0:
		f = o.get(path)
	default:
		f.load(o.tree, n)
	}
	return f
}

// A childIndex has the paths of the znodes that exist in futures, by parent. Only a recursive removal needs it, so
// other writes do not keep it up to date. It catches up from the list of changes when it is asked, which costs each
// change once however many removals there are.
type childIndex struct {
	byParent map[string]pathSet
	next     int // the first of the overlay's changes that it has not seen
}

// changedChildren yields those children of a znode that are in futures, in no order.
func (o *overlay) changedChildren(parentPath string) iter.Seq2[string, future] {
	x := &o.childIndex
	if x.byParent == nil {
		x.byParent, x.next = map[string]pathSet{}, o.first
	}
	for ; x.next < len(o.changes); x.next++ {
		if path := o.changes[x.next].path; path != "" {
			x.set(path, o.futures[path].exists)
		}
	}
	return func(yield func(string, future) bool) {
		for path := range x.byParent[parentPath] {
			// A znode leaves futures without a change when it is applied, and ends without one when its session does.
			if f := o.get(path); !f.exists || !o.futures[path].exists {
				x.set(path, false)
			} else if !yield(path, f) {
				return
			}
		}
	}
}

func (x *childIndex) set(path string, exists bool) {
	parentPath, _ := splitPath(path)
	switch siblings := x.byParent[parentPath]; {
	case exists && siblings == nil:
		x.byParent[parentPath] = pathSet{path: {}}
	case exists:
		siblings[path] = struct{}{}
	default:
		delete(siblings, path)
		if len(siblings) == 0 {
			delete(x.byParent, parentPath)
		}
	}
}
