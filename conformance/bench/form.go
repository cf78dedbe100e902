package main

import (
	"bytes"
	"encoding/binary"

	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

// In a template, these placeholders stand for a znode's number in eight hex digits, and for the first five of those
// digits, which name its parent.
const (
	znodePlaceholder  = "########"
	parentPlaceholder = "@@@@@"

	perParent = 1 << (4 * (len(znodePlaceholder) - len(parentPlaceholder)))
)

// A template is a request or reply that is encoded once. Copying it and filling in the placeholders gives the bytes for
// any znode.
type template struct {
	bytes           []byte
	znodes, parents []int

	build func(b []byte, znode int) []byte // If it is set, it makes the bytes, for names that no placeholder can express.
}

func newTemplate(b []byte) template {
	return template{bytes: b, znodes: offsets(b, znodePlaceholder), parents: offsets(b, parentPlaceholder)}
}

// offsets returns where the placeholder occurs in b. It searches from the end, because the length before a field can
// look like the start of a placeholder.
func offsets(b []byte, placeholder string) (found []int) {
	for i := bytes.LastIndex(b, []byte(placeholder)); i >= 0; i = bytes.LastIndex(b[:i], []byte(placeholder)) {
		found = append(found, i)
	}
	return found
}

func (t *template) append(b []byte, znode int) []byte {
	if t.build != nil {
		return t.build(b, znode)
	}
	start := len(b)
	b = append(b, t.bytes...)
	var digits [len(znodePlaceholder)]byte
	binary.BigEndian.PutUint64(digits[:], hexDigits(uint32(znode)))
	for _, i := range t.znodes {
		copy(b[start+i:], digits[:])
	}
	for _, i := range t.parents {
		copy(b[start+i:], digits[:len(parentPlaceholder)])
	}
	return b
}

// hexDigits is a fast %08x. It spreads each group of four bits into its own byte, and turns the values above 9 into
// letters.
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

// A form is a request and the only correct reply to it. The reply's body is head, then a Stat if there is one, then
// tail.
type form struct {
	request template // Empty for a watch event.
	write   bool

	head       template
	stat       bool
	dataLength int
	tail       []byte

	slack int // By how many bytes the value in the reply to a getData may be cut short.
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

func (f *form) isEvent() bool { return len(f.request.bytes) == 0 && f.request.build == nil }

// expect puts the head of the reply for a znode into buf, and returns it with the reply's size and the length of its
// data. A form with slack goes by the size that the reply claims, if that is possible.
func (f *form) expect(buf []byte, znode, claimed int) (head []byte, size, dataLength int) {
	head = f.head.append(buf[:0], znode)
	size = bodyAt + len(head) + len(f.tail)
	if f.stat {
		size += statSize
	}
	short := size - claimed
	if short <= 0 || short > f.slack {
		return head, size, f.dataLength
	}
	binary.BigEndian.PutUint32(head, uint32(f.dataLength-short))
	return head[:len(head)-short], claimed, f.dataLength - short
}
