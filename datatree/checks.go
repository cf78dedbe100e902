package datatree

import (
	"fmt"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
)

// This file decides whether a single write is allowed. The first check that fails gives the result
// code, so the order of the checks is part of the protocol. It is the order of Apache's
// PrepRequestProcessor.

func (p *Preparer) single(q *proto.Request) txn.Op {
	op := txn.Op{Type: txn.TypeOf(q.Op), Path: q.Path, Data: q.Data}
	var code proto.Code
	switch {
	case q.Op.IsCreate():
		code = p.create(q, &op)
	case p.caller.Refusal != proto.OK:
		code = p.caller.Refusal
	case q.Op == proto.OpDelete:
		code = p.delete(q)
	case !isValidPath(q.Path):
		code = proto.BadArguments
	case q.Op == proto.OpSetData:
		code = p.setData(q, &op)
	case q.Op == proto.OpSetACL:
		code = p.setACL(q, &op)
	case q.Op == proto.OpCheck:
		code = p.check(q, &op)
	default:
		panic(fmt.Sprintf("opcode %d is not a write", q.Op))
	}
	if code != proto.OK {
		return refusal(code)
	}
	return op
}

// access returns the znode at path, and an error code if it is missing or the caller lacks perms.
func (p *Preparer) access(path string, perms proto.Perms) (future, proto.Code) {
	f := p.get(internalPath(path))
	switch {
	case !f.exists:
		return f, proto.NoNode
	case !p.authorizer.Allows(p.caller.IDs, f.acl, perms):
		return f, proto.NoAuth
	}
	return f, proto.OK
}

func matches[T ~int32 | ~int64](wanted, actual T) bool { return wanted == -1 || wanted == actual }

func (p *Preparer) withinQuota(path string, change usage) bool {
	if p.policy.OnQuotaExcess == nil {
		return true
	}
	excess, found := p.tree.quotaExcess(path, change)
	if found {
		p.policy.OnQuotaExcess(excess)
	}
	return !excess.Hard
}

// admitCreate makes the checks of a create that need no znode.
func (p *Preparer) admitCreate(q *proto.Request) proto.Code {
	switch {
	case !q.Mode.IsValid():
		return proto.BadArguments
	case q.Mode.IsTTL() && !p.tree.options.ExtendedTypes:
		return proto.Unimplemented
	case q.Mode.IsTTL() && (q.TTL < 1 || q.TTL > maxTTL), !q.Mode.IsTTL() && q.Op == proto.OpCreateTTL:
		return proto.BadArguments
	case q.Mode.IsEphemeral() && p.caller.EphemeralRefusal != proto.OK:
		return p.caller.EphemeralRefusal
	case p.caller.Refusal != proto.OK:
		return p.caller.Refusal
	case q.Path == proto.Null:
		return proto.MarshallingError
	case !hasParent(q.Path):
		return proto.BadArguments
	}
	return proto.OK
}

func (p *Preparer) create(q *proto.Request, op *txn.Op) proto.Code {
	if code := p.admitCreate(q); code != proto.OK {
		return code
	}
	acl, code := p.authorizer.FixUp(p.caller.IDs, q.ACL)
	if code != proto.OK {
		return code
	}
	parentPath, _ := splitPath(q.Path)
	parent, code := p.access(parentPath, proto.PermCreate)
	if code != proto.OK {
		return code
	}
	if q.Mode.IsSequential() {
		op.Path = fmt.Sprintf("%s%010d", q.Path, parent.sequence)
	}
	if !isValidPath(op.Path) {
		return proto.BadArguments
	}
	was := p.get(internalPath(op.Path))
	switch {
	case was.exists:
		return proto.NodeExists
	case p.tree.options.kindOf(parent.owner) == ephemeral:
		return proto.NoChildrenForEphemerals
	case !p.withinQuota(op.Path, usage{1, int64(len(q.Data))}):
		return proto.QuotaExceeded
	}
	op.ACL, op.Ephemeral, op.TTL, op.Version = p.encodeACL(acl), q.Mode.IsEphemeral(), q.TTL, parent.sequence+1

	grown := parent
	grown.childCreated(op.Version, p.header.Zxid)
	grown.sequence++
	grown.numChildren++
	p.hasher.rehash(&parent.meta, &grown.meta)
	p.put(p.header.Zxid, parentPath, &parent, &grown)
	n := future{meta: newMeta(&p.header, op), exists: true, dataLength: len(q.Data), acl: acl}
	p.hasher.hash(op.Path, q.Data, &n.meta)
	p.put(p.header.Zxid, op.Path, &was, &n)
	return proto.OK
}

func (p *Preparer) delete(q *proto.Request) proto.Code {
	switch {
	case q.Path == proto.Null:
		return proto.MarshallingError
	case !hasParent(q.Path) || isSystemPath(q.Path):
		return proto.BadArguments
	}
	parentPath, _ := splitPath(q.Path)
	if _, code := p.access(parentPath, proto.PermDelete); code != proto.OK {
		return code
	}
	switch n := p.get(q.Path); {
	case !n.exists:
		return proto.NoNode
	case !matches(q.Version, n.version):
		return proto.BadVersion
	case n.numChildren > 0:
		return proto.NotEmpty
	}
	p.remove(q.Path)
	return proto.OK
}

func (p *Preparer) remove(path string) {
	parentPath, _ := splitPath(path)
	p.loseChildren(p.header.Zxid, parentPath, 1)
	p.put(p.header.Zxid, path, new(p.get(path)), &future{})
}

func (p *Preparer) setData(q *proto.Request, op *txn.Op) proto.Code {
	path := internalPath(q.Path)
	was, code := p.access(path, proto.PermWrite)
	switch {
	case code != proto.OK:
		return code
	case !p.withinQuota(path, usage{bytes: int64(len(q.Data) - was.dataLength)}):
		return proto.QuotaExceeded
	case !matches(q.Version, was.version):
		return proto.BadVersion
	}
	op.Version = was.version + 1
	now := was
	now.dataSet(&p.header, op.Version)
	p.hasher.hash(path, q.Data, &now.meta)
	now.dataLength = len(q.Data)
	p.put(p.header.Zxid, path, &was, &now)
	return proto.OK
}

func (p *Preparer) setACL(q *proto.Request, op *txn.Op) proto.Code {
	acl, code := p.authorizer.FixUp(p.caller.IDs, q.ACL)
	if code != proto.OK {
		return code
	}
	was, code := p.access(q.Path, proto.PermAdmin)
	switch {
	case code != proto.OK:
		return code
	case !matches(q.Version, was.aversion):
		return proto.BadVersion
	}
	op.ACL, op.Version = p.encodeACL(acl), was.aversion+1
	now := was
	now.acl, now.aversion = acl, op.Version
	p.hasher.rehash(&was.meta, &now.meta)
	p.put(p.header.Zxid, internalPath(q.Path), &was, &now)
	return proto.OK
}

func (p *Preparer) check(q *proto.Request, op *txn.Op) proto.Code {
	n, code := p.access(q.Path, proto.PermRead)
	if code == proto.OK && !matches(q.Version, n.version) {
		return proto.BadVersion
	}
	op.Version = n.version + 1
	return code
}

// EagerCheck checks a write's permission against the applied tree before the write is proposed, as
// Apache's ZooKeeperServer does with enableEagerACLCheck. It returns NoAuth, InvalidACL or OK.
func (t *Tree) EagerCheck(a Authorizer, ids []proto.ID, q *proto.Request) proto.Code {
	path, perms := q.Path, proto.PermWrite
	switch q.Op {
	case proto.OpSetData:
	case proto.OpSetACL:
		perms = proto.PermAdmin
	case proto.OpCreate, proto.OpCreate2, proto.OpCreateIfNotExists, proto.OpDelete, proto.OpRemoveRecursive, proto.OpTryRemove:
		if !hasParent(path) || isSystemPath(path) {
			return proto.OK
		}
		path, _ = splitPath(path)
		if q.Op.IsCreate() {
			perms = proto.PermCreate
		} else {
			perms = proto.PermDelete
		}
	default:
		return proto.OK
	}
	if perms == proto.PermCreate || perms == proto.PermAdmin {
		if _, code := a.FixUp(ids, q.ACL); code == proto.InvalidACL {
			return code
		}
	}
	if n := t.find(path); n.exists() && !a.Allows(ids, t.aclOf(n).entries, perms) {
		return proto.NoAuth
	}
	return proto.OK
}
