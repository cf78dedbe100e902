package datatree

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"slices"
	"sort"
)

// This file keeps the records of a leaf. They lie in one array, in the order of their names and without gaps. After
// them comes a slot for each, with a byte of its name's hash and the offset of its end. So a search reads the slots
// and one record, where a binary search would miss the CPU's cache at every step.
//
// A leaf is split once it is over either bound. Smaller leaves would take more memory for each znode, and larger
// ones more time for a write, which may have to move or copy all of a leaf.
const (
	maxLeafBytes   = 4 << 10
	maxLeafRecords = 64
	slotSize       = 3
)

var nameSeed = maphash.MakeSeed()

func hashOf(name string) byte { return byte(maphash.String(nameSeed, name)) }

func (p *page) slots() []byte { return p.records[len(p.records)-p.count*slotSize:] }

// offset returns where record i begins. For i equal to the count, that is where the slots begin.
func (p *page) offset(i int) int {
	if i == 0 {
		return 0
	}
	at := len(p.records) - (p.count-i)*slotSize
	return int(p.records[at-2]) | int(p.records[at-1])<<8
}

// record returns the bytes from record i on.
func (p *page) record(i int) []byte { return p.records[p.offset(i):] }

// nextWithHash returns the first record from i on that has this hash, or else the count.
func (p *page) nextWithHash(i int, hash byte) int {
	for slots := p.slots(); i < p.count && slots[i*slotSize] != hash; {
		i++
	}
	return i
}

func (p *page) lookUp(name string) znode {
	hash := hashOf(name)
	for i := p.nextWithHash(0, hash); i < p.count; i = p.nextWithHash(i+1, hash) {
		if n := (znode{p, i}); string(n.name()) == name {
			return n
		}
	}
	return znode{}
}

// rank returns how many records have a smaller name.
func (p *page) rank(name string) int {
	if p.count == 0 || string(znode{p, p.count - 1}.name()) < name { // New names tend to come last.
		return p.count
	}
	return sort.Search(p.count, func(i int) bool { return string(znode{p, i}.name()) >= name })
}

// resize replaces records[from:to] by room for size bytes, which it returns. A new array has no room to grow,
// and one of which a quarter has become unused is given up, because room in every leaf would cost more than the copies do.
func (p *page) resize(from, to, size int) []byte {
	old, length := p.records, len(p.records)+size-(to-from)
	switch {
	case length > cap(old), length < len(old) && length < cap(old)/4*3:
		p.records = slices.Grow([]byte(nil), length)[:length]
		copy(p.records, old[:from])
	case length == len(old):
		return old[from:to]
	default:
		p.records = old[:length]
	}
	copy(p.records[from+size:], old[to:])
	return p.records[from : from+size]
}

// shiftEnds records that the records from i on end so many bytes later.
func (p *page) shiftEnds(i, by int) {
	for slots := p.slots()[i*slotSize:]; by != 0 && len(slots) > 0; slots = slots[slotSize:] {
		binary.LittleEndian.PutUint16(slots[1:], binary.LittleEndian.Uint16(slots[1:])+uint16(by))
	}
}

// insert adds a record at position i.
func (p *page) insert(i int, hash byte, record []byte, l link) {
	start, slotAt := p.offset(i), p.offset(p.count)+i*slotSize
	if length := len(p.records) + len(record) + slotSize; length > cap(p.records) {
		p.records = append(slices.Grow([]byte(nil), length), p.records...)
	}
	copy(p.resize(slotAt, slotAt, slotSize), []byte{hash, byte(start), byte(start >> 8)})
	copy(p.resize(start, start, len(record)), record)
	p.count++
	p.shiftEnds(i, len(record))
	if p.links != nil {
		p.links = inserted(p.links, i, link{})
	}
	p.setLink(i, l)
}

// rewrite replaces all but the first kept bytes of record i.
func (p *page) rewrite(i, kept int, rest []byte) {
	from, to := p.offset(i)+kept, p.offset(i+1)
	copy(p.resize(from, to, len(rest)), rest)
	p.shiftEnds(i, len(rest)-(to-from))
}

func (p *page) setLink(i int, l link) {
	if p.links == nil {
		if l.isEmpty() {
			return
		}
		p.links = make([]link, p.count)
	}
	p.links[i] = l
}

// cut removes the records from first up to end.
func (p *page) cut(first, end int) {
	if end-first == p.count {
		*p = page{generation: p.generation}
		return
	}
	from, to, slots := p.offset(first), p.offset(end), p.offset(p.count)
	p.resize(slots+first*slotSize, slots+end*slotSize, 0)
	p.resize(from, to, 0)
	p.count -= end - first
	p.shiftEnds(first, from-to)
	if p.links != nil {
		p.links = removed(p.links, first, end)
	}
}

// part returns a new leaf with the records from first up to end. Its bytes go into room, if they fit.
func (p *page) part(first, end int, room []byte) page {
	records, slots := p.records[p.offset(first):p.offset(end)], p.slots()[first*slotSize:end*slotSize]
	part, start := page{generation: p.generation, count: end - first}, p.offset(first)
	part.records = append(append(slices.Grow(room[:0], len(records)+len(slots)), records...), slots...)
	part.shiftEnds(0, -start)
	if p.links != nil && slices.ContainsFunc(p.links[first:end], func(l link) bool { return !l.isEmpty() }) {
		part.links = slices.Clone(p.links[first:end])
	}
	return part
}

// splitLeaf moves the later records to a new leaf. With ascending, more are expected there, and it gets the old array
// with its room.
func (p *page) splitLeaf(ascending bool) branch {
	half := p.count / 2
	for half > 1 && p.offset(half)+half*slotSize > maxLeafBytes/2 {
		half--
	}
	before, after := znode{p, half - 1}.name(), znode{p, half}.name()
	right := branch{from: string(after[:commonLength(before, after)+1])}
	left := p.part(0, half, nil)
	var room []byte
	if ascending {
		room = p.records
	}
	right.page = p.part(half, p.count, room)
	*p = left
	return right
}

// joinLeaf adds the records of the next leaf. It changes neither leaf's arrays, so they may be frozen.
func (p *page) joinLeaf(next *page) {
	first, end := p.count, p.offset(p.count)
	p.records = bytes.Join([][]byte{p.records[:end], next.records[:next.offset(next.count)], p.slots(), next.slots()}, nil)
	p.count += next.count
	p.shiftEnds(first, end)
	if p.links != nil || next.links != nil {
		links := make([]link, p.count)
		copy(links, p.links)
		copy(links[first:], next.links)
		p.links = links
	}
}

// commonLength returns the length of the prefix that two names share.
func commonLength[T string | []byte](a, b T) (n int) {
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}

// inserted returns s with item at index i. It grows a full s by an eighth, where append would double it.
func inserted[T any](s []T, i int, item T) []T {
	if len(s) == cap(s) {
		s = append(slices.Grow([]T(nil), len(s)+len(s)/8+1), s...)
	}
	return slices.Insert(s, i, item)
}

// removed returns s without s[from:to]. It moves the rest to a smaller array once that is mostly unused.
func removed[T any](s []T, from, to int) []T {
	s = slices.Delete(s, from, to)
	if len(s) > 0 && len(s) < cap(s)/4 {
		return slices.Clone(s)
	}
	return s
}
