package zab

import (
	"slices"
	"testing"

	"github.com/zabkeeper/zabkeeper/jute/proto"
)

func TestAHistoryRemembersTheZxidsThatHaveLeftMemory(t *testing.T) {
	zxids := []proto.Zxid{proto.NewZxid(1, 5)} // The snapshot.
	for _, epoch := range []int64{2, 3, 5} {
		for counter := range uint32(40) {
			zxids = append(zxids, proto.NewZxid(epoch, counter+1))
		}
	}
	for _, keepBytes := range []int{0, 100, 1000} {
		h := NewHistory(zxids[0], keepBytes)
		for _, zxid := range zxids[1:] {
			h.Replayed(txnAt(zxid))
		}
		for i, zxid := range zxids {
			if got, want := h.appliedAfter(zxid), int64(len(zxids)-1-i); got != (Size{want, 8 * want}) {
				t.Fatalf("after %v there are %+v, want %d txns", zxid, got, want)
			}
			for j, next := range zxids {
				if h.isNext(zxid, next) != (j == i+1) {
					t.Fatalf("isNext(%v, %v) is wrong", zxid, next)
				}
			}
			if uncommitted := zxid + 1; zxid < h.base && (h.lastUpTo(zxid) != zxid ||
				uncommitted < h.base && !slices.Contains(zxids, uncommitted) && h.lastUpTo(uncommitted) != zxid) {
				t.Fatalf("lastUpTo is wrong at %v", zxid)
			}
		}
	}
}

func TestAHistoryForgetsItsOldestSpans(t *testing.T) {
	h, large := NewHistory(0, 0), make([]byte, minSpanBytes)
	for zxid := range proto.Zxid(maxSpans + 10) {
		h.Replayed(Txn{zxid + 1, large})
	}
	if len(h.spans) != maxSpans || h.origin != 10 || h.isNext(9, 10) || !h.isNext(10, 11) {
		t.Fatalf("there are %d spans after %v", len(h.spans), h.origin)
	}
}
