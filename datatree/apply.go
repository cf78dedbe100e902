package datatree

import (
	"slices"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
)

// An Event is a change that watches may be waiting for.
type Event struct {
	Type proto.EventType
	Path string
	ACL  []proto.ACL // decides who may be told
}

// maxEvents is how many events are gathered before Outcome.Spill is called, and maxRun is how many
// siblings are deleted in one step. They keep one huge txn from leaving huge buffers behind.
const maxEvents, maxRun = 1024, 256

// An Outcome is what a transaction did. Apply reuses its memory.
type Outcome struct {
	Stats  []proto.Stat // for each op, its znode just after it; zero if it has none
	Events []Event

	// Spill, if it is set, is called with the events so far whenever there are many. Events then holds
	// only the events since the last call.
	Spill func([]Event)
}

// Apply carries out a transaction. It checks nothing and cannot fail, because it also replays the log
// over Apache's fuzzy snapshots, which may already hold any mixture of the later changes.
func (t *Tree) Apply(x *txn.Txn, out *Outcome) {
	if max(cap(out.Events), cap(out.Stats)) > 4*maxEvents {
		out.Events, out.Stats = nil, nil
	}
	out.Stats, out.Events = out.Stats[:0], out.Events[:0]
	t.zxid = x.Zxid
	switch {
	case x.Failure() != proto.OK:
	case x.Type == txn.Multi:
		t.applyParts(&x.Header, x.Parts, out)
	default:
		t.applyOp(&x.Header, &x.Op, out)
	}
}

// applyParts takes deletes that follow each other together, since a recursive removal is very many of them.
func (t *Tree) applyParts(h *txn.Header, parts []txn.Op, out *Outcome) {
	out.Stats = slices.Grow(out.Stats, len(parts))
	for len(parts) > 0 {
		for i := 0; i < min(len(parts), maxRun) && parts[i].Type == txn.Delete; i++ {
			t.paths, out.Stats = append(t.paths, parts[i].Path), append(out.Stats, proto.Stat{})
		}
		if len(t.paths) == 0 {
			t.applyOp(h, &parts[0], out)
			parts = parts[1:]
			continue
		}
		t.delete(t.paths, h.Zxid, out)
		clear(t.paths)
		parts, t.paths = parts[len(t.paths):], t.paths[:0]
	}
}

func (t *Tree) applyOp(h *txn.Header, op *txn.Op, out *Outcome) {
	var stat proto.Stat
	switch op.Type {
	case txn.Create, txn.Create2, txn.CreateContainer, txn.CreateTTL:
		stat = t.create(h, op, out)
	case txn.Delete, txn.DeleteContainer:
		t.delete([]string{op.Path}, h.Zxid, out)
	case txn.SetData, txn.Reconfig:
		stat = t.setData(h, op, out)
	case txn.SetACL:
		stat = t.setACL(op)
	case txn.CreateSession:
		t.sessions[h.Session] = op.Timeout
	case txn.CloseSession:
		t.closeSession(h, op.Paths, out)
	}
	out.Stats = append(out.Stats, stat)
}

func (t *Tree) create(h *txn.Header, op *txn.Op, out *Outcome) proto.Stat {
	parentPath, name := splitPath(op.Path)
	parent := t.own(parentPath)
	if !parent.exists() || name == "" {
		return proto.Stat{}
	}
	above := parent.entry()
	was := above.meta
	above.childCreated(op.Version, h.Zxid)
	parent = t.restat(parentPath, parent, &was, &above)

	e := t.newEntry(op.Path, newMeta(h, op), op.ACL, op.Data)
	if !t.attach(parent, op.Path, name, &e) { // A fuzzy snapshot has the znode already, but may lack its ACL.
		n := t.own(op.Path)
		there := n.entry()
		t.acls.release(there.acl)
		there.acl = e.acl
		return t.stat(&there, t.restat(op.Path, n, new(there.meta), &there).numChildren())
	}
	out.Events = append(out.Events,
		Event{proto.NodeCreated, op.Path, t.acls.entries(e.acl)},
		Event{proto.NodeChildrenChanged, clientPath(parentPath), t.acls.entries(above.acl)})
	if limited, ok := quotaOf(op.Path, statsName); ok {
		t.recountQuota(limited)
	}
	t.chargeQuota(op.Path, usage{1, int64(len(op.Data))})
	return t.stat(&e, 0) // As in Apache's DataTree.createNode, this is the Stat from before a quota's stats node is filled in.
}

// delete removes znodes in the order given. A run of siblings with ascending names is removed in one
// step.
func (t *Tree) delete(paths []string, zxid proto.Zxid, out *Outcome) {
	for len(paths) > 0 {
		parentPath, name := splitPath(paths[0])
		t.names = append(t.names[:0], name)
		alone := t.isChargedApart(paths[0])
		for _, path := range paths[1:min(len(paths), maxRun)] {
			if alone || !isChild(path, parentPath) || path[len(parentPath)+1:] <= name || t.isChargedApart(path) {
				break
			}
			name = path[len(parentPath)+1:]
			t.names = append(t.names, name)
		}
		t.deleteChildren(parentPath, paths[:len(t.names)], zxid, out)
		paths = paths[len(t.names):]
		clear(t.names)
		if len(out.Events) > maxEvents && out.Spill != nil {
			out.Spill(out.Events)
			out.Events = out.Events[:0]
		}
	}
}

// deleteChildren removes children of one parent. Their names are in t.names, in the same order as
// paths.
func (t *Tree) deleteChildren(parentPath string, paths []string, zxid proto.Zxid, out *Outcome) {
	parent := t.own(parentPath)
	if !parent.exists() {
		return
	}
	above := parent.entry()
	was := above.meta
	above.childDeleted(zxid)
	parent = t.restat(parentPath, parent, &was, &above)

	// A deleted znode has descendants only during replay over a fuzzy snapshot. They belong to a later
	// znode at the same path, and replay will create them again.
	changed := Event{proto.NodeChildrenChanged, clientPath(parentPath), t.acls.entries(above.acl)}
	freed := t.detach(parent, t.names, func(n znode, e entry, i int) {
		out.Events = append(out.Events, Event{proto.NodeDeleted, paths[i], t.acls.entries(e.acl)}, changed)
		t.forget(paths[i], n, &e)
	})
	if freed.count > 0 {
		t.chargeQuota(paths[0], freed.negated())
	}
}

func (t *Tree) setData(h *txn.Header, op *txn.Op, out *Outcome) proto.Stat {
	path := internalPath(op.Path)
	n := t.own(path)
	if !n.exists() {
		return proto.Stat{}
	}
	e := n.entry()
	growth, was := int64(len(op.Data)-len(e.data)), e.meta
	e.data = op.Data
	e.dataSet(h, op.Version)
	t.hasher.hash(path, op.Data, &e.meta)
	t.redigest(path, &was, &e.meta)
	n = t.rewrite(n, &e)
	t.recordEdit(path, &e.meta)
	out.Events = append(out.Events, Event{proto.NodeDataChanged, op.Path, t.acls.entries(e.acl)})
	stat := t.stat(&e, n.numChildren())
	t.chargeQuota(path, usage{bytes: growth})
	return stat
}

func (t *Tree) setACL(op *txn.Op) proto.Stat {
	path := internalPath(op.Path)
	n := t.own(path)
	if !n.exists() {
		return proto.Stat{}
	}
	e := n.entry()
	was := e.meta
	e.aversion = op.Version
	t.recordEdit(path, &e.meta)
	t.acls.replace(&e, op.ACL)
	return t.stat(&e, t.restat(path, n, &was, &e).numChildren())
}

func (t *Tree) closeSession(h *txn.Header, listed []string, out *Outcome) {
	delete(t.sessions, h.Session)
	all := t.disown(h.Session)
	t.delete(listed, h.Zxid, out)

	// The txn may not list every ephemeral: old servers list none, and a long list is cut short.
	unlisted := make([]string, 0, maxRun)
	for path := range all.Scan {
		if len(listed) > 0 && listed[0] == path {
			listed = listed[1:]
			continue
		}
		unlisted = append(unlisted, path)
		if len(unlisted) == maxRun {
			t.delete(unlisted, h.Zxid, out)
			unlisted = unlisted[:0]
		}
	}
	t.delete(unlisted, h.Zxid, out)
}
