package frontend

import (
	"math"
	"time"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/internal/metrics"
)

// A request is one frame, from when it is decoded until it is answered.
type request struct {
	proto.Request
	xid         int64
	size        int
	client      *Client
	ids         []proto.ID // The connection's identities when it was read.
	received    time.Duration
	tally       *metrics.Tally        // That of the goroutine which will answer it.
	connect     *proto.ConnectRequest // Nil unless it is the handshake.
	precomputed *precomputedReply
	large       *largeRead  // Nil unless it is a large multiRead, which then has no Ops.
	caughtUp    chan<- bool // Nil unless it is from CatchUp, and so has no client.

	body           []byte     // The encoded write or sync, for forwarding.
	after          proto.Zxid // Its txn has a later zxid than this.
	turn           uint64     // Its place among all that are in flight.
	removals       int32      // See weighRemovals.
	upgrades       bool       // Its local session is to be made global first.
	tooLate        bool       // It came after its connection was dismissed.
	isRead         bool       // It counts in queuedReads.
	synced         bool       // The leader has answered its sync.
	localEphemeral bool       // It creates an ephemeral, and its session is local.
	keeper         bool       // It was read on a Keeper connection.
	postponed      bool       // Its reply is measured only as it is written.
	next           *request
}

// A precomputedReply was settled when its request was read, and only waits its turn.
type precomputedReply struct {
	zxid  proto.Zxid
	code  proto.Code
	close bool
	token []byte // Only in a reply to SASL.
}

// unsent, as the after of a write, keeps any txn from being taken for its answer.
const unsent proto.Zxid = math.MaxInt64

// lastApplied, as the zxid of a precomputedReply, is filled in when its turn comes.
const lastApplied proto.Zxid = -2

type requestList struct{ first, last *request }

func (l *requestList) push(q *request) {
	if l.first == nil {
		l.first = q
	} else {
		l.last.next = q
	}
	l.last = q
}

func (l *requestList) pop() *request {
	q := l.first
	l.first, q.next = q.next, nil
	if l.first == nil {
		l.last = nil
	}
	return q
}

// A Batch is the requests of one connection that go to the replica's goroutine.
type Batch struct {
	requests     requestList
	count, bytes int
}

func (b *Batch) add(q *request) {
	b.requests.push(q)
	b.count++
	b.bytes += q.size
}

// IsLoneRequest reports whether the Batch has one request, which is not a handshake.
func (b Batch) IsLoneRequest() bool { return b.count == 1 && b.requests.first.connect == nil }

func (q *request) isPing() bool { return q.Op == proto.OpPing && q.precomputed == nil && !q.tooLate }

// awaitsSession reports whether q is a handshake that has no session yet, and so is in no client's queue.
func (q *request) awaitsSession() bool { return q.connect != nil && !q.client.bound.Load() }

// isLocal reports whether this server can answer without the leader.
func (q *request) isLocal() bool {
	if q.Op == proto.OpSync && q.precomputed == nil {
		return q.synced || q.Malformed
	}
	return q.precomputed != nil || q.connect == nil && !q.Op.IsWrite()
}
