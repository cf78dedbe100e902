package zab

import (
	"sort"

	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// This file is what a History remembers of the txns that have left memory: their zxids, and about how
// large they are.
//
// The log files alone cannot say whether they are the whole history. The first txn of an epoch may follow any
// other, so nothing shows that the end of an epoch is missing, or that a log from before a SNAP ends in txns which
// were never committed (ZOOKEEPER-2846). A learner therefore gets from them only txns that have been in this
// History, and each zxid is checked against it.

// A span grows to the size of the txns that the History keeps, or to minSpanBytes on a standalone server, which keeps none.
const maxSpans, minSpanBytes = 4096, 16 << 10

// A span is a run of txns with consecutive zxids.
type span struct {
	first, last proto.Zxid
	bytes       int64
}

func (s span) countAfter(zxid proto.Zxid) int64 { return int64(s.last - max(zxid, s.first-1)) }

// remember records the txn that follows base, and is about to leave memory.
func (h *History) remember(t Txn) {
	if i := len(h.spans) - 1; i >= 0 && t.Zxid == h.base+1 && h.spans[i].bytes < int64(max(h.keepBytes, minSpanBytes)) {
		h.spans[i].last = t.Zxid
		h.spans[i].bytes += int64(len(t.Bytes))
		return
	}
	if len(h.spans) == maxSpans {
		h.origin, h.spans = h.spans[0].last, h.spans[1:]
	}
	h.spans = append(h.spans, span{t.Zxid, t.Zxid, int64(len(t.Bytes))})
}

// spanAfter returns the position of the first span that has a txn after zxid.
func (h *History) spanAfter(zxid proto.Zxid) int {
	return sort.Search(len(h.spans), func(i int) bool { return h.spans[i].last > zxid })
}

// lastUpTo returns the highest zxid of the history that is at most zxid, which must be from origin to before base.
func (h *History) lastUpTo(zxid proto.Zxid) proto.Zxid {
	switch i := h.spanAfter(zxid); {
	case h.spans[i].first <= zxid:
		return zxid
	case i > 0:
		return h.spans[i-1].last
	}
	return h.origin
}

// isNext reports whether next is the first txn after zxid.
func (h *History) isNext(zxid, next proto.Zxid) bool {
	if zxid >= h.base {
		i := h.indexAfter(zxid)
		return i < len(h.txns) && h.txns[i].Zxid == next
	}
	return zxid >= h.origin && next == max(zxid+1, h.spans[h.spanAfter(zxid)].first)
}

// appliedAfter measures the applied txns after zxid. The bytes are an estimate. Of the txns before origin it only
// counts those of that epoch.
func (h *History) appliedAfter(zxid proto.Zxid) Size {
	size := Size{Count: int64(max(h.applied-h.indexAfter(zxid), 0))}
	if size.Count > 0 {
		size.Bytes = int64(h.appliedBytes)*size.Count/int64(h.applied) - txnOverhead*size.Count
	}
	for _, s := range h.spans[h.spanAfter(zxid):] {
		size.Count += s.countAfter(zxid)
		size.Bytes += s.bytes * s.countAfter(zxid) / s.countAfter(0)
	}
	if zxid < h.origin {
		size.Count += int64(h.origin - max(zxid, proto.NewZxid(h.origin.Epoch(), 0)))
	}
	return size
}
