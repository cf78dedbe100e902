package datatree

import (
	"slices"
	"sync/atomic"

	"github.com/zabkeeper/zabkeeper/jute"
)

// children is a B+ tree of one parent's znodes, ordered by name. No library's B-tree is used, because this one packs
// znodes into its leaves.
//
// It is copied on write. A frozen view keeps the children that it began with, and the next write makes new ones, of
// a new generation. These share their pages with the old ones, and copy each when they first change it.
type children struct {
	page
	count, nameBytes int
	below            usage // the total of all descendants, kept so that nothing has to walk them

	// These two are atomic because readers freeze views. listed is set if a view has the names. frozenThrough is
	// the tree's generation when a view last took all descendants, so their children are frozen up to that one.
	listed        atomic.Bool
	frozenThrough atomic.Uint64
}

// A page is either a leaf, or has an index.
type page struct {
	generation uint64
	index      *index

	count   int
	records []byte
	links   []link // one for each record, or nil while none needs one
}

// manyChildren is the number of children from which a parent can spare the memory of half a leaf.
const manyChildren = 256

func (p *page) copyFor(generation uint64) page {
	if p.index != nil {
		return page{generation: generation, index: p.index.clone()}
	}
	return page{generation, nil, p.count, slices.Clone(p.records), slices.Clone(p.links)}
}

func (p *page) isEmpty() bool { return p.index == nil && p.count == 0 }

// ownBranch returns the page of branch i, after copying it if it is of an earlier generation. Like
// every method that changes a page, it needs p itself to be of the current generation.
func (p *page) ownBranch(i int) *page {
	below := &p.index.branches[i].page
	if below.generation != p.generation {
		*below = below.copyFor(p.generation)
	}
	return below
}

// get returns the znode with that name, if there is one.
func (p *page) get(name string) znode {
	for p.index != nil {
		p = &p.index.branches[p.index.search(name)].page
	}
	return p.lookUp(name)
}

// ownLeaf returns the leaf in which name belongs. It copies any frozen page on the way, so the leaf may be changed.
func (p *page) ownLeaf(name string) *page {
	for p.index != nil {
		p = p.ownBranch(p.index.search(name))
	}
	return p
}

// add inserts a record, and reports whether it did. It does not if the name is taken.
func (c *children) add(name string, record []byte, l link) bool {
	leaf := c.ownLeaf(name)
	at := leaf.rank(name)
	if at < leaf.count && string(znode{leaf, at}.name()) == name {
		return false
	}
	leaf.insert(at, hashOf(name), record, l)
	c.count++
	c.nameBytes += len(name)
	if leaf.isOverfull() {
		c.split(name, c.count >= manyChildren && at == leaf.count-1)
	}
	return true
}

func (p *page) isOverfull() bool { return p.count > maxLeafRecords || len(p.records) > maxLeafBytes }

// split divides the leaf that has name, which must be of the current generation. ascending says that the name has
// just been added, as the last of that leaf.
func (c *children) split(name string, ascending bool) {
	if right, did := c.splitBelow(name, ascending); did {
		c.page = page{generation: c.generation, index: newIndex([]branch{{"", c.page}, right})}
	}
}

// splitBelow returns a branch to the new right half, if p itself has had to be split.
func (p *page) splitBelow(name string, ascending bool) (right branch, did bool) {
	if p.index == nil {
		return p.splitLeaf(ascending), true
	}
	i, branches := p.index.search(name), p.index.branches
	if right, did = branches[i].splitBelow(name, ascending && i == len(branches)-1); !did {
		return right, false
	}
	branches = inserted(branches, i+1, right)
	if len(branches) <= maxBranches {
		p.index = newIndex(branches)
		return branch{}, false
	}
	first, second := slices.Clone(branches[:len(branches)/2]), slices.Clone(branches[len(branches)/2:])
	p.index = newIndex(first)
	return branch{second[0].from, page{generation: p.generation, index: newIndex(second)}}, true
}

// take removes the znodes with the given names, which must ascend. It shows each to leaving first, with the number of
// names that come after it. Missing names are skipped.
func (c *children) take(names []string, leaving func(n znode, later int)) {
	if len(names) > 0 {
		c.remove(c, names, 0, leaving)
	}
	for c.index != nil && len(c.index.branches) == 1 {
		c.page = *c.ownBranch(0)
	}
}

// remove visits each page once for all the names in it. That makes it quick to close a session with
// many ephemerals. later is the number of names that are left for other pages.
func (p *page) remove(c *children, names []string, later int, leaving func(znode, int)) {
	if p.index == nil {
		p.removeRecords(c, names, later, leaving)
		return
	}
	branches, first, last := p.index.branches, p.index.search(names[0]), 0
	for len(names) > 0 {
		last = p.index.search(names[0])
		end := 1
		for end < len(names) && (last+1 == len(branches) || names[end] < branches[last+1].from) {
			end++
		}
		p.ownBranch(last).remove(c, names[:end], later+len(names)-end, leaving)
		names = names[end:]
	}
	// Going backwards keeps the positions of the branches that are still to be looked at.
	for i := last; i >= max(first-1, 0); i-- {
		if branches[i].isEmpty() {
			branches = removed(branches, i, i+1)
		} else if i+1 < len(branches) && branches[i].join(&branches[i+1], p.generation) {
			branches = removed(branches, i+1, i+2)
		}
	}
	if len(branches) == 0 {
		p.index = nil
	} else if len(branches) < len(p.index.branches) {
		p.index = newIndex(branches)
	}
}

func (p *page) removeRecords(c *children, names []string, later int, leaving func(znode, int)) {
	for len(names) > 0 {
		n := p.lookUp(names[0])
		if !n.exists() {
			names = names[1:]
			continue
		}
		first := n.at
		for ; len(names) > 0 && n.at < p.count && string(n.name()) == names[0]; n.at++ {
			c.count--
			c.nameBytes -= len(names[0])
			names = names[1:]
			leaving(n, later+len(names))
		}
		p.cut(first, n.at)
	}
}

// join replaces p by a page of this generation that also has what the next branch has, if both are small. It reports
// whether it did.
func (p *page) join(next *branch, generation uint64) bool {
	switch {
	case p.index != nil && len(p.index.branches)+len(next.index.branches) <= maxBranches/2:
		all := slices.Concat(p.index.branches, next.index.branches)
		all[len(p.index.branches)].from = next.from
		p.index = newIndex(all)
	case p.index == nil && p.count+next.count <= maxLeafRecords/2 && len(p.records)+len(next.records) <= maxLeafBytes/2:
		p.joinLeaf(&next.page)
	default:
		return false
	}
	p.generation = generation
	return true
}

// ascend yields the znodes in order, starting at the name from. It returns false if yield did.
func (p *page) ascend(from string, yield func(znode) bool) bool {
	if p.index != nil {
		for i := p.index.search(from); i < len(p.index.branches); i++ {
			if !p.index.branches[i].ascend(from, yield) {
				return false
			}
			from = ""
		}
		return true
	}
	first := 0
	if from != "" {
		first = p.rank(from)
	}
	for i := first; i < p.count; i++ {
		if !yield(znode{p, i}) {
			return false
		}
	}
	return true
}

// descend is like ascend, but goes backwards.
func (p *page) descend(from string, yield func(znode) bool) bool {
	if p.index != nil {
		for i := p.index.search(from); i >= 0; i-- {
			if !p.index.branches[i].descend(from, yield) {
				return false
			}
		}
	}
	for i := p.count - 1; i >= 0; i-- {
		if n := (znode{p, i}); string(n.name()) <= from && !yield(n) {
			return false
		}
	}
	return true
}

// appendNames is the loop of getChildren, which ascend's call for each znode would slow down.
func (p *page) appendNames(b []byte) []byte {
	if p.index != nil {
		for i := range p.index.branches {
			b = p.index.branches[i].appendNames(b)
		}
	}
	for i := range p.count {
		b = jute.AppendBuffer(b, znode{p, i}.name())
	}
	return b
}
