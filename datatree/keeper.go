package datatree

import (
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
)

// This file judges the checks and writes that ClickHouse Keeper adds to the protocol, except for the recursive removal.
//
// They are recorded in Apache's txns alone, so that Apache can follow this leader and read its files. One that changes
// nothing becomes an empty check, which is a part of a multi that does nothing when it is applied.

func emptyCheck(path string) txn.Op { return txn.Op{Type: txn.Check, Path: path} }

// keeperAlone makes the txn of one of Keeper's writes that is not in a multi.
func (p *Preparer) keeperAlone(q *proto.Request) txn.Op {
	p.authorizer = Remembering(p.authorizer)
	parts, code := p.appendItem(nil, q)
	switch {
	case code != proto.OK:
		return refusal(code)
	case q.Op == proto.OpRemoveRecursive || parts[0].Type == txn.Check: // Apache has no txn that is a check alone.
		return txn.Op{Type: txn.Multi, Parts: parts}
	}
	return parts[0]
}

// appendItem judges one operation. If that is allowed, it appends at least one part for it.
func (p *Preparer) appendItem(parts []txn.Op, q *proto.Request) ([]txn.Op, proto.Code) {
	if !q.Op.IsKeepers() {
		part := p.single(q)
		return append(parts, part), part.Err
	}
	var code proto.Code
	part := emptyCheck(q.Path)
	switch {
	case q.Op == proto.OpCreateIfNotExists:
		code = p.createIfNotExists(q, &part)
	case p.caller.Refusal != proto.OK:
		code = p.caller.Refusal
	case q.Op == proto.OpRemoveRecursive:
		return p.removeRecursive(parts, q)
	case q.Op == proto.OpTryRemove:
		code = p.tryRemove(q, &part)
	default:
		code = p.tree.judgeCheck(p.authorizer, p.caller.IDs, q, new(p.get(internalPath(q.Path))))
	}
	return append(parts, part), code
}

// admitPath refuses a path that no znode can have. Keeper's operations succeed on a missing znode, and the path of
// their empty check must be one that every server can read back.
func admitPath(path string) proto.Code {
	switch {
	case path == proto.Null:
		return proto.MarshallingError
	case !isValidPath(path):
		return proto.BadArguments
	}
	return proto.OK
}

func (p *Preparer) createIfNotExists(q *proto.Request, op *txn.Op) proto.Code {
	if code := p.admitCreate(q); code != proto.OK {
		return code
	}
	parentPath, _ := splitPath(q.Path)
	switch parent, code := p.access(parentPath, proto.PermCreate); {
	case code != proto.OK:
		return code
	case p.tree.options.kindOf(parent.owner) == ephemeral:
		return proto.NoChildrenForEphemerals
	case q.Mode.IsSequential():
		return proto.BadArguments
	case p.get(internalPath(q.Path)).exists:
		return proto.OK
	}
	op.Type, op.Data = txn.Create, q.Data
	return p.create(q, op)
}

// removable makes the checks with which both of Keeper's removals begin, and returns the znode, which may be missing.
func (p *Preparer) removable(path string) (future, proto.Code) {
	if code := admitPath(path); code != proto.OK {
		return future{}, code
	}
	if isSystemPath(path) { // Every ancestor of a system node is one too.
		return future{}, proto.BadArguments
	}
	parentPath, _ := splitPath(path)
	if _, code := p.access(parentPath, proto.PermDelete); code == proto.NoAuth {
		return future{}, code
	}
	return p.get(path), proto.OK
}

func (p *Preparer) tryRemove(q *proto.Request, op *txn.Op) proto.Code {
	n, code := p.removable(q.Path)
	if n.exists && matches(q.Version, n.version) && n.numChildren == 0 {
		op.Type = txn.Delete
		p.remove(q.Path)
	}
	return code
}

// Check judges a checkNotExists or a checkStat that is not in a multi, and so is a read.
func (t *Tree) Check(a Authorizer, ids []proto.ID, q *proto.Request) proto.Code {
	var n future
	n.load(t, t.find(q.Path))
	return t.judgeCheck(a, ids, q, &n)
}

func (t *Tree) judgeCheck(a Authorizer, ids []proto.ID, q *proto.Request, n *future) proto.Code {
	switch code := admitPath(q.Path); {
	case code != proto.OK:
		return code
	case !n.exists && q.Op == proto.OpCheckStat:
		return proto.NoNode
	case !n.exists:
		return proto.OK
	case !a.Allows(ids, n.acl, proto.PermRead):
		return proto.NoAuth
	case q.Op == proto.OpCheckNotExists && matches(q.Version, n.version):
		return proto.NodeExists
	case q.Op == proto.OpCheckNotExists:
		return proto.OK
	}
	var shown proto.Stat
	t.setStat(&shown, &n.meta, n.dataLength, n.numChildren)
	if !matches(q.Version, n.version) || !statMatches(q.Stat, &shown) {
		return proto.BadVersion
	}
	return proto.OK
}

func statMatches(wanted, s *proto.Stat) bool {
	return matches(wanted.Czxid, s.Czxid) && matches(wanted.Mzxid, s.Mzxid) && matches(wanted.Pzxid, s.Pzxid) &&
		matches(wanted.Ctime, s.Ctime) && matches(wanted.Mtime, s.Mtime) &&
		matches(wanted.Version, s.Version) && matches(wanted.Cversion, s.Cversion) && matches(wanted.Aversion, s.Aversion) &&
		matches(wanted.EphemeralOwner, s.EphemeralOwner) &&
		matches(wanted.DataLength, s.DataLength) && matches(wanted.NumChildren, s.NumChildren)
}
