package replica

import (
	"maps"
	"slices"

	"github.com/zabkeeper/zabkeeper/jute/txn"
	"github.com/zabkeeper/zabkeeper/server/replicated"
	"github.com/zabkeeper/zabkeeper/zab"
)

// This file answers what zab asks in order to keep different histories apart.

func (m *machine) Digest() (uint64, bool) { return m.state.Tree().Digest(), m.options.Digests }

func (m *machine) Diverged() bool { return m.diverged || m.state.Diverged() && m.leader == nil }

func (m *machine) Unwritten(pending []zab.Txn) bool {
	return m.state.Tree().Unwritten() && !slices.ContainsFunc(pending, func(t zab.Txn) bool {
		x := &m.inspected
		return x.Decode(t.Bytes) != nil || x.Type != txn.CreateSession && x.Type != txn.CloseSession && x.Type != txn.Error
	})
}

func (m *machine) Resembles(other zab.State) bool {
	return m.state.Tree().Resembles(other.(*replicated.State).Tree())
}

// stopServing follows a digest mismatch on a learner, under the same hold of the
// tree's lock, so that no reply and no event comes from the wrong tree. The Node
// finds out before the batch ends.
func (r *Replica) stopServing() {
	r.diverged, r.mode = true, notServing
	for _, id := range slices.Sorted(maps.Keys(r.clients)) {
		r.close(r.clients[id])
	}
}
