package frontend

import (
	"cmp"
	"math/bits"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
	"github.com/zabkeeper/zabkeeper/server/internal/load"
	"github.com/zabkeeper/zabkeeper/server/internal/view"
	"github.com/zabkeeper/zabkeeper/server/internal/watch"
)

// This file decides what counts as load, and for which path. Nothing but reports depends on it.

// Load returns the sample of the load. Any goroutine may call it.
func (f *Frontend) Load() *load.Recorder { return f.load }

// AllWatches yields each path that a session watches, with how many kinds of watch it has there. Any goroutine may call it.
func (f *Frontend) AllWatches(yield func(id proto.SessionID, path string, watches int) bool) {
	f.watches.All(func(c *Client, path string, kinds watch.Kinds) bool {
		id, _ := c.Session()
		return yield(id, path, bits.OnesCount8(uint8(kinds)))
	})
}

// recordAnswer counts a request that is being answered without a txn. To find that a znode is missing is a read like any other.
func (r *reader) recordAnswer(q *request, code proto.Code) {
	c := q.client
	switch {
	case code != proto.OK && (code != proto.NoNode || q.Op.IsWrite()):
		r.load[load.Refusal].Add(q.received, c.session, q.xid, q.loadPath(), 1, int64(q.size))
	case q.Op == proto.OpPing, q.Op == proto.OpAuth, q.Op == proto.OpSASL, q.Op == proto.OpCloseSession:
	case q.large != nil:
		r.load[load.Read].Add(q.received, c.session, q.xid, q.loadPath(), q.large.parts, 0)
	case len(q.Ops) > 0:
		share := q.replyLength() / int64(len(q.Ops))
		for i := range q.Ops {
			r.load[load.Read].Add(q.received, c.session, q.xid+int64(i)<<20, q.Ops[i].Path, 1, share)
		}
	default:
		r.load[load.Read].Add(q.received, c.session, q.xid, q.Path, 1, q.replyLength())
	}
}

// loadPath returns the one path for which a whole request counts.
func (q *request) loadPath() string {
	switch {
	case q.large != nil:
		return load.Parent(cmp.Or(q.large.prefix, "/"))
	case len(q.Ops) > 0:
		return q.Ops[0].Path
	}
	return q.Path
}

// recordTxn counts a txn that has been applied. q is its request if that came through this server, and otherwise nil.
func (f *Frontend) recordTxn(x *txn.Txn, q *request) {
	now, serial := f.clock.Elapsed, int64(x.Zxid)
	switch failed := x.Failure() != proto.OK; {
	case f.view.Mode() == view.NotServing && !f.holding: // It is catching up with txns that may be old.
	case x.Type == txn.CloseSession, x.IsMove():
	case failed && q == nil:
		f.load[load.ForeignRefusal].Add(now, x.Session, serial, "", 1, 0)
	case failed:
		f.load[load.Refusal].Add(now, x.Session, serial, refusedPath(q, x), 1, int64(q.size))
	case x.Type == txn.CreateSession:
		f.load[load.GlobalSession].Add(now, x.Session, serial, "", 1, 0)
	case x.Type != txn.Multi:
		f.load[load.Write].Add(now, x.Session, serial, x.Path, 1, int64(len(x.Path)+len(x.Data)))
	default:
		for i := range x.Parts {
			// A check counts only if it is all that the txn has, as when one of Keeper's writes changes nothing.
			if part := &x.Parts[i]; part.Type != txn.Check || len(x.Parts) == 1 {
				f.load[load.Write].Add(now, x.Session, serial+int64(i)<<20, part.Path, 1, int64(len(part.Path)+len(part.Data)))
			}
		}
	}
}

// refusedPath returns the path of a refused write, or that of the part for which a multi was refused.
func refusedPath(q *request, x *txn.Txn) string {
	for i := range min(len(x.Parts), len(q.Ops)) {
		if x.Parts[i].Err != proto.OK {
			return q.Ops[i].Path
		}
	}
	return q.loadPath()
}
