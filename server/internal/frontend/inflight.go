package frontend

import (
	"cmp"
	"slices"

	"github.com/zabkeeper/zabkeeper/jute/txn"
)

// inFlight holds the requests that have gone to the leader and wait for its answer, each kind in the
// order in which they went. While connections are held, it also has those that are yet to go.
type inFlight struct {
	writes        fifo // These include the handshakes of new sessions.
	syncs         fifo // These include handshakes whose password is judged after a sync.
	revalidations fifo
	handshakes    fifo // These wait for the end of a hold.
	turns         uint64
}

func (in *inFlight) add(to *fifo, q *request) {
	in.turns++
	q.turn = in.turns
	to.push(q)
}

// isAnswer reports whether a txn answers the oldest write, and not another server's.
//
// The leader orders one server's writes as they were sent, so only the oldest can match. A client that
// reconnects may use a cxid again, so a txn that was proposed before the request was sent cannot.
func (in *inFlight) isAnswer(x *txn.Txn) bool {
	if in.writes.len() == 0 {
		return false
	}
	q := in.writes.peek()
	return x.Session == q.client.session && x.Cxid == q.cxid() && x.Zxid > q.after && x.Type.Answers(q.Op)
}

// takeAll removes all requests, and returns them in the order in which they were added.
func (in *inFlight) takeAll() (all []*request) {
	for _, kind := range []*fifo{&in.writes, &in.syncs, &in.revalidations, &in.handshakes} {
		all = slices.AppendSeq(all, kind.all)
	}
	slices.SortFunc(all, func(a, b *request) int { return cmp.Compare(a.turn, b.turn) })
	*in = inFlight{}
	return all
}

// A fifo is a queue of requests that reuses its memory.
type fifo struct {
	items []*request
	head  int
}

func (f *fifo) len() int { return len(f.items) - f.head }

func (f *fifo) all(yield func(*request) bool) { slices.Values(f.items[f.head:])(yield) }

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
