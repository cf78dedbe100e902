package datatree

import (
	"bytes"
	"slices"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
)

// A Policy holds the settings by which writes are checked and recorded.
type Policy struct {
	Authorizer      Authorizer
	MaxTxnBytes     int  // the largest txn that every server can read back
	MaxRemovalBytes int  // the largest txn with a recursive removal in it
	Digests         bool // txns carry the tree digest
	ListEphemerals  bool // closeSession names what it deletes

	// OnQuotaExcess is called for each write that exceeds a quota. If it is nil, quotas are not
	// enforced.
	OnQuotaExcess func(QuotaExcess)
}

// A Caller is the origin of a write.
type Caller struct {
	IDs []proto.ID

	// Refusal is why the session may not write, and EphemeralRefusal why it may not own a znode. Each
	// is OK if it may. The caller cannot return them itself, because a client can see which of several
	// failing checks comes first.
	Refusal, EphemeralRefusal proto.Code
}

// A Preparer turns requests into txns on the leader. It checks each request against the tree as it
// will be after all earlier proposals, and returns an encoded txn. A refusal is a txn too. Every txn
// that it returns must be applied to the tree, in order. A Preparer must not run at the same time as
// Apply.
type Preparer struct {
	overlay
	policy     Policy
	header     txn.Header // of the txn being prepared
	caller     Caller
	authorizer Authorizer
	buf, acls  []byte // the txn being encoded, and its ACLs

	removalBytesLeft int // what recursive removals may still add to the txn
}

// NewPreparer returns a Preparer for a tree that has no proposal outstanding.
func NewPreparer(t *Tree, policy Policy) *Preparer {
	o := overlay{tree: t, futures: map[string]future{}, created: map[proto.SessionID]pathSet{}, closed: map[proto.SessionID]proto.Zxid{}}
	o.wideFrom = manyParents
	return &Preparer{overlay: o, policy: policy}
}

func (p *Preparer) start(h txn.Header, c Caller) {
	p.header, p.caller, p.authorizer = h, c, p.policy.Authorizer
	p.acls, p.removalBytesLeft = p.acls[:0], p.policy.MaxRemovalBytes-txnFraming
	p.begin()
}

// encodeACL returns bytes that are valid until the next txn is started.
func (p *Preparer) encodeACL(acl []proto.ACL) []byte {
	start := len(p.acls)
	p.acls = proto.AppendACLs(p.acls, acl)
	return p.acls[start:]
}

// encode returns bytes that are valid until its next call.
func (p *Preparer) encode(op *txn.Op) []byte {
	digest, known := p.foresee(p.header.Zxid)
	x := txn.Txn{Header: p.header, Op: *op, HasDigest: known && p.policy.Digests && op.Type != txn.Error, Digest: digest}
	p.buf = x.Append(p.buf[:0])
	return p.buf
}

func (p *Preparer) finish(op txn.Op) []byte {
	if len(p.encode(&op)) > p.policy.MaxTxnBytes && op.Type != txn.Error {
		// Expanding "auth" entries has made the txn so large that no server could load a log with it.
		p.abandon()
		return p.finish(refusal(proto.BadArguments))
	}
	return bytes.Clone(p.buf)
}

func refusal(code proto.Code) txn.Op { return txn.Op{Type: txn.Error, Err: code} }

// Prepare handles a create, delete, setData, setACL, multi or closeSession, or one of ClickHouse Keeper's writes.
func (p *Preparer) Prepare(h txn.Header, q *proto.Request, c Caller) []byte {
	p.start(h, c)
	switch q.Op {
	case proto.OpMulti:
		return p.finish(p.multi(q.Ops))
	case proto.OpCloseSession:
		return p.finish(p.closeSession())
	case proto.OpCreateIfNotExists, proto.OpRemoveRecursive, proto.OpTryRemove:
		return p.finish(p.keeperAlone(q))
	}
	return p.finish(p.single(q))
}

// Refuse records a write that failed for a reason outside the tree.
func (p *Preparer) Refuse(h txn.Header, code proto.Code) []byte {
	p.start(h, Caller{})
	return p.finish(refusal(code))
}

// CreateSession records a new session with its timeout in milliseconds.
func (p *Preparer) CreateSession(h txn.Header, timeout int32) []byte {
	p.start(h, Caller{})
	return p.finish(txn.Op{Type: txn.CreateSession, Timeout: timeout})
}

// multi makes a part for each item, except that a recursive removal makes one for each znode.
func (p *Preparer) multi(items []proto.Request) txn.Op {
	multi := txn.Op{Type: txn.Multi, Parts: make([]txn.Op, 0, len(items))}
	p.authorizer = Remembering(p.authorizer)
	aclBytes, lastRemoval := 0, -1
	for i := range items {
		var code proto.Code
		if multi.Parts, code = p.appendItem(multi.Parts, &items[i]); code != proto.OK {
			return p.failMulti(items, multi.Parts, i, code)
		}
		last := &multi.Parts[len(multi.Parts)-1]
		if items[i].Op == proto.OpRemoveRecursive && last.Type == txn.Delete {
			lastRemoval = i
		}
		aclBytes += len(last.ACL)
		if aclBytes > p.policy.MaxTxnBytes {
			p.abandon()
			return refusal(proto.BadArguments)
		}
	}
	// The removals fit by themselves, but perhaps not beside the other items.
	if lastRemoval >= 0 && len(p.encode(&multi)) > p.policy.MaxRemovalBytes {
		return p.failMulti(items, multi.Parts, lastRemoval, proto.NotEmpty)
	}
	return multi
}

// failMulti makes exactly one part for each item, since the reply has a result for each part. made has the parts so far.
func (p *Preparer) failMulti(items []proto.Request, made []txn.Op, failed int, code proto.Code) txn.Op {
	p.abandon()
	if code == proto.MarshallingError {
		return refusal(code) // Apache's PrepRequestProcessor also fails the whole request, with no result for each part.
	}
	parts := made[:failed]
	if slices.ContainsFunc(items, func(item proto.Request) bool { return item.Op.IsKeepers() }) {
		for i := range parts {
			parts[i] = emptyCheck(items[i].Path)
		}
	}
	parts = append(parts, refusal(code))
	for range items[failed+1:] {
		parts = append(parts, refusal(proto.RuntimeInconsistency))
	}
	return txn.Op{Type: txn.Multi, Parts: parts}
}

// closeSession makes the txn that ends a session. The txn lists the session's ephemerals, because
// replay over a fuzzy snapshot needs them. Every server also deletes the ephemerals that are not
// listed. So if they do not all fit, the txn lists only the two sorts that replay needs.
//
// The first is an ephemeral whose data or ACL was set. Suppose that /e is set, its session closes, and
// another session creates /e again before the snapshot gets there. Replay then applies the old change
// to the new znode. Only if the close deletes /e by name does replay create it afresh.
//
// The second is one ephemeral for each parent. The snapshot may have written the parent before the
// close and looked for its children afterwards. Replay then finds no ephemeral to delete, and without
// a listed path it would not update the parent's pzxid.
func (p *Preparer) closeSession() txn.Op {
	all, edited := p.close(p.header.Zxid, p.header.Session)
	op := txn.Op{Type: txn.CloseSession}
	if p.policy.ListEphemerals {
		op.Paths = p.fitting(all)
		if len(op.Paths) < len(all) {
			op.Paths = p.fitting(append(edited, firstOfEachRun(all, p.policy.MaxTxnBytes)...))
			slices.Sort(op.Paths)
			op.Paths = slices.Compact(op.Paths)
		}
	}
	return op
}

// fitting returns as many of the paths as a txn can list.
func (p *Preparer) fitting(paths []string) []string {
	room := p.policy.MaxTxnBytes - txnFraming
	for i, path := range paths {
		room -= 4 + len(path)
		if room < 0 {
			return paths[:i]
		}
	}
	return paths
}
