package replica

import (
	"fmt"
	"slices"

	"github.com/zabkeeper/zabkeeper/jute/txn"
	"github.com/zabkeeper/zabkeeper/server/internal/view"
	"github.com/zabkeeper/zabkeeper/server/replicated"
	"github.com/zabkeeper/zabkeeper/zab"
)

// txnsPerHold bounds how long applying keeps readers out.
const txnsPerHold = 64

func (r *Replica) apply(txns []zab.Txn) {
	for some := range slices.Chunk(txns, txnsPerHold) {
		decoded := r.decoded[:len(some)]
		for i, t := range some {
			if err := replicated.DecodeTxn(t, &decoded[i]); err != nil {
				panic(err) // It was encoded here, or decoded once before it was logged.
			}
		}
		r.view.Tree().Prefetch(decoded)
		r.view.Lock()
		for i := range decoded {
			r.applyOne(&decoded[i])
		}
		r.view.Unlock()
		clear(decoded) // Otherwise large txns would stay in memory.
	}
}

func (r *Replica) applyOne(x *txn.Txn) {
	state := r.view.State()
	state.Outcome().Spill, r.applying = r.spill, x
	if r.frontend.IsHolding() {
		r.frontend.Applying(x)
	}
	state.ApplyDecoded(x)
	if len(r.freezings) > 0 {
		r.freezeIfDue()
	}
	if state.Diverged() && r.orderer == nil && (r.view.Mode() != view.NotServing || r.frontend.IsHolding()) {
		// The connections are closed under the same hold of the lock, so that no reply and no event
		// comes from the wrong tree.
		r.view.StopServing()
		r.frontend.CloseAll()
		r.node.Diverged()
	}
	r.meter.applied(x, r.orderer != nil || r.view.Mode() != view.NotServing)
	r.frontend.Applied(x, state.Outcome())
	switch {
	case x.Type == txn.CloseSession:
		r.sessions.Closed(x.Session)
	case x.IsMove():
		r.sessions.MoveApplied(x.Session, x.Zxid)
	}
}

func (r *Replica) replace(state zab.State) {
	r.frontend.LetGo() // Read-only clients may be connected.
	r.view.Lock()
	defer r.view.Unlock()
	r.view.Replace(state.(*replicated.State))
}

// newTxnInspector returns a function for zab.Options.Inspect. A txn that a follower could not apply must be
// refused before it is logged, or the follower could not start again.
func newTxnInspector(maxBytes int) func(zab.Txn) (zab.TxnInfo, error) {
	var x txn.Txn // Its memory is used again for each.
	return func(t zab.Txn) (info zab.TxnInfo, err error) {
		switch err := x.Decode(t.Bytes); {
		case err != nil:
			return info, fmt.Errorf("txn %v: %w", t.Zxid, err)
		case x.Zxid != t.Zxid:
			return info, fmt.Errorf("txn %v comes as %v", x.Zxid, t.Zxid)
		case len(t.Bytes) > maxBytes:
			return info, fmt.Errorf("txn %v has %d bytes, which is more than jute.maxbuffer allows here", t.Zxid, len(t.Bytes))
		case x.Type == txn.Reconfig:
			info.Membership = x.Data
		}
		info.Writes = x.Type != txn.CreateSession && x.Type != txn.CloseSession && x.Type != txn.Error
		return info, nil
	}
}
