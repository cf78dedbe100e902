package frontend

import (
	"maps"
	"slices"
	"time"

	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
)

// This file keeps connections through the loss of a leader.
//
// From Hold on, nothing is sent to any leader. Reads are answered from the tree, which has only committed
// txns, and all else waits. Of the writes that were in flight, a first part turns up among the txns with
// which this server catches up, and is answered as ever. Settle then sends a sync. When that is answered,
// the rest can never take effect, and is sent again in its order.

// Hold is called when the leader is lost, and zab.Enter says that what is in flight can be settled later.
func (f *Frontend) Hold() {
	f.holding, f.settling = true, false
	for _, c := range f.clients {
		f.answerPings(c)
	}
}

// IsHolding reports whether connections are being held.
func (f *Frontend) IsHolding() bool { return f.holding }

// IsSettling reports whether the next call of Synced will send requests to the leader again.
func (f *Frontend) IsSettling() bool { return f.settling }

// answerPings lets pings overtake the requests that wait for a leader, or the client would give up its connection.
// Clients know a ping's reply by its xid, and do not count it in their order.
func (f *Frontend) answerPings(c *Client) {
	if c.queue.first == nil {
		return
	}
	var others requestList
	for c.queue.first != nil {
		if q := c.queue.pop(); q.isPing() && others.first != nil {
			f.answerNow(q)
		} else {
			others.push(q)
		}
	}
	c.queue = others
}

// Applying comes before each txn is applied while connections are held.
//
// The answer to a sync is lost with its leader. But a later write that has committed proves all that the answer
// would have. The reads between the two must be answered now, before the tree shows that write.
func (f *Frontend) Applying(x *txn.Txn) {
	if !f.inFlight.isAnswer(x) {
		return
	}
	for f.inFlight.syncs.len() > 0 && f.inFlight.syncs.peek().turn < f.inFlight.writes.peek().turn {
		f.finishSync()
	}
}

// Settle is called when the server serves again. rerouted is that of zab.Enter.
func (f *Frontend) Settle(rerouted bool) {
	for q := range f.inFlight.writes.all {
		// A claim stops a write that is still on its way only if the leader knows its session, and stops no
		// closeSession. A local session must end too, or its client could resume it here, and write what the
		// old write then overwrites.
		c := q.client
		if !rerouted || q.after == unsent || q.Op != proto.OpCloseSession && f.view.Tree().HasSession(c.session) {
			continue
		}
		f.sessions.CloseLocal(c.session)
		if current := f.clients[c.session]; current != nil {
			f.stats.ConnectionsLetGo.Add(1)
			f.close(current)
		}
	}
	var withSecrets, others []peer.Session
	for _, id := range slices.Sorted(maps.Keys(f.clients)) {
		c := f.clients[id]
		switch held := (peer.Session{ID: id, Timeout: int32(c.timeout.Milliseconds())}); {
		case c.pending.Load() == 0 && f.clock.Elapsed > c.lastHeard()+c.timeout:
			f.close(c) // A claim renews a session, so a server that keeps losing its leader would keep this one for ever.
		case f.sessions.IsLocal(id):
		case c.apachePassword:
			others = append(others, held)
		default:
			withSecrets = append(withSecrets, held)
		}
	}
	f.settling = true
	f.leader.Claim(withSecrets, others)
	f.leader.Sync(barrier())
}

// sendAgain ends the hold.
func (f *Frontend) sendAgain() {
	f.holding, f.settling = false, false
	f.stats.ConnectionsHeld.Add(int64(len(f.clients)))
	for _, q := range f.inFlight.takeAll() {
		switch {
		case q.caughtUp != nil:
			f.CatchUp(q.caughtUp)
		case q.awaitsSession() && f.mayBeAbandoned(q):
			f.turnAway(q, "")
		case q.awaitsSession():
			f.admit(q)
		case !f.isConnected(q.client): // Its client may have moved, and seen that this did not happen.
		case q.Op == proto.OpSync:
			f.sendSync(q)
		default:
			f.sendWrite(q)
		}
	}
}

// mayBeAbandoned reports whether a handshake has waited so long that its client may have resumed the session on
// another server. To resume it here would then close the connection that is in use. A client gives each server a
// share of its timeout, and a connection that waits is not read, so its end goes unnoticed.
func (f *Frontend) mayBeAbandoned(q *request) bool {
	const mostServers = 8
	return q.connect.Session != 0 && f.clock.Elapsed-q.received > min(time.Duration(q.connect.Timeout)*time.Millisecond, q.client.timeout)/mostServers
}

// LetGo closes every connection, and gives up what is in flight. Each of those writes may or may not happen,
// and a lost connection tells a client just that. It returns how many sessions have lost their connections.
func (f *Frontend) LetGo() (closed int) {
	closed = len(f.clients)
	f.stats.ConnectionsLetGo.Add(int64(closed))
	f.holding, f.settling = false, false
	f.CloseAll()
	for _, q := range f.inFlight.takeAll() {
		if q.caughtUp != nil {
			q.caughtUp <- false
		} else if q.awaitsSession() {
			f.turnAway(q, "")
		}
	}
	return closed
}
