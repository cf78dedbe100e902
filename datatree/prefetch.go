package datatree

import (
	"runtime"
	"strings"

	"github.com/zabkeeper/zabkeeper/jute/txn"
)

// In a large tree, most of a search's time goes into waiting for memory, three or four times in a row. A CPU can wait
// for many reads at once, but only if it meets them close together. So this file takes several searches through the
// tree in step, and does nothing but read what each will need.
const (
	maxDescents = 64

	// A tree with fewer znodes than this fits in the CPU's cache.
	cachedZnodes = 16_000

	cacheLine = 64
)

// A descent is one search on its way down.
type descent struct {
	page       *page
	name, rest string // what to look for in that page, and the path below it
	record     []byte // where the last leaf has led
}

// Prefetch brings the znodes that these txns are about to change into the CPU's cache. It has no other effect.
func (t *Tree) Prefetch(txns []txn.Txn) {
	if len(txns) < 2 || t.root().usage().count < cachedZnodes {
		return
	}
	descents := make([]descent, 0, maxDescents)
	begin := func(path string) {
		if d := (descent{rest: path}); len(descents) < maxDescents && d.enter(t.root()) {
			descents = append(descents, d)
		}
	}
	for i := range txns {
		begin(txns[i].Path)
		for j := range txns[i].Parts {
			begin(txns[i].Parts[j].Path)
		}
	}
	advanceInStep(descents)
}

func advanceInStep(descents []descent) {
	var sum uint64
	for len(descents) > 0 {
		for i := range descents {
			sum += descents[i].page.generation + uint64(len(descents[i].page.links))
		}
		for i := range descents {
			if p := descents[i].page; p.index != nil {
				sum += touch(p.index.keys)
			} else {
				sum += touch(p.slots())
			}
		}
		for i := range descents {
			descents[i].step()
		}
		going := descents[:0]
		for i := range descents {
			sum += touch(descents[i].record)
			if descents[i].page != nil {
				going = append(going, descents[i])
			}
		}
		descents = going
	}
	runtime.KeepAlive(sum) // Otherwise the compiler could leave out the reads.
}

// touch reads each cache line of b.
func touch(b []byte) (sum uint64) {
	for at := 0; at < len(b); at += cacheLine {
		sum += uint64(b[at]) + uint64(b[len(b)-1])
	}
	return sum
}

// step goes down by one page. In a leaf it takes the first record with the right hash, because to compare the name
// would be to wait for it.
func (d *descent) step() {
	p := d.page
	d.page, d.record = nil, nil
	if p.index != nil {
		d.page = &p.index.branches[p.index.search(d.name)].page
	} else if i := p.nextWithHash(0, hashOf(d.name)); i < p.count {
		d.record = p.records[p.offset(i):p.offset(i+1)]
		d.enter(znode{p, i})
	}
}

// enter goes on to the children of n, and reports whether the path does.
func (d *descent) enter(n znode) bool {
	if !strings.HasPrefix(d.rest, "/") || n.children() == nil {
		return false
	}
	d.page = &n.children().page
	d.name, d.rest = firstName(d.rest)
	return true
}
