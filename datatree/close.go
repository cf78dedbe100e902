package datatree

import (
	"iter"
	"maps"
	"slices"
	"sort"
	"strings"

	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// This file shows the close of a session in the overlay.

// A wideClose is a proposed close whose ephemerals have very many parents. To look at each parent would take as long as
// to apply the close, and all writes wait meanwhile. So get works out what a parent loses when it is asked for it.
//
// Until the close is applied, the overlay's digest lacks the change to those parents, and txns carry no digest. That
// hides no divergence, because the digest of the next txn covers the whole tree.
type wideClose struct {
	zxid    proto.Zxid     // 0 if there is none
	paths   []string       // sorted
	losses  map[string]int // the answers of lostBy so far
	digests []proposed     // the overlay's, after the close and after each later proposal
}

type proposed struct {
	zxid   proto.Zxid
	digest uint64
}

// manyParents is the number of parents from which a close is wide.
const manyParents = 1024

func (w *wideClose) lostBy(parent string) int {
	children, known := w.losses[parent]
	if !known {
		children = countChildren(w.paths, parent)
		w.losses[parent] = children
	}
	return children
}

// countChildren counts the children of a znode among sorted paths. It jumps over deeper descendants, so that asking for
// every ancestor of the paths does not read them all again each time.
func countChildren(paths []string, parent string) (children int) {
	prefix := parent + "/"
	i, _ := slices.BinarySearch(paths, prefix)
	for rest := paths[i:]; len(rest) > 0 && strings.HasPrefix(rest[0], prefix); {
		n := 1
		if slash := strings.IndexByte(rest[0][len(prefix):], '/'); slash < 0 {
			children++
		} else if below := rest[0][:len(prefix)+slash+1]; len(rest) > 1 && strings.HasPrefix(rest[1], below) {
			n = sort.Search(len(rest), func(i int) bool { return !strings.HasPrefix(rest[i], below) })
		}
		rest = rest[n:]
	}
	return children
}

// foresee returns the digest after the proposal that has just been prepared, unless a wide close keeps it from being known.
func (o *overlay) foresee(zxid proto.Zxid) (digest uint64, known bool) {
	if o.wide.zxid == 0 {
		return o.digest, true
	}
	o.wide.digests = append(o.wide.digests, proposed{zxid, o.digest})
	return 0, false
}

// retireWideClose is called once the tree has applied the close. What the overlay's digest has lacked since then is its
// distance from the tree's at the same zxid.
func (o *overlay) retireWideClose() {
	for _, p := range slices.Backward(o.wide.digests) {
		if p.zxid <= o.tree.zxid {
			o.digest += o.tree.digest - p.digest
			break
		}
	}
	o.wide = wideClose{}
}

// close removes the ephemerals that the session will own by zxid. It cannot be undone by abandon. It
// returns two sorted lists: all their paths, and the paths whose data or ACL was set.
func (o *overlay) close(zxid proto.Zxid, session proto.SessionID) (paths, edited []string) {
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
		o.takeFromParents(zxid, paths)
		o.closed[session] = zxid
		o.changes = append(o.changes, change{zxid: zxid, ended: session})
	}
	return paths, edited
}

// siblingRuns yields the runs of siblings in sorted paths, each with its parent. A parent has several runs if the
// descendants of one child come between its others.
func siblingRuns(paths []string) iter.Seq2[string, []string] {
	return func(yield func(string, []string) bool) {
		for rest := paths; len(rest) > 0; {
			parent, _ := splitPath(rest[0])
			n := 1
			for n < len(rest) && isChild(rest[n], parent) {
				n++
			}
			if !yield(parent, rest[:n]) {
				return
			}
			rest = rest[n:]
		}
	}
}

// firstOfEachRun returns the first path of each run of siblings, and stops once they have more than maxBytes.
func firstOfEachRun(paths []string, maxBytes int) (firsts []string) {
	for _, run := range siblingRuns(paths) {
		if maxBytes -= len(run[0]); maxBytes < 0 {
			break
		}
		firsts = append(firsts, run[0])
	}
	return firsts
}

// takeFromParents records that the parents lose the children at these sorted paths.
func (o *overlay) takeFromParents(zxid proto.Zxid, paths []string) {
	type loss struct {
		parent   string
		children int
	}
	var losses []loss
	for parent, run := range siblingRuns(paths) {
		// Only one close at a time is wide, so that get has only one list to search.
		if losses = append(losses, loss{parent, len(run)}); len(losses) == o.wideFrom && o.wide.zxid == 0 {
			o.wide = wideClose{zxid: zxid, paths: paths, losses: map[string]int{}}
			return
		}
	}
	for _, l := range losses {
		o.loseChildren(zxid, l.parent, l.children)
		o.undo = o.undo[:0]
	}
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
