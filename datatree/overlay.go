package datatree

import (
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

// load sets a zero future to a znode as the tree has it.
func (f *future) load(t *Tree, n znode) {
	if n.exists() {
		e := n.entry()
		*f = future{e.meta, true, e.cversion, n.numChildren(), len(e.data), t.acls.entries(e.acl), 0}
	}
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

	childIndex childIndex

	// created holds, for each session, the paths of its ephemerals in futures. It may also hold paths
	// that the session no longer owns.
	created map[proto.SessionID]pathSet

	// closed holds the zxid of each proposed closeSession. get treats that session's ephemerals as
	// deleted, which saves making a future for each of what may be very many.
	closed map[proto.SessionID]proto.Zxid

	wide     wideClose
	wideFrom int // manyParents, except in tests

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
		f.load(o.tree, o.tree.find(path))
	}
	if f.owner != 0 && f.changed < o.closed[f.session()] {
		return future{changed: f.changed}
	}
	// A future that is older than the close does not show it, even once the tree does.
	if w := &o.wide; w.zxid > f.changed && (ok || w.zxid > o.tree.zxid) {
		if children := w.lostBy(path); children > 0 {
			f = o.withoutChildren(f, w.zxid, children)
		}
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
		o.childIndex = childIndex{}
	}
	if o.wide.zxid != 0 && o.wide.zxid <= o.tree.zxid {
		o.retireWideClose()
	}
	if len(o.futures) == 0 && o.wide.zxid == 0 {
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
	o.childIndex.next = min(o.childIndex.next, len(o.changes)-len(o.undo))
	for _, r := range slices.Backward(o.undo) {
		if r.was.changed == 0 {
			delete(o.futures, r.path)
		} else {
			o.futures[r.path] = r.was
		}
	}
	o.undo, o.digest = o.undo[:0], o.undoDigest
}
