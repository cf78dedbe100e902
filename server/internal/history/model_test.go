package history

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zabkeeper/zabkeeper/datatree"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
	"github.com/zabkeeper/zabkeeper/server/control"
)

// This file compares searches and exports with a slow twin, which copies the whole tree after each txn.

var modelPaths = []string{"/a", "/a/b", "/a/b/c", "/a/d", "/a/e", "/ab"}

type modelZnode struct {
	data, owner   string
	aclEntries    int
	open          bool
	aversion, seq int32
}

type modelTree map[string]modelZnode

func (w *world) copyTree() modelTree {
	tree := modelTree{}
	for _, p := range modelPaths {
		if n, exists := w.tree.Get(p); exists {
			s := n.Stat()
			tree[p] = modelZnode{string(n.Data()), s.EphemeralOwner.String(), len(n.ACL()),
				testCaller{id: other}.Allows(n.ACL(), proto.PermRead), s.Aversion, (s.Cversion + s.NumChildren) / 2}
		}
	}
	return tree
}

// randomOp returns a write that the tree would take, or else a multi that has failed.
func (w *world) randomOp(r *rand.Rand, tree modelTree) txn.Op {
	p, data, acl := modelPaths[r.IntN(len(modelPaths))], fmt.Sprint(w.last+1), [][]byte{open, open, open, open, readable, alices}[r.IntN(6)]
	n, exists := w.tree.Get(p)
	parent, hasParent := w.tree.Get(path.Dir(p))
	switch choice := r.IntN(10); {
	case choice == 0:
		return txn.Op{Type: txn.CloseSession} // It lists no ephemerals.
	case !exists && hasParent && parent.Stat().EphemeralOwner == 0:
		op := create(p, data, acl)
		op.Ephemeral, op.Version = strings.Count(p, "/") > 1 && r.IntN(3) == 0, tree[path.Dir(p)].seq+1
		return op
	case exists && choice < 4:
		return set(p, data)
	case exists && choice < 5:
		return txn.Op{Type: txn.Multi, Parts: []txn.Op{{Type: txn.Check, Path: p}, set(p, data)}}
	case exists && choice < 7:
		return setACL(p, acl, tree[p].aversion+1)
	case exists && n.Stat().NumChildren == 0:
		return remove(p)
	}
	return txn.Op{Type: txn.Multi, Parts: []txn.Op{set(p, data), {Type: txn.Error, Err: proto.NoNode}}}
}

// randomHistory returns the tree after each txn, by zxid.
func (w *world) randomHistory(r *rand.Rand) []modelTree {
	trees, lastSnapshot := []modelTree{w.copyTree()}, 0
	sessions := []proto.SessionID{1, 2, 3}
	for z := 1; z <= 150; z++ {
		i, op := r.IntN(len(sessions)), w.randomOp(r, trees[z-1])
		w.tree.Apply(w.log(sessions[i], op), new(datatree.Outcome))
		if op.Type == txn.CloseSession {
			sessions[i] += 3
		}
		if trees = append(trees, w.copyTree()); r.IntN(25) == 0 {
			name := max(lastSnapshot+1, z-r.IntN(2)*r.IntN(15))
			w.snapshot(proto.Zxid(name))
			lastSnapshot = name
		}
	}
	return trees
}

// modelChanges returns the changes that a caller may see, sorted.
func modelChanges(trees []modelTree, top string, recursive, readsAll bool) (changes []string) {
	openSince := func(p string, z int) bool {
		return readsAll || !slices.ContainsFunc(trees[z:], func(t modelTree) bool { n, exists := t[p]; return exists && !n.open })
	}
	for z := 1; z < len(trees); z++ {
		for _, p := range modelPaths {
			before, after := trees[z-1][p], trees[z][p]
			before.seq, after.seq = 0, 0
			shown := before != after && (p == top || recursive && within(p, top)) && openSince(p, z-1)
			for above := p; shown && above != top; {
				above = path.Dir(above)
				shown = openSince(above, z)
			}
			if shown {
				changes = append(changes, fmt.Sprintf("%03d %s %s>%s", z, p, before.data, after.data))
			}
		}
	}
	slices.Sort(changes)
	return changes
}

func foundChanges(h control.ZnodeHistory) (changes []string) {
	for _, c := range h.Changes {
		one, _, _ := strings.Cut(brief(control.ZnodeHistory{Changes: []control.Change{c}}), ",")
		changes = append(changes, fmt.Sprintf("%03d %s", c.Time.Unix(), one))
	}
	slices.Sort(changes)
	return changes
}

func TestSearchesAndExportsAgreeWithCopiesOfTheTree(t *testing.T) {
	t.Parallel()
	for seed := range uint64(25) {
		w, r := newWorld(t), rand.New(rand.NewPCG(seed, 0))
		trees := w.randomHistory(r)
		for _, q := range []control.HistoryQuery{{Path: "/a", Recursive: true}, {Path: "/", Recursive: true}, {Path: "/a/b"}, {Path: "/a/d"}} {
			for _, id := range []proto.ID{super, other} {
				q.Limit = control.MaxChanges
				all, want := w.search(id, q), modelChanges(trees, q.Path, q.Recursive, id == super)
				if got := foundChanges(all); !slices.Equal(got, want) || all.Reach != control.ReachBeginning {
					t.Fatalf("seed %d, %+v for %v, reach %s:\n got %q\nwant %q", seed, q, id, all.Reach, got, want)
				}
				q.Limit = 1 + r.IntN(20)
				some, first := w.search(id, q), control.ZnodeHistory{Changes: all.Changes[:min(q.Limit, len(want))]}
				if !slices.Equal(foundChanges(some), foundChanges(first)) || len(want) != q.Limit && some.More != (len(want) > q.Limit) {
					t.Fatalf("seed %d, %+v for %v: %s, of %s", seed, q, id, brief(some), brief(all))
				}
			}
		}
		for range 10 {
			z := 1 + r.IntN(len(trees)-1)
			w.wantExport(control.Point{Zxid: proto.Zxid(z).String()}, trees[z])
			w.wantExport(control.Point{Time: time.UnixMilli(int64(z)*1000 + 500)}, trees[z])
		}
	}
}

func (w *world) wantExport(asOf control.Point, tree modelTree) {
	got, want := map[string]string{}, map[string]string{}
	for p, n := range tree {
		if within(p, "/a") {
			want[p] = fmt.Sprint(n.data, n.owner != "0x0", n.aclEntries, n.seq)
		}
	}
	_, err := w.files().Export(control.ExportQuery{Path: "/a", AsOf: asOf}, w.last, func(n *control.PastZnode) error {
		got[n.Path] += fmt.Sprint(string(n.Data), n.EphemeralOwner != "", len(n.ACL), n.Sequence)
		return nil
	})
	if !maps.Equal(got, want) || (err != nil) != (len(want) == 0) {
		w.t.Fatalf("as of %v: %v\n got %v\nwant %v", asOf, err, got, want)
	}
}
