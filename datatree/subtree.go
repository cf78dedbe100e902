package datatree

import (
	"iter"
	"strings"
)

// This file serves those of ClickHouse Keeper's reads that look at very many znodes, and so must not hold up Apply.

// A Subtree is the descendants of one znode. It is valid only until the next Apply, unless it is frozen.
type Subtree struct {
	tree     *Tree
	children *children // nil without any
	acls     []*acl    // by their ids
}

// Subtree returns the descendants of n.
func (n Node) Subtree() Subtree { return Subtree{n.tree, n.znode.children(), n.tree.acls.byID} }

// Freeze keeps s, and the Nodes that it yields, as they are now, to be read while Apply runs. It takes constant time,
// but the next change of each page of the descendants has to copy that page.
func (s Subtree) Freeze() {
	if s.children != nil {
		s.children.frozenThrough.Store(s.tree.generation)
		s.tree.acls.frozen.Store(true)
	}
}

func (s Subtree) node(n znode) Node { return Node{s.tree, n, s.acls[n.aclID()]} }

// A FrozenPart is a znode and its descendants as they were at one moment. It may be read while Apply runs.
type FrozenPart struct {
	tree *Tree
	path string
	top  znode
	acls []*acl // by their ids
}

// FreezeAbove freezes the lowest znode that is above all paths with this prefix, at the cost of Subtree.Freeze.
func (t *Tree) FreezeAbove(prefix string) FrozenPart {
	f := FrozenPart{tree: t, path: prefix[:max(strings.LastIndexByte(prefix, '/'), 0)], acls: t.acls.byID}
	if n := t.root().find(f.path); n.exists() {
		f.top = t.freeze(n)
		t.acls.frozen.Store(true)
	}
	return f
}

// Get is Tree.Get for a path with that prefix. It also returns the descendants, since Node.Subtree reads the live tree.
func (f *FrozenPart) Get(path string) (n Node, below Subtree, ok bool) {
	found := f.top.find(internalPath(path)[len(f.path):])
	if !found.exists() {
		return Node{}, Subtree{}, false
	}
	below = Subtree{f.tree, found.children(), f.acls}
	return below.node(found), below, true
}

// Name returns the last part of the znode's path, without copying it.
func (n Node) Name() []byte { return n.znode.name() }

// IsEphemeral reports whether the znode ends with a session.
func (n Node) IsEphemeral() bool { return n.tree.options.kindOf(n.znode.entry().owner) == ephemeral }

// Children yields the children in the order of their names.
func (s Subtree) Children(yield func(Node) bool) {
	if s.children != nil {
		s.children.ascend("", func(n znode) bool { return yield(s.node(n)) })
	}
}

// BreadthFirst yields the descendants level by level, except those that shown rejects and all below them. Each comes with
// its path up to its name, which is valid until the next one. For the children that is prefix.
//
// It keeps no queue, since that would be as long as a level is wide, and stay in memory for as long as a client takes
// to read the result. Instead it goes down from the top again for each level, past the znodes that have no children.
func (s Subtree) BreadthFirst(prefix string, shown func(Node) bool) iter.Seq2[[]byte, Node] {
	return func(yield func([]byte, Node) bool) {
		w := levelWalk{Subtree: s, shown: shown, yield: yield, prefix: []byte(prefix), hasNext: s.children != nil}
		for depth := 0; w.hasNext; depth++ {
			w.hasNext = false
			if !w.below(s.children, depth) {
				return
			}
		}
	}
}

// A levelWalk yields one level of a Subtree. Its methods return false if yield did.
type levelWalk struct {
	Subtree
	shown   func(Node) bool
	yield   func([]byte, Node) bool
	prefix  []byte
	hasNext bool // A znode of this level has children.
}

// below yields the znodes that are depth levels below c.
func (w *levelWalk) below(c *children, depth int) bool {
	if depth > 0 {
		return c.below.count < int64(c.count+depth) || w.descend(&c.page, depth)
	}
	return c.ascend("", func(child znode) bool {
		n := w.node(child)
		if !w.shown(n) {
			return true
		}
		w.hasNext = w.hasNext || child.children() != nil
		return w.yield(w.prefix, n)
	})
}

// descend is below for the znodes of one page, with a depth above 0.
func (w *levelWalk) descend(p *page, depth int) bool {
	if p.index != nil {
		for i := range p.index.branches {
			if !w.descend(&p.index.branches[i].page, depth) {
				return false
			}
		}
	}
	for i := range p.links {
		n, length := znode{p, i}, len(w.prefix)
		if c := n.children(); c != nil && c.below.count >= int64(depth) && w.shown(w.node(n)) {
			w.prefix = append(append(w.prefix, n.name()...), '/')
			if !w.below(c, depth-1) {
				return false
			}
			w.prefix = w.prefix[:length]
		}
	}
	return true
}
