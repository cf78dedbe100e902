package datatree

import (
	"encoding/binary"
	"hash/crc32"
	"strings"
)

// The tree digest is the sum of a CRC of each znode's path, data and Stat, as in Apache's DigestCalculator.

// A hasher computes those CRCs. It exists to reuse a buffer, because whatever is passed to crc32 escapes to the heap.
type hasher struct{ buf []byte }

// hash sets m.sum. Small data is copied, because one long run of bytes is hashed much faster than three short ones.
func (h *hasher) hash(path string, data []byte, m *meta) {
	var sum uint32
	b := append(h.buf[:0], path...)
	if len(data) <= maxInline {
		b = append(b, data...)
	} else {
		sum, b = crc32.Update(crc32.ChecksumIEEE(b), crc32.IEEETable, data), b[:0]
	}
	h.buf = appendHashed(b, m, &meta{})
	m.sum = crc32.Update(sum, crc32.IEEETable, h.buf)
}

// rehash sets now.sum for a znode of which only the Stat has changed. It needs neither path nor data, because a CRC is
// linear: it changes by the bare CRC of the bits that have changed, and zeros before those count for nothing.
func (h *hasher) rehash(was, now *meta) {
	// The four zeros make 64 bytes, which is the least for which package crc32 uses the CPU's instructions.
	h.buf = appendHashed(append(h.buf[:0], 0, 0, 0, 0), was, now)
	now.sum = was.sum ^ ^crc32.Update(^uint32(0), crc32.IEEETable, h.buf)
}

// appendHashed appends the exclusive or of two Stats, in the form in which a Stat is hashed.
func appendHashed(b []byte, x, y *meta) []byte {
	b = append(b, make([]byte, 60)...)
	stat, order := (*[60]byte)(b[len(b)-60:]), binary.BigEndian
	order.PutUint64(stat[0:], uint64(x.czxid^y.czxid))
	order.PutUint64(stat[8:], uint64(x.mzxid^y.mzxid))
	order.PutUint64(stat[16:], uint64(x.pzxid^y.pzxid))
	order.PutUint64(stat[24:], uint64(x.ctime^y.ctime))
	order.PutUint64(stat[32:], uint64(x.mtime^y.mtime))
	order.PutUint32(stat[40:], uint32(x.version^y.version))
	order.PutUint32(stat[44:], uint32(x.cversion^y.cversion))
	order.PutUint32(stat[48:], uint32(x.aversion^y.aversion))
	order.PutUint64(stat[52:], uint64(x.owner^y.owner))
	return b
}

// digestOf returns what a znode adds to the tree digest.
func digestOf(path string, m *meta) uint64 {
	if strings.HasPrefix(path, systemPath+"/") {
		return 0 // Servers change these without a transaction.
	}
	return uint64(m.sum)
}
