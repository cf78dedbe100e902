package sim

import (
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
)

// This file has the part of the ledger that traces each committed txn back to its request, whether or
// not the client ever gets a reply. It checks that a write takes effect at most once, in its order, and
// not after its client has been given cause to think that it never will. It also checks the lease.

// A requestName is all that a txn says of its request. It is not unique, since cxids start again on
// each connection.
type requestName struct {
	session proto.SessionID
	cxid    int32
}

// namesakes are the writes with one requestName.
type namesakes struct {
	writes []*call
	txns   int
}

// An effect is what the ledger knows of a write's txn.
type effect struct {
	conn     *clientConn
	previous *call // The write before it on its connection.

	txn        proto.Zxid
	mayHaveTxn bool   // A txn has fitted both this write and another. Refusals name no path or data.
	ruledOut   string // Why it must not take effect any more, or "".
}

func (l *ledger) requested(c *client, k *call) {
	k.conn, k.previous = c.conn, c.conn.lastWrite
	c.conn.lastWrite = k
	name := requestName{c.session, k.xid}
	if l.requests[name] == nil {
		l.requests[name] = &namesakes{}
	}
	l.requests[name].writes = append(l.requests[name].writes, k)
}

// resumed takes the news that a client's session has been resumed. Its reads now tell it which of its
// lost writes have happened, so no other may follow. A local session's server resumes it without waiting
// for them, and a closeSession is never refused. Both are as in Apache.
func (l *ledger) resumed(c *client) {
	if !l.model.global[c.session] {
		return
	}
	for _, k := range c.lostWrites {
		if k.op != proto.OpCloseSession {
			c.mustSee, k.ruledOut = max(c.mustSee, k.txn), "its session has been resumed without it"
		}
	}
	c.lostWrites = nil
}

// dismissed takes the news that a server which is leaving has closed a client's connection in good order.
func (l *ledger) dismissed(c *client) {
	for _, k := range c.sent {
		if k.txn != 0 {
			c.world.failf("%v is dismissed without the reply to write %d, which is %v", c, k.xid, k.txn)
		}
		if k.op.IsWrite() {
			k.ruledOut = "its connection was dismissed without a reply"
			c.world.reach("write too late for a leaving server")
		}
	}
}

// checkOrigin takes a txn that is being committed, before the model has it.
func (l *ledger) checkOrigin(w *world, x *txn.Txn) {
	ended := l.model.closed[x.Session]
	switch failure := x.Failure(); {
	case x.Type == txn.CreateSession && l.model.global[x.Session]:
		w.failf("%v opens session %v a second time", x.Zxid, x.Session)
	case x.Type == txn.CloseSession && x.Cxid == 0:
		w.checkLease(x.Session)
	case failure == proto.SessionExpired && !ended:
		w.failf("%v refuses a write of session %v, which has not ended", x.Zxid, x.Session)
	case x.Cxid <= 0 || failure == proto.SessionMoved:
		// The first is no client's write. The second changes nothing, and no client is given it as a result.
	case ended && (failure == proto.SessionExpired || w.localSessions):
		// With local sessions a leader takes any session that it does not know for one, as Apache does.
	default:
		if k := l.originOf(w, x); k != nil {
			k.txn = x.Zxid
			l.checkOrder(w, k, x)
			if k.isKeepers() {
				l.checkKeepersTxn(w, k, x)
			}
		}
	}
}

// originOf returns the write that a txn comes from, or nil if that may be any of several.
func (l *ledger) originOf(w *world, x *txn.Txn) *call {
	n := l.requests[requestName{x.Session, x.Cxid}]
	if n == nil {
		w.failf("%v is write %d of session %v, which nobody has sent", x.Zxid, x.Cxid, x.Session)
	}
	var candidates []*call
	objection := "it has taken effect already"
	for _, k := range n.writes {
		switch {
		case k.txn != 0 || !k.fits(x):
		case k.ruledOut != "":
			objection = k.ruledOut
		default:
			k.mayHaveTxn = true
			candidates = append(candidates, k)
		}
	}
	n.txns++
	if len(candidates) == 0 || n.txns > len(n.writes) {
		w.failf("%v is write %d of session %v, but %s", x.Zxid, x.Cxid, x.Session, objection)
	}
	if len(candidates) > 1 {
		return nil
	}
	return candidates[0]
}

// fits reports whether a txn can be that of this write.
func (k *call) fits(x *txn.Txn) bool {
	switch {
	case x.Type == txn.Error:
		return k.op != proto.OpCloseSession
	case k.isKeepers():
		return k.fitsKeepers(x)
	case x.Type != txn.TypeOf(k.op):
		return false
	case x.Type == txn.Delete:
		return x.Path == k.path
	case x.Type == txn.Multi:
		return x.Failure() != proto.OK || string(x.Parts[0].Data) == k.data
	}
	return x.Type == txn.Reconfig || string(x.Data) == k.data
}

// checkOrder checks that the writes which take effect are a first part of their connection's, and that
// a session's connections do not overtake each other.
func (l *ledger) checkOrder(w *world, k *call, x *txn.Txn) {
	if k.op == proto.OpCloseSession {
		return // It is taken even from a connection whose earlier writes were refused for a move.
	}
	if before := k.previous; before != nil && !before.mayHaveTxn {
		w.failf("%v is write %d of session %v, and write %d has not taken effect", x.Zxid, k.xid, x.Session, before.xid)
	}
	if k.conn.number < l.writesFrom[x.Session] {
		w.failf("%v is write %d of session %v, and a later connection has written since", x.Zxid, k.xid, x.Session)
	}
	l.writesFrom[x.Session] = k.conn.number
}

// checkLease is called when a session's expiry commits, which frees its locks for others. The promise
// takes heartbeats on every member.
func (w *world) checkLease(session proto.SessionID) {
	for _, c := range w.clients {
		switch {
		case c.session != session || !c.pings || w.someWithoutHeartbeats:
		case c.doubts():
			w.reach("expiry after its client's doubt")
		default:
			w.failf("the lease: session %v expires, and %v has heard from %v %v ago, with a timeout of %v",
				session, c, c.conn.process, w.now-c.heard, c.timeout)
		}
	}
}
