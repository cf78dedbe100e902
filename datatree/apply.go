package datatree

import (
	"bytes"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
)

// An Event is a change that watches may be waiting for.
type Event struct {
	Type proto.EventType
	Path string
	ACL  []proto.ACL // decides who may be told
}

// An Outcome is what a transaction did. Apply reuses its memory.
type Outcome struct {
	Stats  []proto.Stat // for each op, its znode just after it; zero if it has none
	Events []Event
}

// Apply carries out a transaction. It checks nothing and cannot fail, for it
// also replays the log over Apache's fuzzy snapshots, which already hold any
// mixture of the later changes.
func (t *Tree) Apply(x *txn.Txn, out *Outcome) {
	out.Stats, out.Events = out.Stats[:0], out.Events[:0]
	t.zxid = x.Zxid
	switch {
	case x.Failure() != proto.OK:
	case x.Type == proto.OpMulti:
		for i := range x.Parts {
			t.applyOp(&x.Header, &x.Parts[i], out)
		}
	default:
		t.applyOp(&x.Header, &x.Op, out)
	}
}

func (t *Tree) applyOp(h *txn.Header, op *txn.Op, out *Outcome) {
	var n *znode
	switch op.Type {
	case proto.OpCreate, proto.OpCreate2, proto.OpCreateContainer, proto.OpCreateTTL:
		n = t.create(h, op, out)
	case proto.OpDelete, proto.OpDeleteContainer:
		t.delete(op.Path, h.Zxid, out)
	case proto.OpSetData, proto.OpReconfig:
		n = t.setData(h, op, out)
	case proto.OpSetACL:
		n = t.setACL(op)
	case proto.OpCreateSession:
		t.sessions[h.Session] = op.Timeout
	case proto.OpCloseSession:
		t.closeSession(h, op.Paths, out)
	}
	var stat proto.Stat
	if n != nil {
		stat = t.stat(n)
	}
	out.Stats = append(out.Stats, stat)
}

func (t *Tree) create(h *txn.Header, op *txn.Op, out *Outcome) *znode {
	parentPath, name := splitPath(op.Path)
	parent := t.own(parentPath)
	if parent == nil || name == "" {
		return nil
	}
	t.digest -= t.hasher.node(parentPath, &parent.meta)
	parent.childCreated(op.Version, h.Zxid)
	t.digest += t.hasher.node(parentPath, &parent.meta)

	if parent.child(name) != nil {
		n := t.own(op.Path)
		t.acls.replace(n, op.ACL) // The snapshot may lack it.
		return n
	}
	n := &znode{meta: newMeta(h, op), data: bytes.Clone(op.Data), acl: t.acls.intern(op.ACL)}
	t.attach(op.Path, n)
	out.Events = append(out.Events,
		Event{proto.NodeCreated, op.Path, n.acl.entries},
		Event{proto.NodeChildrenChanged, clientPath(parentPath), parent.acl.entries})

	// Apache answers with the Stat from before it fills in a stats node.
	created := n
	if limited, ok := quotaOf(op.Path, statsName); ok {
		created = n.copyFor(0)
		t.recountQuota(limited)
	}
	t.chargeQuota(op.Path, usage{1, int64(len(op.Data))})
	return created
}

func (t *Tree) delete(path string, zxid proto.Zxid, out *Outcome) {
	parentPath, name := splitPath(path)
	parent := t.own(parentPath)
	if parent == nil {
		return
	}
	t.digest -= t.hasher.node(parentPath, &parent.meta)
	parent.childDeleted(zxid)
	t.digest += t.hasher.node(parentPath, &parent.meta)

	n := parent.child(name)
	if n == nil {
		return
	}
	// Any descendants belong to a later incarnation, which replay makes again.
	t.detach(path, n)
	out.Events = append(out.Events,
		Event{proto.NodeDeleted, path, n.acl.entries},
		Event{proto.NodeChildrenChanged, clientPath(parentPath), parent.acl.entries})
	gone := n.usage()
	t.chargeQuota(path, usage{-gone.count, -gone.bytes})
}

func (t *Tree) setData(h *txn.Header, op *txn.Op, out *Outcome) *znode {
	path := internalPath(op.Path)
	n := t.own(path)
	if n == nil {
		return nil
	}
	growth := int64(len(op.Data) - len(n.data))
	t.digest -= t.hasher.node(path, &n.meta)
	t.replaceData(bytes.Clone(op.Data))
	n.dataSet(h, op.Version, t.hasher.content(path, op.Data))
	t.digest += t.hasher.node(path, &n.meta)
	out.Events = append(out.Events, Event{proto.NodeDataChanged, op.Path, n.acl.entries})
	t.chargeQuota(path, usage{bytes: growth})
	return n
}

func (t *Tree) setACL(op *txn.Op) *znode {
	path := internalPath(op.Path)
	n := t.own(path)
	if n == nil {
		return nil
	}
	t.digest -= t.hasher.node(path, &n.meta)
	n.aversion = op.Version
	t.digest += t.hasher.node(path, &n.meta)
	t.acls.replace(n, op.ACL)
	return n
}

func (t *Tree) closeSession(h *txn.Header, listed []string, out *Outcome) {
	delete(t.sessions, h.Session)
	for _, path := range listed {
		t.delete(path, h.Zxid, out)
	}
	// Old servers list nothing, and a long list is cut to fit the record.
	for _, path := range t.Ephemerals(h.Session, "") {
		t.delete(path, h.Zxid, out)
	}
}
