package datatree

import "github.com/zabkeeper/zabkeeper/jute/proto"

// This file finds znodes, and keeps the totals, the digest and the indexes right as znodes are added
// and removed.

func (t *Tree) root() znode { return znode{&t.top, 0} }

func (t *Tree) find(path string) znode { return t.root().find(internalPath(path)) }

// find follows the rest of a path down from n.
func (n znode) find(rest string) znode {
	for rest != "" && n.exists() {
		if rest[0] != '/' {
			return znode{}
		}
		var name string
		name, rest = firstName(rest)
		n = n.child(name)
	}
	return n
}

// A trail is the way by which own has come to a znode.
type trail struct {
	above         []*children // the children that it passed through, the root's first
	name          string      // the znode's
	frozenThrough uint64      // the highest among them
}

// own finds the znode at an absolute path so that it can be changed. It copies any frozen page on the
// way, so no frozen view contains the znode that it returns. It records that way in t.trail.
func (t *Tree) own(path string) znode {
	n := t.root()
	t.trail = trail{above: t.trail.above[:0]}
	for rest := path; rest != "" && n.exists(); {
		if n.children() == nil {
			return znode{}
		}
		siblings := t.ownChildren(n)
		t.trail.name, rest = firstName(rest)
		t.trail.above = append(t.trail.above, siblings)
		t.trail.frozenThrough = max(t.trail.frozenThrough, siblings.frozenThrough.Load())
		n = siblings.ownLeaf(t.trail.name).lookUp(t.trail.name)
	}
	return n
}

// ownChildren returns the children of the znode at the end of the trail so that they can be changed. It copies them
// if they are frozen.
func (t *Tree) ownChildren(n znode) *children {
	l := n.link()
	old := l.children
	if old != nil && old.generation > max(t.trail.frozenThrough, old.frozenThrough.Load()) && !old.listed.Load() {
		return old
	}
	t.generation++
	l.children = &children{page: page{generation: t.generation}}
	if c := l.children; old != nil {
		c.page, c.count, c.nameBytes, c.below = old.copyFor(t.generation), old.count, old.nameBytes, old.below
		c.frozenThrough.Store(old.frozenThrough.Load())
	}
	n.leaf.setLink(n.at, l)
	return l.children
}

// freeze returns a copy of a znode, which stays as it is now with all its descendants. That takes constant time, but
// the next change of each of their pages has to copy that page.
func (t *Tree) freeze(n znode) znode {
	if c := n.children(); c != nil {
		c.frozenThrough.Store(t.generation)
	}
	return znode{new(n.leaf.part(n.at, n.at+1, nil)), 0}
}

// addAbove adds change to the totals of every ancestor of the znode that own returned last.
func (t *Tree) addAbove(change usage) {
	for _, c := range t.trail.above {
		c.below.add(change)
	}
}

// encode returns the record of a new znode, which is valid until the next change.
func (t *Tree) encode(name string, e *entry) (record []byte, l link) {
	t.record, l.content = appendRecord(t.record[:0], name, e)
	return t.record, l
}

// newEntry returns the entry of a new znode, with its sum. It counts one use of the ACL.
func (t *Tree) newEntry(path string, m meta, acl, data []byte) entry {
	t.hasher.hash(path, data, &m)
	return entry{m, t.acls.intern(acl), data}
}

// setRoot gives a new tree its root.
func (t *Tree) setRoot(e *entry) {
	record, l := t.encode("", e)
	t.top.insert(0, 0, record, l)
	t.remember("", &e.meta)
}

// attach adds a child to the parent that own returned last, and reports whether it did. It does not if there is one of
// that name. The child takes over one use of its ACL.
func (t *Tree) attach(parent znode, path, name string, e *entry) bool {
	record, l := t.encode(name, e)
	siblings, added := t.ownChildren(parent), usage{1, int64(len(e.data))}
	if !siblings.add(name, record, l) {
		return false
	}
	siblings.below.add(added)
	t.addAbove(added)
	t.remember(path, &e.meta)
	return true
}

// remember enters a new znode in the digest and the indexes.
func (t *Tree) remember(path string, m *meta) {
	t.pathBytes += int64(len(path))
	switch t.options.kindOf(m.owner) {
	case ephemeral:
		if t.ephemerals[m.session()] == nil {
			t.ephemerals[m.session()] = &owned{}
		}
		t.ephemerals[m.session()].Insert(path)
		t.ephemeralCount++
		t.recordEdit(path, m)
	case container, ttl:
		t.reapable.Insert(path)
	}
	if limited, ok := quotaOf(path, limitsName); ok {
		t.quotas[limited] = struct{}{}
	}
	t.addToDigest(m, digestOf(path, m))
}

// forget undoes remember, for the znode and all below it, and releases their ACLs.
func (t *Tree) forget(path string, n znode, e *entry) {
	t.pathBytes -= int64(len(path))
	t.acls.release(e.acl)
	switch t.options.kindOf(e.owner) {
	case container, ttl:
		t.reapable.Delete(path)
		fallthrough
	case persistent:
		t.addToDigest(&e.meta, -digestOf(path, &e.meta))
	case ephemeral:
		if owned := t.ephemerals[e.session()]; owned != nil { // Otherwise disown has done this already.
			t.addToDigest(&e.meta, -digestOf(path, &e.meta))
			t.ephemeralCount--
			delete(owned.edited, path)
			owned.Delete(path)
			if owned.Len() == 0 {
				delete(t.ephemerals, e.session())
			}
		}
	}
	if limited, ok := quotaOf(path, limitsName); ok {
		delete(t.quotas, limited)
	}
	for child := range n.eachChild {
		t.forget(path+"/"+string(child.name()), child, new(child.entry()))
	}
}

// detach removes children, with their descendants, from the parent that own returned last. It shows each to leaving
// first, with its entry and the position of its name, and returns what they have used.
func (t *Tree) detach(parent znode, ascending []string, leaving func(n znode, e entry, i int)) (freed usage) {
	if parent.children() == nil {
		return freed
	}
	siblings := t.ownChildren(parent)
	siblings.take(ascending, func(n znode, later int) {
		e := n.entry()
		freed.add(n.usageWith(e.data))
		leaving(n, e, len(ascending)-1-later)
	})
	siblings.below.add(freed.negated())
	t.addAbove(freed.negated())
	if siblings.count == 0 {
		parent.leaf.links[parent.at].children = nil
	}
	return freed
}

// rewrite stores e as the znode that own returned last, and returns where that is now.
func (t *Tree) rewrite(n znode, e *entry) znode {
	t.addAbove(usage{bytes: int64(len(e.data) - len(n.data()))})
	l := n.link()
	t.record, l.content = appendRecord(t.record[:0], t.trail.name, e)
	n.leaf.setLink(n.at, l)
	return t.store(n, 0)
}

// restat is rewrite for a znode whose data stays as it is. It also brings e.sum and the digest up to date.
func (t *Tree) restat(path string, n znode, was *meta, e *entry) znode {
	t.hasher.rehash(was, &e.meta)
	t.redigest(path, was, &e.meta)
	_, tail := n.parts()
	t.record = appendTail(t.record[:0], e.acl, &e.meta)
	return t.store(n, len(n.leaf.record(n.at))-len(tail))
}

// store puts t.record in the place of all but the first kept bytes of a znode's record.
func (t *Tree) store(n znode, kept int) znode {
	n.leaf.rewrite(n.at, kept, t.record)
	if !n.leaf.isOverfull() {
		return n
	}
	siblings := t.trail.above[len(t.trail.above)-1]
	siblings.split(t.trail.name, false)
	return siblings.get(t.trail.name)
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
	t.addToDigest(now, digestOf(path, now)-digestOf(path, was))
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
