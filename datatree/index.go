package datatree

import (
	"encoding/binary"
	"slices"
)

// maxBranches is the most branches that an index keeps before it is split.
const maxBranches = 64

// An index is the content of a page that is not a leaf.
type index struct {
	branches []branch

	// Siblings often have long names that differ in a few bytes. So keys has the prefix that all branches share, and
	// then the next four bytes of each, which is nearly always all that a search has to read.
	keys []byte
}

const headSize = 4

// A branch leads to the names from its own up to the next branch's. The first branch of an index also leads to all
// smaller names.
type branch struct {
	from string
	page
}

// newIndex must be called again whenever a branch has come or gone.
func newIndex(branches []branch) *index {
	var prefix string
	if len(branches) > 1 {
		first, last := branches[1].from, branches[len(branches)-1].from
		prefix = first[:commonLength(first, last)]
	}
	keys := append(make([]byte, 0, len(prefix)+(len(branches)-1)*headSize), prefix...)
	for i := 1; i < len(branches); i++ {
		keys = binary.BigEndian.AppendUint32(keys, headOf(branches[i].from[len(prefix):]))
	}
	return &index{branches, keys}
}

// headOf returns the first four bytes as a number, so that a smaller head means a smaller name.
func headOf(name string) (head uint32) {
	if len(name) >= headSize {
		return binary.BigEndian.Uint32([]byte(name[:headSize]))
	}
	for i := range len(name) {
		head |= uint32(name[i]) << (24 - 8*i)
	}
	return head
}

func (x *index) clone() *index { return &index{slices.Clone(x.branches), x.keys} }

// search returns the position of the branch that leads to name. It spells out its binary search, because every
// request runs it.
func (x *index) search(name string) int {
	low, high := 0, len(x.branches)-1
	prefix, heads := x.keys[:len(x.keys)-high*headSize], x.keys[len(x.keys)-high*headSize:]
	if len(name) < len(prefix) || name[:len(prefix)] != string(prefix) {
		if name < string(prefix) {
			return low
		}
		return high
	}
	for head := headOf(name[len(prefix):]); low < high; {
		middle := (low + high) >> 1
		if next := binary.BigEndian.Uint32(heads[middle*headSize:]); next < head || next == head && x.branches[middle+1].from <= name {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low
}
