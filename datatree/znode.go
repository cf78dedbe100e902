package datatree

import (
	"encoding/binary"
	"strings"

	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// A znode is stored by value in a page of its parent's children. Nearly all of it is in its record,
// which is one allocation without pointers for the collector to follow.
type znode struct {
	record   string // the name, the stored Stat, the data
	acl      *acl
	children *children // nil without any

	// These change whenever a child comes or goes. They are outside the record so that such a change
	// does not copy the data.
	pzxid    proto.Zxid
	cversion int32

	nameLength int32
}

// statSize is the size of the stored Stat in a record. Its last byte is 1 if the data is null.
const statSize = 5*8 + 3*4 + 1

// write gives n a new record. A reader that holds the old record is not disturbed.
func (n *znode) write(name string, m *meta, data []byte) {
	var stat [statSize]byte
	order := binary.NativeEndian
	order.PutUint64(stat[0:], uint64(m.czxid))
	order.PutUint64(stat[8:], uint64(m.mzxid))
	order.PutUint64(stat[16:], uint64(m.ctime))
	order.PutUint64(stat[24:], uint64(m.mtime))
	order.PutUint64(stat[32:], uint64(m.owner))
	order.PutUint32(stat[40:], uint32(m.version))
	order.PutUint32(stat[44:], uint32(m.aversion))
	order.PutUint32(stat[48:], m.contentSum)
	if data == nil {
		stat[statSize-1] = 1
	}
	var record strings.Builder
	record.Grow(len(name) + statSize + len(data))
	record.WriteString(name)
	record.Write(stat[:])
	record.Write(data)
	n.record, n.nameLength, n.pzxid, n.cversion = record.String(), int32(len(name)), m.pzxid, m.cversion
}

func (n *znode) meta() meta {
	stat, order := []byte(n.record[n.nameLength:][:statSize]), binary.NativeEndian
	return meta{
		czxid: proto.Zxid(order.Uint64(stat[0:])), mzxid: proto.Zxid(order.Uint64(stat[8:])),
		ctime: int64(order.Uint64(stat[16:])), mtime: int64(order.Uint64(stat[24:])), owner: int64(order.Uint64(stat[32:])),
		version: int32(order.Uint32(stat[40:])), aversion: int32(order.Uint32(stat[44:])), contentSum: order.Uint32(stat[48:]),
		pzxid: n.pzxid, cversion: n.cversion,
	}
}

func (n *znode) name() string { return n.record[:n.nameLength] }

func (n *znode) data() string { return n.record[n.nameLength+statSize:] }

func (n *znode) isNull() bool { return n.record[n.nameLength+statSize-1] != 0 }

// copyOfData returns nil for null.
func (n *znode) copyOfData() []byte {
	if n.isNull() {
		return nil
	}
	return []byte(n.data())
}

// usage is what a quota limits.
type usage struct{ count, bytes int64 }

func (u *usage) add(change usage) { u.count, u.bytes = u.count+change.count, u.bytes+change.bytes }

func (u usage) negated() usage { return usage{-u.count, -u.bytes} }

func (n *znode) usage() usage {
	u := usage{1, int64(len(n.data()))}
	if n.children != nil {
		u.add(n.children.below)
	}
	return u
}

func (n *znode) numChildren() int {
	if n.children == nil {
		return 0
	}
	return n.children.count
}

func (n *znode) child(name string) *znode {
	if n.children == nil {
		return nil
	}
	return n.children.get(name)
}

func (n *znode) eachChild(yield func(*znode) bool) {
	if n.children != nil {
		n.children.ascend("", yield)
	}
}

// ownChildren returns n's children so that they can be changed, after copying them if they are frozen.
func (n *znode) ownChildren(generation uint64) *children {
	if n.children == nil {
		n.children = &children{page: page{generation: generation}}
	} else if c := n.children; c.generation != generation {
		n.children = &children{c.copyFor(generation), c.count, c.nameBytes, c.below}
	}
	return n.children
}
