package datatree

import (
	"encoding/binary"
	"slices"
	"strings"
)

// maxBranches is the most branches that an index keeps before it is split.
const maxBranches = 64

// An index is the content of a page that is not a leaf.
type index struct {
	branches []branch

	// Siblings often have long names that differ in a few bytes. So a search compares the prefix that all
	// branches share once, and then only the next eight bytes of each, which lie side by side in heads.
	prefix string
	heads  []uint64
}

// A branch leads to the names from its own up to the next branch's. The first branch of an index also leads to all
// smaller names.
type branch struct {
	from string
	page
}

// newIndex must be called again whenever a branch has come or gone.
func newIndex(branches []branch) *index {
	x := &index{branches: branches, heads: make([]uint64, len(branches))}
	if len(branches) > 1 {
		first, last := branches[1].from, branches[len(branches)-1].from
		x.prefix = first[:commonLength(first, last)]
	}
	for i := 1; i < len(branches); i++ {
		x.heads[i] = headOf(branches[i].from[len(x.prefix):])
	}
	return x
}

// headOf returns the first eight bytes as a number, so that a smaller head means a smaller name.
func headOf(name string) uint64 {
	var head [8]byte
	copy(head[:], name)
	return binary.BigEndian.Uint64(head[:])
}

func (x *index) clone() *index { return &index{slices.Clone(x.branches), x.prefix, x.heads} }

// search returns the position of the branch that leads to name. It spells out its binary search, because every
// request runs it.
func (x *index) search(name string) int {
	low, high := 1, len(x.heads)
	rest, shared := strings.CutPrefix(name, x.prefix)
	switch {
	case !shared && name < x.prefix:
		return 0
	case !shared:
		return high - 1
	}
	for head := headOf(rest); low < high; {
		if middle := (low + high) >> 1; x.heads[middle] < head || x.heads[middle] == head && x.branches[middle].from <= name {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low - 1
}
