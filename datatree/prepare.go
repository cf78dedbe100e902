package datatree

import (
	"bytes"
	"slices"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
)

// A Policy holds the settings by which writes are checked and recorded.
type Policy struct {
	Authorizer     Authorizer
	MaxTxnBytes    int  // the largest txn that every server can read back
	Digests        bool // txns carry the tree digest
	ListEphemerals bool // closeSession names what it deletes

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
}

// NewPreparer returns a Preparer for a tree that has no proposal outstanding.
func NewPreparer(t *Tree, policy Policy) *Preparer {
	o := overlay{tree: t, futures: map[string]future{}, created: map[proto.SessionID]pathSet{}, closed: map[proto.SessionID]proto.Zxid{}}
	o.wideFrom = manyParents
	return &Preparer{overlay: o, policy: policy}
}

func (p *Preparer) start(h txn.Header, c Caller) {
	p.header, p.caller, p.authorizer = h, c, p.policy.Authorizer
	p.acls = p.acls[:0]
	p.begin()
}

// encodeACL returns bytes that are valid until the next txn is started.
func (p *Preparer) encodeACL(acl []proto.ACL) []byte {
	start := len(p.acls)
	p.acls = proto.AppendACLs(p.acls, acl)
	return p.acls[start:]
}

func (p *Preparer) finish(op txn.Op) []byte {
	x := txn.Txn{Header: p.header, Op: op, HasDigest: p.policy.Digests && op.Type != txn.Error, Digest: p.digest}
	p.buf = x.Append(p.buf[:0])
	if len(p.buf) > p.policy.MaxTxnBytes && op.Type != txn.Error {
		// Expanding "auth" entries has made the txn so large that no server could load a log with it.
		p.abandon()
		return p.finish(refusal(proto.BadArguments))
	}
	return bytes.Clone(p.buf)
}

func refusal(code proto.Code) txn.Op { return txn.Op{Type: txn.Error, Err: code} }

// Prepare handles a create, delete, setData, setACL, multi or closeSession.
func (p *Preparer) Prepare(h txn.Header, q *proto.Request, c Caller) []byte {
	p.start(h, c)
	switch q.Op {
	case proto.OpMulti:
		return p.finish(p.multi(q.Ops))
	case proto.OpCloseSession:
		return p.finish(p.closeSession())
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

func (p *Preparer) multi(requests []proto.Request) txn.Op {
	multi := txn.Op{Type: txn.Multi, Parts: make([]txn.Op, len(requests))}
	p.authorizer = Remembering(p.authorizer)
	aclBytes := 0
	for i := range requests {
		part := p.single(&requests[i])
		if part.Err == proto.MarshallingError {
			p.abandon()
			return part // Apache's PrepRequestProcessor also fails the whole request, with no result for each part.
		}
		aclBytes += len(part.ACL)
		if aclBytes > p.policy.MaxTxnBytes {
			p.abandon()
			return refusal(proto.BadArguments)
		}
		multi.Parts[i] = part
		if part.Type == txn.Error {
			p.abandon()
			for later := i + 1; later < len(requests); later++ {
				multi.Parts[later] = refusal(proto.RuntimeInconsistency)
			}
			break
		}
	}
	return multi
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
	all, edited, firsts := p.close(p.header.Zxid, p.header.Session)
	op := txn.Op{Type: txn.CloseSession}
	if p.policy.ListEphemerals {
		op.Paths = p.fitting(all)
		if len(op.Paths) < len(all) {
			op.Paths = p.fitting(append(edited, firsts...))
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
