package datatree

import "github.com/zabkeeper/zabkeeper/jute/proto"

// This file finds znodes, and keeps the totals, the digest and the indexes right as znodes are added
// and removed.

func (t *Tree) find(path string) *znode {
	n := &t.root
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

// own finds the znode at an absolute path so that it can be changed. It copies any frozen page on the
// way, so no frozen view contains the znode that it returns. It records the ancestors in t.trail.
func (t *Tree) own(path string) *znode {
	generation, n := t.generation.Load(), &t.root
	t.trail = t.trail[:0]
	for rest := path; rest != "" && n != nil; {
		if n.children == nil {
			return nil
		}
		var name string
		name, rest = firstName(rest)
		siblings := n.ownChildren(generation)
		t.trail, n = append(t.trail, siblings), siblings.own(name)
	}
	return n
}

// addAbove adds change to the totals of every ancestor of the znode that own returned last.
func (t *Tree) addAbove(change usage) {
	for _, c := range t.trail {
		c.below.add(change)
	}
}

// newZnode makes the znode for a path that ends in name, and enters it in the digest and the indexes.
func (t *Tree) newZnode(path, name string, m meta, data []byte, a *acl) znode {
	n := znode{acl: a}
	m.contentSum = t.hasher.content(path, data)
	n.write(name, &m, data)

	t.pathBytes += int64(len(path))
	switch t.options.kindOf(m.owner) {
	case ephemeral:
		if t.ephemerals[m.session()] == nil {
			t.ephemerals[m.session()] = &owned{}
		}
		t.ephemerals[m.session()].Insert(path)
		t.ephemeralCount++
		t.recordEdit(path, &m)
	case container, ttl:
		t.reapable[path] = struct{}{}
	}
	if limited, ok := quotaOf(path, limitsName); ok {
		t.quotas[limited] = struct{}{}
	}
	t.addToDigest(&m, t.hasher.node(path, &m))
	return n
}

// forget undoes newZnode, for the znode and all below it.
func (t *Tree) forget(path string, n *znode) {
	m := n.meta()
	t.pathBytes -= int64(len(path))
	t.acls.release(n.acl)
	if t.options.kindOf(m.owner) != ephemeral {
		t.addToDigest(&m, -t.hasher.node(path, &m))
		delete(t.reapable, path)
	} else if owned := t.ephemerals[m.session()]; owned != nil { // Otherwise disown has done this already.
		t.addToDigest(&m, -t.hasher.node(path, &m))
		t.ephemeralCount--
		delete(owned.edited, path)
		owned.Delete(path)
		if owned.Len() == 0 {
			delete(t.ephemerals, m.session())
		}
	}
	if limited, ok := quotaOf(path, limitsName); ok {
		delete(t.quotas, limited)
	}
	for child := range n.eachChild {
		t.forget(path+"/"+child.name(), child)
	}
}

// attach adds n, which has no children, to the parent that own returned last.
func (t *Tree) attach(parent, n *znode) {
	siblings := parent.ownChildren(t.generation.Load())
	siblings.add(n)
	siblings.below.add(n.usage())
	t.addAbove(n.usage())
}

// detach removes children, with their descendants, from the parent that own returned last. The result
// is valid until the next call, and the caller clears it.
func (t *Tree) detach(parent *znode, ascending []string) []znode {
	siblings := parent.ownChildren(t.generation.Load())
	t.detached = siblings.take(t.detached[:0], ascending)
	var gone usage
	for i := range t.detached {
		gone.add(t.detached[i].usage().negated())
	}
	siblings.below.add(gone)
	t.addAbove(gone)
	if siblings.count == 0 {
		parent.children = nil
	}
	return t.detached
}

// rewrite sets the Stat and the data of the znode that own returned last.
func (t *Tree) rewrite(n *znode, m *meta, data []byte) {
	t.addAbove(usage{bytes: int64(len(data) - len(n.data()))})
	n.write(n.name(), m, data)
}

// recordEdit remembers that an ephemeral's data or ACL has been set. Preparer.closeSession says why that
// matters.
func (t *Tree) recordEdit(path string, m *meta) {
	if t.options.kindOf(m.owner) != ephemeral || !m.isEdited() {
		return
	}
	owned := t.ephemerals[m.session()]
	if owned.edited == nil {
		owned.edited = pathSet{}
	}
	owned.edited[path] = struct{}{}
}

// redigest replaces what a znode adds to the digest.
func (t *Tree) redigest(path string, was, now *meta) {
	if *was != *now {
		t.addToDigest(now, t.hasher.node(path, now)-t.hasher.node(path, was))
	}
}

func (t *Tree) addToDigest(of *meta, change uint64) {
	if t.options.kindOf(of.owner) != ephemeral {
		t.digest += change
	} else if owned := t.ephemerals[of.session()]; owned != nil {
		t.digest, owned.digest = t.digest+change, owned.digest+change
	}
}

// disown takes all of a session's ephemerals out of the digest and the index at once, and returns
// their paths. The caller must delete them next.
func (t *Tree) disown(session proto.SessionID) *owned {
	all := t.ephemerals[session]
	if all == nil {
		return &owned{}
	}
	t.digest, t.ephemeralCount = t.digest-all.digest, t.ephemeralCount-all.Len()
	delete(t.ephemerals, session)
	return all
}
