package frontend

import (
	"cmp"
	"strings"
	"time"

	"github.com/zabkeeper/zabkeeper/datatree"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
	"github.com/zabkeeper/zabkeeper/server/internal/audit"
	"github.com/zabkeeper/zabkeeper/server/internal/auth"
	"github.com/zabkeeper/zabkeeper/server/internal/clock"
)

// An auditor decides what goes into the audit log: the writes of this server's own clients, and the
// ephemerals of every session that ends.
type auditor struct {
	clock  *clock.Clock
	policy *auth.Policy
	user   string             // Who the server itself is.
	write  func(lines []byte) // Nil without an audit log.
	lines  []byte
}

var znodeTypes = map[proto.CreateMode]string{
	proto.Persistent: "persistent", proto.PersistentSequential: "persistent_sequential",
	proto.Ephemeral: "ephemeral", proto.EphemeralSequential: "ephemeral_sequential", proto.Container: "container",
	proto.PersistentWithTTL: "persistent_with_ttl", proto.PersistentSequentialWithTTL: "persistent_sequential_with_ttl",
}

func (a *auditor) record(e audit.Event) {
	a.lines = e.Append(a.lines, time.UnixMilli(a.clock.UnixMs))
}

// recordWrite records a write with its txn, which is nil if it was refused before it reached the leader.
func (a *auditor) recordWrite(q *request, x *txn.Txn) {
	if a.write == nil || q.Malformed {
		return
	}
	e := audit.Event{Session: q.client.session.String(), User: a.policy.Names(q.ids), IP: q.ids[0].ID, Result: audit.Success}
	switch {
	case x == nil || x.Failure() != proto.OK:
		e.Result = audit.Failure
		a.recordPart(e, &q.Request, "")
	case x.Type == txn.Multi:
		items := q.Ops
		if q.Op != proto.OpMulti {
			items = []proto.Request{q.Request}
		}
		for i, item := range origins(x.Parts, items) {
			if x.Parts[i].Type != txn.Check { // One of Keeper's writes that has changed nothing is a check too.
				a.recordPart(e, item, x.Parts[i].Path)
			}
		}
	default:
		a.recordPart(e, &q.Request, x.Path)
	}
}

func (a *auditor) recordPart(e audit.Event, q *proto.Request, path string) {
	switch e.Znode = cmp.Or(path, q.Path); {
	case q.Op.IsCreate():
		e.Operation, e.ZnodeType = "create", znodeTypes[q.Mode]
	case q.Op == proto.OpDelete, q.Op == proto.OpRemoveRecursive, q.Op == proto.OpTryRemove:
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
	a.record(e)
}

// aclText puts nothing between the entries, because Apache's ZKUtil.aclToString does not.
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

// recordClose records the ephemerals that go with a session.
func (a *auditor) recordClose(id proto.SessionID, events []datatree.Event) {
	if a.write == nil {
		return
	}
	e := audit.Event{
		Session: id.String(), User: a.user,
		Operation: "ephemeralZNodeDeletionOnSessionCloseOrExpire", Result: audit.Success,
	}
	for _, event := range events {
		if e.Znode = event.Path; event.Type == proto.NodeDeleted {
			a.record(e)
		}
	}
}

// flush hands the batch's lines to the log. That may wait, so no lock must be held.
func (a *auditor) flush() {
	if len(a.lines) > 0 {
		a.write(a.lines)
		a.lines = nil
	}
}
