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
