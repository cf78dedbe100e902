package frontend

import (
	"github.com/zabkeeper/zabkeeper/jute/txn"
)

// inFlight holds the requests that have gone to the leader and wait for its answer, each kind in the
// order in which they went. Every request keeps its encoded body and its identities, so it is all that
// would be needed to send them to another leader.
type inFlight struct {
	writes        fifo // These include the handshakes of new sessions.
	syncs         fifo // These include handshakes whose password is judged after a sync.
	revalidations fifo
}

// takeAnswered returns the write that a txn answers, or nil if it is another server's.
//
// The leader orders one server's writes as they were sent, so only the oldest can match. A client that
// reconnects may use a cxid again, so a txn that was proposed before the request was sent cannot.
func (in *inFlight) takeAnswered(x *txn.Txn) *request {
	if in.writes.len() == 0 {
		return nil
	}
	q := in.writes.peek()
	if x.Session != q.client.session || x.Cxid != q.xid || x.Zxid <= q.after || x.Type != txn.TypeOf(q.Op) && x.Type != txn.Error {
		return nil
	}
	return in.writes.pop()
}

// abandon forgets all requests. It returns the handshakes of resumed sessions, which unlike the others are
// in no client's queue.
func (in *inFlight) abandon() (handshakes []*request) {
	for _, waiting := range []*fifo{&in.revalidations, &in.syncs} {
		for waiting.len() > 0 {
			if q := waiting.pop(); q.connect != nil {
				handshakes = append(handshakes, q)
			}
		}
	}
	*in = inFlight{}
	return handshakes
}

// A fifo is a queue of requests that reuses its memory.
type fifo struct {
	items []*request
	head  int
}

func (f *fifo) len() int { return len(f.items) - f.head }

func (f *fifo) peek() *request { return f.items[f.head] }

func (f *fifo) push(q *request) {
	if f.head > 0 && f.head >= f.len() {
		n := copy(f.items, f.items[f.head:])
		clear(f.items[n:])
		f.items, f.head = f.items[:n], 0
	}
	f.items = append(f.items, q)
}

func (f *fifo) pop() *request {
	q := f.items[f.head]
	f.items[f.head] = nil
	f.head++
	return q
}
