// Package txn holds the transactions of the log. The same bytes travel between
// servers.
package txn

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/proto"
)

const (
	digestVersion = 2
	digestSize    = 12
)

// A Header says who made a transaction, and when.
type Header struct {
	Session proto.SessionID
	Cxid    int32
	Zxid    proto.Zxid
	Time    int64 // the leader's clock, in Unix milliseconds
}

// An Op is the body of a transaction, or one part of a multi. Type says which fields are used.
type Op struct {
	Type      Type
	Version   int32 // the new version; in a create, the parent's new cversion
	Timeout   int32 // of createSession, in milliseconds
	Err       proto.Code
	Ephemeral bool
	TTL       int64
	Path      string
	Data      []byte
	ACL       []byte   // as encoded, which is how the tree looks it up
	Paths     []string // the ephemerals of closeSession; nil if the txn has no list
	Parts     []Op
}

// A Txn is one change to the replicated state.
type Txn struct {
	Header
	Op
	HasDigest bool
	Digest    uint64 // of the tree after this change
}

// MoveCxid is the cxid of the txn by which a ZabKeeper leader records that a session has been resumed. That
// txn is an Error with the code SessionMoved, so to Apache it is a refused write that changes nothing.
const MoveCxid int32 = math.MinInt32

// IsMove reports whether t records that its session has been resumed on a new connection.
func (t *Txn) IsMove() bool {
	return t.Type == Error && t.Cxid == MoveCxid && t.Err == proto.SessionMoved
}

// Failure returns the code for which the op, or any part of it, was refused.
func (op *Op) Failure() proto.Code {
	code := op.Err
	for i := range op.Parts {
		if part := &op.Parts[i]; part.Type == Error {
			if part.Err != proto.OK {
				return part.Err
			}
			code = proto.RuntimeInconsistency // An Error part fails the multi even if its code is OK.
		}
	}
	return code
}

// Append appends t.
func (t *Txn) Append(b []byte) []byte {
	b = jute.AppendLong(b, t.Session)
	b = jute.AppendInt(b, t.Cxid)
	b = jute.AppendLong(b, t.Zxid)
	b = jute.AppendLong(b, t.Time)
	b = t.appendBody(jute.AppendInt(b, t.Type))
	if t.HasDigest {
		b = jute.AppendLong(jute.AppendInt(b, int32(digestVersion)), int64(t.Digest))
	}
	return b
}

func (op *Op) appendBody(b []byte) []byte {
	switch op.Type {
	case Create, Create2, CreateContainer, CreateTTL:
		b = append(jute.AppendBuffer(jute.AppendString(b, op.Path), op.Data), op.ACL...)
		if op.Type == Create || op.Type == Create2 {
			b = jute.AppendBool(b, op.Ephemeral)
		}
		b = jute.AppendInt(b, op.Version)
		if op.Type == CreateTTL {
			b = jute.AppendLong(b, op.TTL)
		}
	case Delete, DeleteContainer:
		b = jute.AppendString(b, op.Path)
	case SetData, Reconfig:
		b = jute.AppendInt(jute.AppendBuffer(jute.AppendString(b, op.Path), op.Data), op.Version)
	case SetACL:
		b = jute.AppendInt(append(jute.AppendString(b, op.Path), op.ACL...), op.Version)
	case Check:
		b = jute.AppendInt(jute.AppendString(b, op.Path), op.Version)
	case CreateSession:
		b = jute.AppendInt(b, op.Timeout)
	case CloseSession:
		if op.Paths != nil {
			b = proto.AppendTexts(b, op.Paths)
		}
	case Error:
		b = jute.AppendInt(b, op.Err)
	case Multi:
		b = jute.AppendInt(b, int32(len(op.Parts)))
		for i := range op.Parts {
			b = append(jute.AppendInt(b, op.Parts[i].Type), 0, 0, 0, 0)
			start := len(b)
			b = op.Parts[i].appendBody(b)
			binary.BigEndian.PutUint32(b[start-4:], uint32(len(b)-start))
		}
	default:
		panic(fmt.Sprintf("txn of type %d", op.Type))
	}
	return b
}
