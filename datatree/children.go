package datatree

import (
	"slices"
	"strings"
)

// children is a B+ tree of one parent's znodes, ordered by name. It is copied on write: a page of an
// earlier generation may be part of a frozen view, and is never changed. No library's B-tree is used,
// because this one holds znodes in place, in pages no larger than they need to be.
type children struct {
	page
	count, nameBytes int
	below            usage // the total of all descendants, kept so that nothing has to walk them
}

// A page has either znodes or branches, in order.
type page struct {
	generation uint64
	znodes     []znode
	branches   []branch
}

// A branch leads to the names from its own up to the next branch's. The first branch of a page also
// leads to all smaller names.
type branch struct {
	from string
	*page
}

// fullPage is the size at which a page is split in two. It is chosen so that a full page and a half
// page each fill one of the allocator's size classes.
const fullPage = 42

// add inserts a znode, whose name must be new.
func (c *children) add(n *znode) {
	if right := c.insert(n); right.page != nil {
		left := c.page
		c.page = page{generation: c.generation, branches: []branch{{"", &left}, right}}
	}
	c.count++
	c.nameBytes += len(n.name())
}

// take removes the znodes with the given names, which must ascend, and appends them to taken. Missing
// names are skipped.
func (c *children) take(taken []znode, names []string) []znode {
	before := len(taken)
	taken = c.remove(taken, names)
	for i := before; i < len(taken); i++ {
		c.count--
		c.nameBytes -= len(taken[i].name())
	}
	for len(c.branches) == 1 {
		c.page = *c.ownBranch(0)
	}
	if c.size() == 0 {
		c.branches = nil
	}
	return taken
}

func (p *page) size() int { return len(p.znodes) + len(p.branches) }

func (p *page) copyFor(generation uint64) page {
	return page{generation, slices.Clone(p.znodes), slices.Clone(p.branches)}
}

// ownBranch returns the page of branch i, after copying it if it is of an earlier generation. Like
// every method that changes a page, it needs p itself to be of the current generation.
func (p *page) ownBranch(i int) *page {
	b := &p.branches[i]
	if b.generation != p.generation {
		b.page = new(b.copyFor(p.generation))
	}
	return b.page
}

// branchFor returns the index of the branch that leads to name. It and search spell out their binary
// searches, because every request runs them.
func (p *page) branchFor(name string) int {
	low, high := 1, len(p.branches)
	for low < high {
		if middle := (low + high) >> 1; p.branches[middle].from <= name {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low - 1
}

func (p *page) search(name string) (at int, found bool) {
	low, high := 0, len(p.znodes)
	for low < high {
		middle := (low + high) >> 1
		switch order := strings.Compare(p.znodes[middle].name(), name); {
		case order < 0:
			low = middle + 1
		case order > 0:
			high = middle
		default:
			return middle, true
		}
	}
	return low, false
}

// get returns the znode with that name, or nil. The pointer is valid until a sibling is added or
// removed.
func (p *page) get(name string) *znode {
	for p.branches != nil {
		p = p.branches[p.branchFor(name)].page
	}
	if i, found := p.search(name); found {
		return &p.znodes[i]
	}
	return nil
}

// own is like get, but first copies any frozen page on the way, so that the znode may be changed.
func (p *page) own(name string) *znode {
	for p.branches != nil {
		p = p.ownBranch(p.branchFor(name))
	}
	return p.get(name)
}

// insert adds n. If that splits p, it returns a branch to the new right half.
func (p *page) insert(n *znode) branch {
	if p.branches == nil {
		i, _ := p.search(n.name())
		p.znodes = inserted(p.znodes, i, *n)
	} else {
		i := p.branchFor(n.name())
		if right := p.ownBranch(i).insert(n); right.page != nil {
			p.branches = inserted(p.branches, i+1, right)
		}
	}
	if p.size() < fullPage {
		return branch{}
	}
	right := &page{generation: p.generation}
	if p.branches == nil {
		p.znodes, right.znodes = halves(p.znodes)
		return branch{strings.Clone(right.znodes[0].name()), right} // Without the clone, the branch would keep the znode's whole record alive.
	}
	p.branches, right.branches = halves(p.branches)
	return branch{right.branches[0].from, right}
}

// remove visits each page once for all the names in it. That makes it quick to close a session with
// many ephemerals.
func (p *page) remove(taken []znode, names []string) []znode {
	if p.branches == nil {
		return p.removeZnodes(taken, names)
	}
	for len(names) > 0 && len(p.branches) > 0 {
		i, end := p.branchFor(names[0]), 1
		for end < len(names) && (i+1 == len(p.branches) || names[end] < p.branches[i+1].from) {
			end++
		}
		below := p.ownBranch(i)
		taken, names = below.remove(taken, names[:end]), names[end:]
		if below.size() == 0 {
			p.branches = removed(p.branches, i, i+1)
		} else if !p.join(i) {
			p.join(i - 1)
		}
	}
	return taken
}

func (p *page) removeZnodes(taken []znode, names []string) []znode {
	for len(names) > 0 {
		first, _ := p.search(names[0])
		n := 0
		for n < len(names) && first+n < len(p.znodes) && p.znodes[first+n].name() == names[n] {
			n++
		}
		taken, names = append(taken, p.znodes[first:first+n]...), names[max(n, 1):]
		p.znodes = removed(p.znodes, first, first+n)
	}
	return taken
}

// join merges branch i with the next branch if both are small, and reports whether it did.
func (p *page) join(i int) bool {
	if i < 0 || i+1 == len(p.branches) || p.branches[i].size()+p.branches[i+1].size() > fullPage/2 {
		return false
	}
	left, right := p.ownBranch(i), p.branches[i+1]
	if seam := len(left.branches); seam > 0 {
		left.branches = append(left.branches, right.branches...)
		left.branches[seam].from = right.from
	} else {
		left.znodes = append(left.znodes, right.znodes...)
	}
	p.branches = removed(p.branches, i+1, i+2)
	return true
}

// ascend yields the znodes in order, starting at the name from. It returns false if yield did.
func (p *page) ascend(from string, yield func(*znode) bool) bool {
	first := 0
	if from != "" {
		first, _ = p.search(from)
	}
	for i := first; i < len(p.znodes); i++ {
		if !yield(&p.znodes[i]) {
			return false
		}
	}
	for _, b := range p.branches[p.branchFor(from):] {
		if !b.ascend(from, yield) {
			return false
		}
		from = ""
	}
	return true
}

// descend is like ascend, but goes backwards.
func (p *page) descend(from string, yield func(*znode) bool) bool {
	for i := len(p.znodes) - 1; i >= 0; i-- {
		if p.znodes[i].name() <= from && !yield(&p.znodes[i]) {
			return false
		}
	}
	for i := min(p.branchFor(from), len(p.branches)-1); i >= 0; i-- {
		if !p.branches[i].descend(from, yield) {
			return false
		}
	}
	return true
}

// inserted returns s with item at index i. It grows a full s by a quarter, where append would double
// it.
func inserted[T any](s []T, i int, item T) []T {
	if len(s) == cap(s) {
		s = append(slices.Grow([]T(nil), min(len(s)+len(s)/4+1, fullPage)), s...)
	}
	return slices.Insert(s, i, item)
}

// removed returns s without s[from:to]. It moves the rest to a smaller array once that is mostly
// unused.
func removed[T any](s []T, from, to int) []T {
	s = slices.Delete(s, from, to)
	if len(s) > 0 && len(s) < cap(s)/4 {
		return slices.Clone(s)
	}
	return s
}

// halves splits s. The right half keeps the spare capacity, because new names tend to come last.
func halves[T any](s []T) (left, right []T) {
	left = slices.Clone(s[:len(s)/2])
	return left, slices.Delete(s, 0, len(left))
}
