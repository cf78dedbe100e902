package datatree

import (
	"maps"
	"slices"
	"strings"

	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// This file shows the close of a session in the overlay.

// A wideClose is a proposed close whose ephemerals have very many parents. To make a future for each parent would
// take longer than to apply the close, and all writes wait meanwhile. So get works one out when it is asked for it.
type wideClose struct {
	zxid   proto.Zxid // 0 if there is none
	losses []loss     // sorted by parent, of which there may be several
}

// manyParents is the number of parents from which a close is wide.
const manyParents = 1024

// A loss is a run of ephemerals that have the same parent.
type loss struct {
	parent   string
	children int
}

func (w *wideClose) lostBy(parent string) (children int) {
	i, _ := slices.BinarySearchFunc(w.losses, parent, func(l loss, parent string) int { return strings.Compare(l.parent, parent) })
	for ; i < len(w.losses) && w.losses[i].parent == parent; i++ {
		children += w.losses[i].children
	}
	return children
}

// close removes the ephemerals that the session will own by zxid. It cannot be undone by abandon. It
// returns three sorted lists: all their paths, the paths whose data or ACL was set, and the first path
// of each run of siblings.
func (o *overlay) close(zxid proto.Zxid, session proto.SessionID) (paths, edited, firsts []string) {
	paths = []string{} // In a txn, nil would mean that there is no list at all.
	touched := pathSet{}
	maps.Copy(touched, o.created[session])
	if owned := o.tree.ephemerals[session]; owned != nil && o.closed[session] == 0 {
		o.digest -= owned.digest
		paths = slices.DeleteFunc(owned.Keys(), func(path string) bool {
			_, pending := o.futures[path]
			if pending {
				o.digest += digestOf(path, new(o.tree.find(path).entry().meta))
				touched[path] = struct{}{}
			}
			return pending
		})
		if len(owned.edited) > 0 {
			edited = slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
				_, ok := owned.edited[path]
				return !ok
			})
		}
	}
	// Only the paths that outstanding proposals have touched need to be looked at one by one.
	sorted := len(paths)
	for path := range touched {
		if f := o.get(path); f.changed != 0 && f.exists && f.session() == session {
			o.digest -= digestOf(path, &f.meta)
			paths = append(paths, path)
			if f.isEdited() {
				edited = append(edited, path)
			}
		}
	}
	if len(paths) > sorted {
		slices.Sort(paths)
		slices.Sort(edited)
	}
	if len(paths) > 0 {
		firsts = o.takeFromParents(zxid, paths)
		o.closed[session] = zxid
		o.changes = append(o.changes, change{zxid: zxid, ended: session})
	}
	return paths, edited, firsts
}

// takeFromParents records that the parents lose the children at these sorted paths. It returns the first path of each
// run of siblings.
func (o *overlay) takeFromParents(zxid proto.Zxid, paths []string) (firsts []string) {
	var losses []loss
	for i, path := range paths {
		if last := len(losses) - 1; last >= 0 && isChild(path, losses[last].parent) {
			losses[last].children++
			continue
		}
		if len(losses) == manyParents { // To grow in steps would take longer than to ask for too much.
			firsts, losses = slices.Grow(firsts, len(paths)-i), slices.Grow(losses, len(paths)-i)
		}
		parent, _ := splitPath(path)
		firsts, losses = append(firsts, path), append(losses, loss{parent, 1})
	}
	// Only one close at a time is wide, so that get has only one list to search.
	if len(losses) < o.wideFrom || o.wide.zxid != 0 {
		for _, l := range losses {
			o.loseChildren(zxid, l.parent, l.children)
			o.undo = o.undo[:0]
		}
		return firsts
	}
	slices.SortFunc(losses, func(a, b loss) int { return strings.Compare(a.parent, b.parent) })
	for i, l := range losses {
		if i > 0 && losses[i-1].parent == l.parent { // The ephemerals of a child have come between two runs.
			continue
		}
		was := o.get(l.parent)
		now := o.withoutChildren(was, zxid, l.children)
		o.digest += digestOf(l.parent, &now.meta) - digestOf(l.parent, &was.meta)
	}
	o.wide = wideClose{zxid, losses}
	return firsts
}

func (o *overlay) loseChildren(zxid proto.Zxid, path string, children int) {
	was := o.get(path)
	o.put(zxid, path, &was, new(o.withoutChildren(was, zxid, children)))
}

func (o *overlay) withoutChildren(was future, zxid proto.Zxid, children int) future {
	now := was
	now.childDeleted(zxid)
	now.numChildren, now.changed = now.numChildren-children, zxid
	o.hasher.rehash(&was.meta, &now.meta)
	return now
}
