package replica

import (
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab"
)

// This file keeps a connection's requests in order. Writes are proposed as
// they arrive. A read behind one waits in the client's queue, and runs right
// after that write is applied: before any later txn, so it sees the session's
// earlier writes and none of its later ones.

// txnsPerHold bounds how long applying keeps readers out.
const txnsPerHold = 64

// Submit takes requests that their connection could not answer itself.
func (r *Replica) Submit(b Batch) {
	for b.requests.first != nil {
		q := b.requests.pop()
		c := q.client
		switch {
		case q.connect != nil:
			r.connect(q)
		case r.clients[c.session] != c:
			r.drop(q)
		case !q.isLocal():
			r.enqueue(q)
			r.propose(q)
		case c.queue.first != nil:
			r.enqueue(q)
		default:
			r.answer(q)
			r.complete(q)
		}
	}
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
	q.zxid = r.node.NextZxid()
	r.proposed.push(q)
	r.leader.write(q.client.session, q.xid, &q.Request, q.ids)
}

// complete follows the queueing of q's reply. Only then may its connection
// see that nothing is pending, and answer the next read itself.
func (r *Replica) complete(q *request) {
	r.stats.Latency.AddTime(max(r.now.Elapsed-q.received, 0), 1)
	r.release(q)
}

func (r *Replica) drop(q *request) {
	r.stats.StaleRequests.Add(1)
	r.release(q)
}

func (r *Replica) release(q *request) {
	r.stats.Outstanding.Add(-1)
	r.outstandingBytes.Add(-int64(q.size))
	q.client.pending.Add(-1)
	r.wake(q.client)
}

// machine is the Replica as zab sees it.
type machine Replica

func (m *machine) Snapshot() zab.Snapshot { return m.state.Snapshot() }

func (m *machine) Lead() {
	r := (*Replica)(m)
	r.leader = newLeader(r)
	r.resetSessionIDs()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.mode = "standalone"
}

func (m *machine) Apply(txns []zab.Txn) {
	r := (*Replica)(m)
	for len(txns) > 0 {
		n := min(len(txns), txnsPerHold)
		r.mu.Lock()
		for _, t := range txns[:n] {
			r.apply(t)
		}
		r.mu.Unlock()
		txns = txns[n:]
	}
}

// apply queues a txn's events under the same hold of the lock that makes it
// visible, so that no reply can show a change before its event.
func (r *Replica) apply(t zab.Txn) {
	if err := r.state.Apply(t); err != nil {
		panic(err) // It was decoded or encoded here before it was logged.
	}
	x := &r.state.txn
	for _, event := range r.state.outcome.Events {
		r.notify(t.Zxid, event)
	}
	if r.proposed.len() > 0 && r.proposed.peek().zxid == t.Zxid {
		r.committed(r.proposed.pop())
	}
	if x.Type == proto.OpCloseSession {
		r.sessionClosed(x.Session)
	}
}

// committed answers a write, and the reads that waited for it.
func (r *Replica) committed(q *request) {
	c := q.client
	if c.queue.first != q {
		return // The connection is gone.
	}
	r.dequeue(c)
	if q.connect != nil {
		r.accept(q)
	} else {
		r.answerWrite(q)
	}
	r.complete(q)
	for c.queue.first != nil && c.queue.first.isLocal() {
		q = r.dequeue(c)
		r.answer(q)
		r.complete(q)
	}
}
