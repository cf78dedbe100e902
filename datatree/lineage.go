package datatree

// This file tells a little about where a tree comes from, for a server that is asked
// to replace it by another.

// Unwritten reports whether no znode was ever created, changed or deleted.
func (t *Tree) Unwritten() bool {
	for _, path := range []string{"/", systemPath, quotaPath} {
		n := t.find(path)
		if n == nil {
			return false
		}
		if m := n.meta(); m.pzxid != 0 || m.mzxid != 0 || m.aversion != 0 {
			return false
		}
	}
	return true
}

// Resembles reports whether other is shown to come from the same history: by a
// child of the root that the same txn created in both, to the millisecond. A tree
// with no such child of its own resembles any.
func (t *Tree) Resembles(other *Tree) bool {
	own, shared := false, false
	t.root.eachChild(func(child *znode) bool {
		if ours := child.meta(); ours.czxid != 0 {
			theirs := other.root.child(child.name())
			own, shared = true, theirs != nil && theirs.meta().czxid == ours.czxid && theirs.meta().ctime == ours.ctime
		}
		return !shared
	})
	return shared || !own
}
