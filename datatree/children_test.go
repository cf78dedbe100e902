package datatree

import (
	"fmt"
	"io"
	"iter"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/proto"
)

func texts(names iter.Seq[[]byte]) (all []string) {
	for name := range names {
		all = append(all, string(name))
	}
	return all
}

// A twinned holds a parent's children, and a plain map of their names and data to compare them with.
type twinned struct {
	tree   *Tree
	parent znode
	want   map[string]string
}

func newTwinned() *twinned {
	t := newEmpty(Options{})
	t.setRoot(&entry{})
	return &twinned{t, t.root(), map[string]string{}}
}

func (w *twinned) frozen() *twinned {
	return &twinned{w.tree, w.tree.freeze(w.parent), maps.Clone(w.want)}
}

func (w *twinned) check(t *testing.T, from string) {
	t.Helper()
	names, n := slices.Sorted(maps.Keys(w.want)), Node{znode: w.parent}
	var encoded []byte
	for _, name := range names {
		encoded = jute.AppendString(encoded, name)
		if got := w.parent.child(name).data(); string(got) != w.want[name] {
			t.Fatalf("%s holds %q, want %q", name, got, w.want[name])
		}
	}
	count, nameBytes := n.ChildrenSize()
	equal(t, "size", [2]int{count, 4*count + nameBytes}, [2]int{len(names), len(encoded)})
	equal(t, "names", n.AppendChildren(nil), encoded)
	at, found := slices.BinarySearch(names, from)
	equal(t, "upwards from "+from, slices.Equal(slices.Collect(n.ChildrenFrom(from, false)), names[at:]), true)
	if found {
		at++
	}
	slices.Reverse(names[:at])
	equal(t, "downwards from "+from, slices.Equal(slices.Collect(n.ChildrenFrom(from, true)), names[:at]), true)
}

func (w *twinned) add(t *testing.T, name, data string) {
	t.Helper()
	_, taken := w.want[name]
	added := w.tree.attach(w.tree.own(""), "/"+name, name, &entry{data: []byte(data)})
	equal(t, name+" is added", added, !taken)
	if added {
		w.want[name] = data
	}
}

func (w *twinned) set(name, data string) {
	if n := w.tree.own("/" + name); n.exists() {
		w.tree.rewrite(n, &entry{data: []byte(data)})
		w.want[name] = data
	}
}

func (w *twinned) take(t *testing.T, ascending ...string) int {
	t.Helper()
	var got, want []string
	w.tree.detach(w.tree.own(""), ascending, func(n znode, e entry, i int) {
		got = append(got, ascending[i], string(n.name()), string(e.data))
	})
	for _, name := range ascending {
		if data, there := w.want[name]; there {
			want = append(want, name, name, data)
			delete(w.want, name)
		}
	}
	equal(t, "taken", got, want)
	return len(got)
}

// measure returns the levels of pages, and the bytes that the leaves use and take.
func (p *page) measure() (levels, used, taken int) {
	if p.index == nil {
		return 1, len(p.records), cap(p.records)
	}
	for _, b := range p.index.branches {
		l, u, t := b.measure()
		levels, used, taken = l+1, used+u, taken+t
	}
	return levels, used, taken
}

// someData has any length up to a little more than a record holds.
func someData(random *rand.Rand, step int) string {
	return fmt.Sprint(step, strings.Repeat("x", random.IntN(maxInline+30)))
}

// Each order fills three levels of pages and empties them again, twice.
func TestChildrenAgreeWithAMapAndFrozenOnesStay(t *testing.T) {
	const most = 2000
	random := rand.New(rand.NewPCG(1, 1))
	for name, nameOf := range map[string]func(i int) string{
		"ascending":  func(i int) string { return fmt.Sprintf("%05d", i) },
		"descending": func(i int) string { return fmt.Sprintf("%05d", most-i) },
		"scattered":  func(i int) string { return fmt.Sprint(i * 1237 % most) },
		"in runs":    func(i int) string { return fmt.Sprintf("%d-with-more-in-common-than-a-head-%d", i%7, i) },
		"long names": func(i int) string { return fmt.Sprint(strings.Repeat("n", i%3*maxInline/2), i) },
	} {
		t.Run(name, func(t *testing.T) {
			w, deepest := newTwinned(), 0
			var frozen []*twinned
			for step := range 4 * most {
				name := nameOf(step % most)
				if step >= 2*most {
					name = nameOf((step*977 + step/most*31) % most)
				}
				if w.take(t, name) == 0 {
					w.add(t, name, someData(random, step))
				}
				w.set(nameOf(random.IntN(most)), someData(random, step))
				if c := w.parent.children(); c != nil && step%251 == 0 {
					levels, used, taken := c.measure()
					if deepest = max(deepest, levels); taken > used*4/3+2*maxLeafBytes {
						t.Fatalf("%d bytes take %d", used, taken)
					}
					frozen = append(frozen, w.frozen())
				}
			}
			if len(w.want) != 0 || w.parent.children() != nil || deepest < 3 {
				t.Errorf("%d children are left, of %d levels", len(w.want), deepest)
			}
			for _, f := range frozen {
				f.check(t, nameOf(random.IntN(most)))
			}
		})
	}
}

func TestChildrenAreTakenInRuns(t *testing.T) {
	const most = 3000
	random := rand.New(rand.NewPCG(1, 1))
	w := newTwinned()
	for round := range 20 {
		for _, i := range random.Perm(most)[:random.IntN(most)] {
			data := "" // Such leaves are split for their count, and not for their bytes.
			if round%2 == 0 {
				data = someData(random, i)
			}
			w.add(t, fmt.Sprintf("%05d", i), data)
		}
		frozen := w.frozen()
		var names []string
		first, share := random.IntN(most)*random.IntN(2), []float64{.02, .5, .95, 1, 1}[random.IntN(5)]
		for i := range max(random.IntN(most), most*random.IntN(2)) {
			if random.Float64() < share {
				names = append(names, fmt.Sprintf("%05d", first+i))
			}
		}
		w.take(t, names...)
		w.check(t, fmt.Sprintf("%05d", first))
		frozen.check(t, "")
	}
}

func TestAnyStatSurvivesItsRecord(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	number := func() int64 { return int64(random.Uint64()) >> random.IntN(64) * random.Int64N(2) }
	w := newTwinned()
	for range 2000 {
		want := entry{acl: aclID(uint32(number())), data: [][]byte{nil, {}, make([]byte, maxInline+1)}[random.IntN(3)], meta: meta{
			proto.Zxid(number()), proto.Zxid(number()), proto.Zxid(number()), number(), number(), number(),
			int32(number()), int32(number()), int32(number()), uint32(number()),
		}}
		equal(t, "entry", w.tree.rewrite(w.tree.own(""), &want).entry(), want)
	}
}

func TestAListingFreezesNothingButItsNames(t *testing.T) {
	l := newLeader(t, New(Options{}))
	l.do(mkdir("/listed"), mkdir("/listed/below"), mkdir("/listed/below/x"), mkdir("/beside"), mkdir("/beside/x"))
	generation, names := l.tree.generation, l.node("/listed").FreezeChildren()
	l.do(setData("/beside/x", "1"))
	equal(t, "copies for a write beside it", l.tree.generation-generation, 0)
	l.do(setData("/listed/below/x", "1"), mkdir("/listed/new"))
	equal(t, "copies for writes below it", l.tree.generation-generation, 1)
	equal(t, "names", texts(names), []string{"below"})
}

func liveHeap() int {
	var m runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&m)
	return int(m.HeapAlloc)
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(b []byte) (int, error) { return f(b) }

func TestASnapshotLetsGoOfWhatItHasEncoded(t *testing.T) {
	const parents, children, size = 4, 3000, 300
	tree, data := New(Options{}), make([]byte, size)
	for i := range parents {
		parent := fmt.Sprint("/", i)
		tree.attach(tree.own(""), parent, parent[1:], &entry{})
		for j := range children {
			tree.attach(tree.own(parent), fmt.Sprint(parent, "/", j), fmt.Sprint(j), &entry{data: data})
		}
	}
	s, whole := tree.Snapshot(), parents*children*size
	before, written := liveHeap(), 0 // Only the snapshot holds the tree from here on.
	err := s.Encode(writerFunc(func(b []byte) (int, error) {
		if written += len(b); written < whole {
			return len(b), nil
		}
		if freed := before - liveHeap(); freed < whole/2 {
			t.Errorf("after %d bytes of the snapshot, only %d are free", written, freed)
		}
		return 0, io.ErrShortWrite
	}))
	equal(t, "the end", err, io.ErrShortWrite)
}
