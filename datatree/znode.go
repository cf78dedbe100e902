package datatree

import (
	"strings"

	"github.com/tidwall/btree"
)

// A znode does not know its name: its parent holds that, once.
type znode struct {
	meta
	data       []byte // replaced, never changed in place
	acl        *acl
	children   *children // nil without any
	generation uint64
}

type children struct {
	byName    btree.Map[string, *znode]
	nameBytes int
	below     usage // of all descendants, so that nothing has to walk them
}

// usage is what a quota limits.
type usage struct{ count, bytes int64 }

func (n *znode) usage() usage {
	u := usage{1, int64(len(n.data))}
	if n.children != nil {
		u.count += n.children.below.count
		u.bytes += n.children.below.bytes
	}
	return u
}

func (n *znode) numChildren() int {
	if n.children == nil {
		return 0
	}
	return n.children.byName.Len()
}

func (n *znode) child(name string) *znode {
	if n.children == nil {
		return nil
	}
	child, _ := n.children.byName.Get(name)
	return child
}

func (n *znode) eachChild(yield func(string, *znode) bool) {
	if n.children != nil {
		n.children.byName.Scan(yield)
	}
}

// setChild copies the name, which would otherwise keep a whole path alive.
func (n *znode) setChild(name string, child *znode) {
	n.children.byName.Set(strings.Clone(name), child)
}

// copyFor returns a copy that shares the pages of its B-tree until they change.
func (n *znode) copyFor(generation uint64) *znode {
	c := *n
	c.generation = generation
	if n.children != nil {
		c.children = &children{*n.children.byName.Copy(), n.children.nameBytes, n.children.below}
	}
	return &c
}

func (t *Tree) find(path string) *znode {
	n := t.root
	for rest := internalPath(path); rest != "" && n != nil; {
		if rest[0] != '/' {
			return nil
		}
		var name string
		name, rest = firstName(rest)
		n = n.child(name)
	}
	return n
}

// own finds an absolute path in order to change it: the znode and its
// ancestors, which it leaves in t.trail, are in no frozen view afterwards.
func (t *Tree) own(path string) *znode {
	generation := t.generation.Load()
	if t.root.generation != generation {
		t.root = t.root.copyFor(generation)
	}
	n := t.root
	t.trail = append(t.trail[:0], n)
	for rest := path; rest != ""; {
		var name string
		name, rest = firstName(rest)
		child := n.child(name)
		if child == nil {
			return nil
		}
		if child.generation != generation {
			child = child.copyFor(generation)
			n.setChild(name, child)
		}
		n = child
		t.trail = append(t.trail, n)
	}
	return n
}

func addBelow(ancestors []*znode, change usage) {
	for _, n := range ancestors {
		n.children.below.count += change.count
		n.children.below.bytes += change.bytes
	}
}

// insert adds a childless znode, whose parent must exist.
func (t *Tree) insert(path string, n *znode) {
	parentPath, _ := splitPath(path)
	t.own(parentPath)
	t.attach(path, n)
}

// attach adds n to its parent, which must have been owned last.
func (t *Tree) attach(path string, n *znode) {
	parent := t.trail[len(t.trail)-1]
	if parent.children == nil {
		parent.children = &children{}
	}
	_, name := splitPath(path)
	n.generation = parent.generation
	parent.setChild(name, n)
	parent.children.nameBytes += len(name)
	addBelow(t.trail, n.usage())
	t.remember(path, n)
}

// detach removes n and all below it from its parent, which must have been
// owned last.
func (t *Tree) detach(path string, n *znode) {
	parent := t.trail[len(t.trail)-1]
	_, name := splitPath(path)
	parent.children.byName.Delete(name)
	parent.children.nameBytes -= len(name)
	gone := n.usage()
	addBelow(t.trail, usage{-gone.count, -gone.bytes})
	if parent.numChildren() == 0 {
		parent.children = nil
	}
	t.forget(path, n)
}

// replaceData sets the data of the znode that was owned last.
func (t *Tree) replaceData(data []byte) {
	last := len(t.trail) - 1
	n := t.trail[last]
	addBelow(t.trail[:last], usage{bytes: int64(len(data) - len(n.data))})
	n.data = data
}

// remember enters a new znode in the digest and the indexes.
func (t *Tree) remember(path string, n *znode) {
	n.contentSum = t.hasher.content(path, n.data)
	t.digest += t.hasher.node(path, &n.meta)
	t.pathBytes += int64(len(path))
	switch t.options.kindOf(n.owner) {
	case ephemeral:
		if t.ephemerals[n.session()] == nil {
			t.ephemerals[n.session()] = &btree.Set[string]{}
		}
		t.ephemerals[n.session()].Insert(path)
		t.ephemeralCount++
	case container, ttl:
		t.reapable[path] = struct{}{}
	}
	if limited, ok := quotaOf(path, limitsName); ok {
		t.quotas[limited] = struct{}{}
	}
}

// forget undoes remember, for the znode and all below it.
func (t *Tree) forget(path string, n *znode) {
	t.digest -= t.hasher.node(path, &n.meta)
	t.pathBytes -= int64(len(path))
	t.acls.release(n.acl)
	switch t.options.kindOf(n.owner) {
	case ephemeral:
		owned := t.ephemerals[n.session()]
		if owned.Delete(path); owned.Len() == 0 {
			delete(t.ephemerals, n.session())
		}
		t.ephemeralCount--
	case container, ttl:
		delete(t.reapable, path)
	}
	if limited, ok := quotaOf(path, limitsName); ok {
		delete(t.quotas, limited)
	}
	for name, child := range n.eachChild {
		t.forget(path+"/"+name, child)
	}
}
