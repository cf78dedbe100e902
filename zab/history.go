package zab

import (
	"fmt"
	"sort"

	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// history is the end of the log: the txns that wait for their commit.
type history struct {
	base proto.Zxid // comes just before txns[0]
	txns []Txn
}

func (h *history) last() proto.Zxid {
	if len(h.txns) == 0 {
		return h.base
	}
	return h.txns[len(h.txns)-1].Zxid
}

func (h *history) append(t Txn) {
	if !t.Zxid.Follows(h.last()) {
		panic(fmt.Sprintf("append of %v after %v", t.Zxid, h.last()))
	}
	h.txns = append(h.txns, t)
}

// commit hands the pending txns up to zxid to apply, if there are any.
func (h *history) commit(zxid proto.Zxid, apply func([]Txn)) {
	n := sort.Search(len(h.txns), func(i int) bool { return h.txns[i].Zxid > zxid })
	if n == 0 {
		return
	}
	done := h.txns[:n]
	h.base, h.txns = done[n-1].Zxid, h.txns[n:]
	apply(done)
	clear(done)
}
