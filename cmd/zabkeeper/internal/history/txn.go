package history

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/znode"
	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
)

// A Txn is a transaction for printing.
type Txn struct {
	Zxid    znode.Hex `json:"zxid"`
	Time    string    `json:"time"`
	Session znode.Hex `json:"session"`
	Cxid    int32     `json:"cxid"`
	Op
}

// An Op is the body of a Txn, or a part of a multi.
type Op struct {
	Type string `json:"type"`
	Path string `json:"path,omitempty"`
	znode.Data
	ACL       []znode.ACL `json:"acl,omitempty"`
	Ephemeral bool        `json:"ephemeral,omitempty"`
	TTL       int64       `json:"ttl_ms,omitempty"`
	Version   *int32      `json:"version,omitempty"`
	Timeout   int32       `json:"timeout_ms,omitempty"`
	Error     proto.Code  `json:"error,omitempty"` // If it is set, the op failed and changed nothing.
	Deletes   []string    `json:"deletes,omitempty"`
	Parts     []Op        `json:"parts,omitempty"`
}

func describe(x *txn.Txn) Txn {
	op := describeOp(&x.Op)
	if x.IsMove() { // It is stored as a refused write only so that Apache can read it.
		op = Op{Type: "resumeSession"}
	}
	return Txn{znode.Hex(x.Zxid), znode.Time(x.Time), znode.Hex(x.Session), x.Cxid, op}
}

func describeOp(op *txn.Op) Op {
	o := Op{Type: op.Type.Name(), Path: op.Path, Data: znode.DataOf(bytes.Clone(op.Data)), Ephemeral: op.Ephemeral,
		TTL: op.TTL, Timeout: op.Timeout, Error: op.Failure(), Deletes: op.Paths}
	if op.ACL != nil {
		r := jute.NewReader(op.ACL)
		o.ACL = znode.ACLsOf(proto.ReadACLs(&r))
	}
	if op.Type == txn.SetData || op.Type == txn.SetACL {
		o.Version = new(op.Version)
	}
	for i := range op.Parts {
		o.Parts = append(o.Parts, describeOp(&op.Parts[i]))
	}
	return o
}

// String describes the txn in one line.
func (t Txn) String() string {
	return fmt.Sprintf("%v %s session=%v %v", t.Zxid, t.Time, t.Session, t.Op)
}

func (o Op) String() string {
	w := words{o.Type}
	w.add(o.Path != "", "%s", znode.Quoted(o.Path))
	w.addData(o.Data)
	w.add(o.ACL != nil, "acl=%s", znode.Join(o.ACL))
	w.add(o.Ephemeral, "ephemeral")
	w.add(o.TTL != 0, "ttl_ms=%d", o.TTL)
	if o.Version != nil {
		w.add(true, "version=%d", *o.Version)
	}
	w.add(o.Timeout != 0, "timeout_ms=%d", o.Timeout)
	w.add(o.Error != 0, "error=%d", o.Error)
	for _, path := range o.Deletes {
		w.add(true, "[delete %s]", znode.Quoted(path))
	}
	for _, part := range o.Parts {
		w.add(true, "[%v]", part)
	}
	return strings.Join(w, " ")
}

type words []string

func (w *words) add(wanted bool, format string, args ...any) {
	if wanted {
		*w = append(*w, fmt.Sprintf(format, args...))
	}
}

// shownData is how many bytes of a value the text format shows. JSON shows all of them.
const shownData = 64

func (w *words) addData(d znode.Data) {
	data := d.Bytes()
	w.add(data != nil, "data=%.*q", shownData, data)
	w.add(len(data) > shownData, "(%d bytes)", len(data))
}
