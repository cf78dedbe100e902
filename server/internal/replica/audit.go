package replica

import (
	"cmp"
	"strings"
	"time"

	"github.com/zabkeeper/zabkeeper/datatree"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
	"github.com/zabkeeper/zabkeeper/server/internal/audit"
	"github.com/zabkeeper/zabkeeper/server/internal/auth"
)

// This file says what goes into the audit log: the writes of this server's own
// clients, and the ephemerals of every session that ends.

var znodeTypes = map[proto.CreateMode]string{
	proto.Persistent: "persistent", proto.PersistentSequential: "persistent_sequential",
	proto.Ephemeral: "ephemeral", proto.EphemeralSequential: "ephemeral_sequential", proto.Container: "container",
	proto.PersistentWithTTL: "persistent_with_ttl", proto.PersistentSequentialWithTTL: "persistent_sequential_with_ttl",
}

func (r *Replica) record(e audit.Event) {
	r.audited = e.Append(r.audited, time.UnixMilli(r.now.UnixMs))
}

// auditWrite takes a nil txn for a write that was refused before it reached the leader.
func (r *Replica) auditWrite(q *request, x *txn.Txn) {
	if r.options.Audit == nil || q.Malformed {
		return
	}
	e := audit.Event{Session: q.client.session.String(), User: r.options.Auth.Names(q.ids), IP: q.ids[0].ID, Result: audit.Success}
	switch {
	case x == nil || x.Failure() != proto.OK:
		e.Result = audit.Failure
		r.auditPart(e, &q.Request, "")
	case q.Op == proto.OpMulti:
		for i := range x.Parts {
			r.auditPart(e, &q.Ops[i], x.Parts[i].Path)
		}
	default:
		r.auditPart(e, &q.Request, x.Path)
	}
}

func (r *Replica) auditPart(e audit.Event, q *proto.Request, path string) {
	switch e.Znode = cmp.Or(path, q.Path); {
	case q.Op.IsCreate():
		e.Operation, e.ZnodeType = "create", znodeTypes[q.Mode]
	case q.Op == proto.OpDelete:
		e.Operation = "delete"
	case q.Op == proto.OpSetData:
		e.Operation = "setData"
	case q.Op == proto.OpSetACL:
		e.Operation, e.ACL = "setAcl", aclText(auth.Masked(q.ACL))
	case q.Op == proto.OpReconfig:
		e.Operation = "reconfig"
	case q.Op == proto.OpMulti:
		e.Operation = "multiOperation"
	default:
		return
	}
	r.record(e)
}

// aclText has nothing between the entries, as Apache's.
func aclText(acl []proto.ACL) string {
	var text strings.Builder
	for _, entry := range acl {
		text.WriteString(entry.ID.Scheme + ":" + entry.ID.ID + ":")
		for i, perm := range [...]proto.Perms{proto.PermCreate, proto.PermDelete, proto.PermRead, proto.PermWrite, proto.PermAdmin} {
			if entry.Perms&perm != 0 {
				text.WriteByte("cdrwa"[i])
			}
		}
	}
	return text.String()
}

// auditClose takes events of the closeSession that is being applied.
func (r *Replica) auditClose(events []datatree.Event) {
	if r.options.Audit == nil {
		return
	}
	e := audit.Event{
		Session: r.state.LastTxn().Session.String(), User: r.options.AuditUser,
		Operation: "ephemeralZNodeDeletionOnSessionCloseOrExpire", Result: audit.Success,
	}
	for _, event := range events {
		if e.Znode = event.Path; event.Type == proto.NodeDeleted {
			r.record(e)
		}
	}
}

// flushAudit may wait, so no lock is held.
func (r *Replica) flushAudit() {
	if len(r.audited) > 0 {
		r.options.Audit(r.audited)
		r.audited = nil
	}
}
