package frontend

import (
	"iter"

	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
	"github.com/zabkeeper/zabkeeper/server/internal/load"
)

// answer replies to a request that needs no txn. The view must stay locked throughout. If a txn were applied
// between the read and the setting of its watch, the client would miss that change. If it were applied before
// the reply is queued, the event would come before the reply that tells the client of its watch.
func (r *reader) answer(q *request) {
	if q.client.Outbox.Closed() {
		return
	}
	c, xid, zxid, code := q.client, q.xid, r.view.Zxid(), proto.OK
	switch {
	case q.precomputed != nil:
		code = q.precomputed.code
		r.recordIdentities(q, zxid+1)
		if q.precomputed.zxid != lastApplied {
			zxid = q.precomputed.zxid
		}
	case q.Malformed:
		code = proto.MarshallingError
	case q.Op == proto.OpPing:
		xid = int64(proto.PingXid)
	case q.Watches != nil:
		code = r.setWatches(q) // Its events precede the reply.
	}
	f := c.Outbox.Begin()
	f.Buf = c.appendHeader(f.Buf, xid, zxid, code)
	if q.Op == proto.OpSASL {
		f.Buf = jute.AppendBuffer(f.Buf, q.precomputed.token) // The Java client reads a token even after an error.
	} else if code == proto.OK {
		code = r.read(f, q)
		if !c.replyFits() {
			code = c.refuseLargeReply(q.keeper)
		}
		if code != proto.OK {
			c.Outbox.Restart()
			f.Buf = c.appendHeader(f.Buf, xid, zxid, code)
		}
	}
	length := q.replyLength()
	// Under heavy load nearly every plain read is passed over here.
	if code != proto.OK || q.Op == proto.OpMultiRead || r.load[load.Read].Wants(q.received, load.Draw(q.received, c.session, q.xid), 1, length) {
		r.recordAnswer(q, code)
	}
	q.tally.Replied(q.Op, xid, zxid, length)
	c.endFrame()
	// Clients do not look at the result of setWatches. One whose watches were refused would wait for their
	// events for ever, so it loses its connection instead.
	if q.precomputed != nil && q.precomputed.close || q.Watches != nil && code == proto.BadArguments {
		c.Outbox.Close()
	}
}

// answerWrite replies to the request whose txn has just been applied.
func answerWrite(q *request, x *txn.Txn, stats []proto.Stat) {
	code := x.Err
	if q.localEphemeral && code == proto.SessionExpired {
		code = proto.EphemeralOnLocalSession // The leader cannot tell a local session from an expired one.
	}
	f := q.client.Outbox.Begin()
	b := q.client.appendHeader(f.Buf, q.xid, x.Zxid, code)
	switch {
	case x.Type == txn.Reconfig:
		b = stats[0].Append(jute.AppendBuffer(b, x.Data))
	case x.Type == txn.Multi && !q.Op.IsKeepers():
		b = appendMultiResults(b, q.Ops, x, stats)
	case x.Type == txn.Multi: // It is a recursive removal, or has changed nothing.
		b = appendResult(b, q.Op, q.Path, nil)
	case x.Type != txn.Error:
		b = appendResult(b, q.Op, x.Path, &stats[0])
	}
	f.Buf = b
	q.countReply(q.xid, x.Zxid)
	q.client.endFrame()
}

func appendResult(b []byte, op proto.OpCode, path string, stat *proto.Stat) []byte {
	switch op {
	case proto.OpCreate, proto.OpCreateIfNotExists:
		return jute.AppendString(b, path)
	case proto.OpCreate2, proto.OpCreateContainer, proto.OpCreateTTL:
		return stat.Append(jute.AppendString(b, path))
	case proto.OpSetData, proto.OpSetACL:
		return stat.Append(b)
	}
	return b
}

func appendMultiResults(b []byte, items []proto.Request, x *txn.Txn, stats []proto.Stat) []byte {
	if x.Failure() != proto.OK {
		for i := range x.Parts {
			b = proto.AppendMultiError(b, x.Parts[i].Err)
		}
		return proto.AppendMultiEnd(b)
	}
	for i, item := range origins(x.Parts, items) {
		part := &x.Parts[i]
		op := part.Type.OpCode()
		switch {
		case !isLastPart(part, item):
			continue
		case item.Op.IsKeepers():
			op = item.Op
		case op == proto.OpCreateContainer || op == proto.OpCreateTTL:
			op = proto.OpCreate2
		}
		b = appendResult(proto.AppendMultiResult(b, op), op, part.Path, &stats[i])
	}
	return proto.AppendMultiEnd(b)
}

// origins yields the position of each part of a multi that has succeeded, with the item that made it.
func origins(parts []txn.Op, items []proto.Request) iter.Seq2[int, *proto.Request] {
	return func(yield func(int, *proto.Request) bool) {
		for i, item := 0, 0; i < len(parts) && item < len(items) && yield(i, &items[item]); i++ {
			if isLastPart(&parts[i], &items[item]) {
				item++
			}
		}
	}
}

// isLastPart reports whether an item has made no part after this one. Only a recursive removal makes several. Its
// last has its own path, whether that is the delete of the znode or the check that stands for no change.
func isLastPart(part *txn.Op, item *proto.Request) bool {
	return item.Op != proto.OpRemoveRecursive || part.Path == item.Path
}
