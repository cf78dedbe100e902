package datatree

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

// A twinned holds a parent's children, and a plain map of their names and data to compare them with.
type twinned struct {
	parent znode
	want   map[string]string
}

func (w *twinned) check(t *testing.T, from string) {
	t.Helper()
	names := slices.Sorted(maps.Keys(w.want))
	var all, up, down []string
	for child := range w.parent.eachChild {
		all = append(all, child.name())
		if w.parent.child(child.name()).data() != w.want[child.name()] {
			t.Fatalf("%s holds %q, want %q", child.name(), child.data(), w.want[child.name()])
		}
	}
	if !slices.Equal(all, names) || w.parent.numChildren() != len(names) {
		t.Fatalf("%d children, counted as %d, want %d", len(all), w.parent.numChildren(), len(names))
	}
	if len(names) == 0 {
		return
	}
	w.parent.children.ascend(from, func(n *znode) bool { up = append(up, n.name()); return len(up) < 100 })
	w.parent.children.descend(from, func(n *znode) bool { down = append(down, n.name()); return len(down) < 100 })
	at, found := slices.BinarySearch(names, from)
	wantUp := slices.Clone(names[at:min(at+100, len(names))])
	if found {
		at++
	}
	wantDown := names[max(at-100, 0):at]
	slices.Reverse(wantDown)
	if !slices.Equal(up, wantUp) || !slices.Equal(down, wantDown) {
		t.Fatalf("from %s: up %v, want %v; down %v, want %v", from, up, wantUp, down, wantDown)
	}
}

func (w *twinned) take(t *testing.T, c *children, ascending ...string) int {
	t.Helper()
	var got, want []string
	for _, n := range c.take(nil, ascending) {
		got = append(got, n.name()+"="+n.data())
	}
	for _, name := range ascending {
		if data, there := w.want[name]; there {
			want = append(want, name+"="+data)
			delete(w.want, name)
		}
	}
	if !slices.Equal(got, want) {
		t.Fatalf("took %v, want %v", got, want)
	}
	return len(got)
}

func (p *page) slots() int {
	n := cap(p.znodes)
	for _, b := range p.branches {
		n += b.slots()
	}
	return n
}

// Each order fills three levels of pages and empties them again, twice.
func TestChildrenAgreeWithAMapAndFrozenOnesStay(t *testing.T) {
	const most = 3000
	random := rand.New(rand.NewPCG(1, 1))
	for name, order := range map[string]func(i int) int{
		"ascending":  func(i int) int { return i },
		"descending": func(i int) int { return most - i },
		"scattered":  func(i int) int { return i * 1237 % most },
		"in runs":    func(i int) int { return i%7*most + i },
	} {
		t.Run(name, func(t *testing.T) {
			w, generation := twinned{want: map[string]string{}}, uint64(0)
			var frozen []twinned
			for step := range 4 * most {
				name, data := fmt.Sprintf("%05d", order(step%most)), fmt.Sprint(step)
				if step >= 2*most {
					name = fmt.Sprintf("%05d", order((step*977+step/most*31)%most))
				}
				c := w.parent.ownChildren(generation)
				if w.take(t, c, name) == 0 {
					var n znode
					n.write(name, &meta{}, []byte(data))
					c.add(&n)
					w.want[name] = data
				}
				other := fmt.Sprintf("%05d", order(random.IntN(most)))
				if n := c.own(other); n != nil {
					n.write(other, &meta{}, []byte(data))
					w.want[other] = data
				}
				if step%251 == 0 {
					if slots := c.slots(); slots > 4*c.count+fullPage {
						t.Fatalf("%d children take %d slots", c.count, slots)
					}
					frozen = append(frozen, twinned{w.parent, maps.Clone(w.want)})
					generation++
				}
			}
			if len(w.want) != 0 || w.parent.children.size() != 0 {
				t.Errorf("%d children are left, in a page of %d", len(w.want), w.parent.children.size())
			}
			for _, f := range frozen {
				f.check(t, fmt.Sprintf("%05d", order(random.IntN(most))))
			}
		})
	}
}

func TestChildrenAreTakenInRuns(t *testing.T) {
	const most = 3000
	random := rand.New(rand.NewPCG(1, 1))
	w := twinned{want: map[string]string{}}
	for round := range uint64(40) {
		c := w.parent.ownChildren(2 * round)
		for _, i := range random.Perm(most)[:random.IntN(most)] {
			if name := fmt.Sprintf("%05d", i); w.want[name] == "" {
				var n znode
				n.write(name, &meta{}, []byte("x"))
				c.add(&n)
				w.want[name] = "x"
			}
		}
		frozen := twinned{w.parent, maps.Clone(w.want)}
		var names []string
		first, share := random.IntN(most)*random.IntN(2), []float64{.02, .5, .95, 1, 1}[random.IntN(5)]
		for i := range max(random.IntN(most), most*random.IntN(2)) {
			if random.Float64() < share {
				names = append(names, fmt.Sprintf("%05d", first+i))
			}
		}
		w.take(t, w.parent.ownChildren(2*round+1), names...)
		w.check(t, fmt.Sprintf("%05d", first))
		frozen.check(t, "")
	}
}
