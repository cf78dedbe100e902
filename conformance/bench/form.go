package main

import (
	"bytes"
	"encoding/binary"

	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

// Marks stand for a znode's number in eight hex digits, and for the first five of them, which name its parent.
const (
	znodeMark  = "########"
	parentMark = "@@@@@"

	perParent = 1 << (4 * (len(znodeMark) - len(parentMark)))
)

// A template is encoded once, and then serves any znode at the price of a copy.
type template struct {
	bytes           []byte
	znodes, parents []int
}

func newTemplate(b []byte) template {
	return template{bytes: b, znodes: offsets(b, znodeMark), parents: offsets(b, parentMark)}
}

// offsets searches from the end, since the length before a field can look like the start of a mark.
func offsets(b []byte, mark string) (found []int) {
	for i := bytes.LastIndex(b, []byte(mark)); i >= 0; i = bytes.LastIndex(b[:i], []byte(mark)) {
		found = append(found, i)
	}
	return found
}

func (t *template) append(b []byte, znode int) []byte {
	start := len(b)
	b = append(b, t.bytes...)
	var digits [len(znodeMark)]byte
	binary.BigEndian.PutUint64(digits[:], hexDigits(uint32(znode)))
	for _, i := range t.znodes {
		copy(b[start+i:], digits[:])
	}
	for _, i := range t.parents {
		copy(b[start+i:], digits[:len(parentMark)])
	}
	return b
}

// hexDigits is %08x: it gives each four bits a byte, and moves those above 9 on to the letters.
func hexDigits(n uint32) uint64 {
	const each = 0x0101010101010101
	x := uint64(n)
	x = (x | x<<16) & 0x0000ffff0000ffff
	x = (x | x<<8) & 0x00ff00ff00ff00ff
	x = (x | x<<4) & (0x0f * each)
	return x + '0'*each + ((x+6*each)>>4&each)*('a'-'9'-1)
}

func fill(text string, znode int) string {
	t := newTemplate([]byte(text))
	return string(t.append(nil, znode))
}

// A form is a request and the only right reply to it. The body of that is head, a Stat if there is one, and tail.
type form struct {
	request template // Empty for a watch event.
	write   bool

	head       template
	stat       bool
	dataLength int
	tail       []byte
}

func newForm(req wire.Request, head ...any) *form {
	f := &form{request: newTemplate(req.Frame(0)), head: newTemplate(wire.Append(nil, head...))}
	f.write = req.Op != wire.OpGetData && req.Op != wire.OpGetChildren && req.Op != wire.OpRemoveWatches
	return f
}

func (f *form) withStat(dataLength int, tail ...any) *form {
	f.stat, f.dataLength, f.tail = true, dataLength, wire.Append(nil, tail...)
	return f
}

func (f *form) isEvent() bool { return len(f.request.bytes) == 0 }

func (f *form) replySize() int {
	size := bodyAt + len(f.head.bytes) + len(f.tail)
	if f.stat {
		size += statSize
	}
	return size
}
