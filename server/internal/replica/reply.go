package replica

import (
	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
)

// answer replies to a request that needs no txn. The tree must not change
// meanwhile: reading it, setting the watch and queueing the reply are one step.
func (r *Replica) answer(q *request) {
	if q.client.Outbox.Closed() {
		return
	}
	c, xid, zxid, code := q.client, q.xid, r.zxid(), proto.OK
	switch {
	case q.precomputed != nil:
		if code = q.precomputed.code; q.precomputed.zxid != lastApplied {
			zxid = q.precomputed.zxid
		}
	case q.Malformed:
		code = proto.MarshallingError
	case q.Op == proto.OpPing:
		xid = proto.PingXid
	case q.Watches != nil:
		code = r.setWatches(q) // Its events precede the reply.
	}
	f := c.Outbox.Begin()
	f.Buf = proto.AppendReplyHeader(f.Buf, xid, zxid, code)
	if q.Op == proto.OpSASL {
		f.Buf = jute.AppendBuffer(f.Buf, q.precomputed.token) // Java reads one even after an error.
	} else if code == proto.OK {
		if code = r.read(f, q); !c.replyFits() {
			code = proto.MarshallingError
			c.overLimit(&r.stats.OverReplyBytes, "refusing a read: its reply is over zabkeeper.maxReplyBytes")
		}
		if code != proto.OK {
			c.Outbox.Restart()
			f.Buf = proto.AppendReplyHeader(f.Buf, xid, zxid, code)
		}
	}
	q.replied(xid, zxid)
	c.endFrame()
	// Clients do not look at the result of setWatches, and would wait for ever.
	if q.precomputed != nil && q.precomputed.close || q.Watches != nil && code == proto.BadArguments {
		c.Outbox.Close()
	}
}

// answerWrite replies to the request whose txn has just been applied.
func (r *Replica) answerWrite(q *request) {
	x, stats := r.state.LastTxn(), r.state.Outcome().Stats
	code := x.Err
	if q.unowned && code == proto.SessionExpired {
		code = proto.EphemeralOnLocalSession // The leader could not tell the difference.
	}
	r.prepareTally(q)
	f := q.client.Outbox.Begin()
	b := proto.AppendReplyHeader(f.Buf, q.xid, x.Zxid, code)
	switch {
	case x.Type == txn.Reconfig:
		b = stats[0].Append(jute.AppendBuffer(b, x.Data))
	case x.Type == txn.Multi:
		b = appendMultiResults(b, x, stats)
	case x.Type != txn.Error:
		b = appendResult(b, q.Op, x.Path, &stats[0])
	}
	f.Buf = b
	q.replied(q.xid, x.Zxid)
	q.client.endFrame()
}

func appendResult(b []byte, op proto.OpCode, path string, stat *proto.Stat) []byte {
	switch op {
	case proto.OpCreate:
		return jute.AppendString(b, path)
	case proto.OpCreate2, proto.OpCreateContainer, proto.OpCreateTTL:
		return stat.Append(jute.AppendString(b, path))
	case proto.OpSetData, proto.OpSetACL:
		return stat.Append(b)
	}
	return b
}

func appendMultiResults(b []byte, x *txn.Txn, stats []proto.Stat) []byte {
	failed := x.Failure() != proto.OK
	for i := range x.Parts {
		part := &x.Parts[i]
		if failed {
			b = proto.AppendMultiError(b, part.Err)
			continue
		}
		op := part.Type.OpCode()
		if op == proto.OpCreateContainer || op == proto.OpCreateTTL {
			op = proto.OpCreate2
		}
		b = appendResult(proto.AppendMultiResult(b, op), op, part.Path, &stats[i])
	}
	return proto.AppendMultiEnd(b)
}
