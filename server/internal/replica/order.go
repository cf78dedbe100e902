package replica

import (
	"slices"

	"github.com/zabkeeper/zabkeeper/datatree"
	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
	"github.com/zabkeeper/zabkeeper/zab"
)

// This file keeps a connection's requests in order. Writes go to the leader as
// they arrive. A read behind one waits in the client's queue, and runs right
// after that write is applied: before any later txn, so it sees the session's
// earlier writes and none of its later ones.

// txnsPerHold bounds how long applying keeps readers out.
const txnsPerHold = 64

// Submit takes requests that their connection could not answer itself.
func (r *Replica) Submit(b Batch) {
	for b.requests.first != nil {
		switch q := b.requests.pop(); {
		case q.connect != nil:
			r.connect(q)
		case r.clients[q.client.session] != q.client:
			r.drop(q)
		default:
			r.submit(q)
		}
	}
}

func (r *Replica) submit(q *request) {
	c := q.client
	if !q.isLocal() {
		q.precomputed = r.settleHere(q)
	}
	if q.precomputed != nil && q.precomputed.code != proto.OK && q.Op.IsWrite() {
		r.auditWrite(q, nil)
	}
	r.enqueue(q)
	switch {
	case c.moved.Load() && !q.Op.IsWrite():
		r.close(c)
	case q.isLocal():
		r.runQueue(c)
	case q.Op == proto.OpSync:
		r.syncs.push(q)
		r.node.Sync(q.forwarded())
	default:
		r.upgradeIfNeeded(q)
		r.propose(q)
	}
}

// settleHere returns the reply to a write or sync that must not reach the leader.
func (r *Replica) settleHere(q *request) *precomputedReply {
	switch {
	case q.Op == proto.OpCloseSession && r.sessions.closeLocal(q.client.session):
		return &precomputedReply{zxid: lastApplied, close: true}
	case r.mode == readOnly:
		return &precomputedReply{zxid: lastApplied, code: proto.NotReadOnly}
	case r.leader != nil:
	// Either of these would make an Apache leader log a txn that harms everyone.
	case q.Malformed:
		return &precomputedReply{zxid: lastApplied, code: proto.MarshallingError}
	case q.Op == proto.OpCreateTTL && q.Mode.IsValid() && !q.Mode.IsTTL() && q.TTL < 0:
		return &precomputedReply{zxid: lastApplied, code: proto.BadArguments}
	}
	return nil
}

func (q *request) forwarded() peer.Forwarded {
	return peer.Forwarded{Session: q.client.session, Cxid: q.xid, Op: q.Op, Body: q.body, IDs: q.ids}
}

func (r *Replica) enqueue(q *request) {
	if q.client.queue.first == nil {
		r.waiting++
	}
	q.client.queue.push(q)
}

func (r *Replica) dequeue(c *Client) *request {
	q := c.queue.pop()
	if c.queue.first == nil {
		r.waiting--
	}
	return q
}

func (r *Replica) propose(q *request) {
	q.after = r.node.LastProposed()
	r.writes.push(q)
	switch {
	case q.connect != nil:
		r.createSession(q.client.session, q.client.timeout)
	case r.leader != nil:
		r.leader.write(self, q.client.session, q.xid, &q.Request, q.ids)
	default:
		r.node.Forward(q.forwarded())
	}
}

// isAnsweredBy matches a write with its txn. A client that reconnects may use
// an xid again, so what was proposed before the request does not count.
func (q *request) isAnsweredBy(x *txn.Txn) bool {
	return x.Session == q.client.session && x.Cxid == q.xid && x.Zxid > q.after && (x.Type == txn.TypeOf(q.Op) || x.Type == txn.Error)
}

func (r *Replica) drop(q *request) {
	r.stats.StaleRequests.Add(1)
	r.release(q)
}

// release follows the queueing of q's reply, if it gets one. Only then may its
// connection see that nothing is pending, and answer the next read itself.
func (r *Replica) release(q *request) {
	r.outstanding.Add(-1)
	r.outstandingBytes.Add(-int64(q.size))
	if q.isRead {
		q.client.queuedReads.Add(-1)
	}
	q.client.pending.Add(-1)
	r.wake(q.client)
}

func (r *Replica) applyAll(txns []zab.Txn) {
	for batch := range slices.Chunk(txns, txnsPerHold) {
		r.mu.Lock()
		for _, t := range batch {
			r.apply(t)
		}
		r.mu.Unlock()
	}
}

// apply queues a txn's events under the same hold of the lock that makes it
// visible, so that no reply can show a change before its event.
func (r *Replica) apply(t zab.Txn) {
	r.state.Outcome().Spill = r.spill
	if err := r.state.Apply(t); err != nil {
		panic(err) // It was inspected or encoded here before it was logged.
	}
	if r.state.Diverged() && r.leader == nil && r.mode != notServing {
		r.stopServing()
	}
	x := r.state.LastTxn()
	r.measureApplied(x)
	r.announce(r.state.Outcome().Events)
	if r.writes.len() > 0 && r.writes.peek().isAnsweredBy(x) {
		r.auditWrite(r.writes.peek(), x)
		r.committed(r.writes.pop())
	}
	if x.Type == txn.CloseSession {
		r.sessionClosed(x.Session)
	}
}

// announce takes events of the txn that is being applied.
func (r *Replica) announce(events []datatree.Event) {
	for i := range events {
		r.notify(r.state.LastTxn().Zxid, &events[i])
	}
	if r.state.LastTxn().Type == txn.CloseSession {
		r.auditClose(events)
	}
}

// committed answers a write, and the reads that waited for it.
func (r *Replica) committed(q *request) {
	c, x := q.client, r.state.LastTxn()
	switch {
	case c.queue.first != q:
		r.stats.StaleReplies.Add(1)
		return // The connection is gone.
	case x.Failure() == proto.SessionMoved, q.connect != nil && x.Type == txn.Error:
		r.close(c) // Clients know no answer to these; they reconnect.
		return
	case q.connect != nil:
		r.accept(q)
	default:
		r.answerWrite(q)
	}
	r.release(r.dequeue(c))
	r.runQueue(c)
}

// runQueue answers the requests that wait for nothing any more.
func (r *Replica) runQueue(c *Client) {
	for c.queue.first != nil && c.queue.first.isLocal() {
		q := r.dequeue(c)
		r.prepareTally(q)
		r.answer(q)
		r.release(q)
	}
}
