package frontend

import (
	"math"

	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// This file has all that depends on the size of a connection's xids. They have 32 bits, unless the handshake has asked
// for ClickHouse Keeper's 64.

// ReadHeader reads what begins every request after the handshake.
func (c *Client) ReadHeader(r *jute.Reader) (xid int64, op proto.OpCode) {
	if c.longXids {
		return r.Long(), proto.OpCode(r.Int())
	}
	return int64(r.Int()), proto.OpCode(r.Int())
}

// appendHighXid appends the upper half of a long xid. The lower half is where Apache's header begins.
func (c *Client) appendHighXid(b []byte, xid int64) []byte {
	if c.longXids {
		return jute.AppendInt(b, int32(xid>>32))
	}
	return b
}

func (c *Client) appendHeader(b []byte, xid int64, zxid proto.Zxid, code proto.Code) []byte {
	return proto.AppendReplyHeader(c.appendHighXid(b, xid), int32(xid), zxid, code)
}

// cxid returns what stands for the xid between servers and in the txn, which have room for 32 bits. The request keeps
// the whole xid for its reply. Two xids may share a cxid, since a txn can answer only the oldest write.
//
// A long xid gives only 31 bits. With 32, the xid 2^31 would become txn.MoveCxid, and the refusal of that write
// could be taken for the move of its session.
func (q *request) cxid() int32 {
	if q.client.longXids {
		return int32(q.xid & math.MaxInt32)
	}
	return int32(q.xid)
}
