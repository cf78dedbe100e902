package datatree

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
)

func largePath(i int) string {
	return fmt.Sprintf("/large/application-%05x/instance-%08x-of-a-service-in-some-region", i>>12, i)
}

// largeTree creates its znodes in random order, and returns their paths in that order.
func largeTree(znodes int) (*Tree, []string) {
	t, x := New(Options{}), txn.Txn{Header: txn.Header{Zxid: 1 << 32, Time: 1 << 40}}
	var out Outcome
	add := func(path string) {
		x.Zxid++
		x.Op = txn.Op{Type: txn.Create, Path: path, Data: make([]byte, 100), ACL: []byte(openACL), Version: -1}
		t.Apply(&x, &out)
	}
	add("/large")
	for i := 0; i < znodes; i += 1 << 12 {
		parent, _ := splitPath(largePath(i))
		add(parent)
	}
	var paths []string
	for _, i := range rand.New(rand.NewPCG(1, 1)).Perm(znodes) {
		paths = append(paths, largePath(i))
		add(largePath(i))
	}
	return t, paths
}

func TestAZnodeTakesLittleMoreThanItsNameAndData(t *testing.T) {
	const znodes, nameAndData, overhead = 20_000, 45 + 100, 50
	before := liveHeap()
	tree, _ := largeTree(znodes)
	if each := (liveHeap() - before) / znodes; each > nameAndData+overhead {
		t.Errorf("a znode takes %d bytes", each)
	}
	runtime.KeepAlive(tree)
}

func TestDecodingHoldsFewLongPathsAtATime(t *testing.T) {
	const pathBytes, children = 64 << 10, 600
	l, parent := newLeader(t, New(Options{})), "/"+strings.Repeat("p", pathBytes)
	l.do(mkdir(parent))
	for i := range children {
		l.tree.attach(l.tree.own(parent), fmt.Sprint(parent, "/", i), fmt.Sprint(i), &entry{})
	}
	file := encode(l.tree.Snapshot())
	before, read, held := liveHeap(), 0, 0
	must(Decode(io.TeeReader(bytes.NewReader(file), writerFunc(func(b []byte) (int, error) {
		if read += len(b); held == 0 && read > len(file)/2 {
			held = liveHeap() - before
		}
		return len(b), nil
	})), Options{}, maxBuffer))
	if held > 50*pathBytes {
		t.Errorf("half way through, %d bytes are held", held)
	}
}

func TestPrefetchTakesAnyPathsAndChangesNothing(t *testing.T) {
	tree, paths := largeTree(cachedZnodes)
	before := encode(tree.Snapshot())
	var txns []txn.Txn
	for _, path := range paths[:40] {
		for i := range len(path) + 1 {
			txns = append(txns, txn.Txn{Op: txn.Op{Path: path[:i], Parts: []txn.Op{{Path: path[i:]}, {Path: path + path[i:]}}}})
		}
	}
	for some := range slices.Chunk(txns, maxDescents/2) {
		tree.Prefetch(some)
	}
	equal(t, "the tree", encode(tree.Snapshot()), before)
}

func BenchmarkAMillionZnodes(b *testing.B) {
	const znodes = 1_000_000
	tree, paths := largeTree(znodes)
	paths = strings.Fields(strings.Join(paths, " ")) // Side by side, they cost no cache misses of their own.
	b.Run("get", func(b *testing.B) {
		for i := 0; b.Loop(); i = (i + 1) % znodes {
			n, _ := tree.Get(paths[i])
			n.Stat()
		}
	})
	for _, batch := range []int{1, 16, maxDescents} {
		b.Run(fmt.Sprint("setData in batches of ", batch), func(b *testing.B) {
			var out Outcome
			txns, data := make([]txn.Txn, batch), make([]byte, 100)
			for i := 0; b.Loop(); i = (i + 1) % znodes {
				if i%batch == 0 {
					for j := range txns {
						txns[j].Zxid, txns[j].Op = tree.Zxid()+1, txn.Op{Type: txn.SetData, Path: paths[i+j], Data: data, Version: 1}
					}
					tree.Prefetch(txns)
				}
				tree.Apply(&txns[i%batch], &out)
			}
		})
	}
	b.Run("encode", func(b *testing.B) {
		for b.Loop() {
			equal(b, "error", tree.Snapshot().Encode(io.Discard), nil)
		}
	})
	b.Run("decode", func(b *testing.B) {
		file := encode(tree.Snapshot())
		for b.Loop() {
			decode(b, file, Options{})
		}
	})
}

func BenchmarkCloseOfManyEphemerals(b *testing.B) {
	for name, suffix := range map[string]string{"siblings": "-holder", "a parent each": "/holder"} {
		b.Run(name, func(b *testing.B) {
			tree, out := New(Options{}), Outcome{Spill: func([]Event) {}}
			create := func(path string, ephemeral bool) {
				op := txn.Op{Type: txn.Create, Path: path, Data: make([]byte, 100), ACL: []byte(openACL), Ephemeral: ephemeral, Version: -1}
				tree.Apply(&txn.Txn{Header: txn.Header{Session: 1, Zxid: tree.Zxid() + 1}, Op: op}, &out)
			}
			create("/locks", false)
			var preparing time.Duration
			for b.Loop() {
				b.StopTimer()
				for i := range 100_000 {
					if suffix[0] == '/' {
						create(fmt.Sprintf("/locks/lock-%08d", i), false)
					}
					create(fmt.Sprintf("/locks/lock-%08d%s", i, suffix), true)
				}
				b.StartTimer()
				began, p := time.Now(), NewPreparer(tree, Policy{MaxTxnBytes: 1 << 20, Digests: true, ListEphemerals: true})
				closing := p.Prepare(txn.Header{Session: 1, Zxid: tree.Zxid() + 1}, &proto.Request{Op: proto.OpCloseSession}, Caller{})
				preparing += time.Since(began)
				var x txn.Txn
				equal(b, "error", x.Decode(closing), nil)
				tree.Apply(&x, &out)
			}
			b.ReportMetric(float64(preparing)/float64(b.N), "preparing-ns/op")
		})
	}
}

// BenchmarkChecksAboveAWideClose asks for each ancestor of the ephemerals while their close is outstanding.
func BenchmarkChecksAboveAWideClose(b *testing.B) {
	var w wideClose
	top := strings.Repeat("/a", 200)
	for i := range 100_000 {
		w.paths = append(w.paths, fmt.Sprintf("%s/lock-%08d/holder", top, i))
	}
	for b.Loop() {
		w.losses = map[string]int{}
		for end := 0; end <= len(top); end += len("/a") {
			equal(b, "lost children", w.lostBy(top[:end]), 0)
		}
	}
}
