package frontend

import (
	"slices"

	"github.com/zabkeeper/zabkeeper/datatree"
	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
	"github.com/zabkeeper/zabkeeper/server/internal/view"
)

// This file keeps a connection's requests in order.
//
// Writes go to the leader as they arrive, so that they are pipelined. A read behind a write waits in the
// client's queue, and runs right after that write is applied and before any later txn. So it sees the
// session's earlier writes, and none of its later ones.

// Submit takes requests that their connection could not answer itself.
func (f *Frontend) Submit(b Batch) {
	for b.requests.first != nil {
		switch q := b.requests.pop(); {
		case q.connect != nil:
			f.connect(q)
		case !f.isConnected(q.client): // The connection has been closed meanwhile.
			f.drop(q)
		default:
			f.submit(q)
		}
	}
}

func (f *Frontend) submit(q *request) {
	c := q.client
	switch {
	case c.dismissed:
		q.tooLate = true
		f.enqueue(q)
		return
	case f.holding && q.isPing():
		f.answerNow(q) // See answerPings.
		return
	case !q.isLocal():
		q.precomputed = f.replyWithoutLeader(q)
	}
	if q.precomputed != nil && q.precomputed.code != proto.OK && q.Op.IsWrite() {
		f.auditor.recordWrite(q, nil)
	}
	f.enqueue(q)
	switch {
	case q.isLocal():
		f.runQueue(c)
	case q.Op == proto.OpSync:
		f.sendSync(q)
	default:
		f.upgradeIfNeeded(q)
		f.sendWrite(q)
	}
}

// replyWithoutLeader returns the reply to a write or sync that must not reach the leader, or else nil.
func (f *Frontend) replyWithoutLeader(q *request) *precomputedReply {
	switch {
	case q.Op == proto.OpCloseSession && f.sessions.CloseLocal(q.client.session):
		return &precomputedReply{zxid: lastApplied, close: true}
	case f.view.Mode() == view.ReadOnly:
		return &precomputedReply{zxid: lastApplied, code: proto.NotReadOnly}
	case f.leader.IsHere():
	// The leader may be Apache, whose PrepRequestProcessor would turn either of these into a txn that
	// harms every server.
	case q.Malformed:
		return &precomputedReply{zxid: lastApplied, code: proto.MarshallingError}
	case q.Op == proto.OpCreateTTL && q.Mode.IsValid() && !q.Mode.IsTTL() && q.TTL < 0:
		return &precomputedReply{zxid: lastApplied, code: proto.BadArguments}
	}
	return nil
}

// upgradeIfNeeded makes a local session global before it creates an ephemeral. The client does not see
// that txn, and its write follows without waiting for it.
func (f *Frontend) upgradeIfNeeded(q *request) {
	c := q.client
	if !f.sessions.IsLocal(c.session) {
		return
	}
	ephemeral := func(op proto.Request) bool { return op.Op.IsCreate() && op.Mode.IsEphemeral() }
	switch {
	case !ephemeral(q.Request) && !slices.ContainsFunc(q.Ops, ephemeral):
	case f.options.UpgradeSessions:
		f.sessions.CloseLocal(c.session)
		q.upgrades = true
	default:
		q.localEphemeral = true
	}
}

func (q *request) forwarded() peer.Forwarded {
	return peer.Forwarded{Session: q.client.session, Cxid: q.cxid(), Op: q.Op, Body: q.body, IDs: q.ids}
}

func (f *Frontend) sendSync(q *request) {
	f.inFlight.add(&f.inFlight.syncs, q)
	if !f.holding {
		f.leader.Sync(q.forwarded())
	}
}

func (f *Frontend) sendWrite(q *request) {
	c := q.client
	f.inFlight.add(&f.inFlight.writes, q)
	if f.holding {
		q.after = unsent
		return
	}
	q.after = f.leader.LastProposed()
	// An upgrade may have taken effect under the last leader, without the write that it came before.
	if q.connect != nil || q.upgrades && !f.view.Tree().HasSession(c.session) {
		f.leader.OpenSession(c.session, c.timeout)
	}
	if q.connect == nil {
		f.leader.Write(q.forwarded(), &q.Request)
	}
}

// Applied takes a txn that has just been applied, with what it did. This is where a write is acknowledged.
//
// The view must still be locked. The txn's events are queued first, and under the same hold of the lock that
// makes its change visible. Otherwise a client could read the change, or get the reply to its write, before
// the event of its watch.
func (f *Frontend) Applied(x *txn.Txn, outcome *datatree.Outcome) {
	f.Announce(x, outcome.Events)
	if f.inFlight.isAnswer(x) {
		q := f.inFlight.writes.pop()
		f.auditor.recordWrite(q, x)
		f.recordWriter(q, x.Zxid)
		f.recordTxn(x, q)
		f.acknowledge(q, x, outcome.Stats)
	} else {
		f.recordTxn(x, nil)
	}
	// The new connection of a session that has moved here is bound only after this txn.
	if x.Type == txn.CloseSession || x.IsMove() {
		f.CloseConnection(x.Session)
	}
}

// acknowledge answers a write, and then the reads that waited for it.
func (f *Frontend) acknowledge(q *request, x *txn.Txn, stats []proto.Stat) {
	c := q.client
	switch {
	case c.queue.first != q: // The connection is gone.
		f.stats.StaleReplies.Add(1)
		return
	case x.Failure() == proto.SessionMoved, q.connect != nil && x.Type == txn.Error:
		f.close(c) // Clients know no reply that says this. They reconnect.
		return
	case q.connect != nil:
		f.accept(q)
	default:
		f.prepareTally(q)
		answerWrite(q, x, stats)
	}
	f.release(f.dequeue(c))
	f.runQueue(c)
}

// Synced answers the oldest Leader.Sync.
func (f *Frontend) Synced() {
	if f.settling {
		f.sendAgain()
	} else {
		f.finishSync()
	}
}

func (f *Frontend) finishSync() {
	q := f.inFlight.syncs.pop()
	q.synced = true
	switch {
	case q.caughtUp != nil:
		q.caughtUp <- true
	case q.connect != nil:
		f.resume(q)
	default:
		f.runQueue(q.client)
	}
}

// runQueue answers the requests at the head of a client's queue that wait for nothing any more.
func (f *Frontend) runQueue(c *Client) {
	for c.queue.first != nil && c.queue.first.isLocal() && !c.queue.first.tooLate {
		f.answerNow(f.dequeue(c))
	}
	if c.isDone() {
		f.close(c)
	}
}

func (f *Frontend) answerNow(q *request) {
	f.prepareTally(q)
	f.answer(q)
	f.release(q)
}

func (f *Frontend) enqueue(q *request) {
	if q.client.queue.first == nil {
		f.waiting++
	}
	q.client.queue.push(q)
}

func (f *Frontend) dequeue(c *Client) *request {
	q := c.queue.pop()
	if c.queue.first == nil {
		f.waiting--
		c.waited = f.clock.Elapsed
	}
	return q
}

// drop gives up a request of a connection that has been closed.
func (f *Frontend) drop(q *request) {
	f.stats.StaleRequests.Add(1)
	f.release(q)
}

// release ends a request. Its reply, if it gets one, must be queued already. Once the connection sees that
// nothing is pending it answers the next read itself, and that reply must not overtake this one.
func (f *Frontend) release(q *request) {
	f.outstanding.Add(-1)
	f.outstandingBytes.Add(-int64(q.size))
	if q.isRead {
		q.client.queuedReads.Add(-1)
	} else if q.removals > 0 {
		q.client.pendingRemovals.Add(-int64(q.removals))
		f.allRemovals.Add(-int64(q.removals))
	}
	q.client.pending.Add(-1)
	f.wake(q.client)
}
