package zab

import (
	"hash/crc32"
	"sort"

	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// txnOverhead is roughly the memory that a txn takes beside its bytes.
const txnOverhead = 64

// A History is the end of the log, kept in memory without a gap. It begins with some applied
// txns, from which learners get their DIFFs, and ends with those that wait to be applied.
type History struct {
	base    proto.Zxid // The zxid just before txns[0], or -1 on a damaged server.
	txns    []Txn
	applied int // How many of txns have been applied.

	appliedBytes, keepBytes int
	pendingBytes            int

	// origin is the zxid before the first span, and at first that of the snapshot with which the History began.
	// The spans lead from there to base. See spans.go.
	origin proto.Zxid
	spans  []span

	// These count from the last snapshot.
	txnsApplied, bytesApplied int64
}

// NewHistory returns the History of a snapshot. It keeps about keepBytes of
// applied txns.
func NewHistory(snapshot proto.Zxid, keepBytes int) *History {
	return &History{base: snapshot, origin: snapshot, keepBytes: keepBytes}
}

// Replayed adds a txn from the log, which has been applied during recovery.
func (h *History) Replayed(t Txn) {
	h.append(t)
	h.markApplied(1)
}

// Last returns the end of the History.
func (h *History) Last() proto.Zxid { return h.before(len(h.txns)) }

func (h *History) lastApplied() proto.Zxid { return h.before(h.applied) }

// before returns the zxid that precedes txns[i].
func (h *History) before(i int) proto.Zxid {
	if i == 0 {
		return h.base
	}
	return h.txns[i-1].Zxid
}

// indexAfter returns the position of the first txn after zxid.
func (h *History) indexAfter(zxid proto.Zxid) int {
	return sort.Search(len(h.txns), func(i int) bool { return h.txns[i].Zxid > zxid })
}

// sum returns the checksum of a txn's header, or 0 if the txn is not in memory.
func (h *History) sum(zxid proto.Zxid) uint32 {
	if i := h.indexAfter(zxid); i > 0 && h.txns[i-1].Zxid == zxid {
		return h.txns[i-1].sum()
	}
	return 0
}

// sum tells txns of different histories apart. Their headers are enough for that, since
// they name the session and the millisecond.
func (t Txn) sum() uint32 {
	const headerBytes = 32
	return crc32.ChecksumIEEE(t.Bytes[:min(len(t.Bytes), headerBytes)])
}

func (h *History) append(t Txn) {
	if !t.Zxid.Follows(h.Last()) {
		brokenInvariant(4, "%v is logged after %v", t.Zxid, h.Last())
	}
	if len(h.txns) == cap(h.txns) { // Txns also leave at the front, so append's small steps would copy each five times.
		h.txns = append(make([]Txn, 0, 2*len(h.txns)+16), h.txns...)
	}
	h.txns = append(h.txns, t)
	h.pendingBytes += len(t.Bytes)
}

// pendingThrough returns the txns up to zxid that are not applied.
func (h *History) pendingThrough(zxid proto.Zxid) []Txn {
	return h.txns[h.applied:max(h.indexAfter(zxid), h.applied)]
}

// markApplied counts n more txns as applied, and forgets the oldest beyond keepBytes.
func (h *History) markApplied(n int) {
	for _, t := range h.txns[h.applied:][:n] {
		h.pendingBytes -= len(t.Bytes)
		h.appliedBytes += len(t.Bytes) + txnOverhead
		h.bytesApplied += int64(len(t.Bytes))
	}
	h.applied += n
	h.txnsApplied += int64(n)
	for h.appliedBytes > h.keepBytes {
		h.remember(h.txns[0])
		h.appliedBytes -= len(h.txns[0].Bytes) + txnOverhead
		h.base, h.txns[0] = h.txns[0].Zxid, Txn{}
		h.txns, h.applied = h.txns[1:], h.applied-1
	}
}

// truncate drops the txns after zxid, none of which may be applied.
func (h *History) truncate(zxid proto.Zxid) {
	i := h.indexAfter(zxid)
	if i < h.applied {
		brokenInvariant(12, "the log is cut to %v, but %v is applied", zxid, h.lastApplied())
	}
	for _, t := range h.txns[i:] {
		h.pendingBytes -= len(t.Bytes)
	}
	clear(h.txns[i:])
	h.txns = h.txns[:i]
}
