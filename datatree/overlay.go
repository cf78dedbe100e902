package datatree

import (
	"maps"
	"slices"

	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// A future is a znode as it will be once every proposal so far is applied.
type future struct {
	meta
	exists      bool
	sequence    int32 // the next sequential suffix; unlike the stored cversion it wraps, as in Apache's PrepRequestProcessor
	numChildren int
	dataLength  int
	acl         []proto.ACL
	changed     proto.Zxid // the last proposal that changed the znode; 0 if it is as the tree has it
}

// maxSpareChanges keeps one huge proposal from leaving a huge overlay behind.
const maxSpareChanges = 16 << 10

// An overlay shows the tree as it will be once the outstanding proposals are applied.
type overlay struct {
	tree    *Tree
	futures map[string]future
	digest  uint64
	hasher  hasher

	// changes[first:] lists the entries that were put in futures, oldest first, so that they can be
	// dropped once they are applied.
	changes []change
	first   int

	// created holds, for each session, the paths of its ephemerals in futures. It may also hold paths
	// that the session no longer owns.
	created map[proto.SessionID]pathSet

	// closed holds the zxid of each proposed closeSession. get treats that session's ephemerals as
	// deleted, which saves making a future for each of what may be very many.
	closed map[proto.SessionID]proto.Zxid

	// These let abandon undo the proposal that is being prepared.
	undo       []replaced
	undoDigest uint64
}

type change struct {
	path  string
	zxid  proto.Zxid
	owner proto.SessionID // set if the change created an ephemeral
	ended proto.SessionID // set if the change added a session to closed, and nothing to futures
}

type replaced struct {
	path string
	was  future
}

func (o *overlay) get(path string) future {
	f, ok := o.futures[path]
	if !ok {
		if n := o.tree.find(path); n.exists() {
			e := n.entry()
			f = future{e.meta, true, e.cversion, n.numChildren(), len(e.data), o.tree.acls.entries(e.acl), 0}
		}
	}
	if f.owner != 0 && f.changed < o.closed[f.session()] {
		return future{changed: f.changed}
	}
	return f
}

// put records that the proposal zxid turns the znode at path from was into now.
func (o *overlay) put(zxid proto.Zxid, path string, was, now *future) {
	if was.exists {
		o.digest -= digestOf(path, &was.meta)
	}
	if now.exists {
		o.digest += digestOf(path, &now.meta)
	}
	c := change{path: path, zxid: zxid}
	if !was.exists && o.tree.options.kindOf(now.owner) == ephemeral {
		c.owner = now.session()
		if o.created[c.owner] == nil {
			o.created[c.owner] = pathSet{}
		}
		o.created[c.owner][path] = struct{}{}
	}
	now.changed = zxid
	o.futures[path] = *now
	o.changes = append(o.changes, c)
	o.undo = append(o.undo, replaced{path, *was})
}

// begin starts a proposal. It first drops the changes that the tree has applied.
func (o *overlay) begin() {
	for ; o.first < len(o.changes) && o.changes[o.first].zxid <= o.tree.zxid; o.first++ {
		o.retire(o.changes[o.first])
	}
	if o.first > len(o.changes)/2 {
		o.changes, o.first = slices.Delete(o.changes, 0, o.first), 0
	}
	if len(o.futures) == 0 {
		o.digest = o.tree.digest
		if len(o.changes) == 0 && cap(o.changes) > maxSpareChanges {
			o.futures, o.changes, o.undo = map[string]future{}, nil, nil // A map does not shrink.
		}
	}
	o.undo, o.undoDigest = o.undo[:0], o.digest
}

// retire drops what the overlay keeps for a change that has been applied, unless a later proposal
// needs it.
func (o *overlay) retire(c change) {
	if c.ended != 0 {
		if o.closed[c.ended] == c.zxid {
			delete(o.closed, c.ended)
		}
		return
	}
	f := o.futures[c.path]
	if f.changed <= o.tree.zxid {
		delete(o.futures, c.path)
	}
	if c.owner != 0 && (f.session() != c.owner || f.czxid <= o.tree.zxid) {
		delete(o.created[c.owner], c.path)
		if len(o.created[c.owner]) == 0 {
			delete(o.created, c.owner)
		}
	}
}

// abandon undoes every put since begin. The entries in o.changes stay, which is harmless, and lets
// retire clean up o.created later.
func (o *overlay) abandon() {
	for _, r := range slices.Backward(o.undo) {
		if r.was.changed == 0 {
			delete(o.futures, r.path)
		} else {
			o.futures[r.path] = r.was
		}
	}
	o.undo, o.digest = o.undo[:0], o.undoDigest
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
	for first, i := 0, 0; i < len(paths); first = i {
		parentPath, _ := splitPath(paths[first])
		for i < len(paths) && isChild(paths[i], parentPath) {
			i++
		}
		o.loseChildren(zxid, parentPath, i-first)
		firsts, o.undo = append(firsts, paths[first]), o.undo[:0]
	}
	if len(paths) > 0 {
		o.closed[session] = zxid
		o.changes = append(o.changes, change{zxid: zxid, ended: session})
	}
	return paths, edited, firsts
}

func (o *overlay) loseChildren(zxid proto.Zxid, path string, children int) {
	was := o.get(path)
	now := was
	now.childDeleted(zxid)
	now.numChildren -= children
	o.hasher.rehash(&was.meta, &now.meta)
	o.put(zxid, path, &was, &now)
}
