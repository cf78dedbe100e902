package proto

import (
	"errors"
	"fmt"

	"github.com/zabkeeper/zabkeeper/jute"
)

// ErrUnknownOp is the error for an opcode that clients may not send.
var ErrUnknownOp = errors.New("unknown opcode")

// A Request is the body of any client request. Op says which fields are used.
type Request struct {
	Op        OpCode
	Mode      CreateMode
	Version   int32  // -1 matches any
	Kind      int32  // of watch, in addWatch, checkWatches and removeWatches
	Limit     uint32 // of znodes, in listRecursive and removeRecursive
	Watch     bool
	Malformed bool // The body did not decode, and only Op is set.
	Filter    Filter
	WithStat  bool
	WithData  bool
	Path      string // the prefix in getEphemerals; the scheme in auth
	Data      []byte // the credential in auth; the token in sasl
	ACL       []ACL
	TTL       int64     // milliseconds; -1 outside createTTL
	Ops       []Request // of multi and multiRead
	Watches   *SetWatches
	Reconfig  *Reconfig
	Stat      *Stat // in checkStat, where -1 in a field matches any
}

// SetWatches lists the watches that a client had before it reconnected. A nil
// list was null.
type SetWatches struct {
	RelativeZxid                              Zxid
	Data, Exist, Child, Persistent, Recursive []string
}

// Reconfig asks for a new membership. A nil field was null.
type Reconfig struct {
	Joining, Leaving, NewMembers []byte
	Version                      Zxid // -1 matches any
}

// Decode sets q from the body of a request of type op, as Apache does. Data shares the memory
// of body.
func (q *Request) Decode(op OpCode, body []byte) error { return q.DecodeWith(0, op, body) }

// DecodeWith is Decode for a sender that has been offered some of Keeper's features.
func (q *Request) DecodeWith(offered Features, op OpCode, body []byte) error {
	*q = Request{Op: op}
	r := jute.NewReader(body)
	switch op {
	case OpPing, OpWhoAmI, OpCloseSession:
	case OpCheck:
		r.Fail(ErrUnknownOp) // It exists only inside a multi.
	case OpMulti, OpMultiRead:
		q.decodeMulti(&r, offered)
	default:
		q.decodeFields(&r, offered)
	}
	if r.Err() != nil {
		*q = Request{Op: op, Malformed: true}
	}
	return r.Err()
}

func (q *Request) decodeFields(r *jute.Reader, offered Features) {
	switch q.Op {
	case OpCreate, OpCreate2, OpCreateContainer:
		q.Path, q.Data, q.ACL, q.Mode, q.TTL = readText(r), r.Buffer(), ReadACLs(r), CreateMode(r.Int()), -1
	case OpCreateTTL:
		q.Path, q.Data, q.ACL, q.Mode, q.TTL = readText(r), r.Buffer(), ReadACLs(r), CreateMode(r.Int()), r.Long()
	case OpDelete, OpCheck:
		q.Path, q.Version = readText(r), r.Int()
	case OpSetData:
		q.Path, q.Data, q.Version = readText(r), r.Buffer(), r.Int()
	case OpSetACL:
		q.Path, q.ACL, q.Version = readText(r), ReadACLs(r), r.Int()
	case OpExists, OpGetData, OpGetChildren, OpGetChildren2:
		q.Path, q.Watch = readText(r), r.Bool()
	case OpGetACL, OpSync, OpGetEphemerals, OpGetAllChildrenNumber:
		q.Path = readText(r)
	case OpAddWatch, OpCheckWatches, OpRemoveWatches:
		q.Path, q.Kind = readText(r), r.Int()
	case OpSetWatches, OpSetWatches2:
		q.Watches = &SetWatches{Zxid(r.Long()), ReadTexts(r), ReadTexts(r), ReadTexts(r), []string{}, []string{}}
		if q.Op == OpSetWatches2 {
			q.Watches.Persistent, q.Watches.Recursive = ReadTexts(r), ReadTexts(r)
		}
	case OpAuth:
		r.Int() // This is the auth packet's type, which nothing uses.
		q.Path, q.Data = readText(r), r.Buffer()
	case OpSASL:
		q.Data = r.Buffer()
	case OpReconfig:
		q.Reconfig = &Reconfig{r.Buffer(), r.Buffer(), r.Buffer(), Zxid(r.Long())}
	default:
		if offered.allow(q.Op) {
			q.decodeKeeperFields(r)
		} else {
			r.Fail(ErrUnknownOp)
		}
	}
}

func (q *Request) decodeMulti(r *jute.Reader, offered Features) {
	size := len(r.Rest())
	var part Request
	for part.decodePart(r, offered, q.Op) {
		if q.Op == OpMultiRead && q.Ops == nil {
			// The reads tend to be many, and of about the same size. Growing to that in steps would make several times as
			// much garbage as the parts take.
			q.Ops = make([]Request, 0, size/(size-len(r.Rest()))+1)
		}
		q.Ops = append(q.Ops, part)
	}
}

// EachRead decodes the body of a multiRead one part at a time, into the same Request, until visit returns false. It is
// for a multiRead so large that its parts would take much memory.
func EachRead(offered Features, body []byte, visit func(*Request) bool) error {
	r := jute.NewReader(body)
	var part Request
	for part.decodePart(&r, offered, OpMultiRead) && visit(&part) {
	}
	return r.Err()
}

// decodePart sets q to the next part of a multi or a multiRead. It returns false at their end, or after an error.
func (q *Request) decodePart(r *jute.Reader, offered Features, outer OpCode) bool {
	op, done, _ := OpCode(r.Int()), r.Bool(), r.Int()
	if done || r.Err() != nil {
		return false
	}
	isApachesCreate := op.IsCreate() && !op.IsKeepers()
	allowed := isApachesCreate || op == OpDelete || op == OpSetData || op == OpCheck
	if outer == OpMultiRead {
		allowed = op == OpGetData || op == OpGetChildren
	}
	if !allowed && !offered.allowInside(outer, op) {
		r.Fail(fmt.Errorf("opcode %d inside opcode %d", op, outer))
		return false
	}
	*q = Request{Op: op}
	q.decodeFields(r, offered)
	if q.Path == Null {
		r.Fail(errors.New("null path in a multi"))
	}
	if isApachesCreate {
		q.settleCreateInMulti(r)
	}
	return r.Err() == nil
}

// settleCreateInMulti lets a create's flags overrule its opcode. Apache does that only inside a multi,
// where MultiOperationRecord rebuilds each part through Op.create.
func (q *Request) settleCreateInMulti(r *jute.Reader) {
	switch {
	case q.Op == OpCreateTTL && !q.Mode.IsTTL():
		q.Op, q.TTL = OpCreate, -1
	case q.Op != OpCreateTTL && (!q.Mode.IsValid() || q.Mode.IsTTL() || q.ACL == nil):
		r.Fail(errors.New("create in a multi has wrong flags or a null ACL"))
	}
	if q.Mode == Container {
		q.Op = OpCreateContainer
	}
}
