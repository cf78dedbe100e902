package datatree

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

// Resembles reports whether other evidently comes from the same history as t. The evidence is a child
// of the root that has the same creation zxid and time in both. If no txn has created a child of t's
// root, t resembles any tree.
func (t *Tree) Resembles(other *Tree) bool {
	own, shared := false, false
	t.root().eachChild(func(child znode) bool {
		if ours := child.entry(); ours.czxid != 0 {
			theirs := other.root().child(string(child.name()))
			own, shared = true, theirs.exists() && theirs.entry().czxid == ours.czxid && theirs.entry().ctime == ours.ctime
		}
		return !shared
	})
	return shared || !own
}
