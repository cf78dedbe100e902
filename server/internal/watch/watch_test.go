package watch

import (
	"flag"
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// TestMain gives the property test a fixed seed. Pass -rapid.seed=0 to try others.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}

type entry struct {
	watcher int
	path    string
	kind    Kinds
}

func (e entry) sees(event proto.EventType, path string) bool {
	switch e.kind {
	case Data:
		return e.path == path && event != proto.NodeChildrenChanged
	case Child:
		return e.path == path && (event == proto.NodeDeleted || event == proto.NodeChildrenChanged)
	case Persistent:
		return e.path == path
	}
	return event != proto.NodeChildrenChanged && (e.path == path || e.path == "/" || strings.HasPrefix(path, e.path+"/"))
}

// A twin is a slow and obvious Table, kept as a plain set.
type twin map[entry]bool

func (tw twin) find(watcher int, path string, kinds Kinds, remove bool) (found bool) {
	for e := range tw {
		if e.watcher == watcher && e.path == path && e.kind&kinds != 0 {
			found = true
			if remove {
				delete(tw, e)
			}
		}
	}
	return found
}

func (tw twin) trigger(event proto.EventType, path string) (fired []int) {
	for e := range tw {
		if e.sees(event, path) {
			fired = append(fired, e.watcher)
			if e.kind == Data || e.kind == Child {
				delete(tw, e)
			}
		}
	}
	slices.Sort(fired)
	return slices.Compact(fired)
}

// count counts as Apache does, by adding up a table for data and a table for children.
func (tw twin) count() int {
	tables := map[entry]bool{}
	for e := range tw {
		if e.kind != Child {
			tables[entry{e.watcher, e.path, Data}] = true
		}
		if e.kind == Child || e.kind == Persistent {
			tables[entry{e.watcher, e.path, Child}] = true
		}
	}
	return len(tables)
}

func checkEmpty(t interface{ Errorf(string, ...any) }, table *Table[int]) {
	rest := &Table[int]{limits: table.limits, seed: table.seed}
	rest.recursive.byKind = emptied(&table.recursive)
	for i := range table.indexes {
		rest.indexes[i].byKind = emptied(&table.indexes[i])
	}
	if !reflect.DeepEqual(table, rest) {
		t.Errorf("something is left over, with a count of %d", table.Count())
	}
}

// emptied returns an empty map for each map that x has.
func emptied(x *index[int]) (byKind [4]map[string]set[int]) {
	for kind, sets := range x.byKind {
		if sets != nil {
			byKind[kind] = map[string]set[int]{}
		}
	}
	return byKind
}

func TestAnIndexKeepsOnlyASmallMapOnceItHasEmptied(t *testing.T) {
	for paths, kept := range map[int]bool{smallMap: true, smallMap + 1: false} {
		var x index[int]
		for _, change := range []func(int, string, Kinds){x.add, x.remove} {
			for i := range paths {
				change(0, fmt.Sprint("/", i), Child)
			}
		}
		if got := *x.of(Child) != nil; got != kept || x.large != 0 {
			t.Errorf("after %d paths: kept is %v, and large is %v", paths, got, x.large)
		}
	}
}

func TestTableAgreesWithTwin(t *testing.T) {
	paths := []string{"/a", "/a/b", "/", "/ab", "/a/b/c"}
	rapid.Check(t, func(t *rapid.T) {
		table, tw := NewTable[int](Limits{1 << 20, 1 << 20}), twin{}
		for range 150 {
			w, path := rapid.IntRange(0, 2).Draw(t, "watcher"), rapid.SampledFrom(paths).Draw(t, "path")
			kinds := rapid.SampledFrom([]Kinds{Data, Child, Recursive, Persistent}).Draw(t, "kind")
			switch rapid.SampledFrom([]string{"add", "trigger", "add", "remove", "add", "trigger", "remove any", "forget"}).Draw(t, "action") {
			case "add":
				table.Add(w, path, kinds)
				tw[entry{w, path, kinds}] = true
			case "trigger":
				event := proto.EventType(rapid.IntRange(1, 4).Draw(t, "event"))
				got := table.Trigger([]int{w}, event, path) // The existing item must be left alone.
				slices.Sort(got[1:])
				if want := append([]int{w}, tw.trigger(event, path)...); !slices.Equal(got, want) {
					t.Fatalf("fired %v, want %v", got, want)
				}
			case "remove any":
				kinds = Any
				fallthrough
			case "remove":
				if got := table.Remove(w, path, kinds); got != tw.find(w, path, kinds, true) {
					t.Fatalf("Remove gave %v", got)
				}
			case "forget":
				table.RemoveAll(w)
				for _, path := range paths {
					tw.find(w, path, Any, true)
				}
			}
			if got := table.Has(w, path, kinds); got != tw.find(w, path, kinds, false) || table.Count() != tw.count() {
				t.Fatalf("Has gave %v and Count %d for %v", got, table.Count(), tw)
			}
		}
		for w := range 3 {
			table.RemoveAll(w)
		}
		checkEmpty(t, table)
	})
}

func TestConcurrentOneShotsFireOnce(t *testing.T) {
	const each = 200
	table := NewTable[int](Limits{1 << 20, 1 << 20})
	var fired [4][]int
	var group sync.WaitGroup
	for g := range fired {
		group.Go(func() {
			for i := range each {
				table.Add(g*each+i, "/a", Data)
				fired[g] = table.Trigger(fired[g], proto.NodeDataChanged, "/a")
				table.RemoveAll(g*each + i)
			}
		})
	}
	group.Wait()
	all := slices.Concat(fired[:]...)
	slices.Sort(all)
	if events, distinct := len(all), len(slices.Compact(all)); events != len(fired)*each || distinct != events {
		t.Errorf("%d events for %d watchers", events, distinct)
	}
	checkEmpty(t, table)
}

func TestOneWatcherHasOnlySoManyWatches(t *testing.T) {
	table, long := NewTable[int](Limits{3, 1000}), "/"+string(make([]byte, 300))
	added := func() string {
		return fmt.Sprint(table.Add(1, long, Data), table.Add(1, "/a", Child), table.Add(1, "/a", Child), table.Add(1, "/a", Data), table.Add(2, "/a", Data))
	}
	const want = "true true true false true"
	first := added()
	table.Trigger(nil, proto.NodeDeleted, long)
	second := added()
	table.RemoveAll(1)
	if third := added(); first != want || second != want || third != want {
		t.Errorf("got %s; %s; %s", first, second, third)
	}
}

func TestAFullTableLeavesRoomForConnectionsWithFewWatches(t *testing.T) {
	table := NewTable[int](Limits{1000, 300})
	fill := func(w int) (n int) {
		for table.Add(w, fmt.Sprint("/", n), Data) {
			n++
		}
		return n
	}
	first, second := fill(1), fill(2)
	table.RemoveAll(1)
	if first != 300 || second != reservePerWatcher || fill(3) != 300-reservePerWatcher {
		t.Errorf("they got %d and %d, and there are %d", first, second, table.Count())
	}
}

func TestTheReserveIsBoundedToo(t *testing.T) {
	const all = 300
	table := NewTable[int](Limits{1000, all})
	for w := range 2 * minReserve / reservePerWatcher {
		for n := range reservePerWatcher {
			table.Add(w, fmt.Sprint("/", n), Data)
		}
	}
	if table.Count() != all+minReserve {
		t.Errorf("there are %d watches", table.Count())
	}
}

func liveBytes() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// The default limit allows one watch for each KiB of memory, so a watch must take well under that.
func TestAWatchTakesAboutHalfAKiBAtMost(t *testing.T) {
	const all = 4000
	path := func(n, length int) string { return fmt.Sprintf("/%0*d", length-1, n) }
	fill := func(table *Table[int], w, length int, kind Kinds) (n int) {
		for table.Add(w, path(n, length), kind) {
			n++
		}
		return n
	}
	for name, use := range map[string]func(*Table[int]){
		"short paths":        func(table *Table[int]) { fill(table, 0, 10, Child) },
		"paths of 255 bytes": func(table *Table[int]) { fill(table, 0, 255, Persistent) },
		"paths of 10,000":    func(table *Table[int]) { fill(table, 0, 10_000, Recursive) },
		"all but one given up": func(table *Table[int]) {
			for w := range 60 {
				for n := fill(table, w, 10, Data) - 1; n > 0; n-- {
					table.Remove(w, path(n, 10), Data)
				}
			}
		},
		"paths that all but one have left": func(table *Table[int]) {
			for n := range 500 {
				shared := path(n, 10)
				for w := range 250 {
					table.Add(w, shared, Data)
				}
				for w := range 249 {
					table.Remove(w, shared, Data)
				}
			}
		},
	} {
		table, before := NewTable[int](Limits{all, all}), liveBytes()
		use(table)
		if took := liveBytes() - before; table.Count() == 0 || took > 550*all {
			t.Errorf("%s: %d watches take %d bytes", name, table.Count(), took)
		}
		runtime.KeepAlive(table)
	}
}
