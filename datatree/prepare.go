package datatree

import (
	"bytes"
	"slices"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
)

// A Policy holds the settings by which writes are judged and recorded.
type Policy struct {
	Authorizer     Authorizer
	MaxTxnBytes    int  // what every server can read back
	Digests        bool // txns carry the tree digest
	ListEphemerals bool // closeSession names what it deletes

	// OnQuotaExcess is told of each write beyond a quota. While it is nil,
	// quotas are not enforced.
	OnQuotaExcess func(QuotaExcess)
}

// A Caller is the origin of a write.
type Caller struct {
	IDs []proto.ID

	// Why the session may not write, and why it may not own a znode. They are
	// passed in because their place in the order of checks can be seen.
	Refusal, EphemeralRefusal proto.Code
}

// A Preparer is the leader's half of a write. It judges each request against
// the tree with all earlier proposals counted in, and returns an encoded txn;
// a refusal is a txn too. Each txn must be applied to the tree, in order. A
// Preparer must not run beside Apply.
type Preparer struct {
	overlay
	policy     Policy
	header     txn.Header // of the txn being prepared
	caller     Caller
	authorizer Authorizer
	buf        []byte
}

// NewPreparer returns a Preparer for a tree that has no proposal outstanding.
func NewPreparer(t *Tree, policy Policy) *Preparer {
	o := overlay{tree: t, futures: map[string]future{}, created: map[proto.SessionID]pathSet{}, closed: map[proto.SessionID]proto.Zxid{}}
	return &Preparer{overlay: o, policy: policy}
}

func (p *Preparer) start(h txn.Header, c Caller) {
	p.header, p.caller, p.authorizer = h, c, p.policy.Authorizer
	p.begin()
}

func (p *Preparer) finish(op txn.Op) []byte {
	x := txn.Txn{Header: p.header, Op: op, HasDigest: p.policy.Digests && op.Type != txn.Error, Digest: p.digest}
	p.buf = x.Append(p.buf[:0])
	if len(p.buf) > p.policy.MaxTxnBytes && op.Type != txn.Error {
		// Expanded ACLs made it grow. No server could start from a log with it.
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
			return part // Apache gives up on the whole request.
		}
		if aclBytes += len(part.ACL); aclBytes > p.policy.MaxTxnBytes {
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

// closeSession lists ephemerals for the sake of replay over a fuzzy snapshot. Every
// server deletes the unlisted ones too, so if they do not all fit, it lists those that
// replay needs. An edited one: the snapshot may have a later znode at its path, which
// replay edits by mistake, and makes anew only if the close deletes it. And one for each
// parent: the snapshot may have lost them, but not yet given the parent its new pzxid.
func (p *Preparer) closeSession() txn.Op {
	all, edited, firsts := p.close(p.header.Zxid, p.header.Session)
	op := txn.Op{Type: txn.CloseSession}
	if p.policy.ListEphemerals {
		if op.Paths = p.fitting(all); len(op.Paths) < len(all) {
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
		if room -= 4 + len(path); room < 0 {
			return paths[:i]
		}
	}
	return paths
}
