package history

import (
	"strings"

	"github.com/zabkeeper/zabkeeper/datatree"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
	"github.com/zabkeeper/zabkeeper/server/control"
	"github.com/zabkeeper/zabkeeper/zab/store"
)

const (
	maxPathBytes  = 16 << 20 // This bounds the paths that a span follows, with those above them.
	maxValueBytes = 32 << 20 // Once the znodes that it follows have so much data, it keeps only shortValue bytes of each.
	shortValue    = 256
	maxEphemerals = 200_000
)

// A span is the search of the txns between two snapshots. It follows only a few znodes through them. In a subtree, which
// may be too large to keep in memory, it first reads the files to learn which znodes were changed last.
type span struct {
	*search
	base  *store.File // Nil if no snapshot is left.
	after proto.Zxid  // The replay begins after this txn.

	exactAfter proto.Zxid // Changes up to this txn belong to the span before, since a fuzzy base may hold them already.
	first      point      // The first txn after that.
	last       proto.Zxid // How far the replay has got.

	znodes     map[string]*znode
	valueBytes int
	skipped    bool       // Older changes were to znodes that are not followed.
	wantedFrom proto.Zxid // If so, this is the txn from which they are followed.
	changes    newest[change]
	refused    *change // The last change that the caller could not read, though it could see the name.
}

func (p *span) run() error {
	p.znodes = map[string]*znode{}
	if !p.recursive {
		p.follow(p.path)
	} else if err := p.choose(); err != nil || len(p.znodes) == 0 {
		return err
	}
	p.changes = newest[change]{maxItems: p.limit + 1, room: p.room}
	return p.read(func(path string) bool { return p.znodes[path] != nil }, p.learn, p.apply)
}

// follow adds a znode, and those whose ACLs decide whether the caller could find it.
func (p *span) follow(path string) {
	var n znode
	if p.base == nil {
		n = unknownZnode()
	}
	p.znodes[path] = new(n)
	for above := range p.rights.listers(path) {
		p.znodes[above] = new(n)
	}
}

type touch struct {
	path string
	zxid proto.Zxid
}

func (t touch) size() int { return len(t.path) + entryBytes*strings.Count(t.path, "/") }

// choose finds the znodes to follow. It takes more than the limit for a caller who may not get to see them all.
func (p *span) choose() error {
	touched := newest[touch]{maxItems: control.MaxChanges + 1, room: maxPathBytes}
	if p.rights.readsAll {
		touched.maxItems = p.limit + 1
	}
	err := p.read(p.covers, func(*datatree.Stored) {}, func(x *txn.Txn, op *txn.Op) {
		if x.Zxid > p.exactAfter && p.wants(x, op) {
			touched.add(touch{op.Path, x.Zxid})
		}
	})
	for _, t := range touched.items {
		p.follow(t.path)
	}
	if p.skipped = touched.dropped != nil; p.skipped {
		p.wantedFrom = touched.items[0].zxid
	}
	return err
}

// read goes through the base and the txns once. It completes each close of a session with the ephemerals of which matters is true.
func (p *span) read(matters func(string) bool, learn func(*datatree.Stored), apply func(*txn.Txn, *txn.Op)) (err error) {
	var ephemerals *txn.Ephemerals
	ephemerals = txn.NewEphemerals(func(path string) bool {
		if ephemerals.Len() < maxEphemerals {
			return matters(path)
		}
		p.note("The subtree had over %d ephemerals, so the close of a session may lack some.", maxEphemerals)
		return false
	})
	p.exactAfter, p.first = p.after, point{}
	if p.base != nil {
		p.exactAfter, err = p.files.scan(*p.base, func(n *datatree.Stored) error {
			if n.EphemeralOwner != 0 && n.Czxid <= p.after && within(n.Path, p.path) {
				ephemerals.Add(string(n.Path), n.EphemeralOwner)
			}
			learn(n)
			return nil
		})
		if err != nil {
			return err
		}
		if p.exactAfter > p.upper {
			return errUnfit
		}
	}
	p.last, err = p.files.replay(p.after, p.upper, func(x *txn.Txn) error {
		if p.first.zxid == 0 && x.Zxid > p.exactAfter {
			p.first = pointOf(x)
		}
		ephemerals.Follow(x)
		for op := range effects(x) {
			if p.covers(op.Path) || op.Path == p.parent {
				if err := p.rights.follow(x.Zxid, op); err != nil {
					return err
				}
				apply(x, op)
			}
		}
		return nil
	})
	return err
}

// keep returns how many bytes of the next value to keep.
func (p *span) keep() int {
	if p.valueBytes > maxValueBytes {
		return min(p.maxData, shortValue)
	}
	return p.maxData
}

func (p *span) learn(stored *datatree.Stored) {
	if n := p.znodes[string(stored.Path)]; n != nil {
		*n = storedZnode(stored, p.keep())
		p.valueBytes += len(n.data)
	}
}

func (p *span) apply(x *txn.Txn, op *txn.Op) {
	n := p.znodes[op.Path]
	if n == nil {
		return
	}
	before, exact := *n, x.Zxid > p.exactAfter
	switch {
	case op.Type.IsCreate():
		before = znode{}
	case !n.exists: // A fuzzy snapshot lacks a znode that was deleted while it was written.
		return
	case exact && op.Type == txn.SetACL && n.aversion >= op.Version && n.aversion != unknown && op.Version >= 0:
		// The snapshot was fuzzy for longer than it could tell, so the ACL that earlier changes were judged by is this later one.
		before.acl = nil
		p.rights.bar(op.Path, x.Zxid)
	}
	p.valueBytes -= len(n.data)
	n.apply(x.Session, op, p.keep())
	p.valueBytes += len(n.data)
	if exact && x.Zxid >= p.wantedFrom && p.wants(x, op) {
		p.record(change{point: pointOf(x), path: op.Path, session: x.Session, cxid: x.Cxid, txn: x.Type, op: op.Type, before: before, after: *n})
	}
}

func (p *span) record(c change) {
	// What later ACLs are known to hide is left out already, or it would take the room of changes that can be shown.
	r := p.rights
	c.readable = (!c.before.exists || r.reads(c.before.acl)) && (!c.after.exists || r.reads(c.after.acl)) && !r.isBarred(c.path, c.zxid)
	c.listed = true
	for above := range r.listers(c.path) {
		c.listed = c.listed && r.reads(p.znodes[above].acl) && !r.isBarred(above, c.zxid)
	}
	switch {
	case c.readable && (c.listed || c.path == p.path):
		p.changes.add(c)
	case c.listed:
		p.refused = new(c)
	}
}

// newest keeps the last items that it was given, as far as they fit, and always the very last.
type newest[T interface{ size() int }] struct {
	items          []T
	dropped        *T // The last that did not fit.
	maxItems, room int
}

func (n *newest[T]) add(item T) {
	n.items, n.room = append(n.items, item), n.room-item.size()
	for len(n.items) > n.maxItems || n.room < 0 && len(n.items) > 1 {
		if n.dropped == nil {
			n.dropped = new(T)
		}
		*n.dropped, n.room = n.items[0], n.room+n.items[0].size()
		clear(n.items[:1])
		n.items = n.items[1:]
	}
}
