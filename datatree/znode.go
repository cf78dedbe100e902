package datatree

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// This file has the form in which a znode is stored. Its record is a few bytes in a leaf, so a znode is no object
// of its own and costs the collector nothing.
//
//	record   content  acl  stat
//	content  length of name + 1  name  length of data + 1, or 0 for null  data
//	stat     4 bytes of sum  a byte of flags  czxid  ctime  a number for each flag that is set
//
// All lengths and numbers are unsigned varints. Content that is larger than maxInline is kept in the znode's link,
// and the record has a byte of 0 in its place.
const maxInline = 384

// A znode is the place of a record. It is valid until a sibling is added, removed or rewritten.
type znode struct {
	leaf *page // nil for no znode
	at   int
}

// A link holds those parts of a znode that need a pointer.
type link struct {
	children *children // nil without any
	content  []byte    // nil unless it is large; it is replaced, and never changed
}

func (l link) isEmpty() bool { return l.children == nil && l.content == nil }

func (n znode) exists() bool { return n.leaf != nil }

func (n znode) link() link {
	if n.leaf.links == nil {
		return link{}
	}
	return n.leaf.links[n.at]
}

func (n znode) children() *children { return n.link().children }

// uvarint is binary.Uvarint for a number that is known to be whole. It reads b from at on, and returns where it ends.
func uvarint(b []byte, at int) (v uint64, end int) {
	for shift := 0; ; shift += 7 {
		c := b[at]
		v, at = v|uint64(c&0x7f)<<(shift&63), at+1
		if c < 0x80 {
			return v, at
		}
	}
}

// cutField cuts a name or data off b.
func cutField(b []byte) (field, rest []byte) {
	length, at := uvarint(b, 0)
	if length == 0 {
		return nil, b[at:]
	}
	end := at + int(length) - 1
	return b[at:end:end], b[end:]
}

func (n znode) name() []byte {
	name, _ := cutField(n.leaf.record(n.at))
	if name == nil {
		name, _ = cutField(n.link().content)
	}
	return name
}

// parts returns the data, which is nil for null, and what follows the content in the record.
func (n znode) parts() (data, tail []byte) {
	name, rest := cutField(n.leaf.record(n.at))
	if name != nil {
		return cutField(rest)
	}
	_, data = cutField(n.link().content)
	data, _ = cutField(data)
	return data, rest
}

func (n znode) data() []byte {
	data, _ := n.parts()
	return data
}

func (n znode) aclID() aclID {
	_, tail := n.parts()
	id, _ := uvarint(tail, 0)
	return aclID(id)
}

// An entry is all that a record says, except for the name.
type entry struct {
	meta
	acl  aclID
	data []byte // It is the leaf's own memory.
}

// entry decodes the record.
func (n znode) entry() (e entry) {
	data, tail := n.parts()
	e.data = data
	e.acl = e.decode(tail)
	return e
}

// decode sets m from what follows the content in a record, and returns the ACL's id.
func (m *meta) decode(b []byte) aclID {
	acl, at := uvarint(b, 0)
	m.sum = binary.LittleEndian.Uint32(b[at:])
	flags := b[at+4]
	czxid, at := uvarint(b, at+5)
	ctime, at := uvarint(b, at)
	var rare [rareFields]uint64
	for ; flags != 0; flags &= flags - 1 {
		rare[bits.TrailingZeros8(flags)], at = uvarint(b, at)
	}
	m.czxid, m.mzxid, m.pzxid = proto.Zxid(czxid), proto.Zxid(czxid+rare[0]), proto.Zxid(czxid+rare[1])
	m.ctime, m.mtime, m.owner = int64(ctime), int64(ctime+rare[2]), int64(rare[3])
	m.version, m.cversion, m.aversion = int32(rare[4]), int32(rare[5]), int32(rare[6])
	return aclID(acl)
}

// rareFields is the number of fields that are stored only if they are not 0. For a persistent znode that has never
// changed they all are, since later zxids and times are stored as their distance from those of the creation.
const rareFields = 7

// appendTail appends what follows the content in a record.
func appendTail(b []byte, acl aclID, m *meta) []byte {
	b = binary.LittleEndian.AppendUint32(binary.AppendUvarint(b, uint64(acl)), m.sum)
	flagsAt := len(b)
	b = binary.AppendUvarint(binary.AppendUvarint(append(b, 0), uint64(m.czxid)), uint64(m.ctime))
	rare := [rareFields]uint64{
		uint64(m.mzxid - m.czxid), uint64(m.pzxid - m.czxid), uint64(m.mtime - m.ctime), uint64(m.owner),
		uint64(uint32(m.version)), uint64(uint32(m.cversion)), uint64(uint32(m.aversion)),
	}
	for i := range rare {
		if rare[i] != 0 {
			b[flagsAt] |= 1 << i
			b = binary.AppendUvarint(b, rare[i])
		}
	}
	return b
}

// appendRecord appends a whole record. large is the content if that belongs in the link, and otherwise nil.
func appendRecord(b []byte, name string, e *entry) (record, large []byte) {
	start := len(b)
	b = append(binary.AppendUvarint(b, uint64(len(name)+1)), name...)
	if e.data == nil {
		b = append(b, 0)
	} else {
		b = binary.AppendUvarint(b, uint64(len(e.data)+1))
	}
	if len(name)+len(e.data) <= maxInline {
		b = append(b, e.data...)
	} else {
		large = bytes.Join([][]byte{b[start:], e.data}, nil)
		b = append(b[:start], 0)
	}
	return appendTail(b, e.acl, &e.meta), large
}

// usage is what a quota limits.
type usage struct{ count, bytes int64 }

func (u *usage) add(change usage) { u.count, u.bytes = u.count+change.count, u.bytes+change.bytes }

func (u usage) negated() usage { return usage{-u.count, -u.bytes} }

func (n znode) usage() usage { return n.usageWith(n.data()) }

// usageWith is usage for a caller that has the znode's data at hand.
func (n znode) usageWith(data []byte) usage {
	u := usage{1, int64(len(data))}
	if c := n.children(); c != nil {
		u.add(c.below)
	}
	return u
}

func (n znode) numChildren() int {
	if c := n.children(); c != nil {
		return c.count
	}
	return 0
}

func (n znode) child(name string) znode {
	if c := n.children(); c != nil {
		return c.get(name)
	}
	return znode{}
}

func (n znode) eachChild(yield func(znode) bool) {
	if c := n.children(); c != nil {
		c.ascend("", yield)
	}
}
