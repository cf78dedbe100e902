package history

import (
	"bytes"

	"github.com/zabkeeper/zabkeeper/datatree"
	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
	"github.com/zabkeeper/zabkeeper/server/control"
	"github.com/zabkeeper/zabkeeper/server/internal/auth"
)

// unknown is the length of a value that the files do not tell.
const unknown = -1

// A znode is what is known of one at some zxid. Its slices are never changed, so a copy stays as it is.
type znode struct {
	exists                      bool
	data                        []byte // It may be only the start of the value.
	length                      int
	acl                         []byte // It is encoded, or nil if it is unknown.
	version, aversion, sequence int32

	owner     proto.SessionID
	container bool
	ttl       int64
}

// unknownZnode stands for a znode from before the files.
func unknownZnode() znode { return znode{exists: true, length: unknown, aversion: unknown} }

// cut copies at most keep bytes of a value.
func cut(data []byte, keep int) []byte { return bytes.Clone(data[:min(len(data), keep)]) }

func storedZnode(n *datatree.Stored, keep int) znode {
	return znode{true, cut(n.Data, keep), len(n.Data), n.ACL, n.Version, n.Aversion, n.Sequence, n.EphemeralOwner, n.Container, n.TTL}
}

// apply makes a change. Each change sets what it touches outright, so it does no harm if a fuzzy snapshot had it already.
func (n *znode) apply(session proto.SessionID, op *txn.Op, keep int) {
	switch {
	case op.Type.IsCreate():
		*n = znode{exists: true, data: cut(op.Data, keep), length: len(op.Data), acl: bytes.Clone(op.ACL), container: op.Type == txn.CreateContainer, ttl: op.TTL}
		if op.Ephemeral {
			n.owner = session
		}
	case isDelete(op):
		*n = znode{}
	case op.Type == txn.SetACL:
		n.acl, n.aversion = bytes.Clone(op.ACL), op.Version
	default:
		n.data, n.length, n.version = cut(op.Data, keep), len(op.Data), op.Version
	}
}

func (n *znode) size() int { return len(n.data) + len(n.acl) }

func decodeACL(encoded []byte) []proto.ACL {
	if encoded == nil {
		return nil
	}
	r := jute.NewReader(encoded)
	return proto.ReadACLs(&r)
}

// describe returns nil if there is no znode, or nothing is known of it.
func (n *znode) describe(masked bool) *control.PastZnode {
	if !n.exists || n.length == unknown && n.acl == nil {
		return nil
	}
	p := &control.PastZnode{Data: n.data, DataLength: n.length, Version: n.version, Container: n.container, TTL: n.ttl}
	if n.owner != 0 {
		p.EphemeralOwner = n.owner.String()
	}
	acl := decodeACL(n.acl)
	if masked {
		acl = auth.Masked(acl)
	}
	for _, entry := range acl {
		p.ACL = append(p.ACL, control.PastACL{Perms: int32(entry.Perms), Scheme: entry.ID.Scheme, ID: []byte(entry.ID.ID)})
	}
	return p
}
