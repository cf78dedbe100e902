package client

import (
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/znode"
	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// An Op is a write, or a check, that can be part of a Multi.
type Op struct {
	code       proto.OpCode
	path       string
	sequential bool
	rest       []byte // What follows the path.
}

// CreateOp is the Op of Client.Create.
func CreateOp(path string, data []byte, acl []znode.ACL, mode proto.CreateMode, ttl int64) Op {
	op := Op{proto.OpCreate, path, mode.IsSequential(), jute.AppendInt(appendACL(jute.AppendBuffer(nil, data), acl), mode)}
	switch {
	case mode == proto.Container:
		op.code = proto.OpCreateContainer
	case mode.IsTTL():
		op.code, op.rest = proto.OpCreateTTL, jute.AppendLong(op.rest, ttl)
	}
	return op
}

// SetOp is the Op of Client.Set.
func SetOp(path string, data []byte, version int32) Op {
	return Op{code: proto.OpSetData, path: path, rest: jute.AppendInt(jute.AppendBuffer(nil, data), version)}
}

// DeleteOp is the Op of Client.Delete.
func DeleteOp(path string, version int32) Op {
	return Op{code: proto.OpDelete, path: path, rest: jute.AppendInt(nil, version)}
}

// CheckOp fails unless the znode exists with that version.
func CheckOp(path string, version int32) Op {
	return Op{code: proto.OpCheck, path: path, rest: jute.AppendInt(nil, version)}
}

func (op Op) append(b []byte, root Chroot) []byte {
	path := root.ServerPath(op.path)
	if op.sequential { // The path / then names a child of the chroot, and not a sibling.
		path = string(root) + op.path
	}
	return append(jute.AppendString(b, path), op.rest...)
}

// Multi does all of the ops or none. Its error is that of the first op that has failed.
func (c *Client) Multi(ops ...Op) error {
	if len(ops) == 0 {
		return nil
	}
	var b []byte
	for _, op := range ops {
		b = op.append(proto.AppendMultiResult(b, op.code), c.Chroot) // A request's parts have the same headers as the results.
	}
	var refused error
	err := c.call(ops[0].path, proto.OpMulti, proto.AppendMultiEnd(b), func(r *jute.Reader) {
		// If one op fails, every result is an error, and those before it have the code OK.
		for _, op := range ops {
			if kind, _, _ := r.Int(), r.Bool(), r.Int(); kind != -1 {
				return
			}
			if refused = Explain(op.path, errorOf(proto.Code(r.Int()))); refused != nil {
				return
			}
		}
	})
	if err != nil {
		return err
	}
	return refused
}
