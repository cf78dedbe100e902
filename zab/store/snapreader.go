package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash"
	"hash/adler32"
	"io"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab/vfs"
)

// maxTail is the most bytes that can follow the body of a snapshot.
const maxTail = checksumSize + digestSize + lastSize

var errChecksum = errors.New("the checksum does not match the content")

// checkComplete checks that a snapshot was written to its end, without reading it, as Apache's
// SnapStream.isValidSnapshot does. A purge counts the snapshots that pass. A failure
// matches ErrCorrupt.
func (s *Store) checkComplete(f file) error {
	return using(s.fs.Open, f.path, func(h vfs.File) error {
		size, err := h.Size()
		if err != nil {
			return err
		}
		want, offset := slash, size-int64(len(slash))
		if magic := magicOf(f.path); magic != "" {
			want, offset = magic, 0
		}
		if size < 10 {
			return corrupt(f.path, size, "the snapshot ends early")
		}
		got := make([]byte, len(want))
		if n, err := h.ReadAt(got, offset); n < len(got) {
			return err
		}
		if string(got) != want {
			return corrupt(f.path, offset, "not a whole snapshot")
		}
		return nil
	})
}

// readSnapshot hands the body to restore, or skips it if restore is nil, and verifies the
// checksums. Every error but one from the disk matches ErrCorrupt.
func (s *Store) readSnapshot(f file, restore func(io.Reader) error) (SnapshotInfo, error) {
	info := SnapshotInfo{Zxid: f.zxid, End: f.zxid}
	err := using(s.fs.Open, f.path, func(h vfs.File) error {
		size, err := h.Size()
		if err != nil {
			return err
		}
		disk := &diskReader{from: io.NewSectionReader(h, 0, size)}
		r := &summingReader{sum: adler32.New(), buf: make([]byte, 0, min(size+2*int64(maxTail), readSize))}
		if r.from, err = decompress(f.path, disk); err == nil {
			err = r.decode(&info, restore)
		}
		if disk.err == nil && err != nil {
			return corrupt(f.path, r.offset+int64(r.pos), "%w", err)
		}
		return disk.err
	})
	return info, err
}

// A diskReader remembers an error from the disk, so that it is not mistaken for damaged
// content.
type diskReader struct {
	from io.Reader
	err  error
}

func (d *diskReader) Read(p []byte) (int, error) {
	n, err := d.from.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		d.err = err
	}
	return n, err
}

// A summingReader is a buffered reader that keeps the checksum of what has been read from
// it. It sums a whole buffer at a time, because a body is read in pieces of a few bytes.
type summingReader struct {
	from   io.Reader
	err    error
	sum    hash.Hash32 // The checksum of all bytes before buf.
	offset int64       // The offset of buf in the snapshot.
	buf    []byte
	pos    int
}

// refill sums and drops what was consumed, then reads as much as fits.
func (r *summingReader) refill() {
	r.sum.Write(r.buf[:r.pos])
	r.offset += int64(r.pos)
	r.buf, r.pos = r.buf[:copy(r.buf, r.buf[r.pos:])], 0
	for r.err == nil && len(r.buf) < cap(r.buf) {
		var n int
		n, r.err = r.from.Read(r.buf[len(r.buf):cap(r.buf)])
		r.buf = r.buf[:len(r.buf)+n]
	}
}

func (r *summingReader) Read(p []byte) (int, error) {
	if r.pos == len(r.buf) {
		r.refill()
		if len(r.buf) == 0 {
			return 0, r.err
		}
	}
	n := copy(p, r.buf[r.pos:])
	r.pos += n
	return n, nil
}

func (r *summingReader) decode(info *SnapshotInfo, restore func(io.Reader) error) error {
	header := make([]byte, len(snapshotHeader))
	if _, err := io.ReadFull(r, header); err != nil {
		return err
	}
	if string(header[:versionEnd]) != snapshotHeader[:versionEnd] {
		r.pos = 0
		return errors.New("not the header of a version 2 snapshot")
	}
	if restore == nil {
		r.skipBody()
	} else if err := restore(r); err != nil {
		return err
	}
	r.refill()
	if r.err != nil && !errors.Is(r.err, io.EOF) {
		return r.err
	}
	return decodeTail(r.buf, r.sum, info)
}

// skipBody finds the end of a body without decoding it. Each trailer is optional, so the
// body can end at four distances from the end of the file. It ends at the first of those
// where the right checksum follows.
func (r *summingReader) skipBody() {
	for r.err == nil {
		r.pos = len(r.buf) - maxTail
		r.refill()
	}
	for _, tail := range []int{maxTail, checksumSize + digestSize, checksumSize + lastSize, checksumSize} {
		if len(r.buf)-r.pos >= tail {
			r.pos = len(r.buf) - tail
			r.refill()
			if binary.BigEndian.Uint64(r.buf) == uint64(r.sum.Sum32()) {
				return
			}
		}
	}
}

// decodeTail verifies the checksums after the body, and reads the trailers into info. The
// trailers have no tags, so the length of the tail tells which are present.
func decodeTail(tail []byte, sum hash.Hash32, info *SnapshotInfo) error {
	var sections []int
	switch len(tail) - checksumSize {
	case 0:
		sections = []int{checksumSize}
	case lastSize:
		sections = []int{checksumSize, lastSize}
	case digestSize:
		sections = []int{checksumSize, digestSize}
	case digestSize + lastSize:
		sections = []int{checksumSize, digestSize, lastSize}
	default:
		return errors.New("the body is not followed by a checksum and whole trailers")
	}
	for _, size := range sections {
		if !bytes.Equal(tail[:size], withChecksum(sum, tail[:size-checksumSize])) {
			return errChecksum
		}
		if size != checksumSize {
			zxid := proto.Zxid(binary.BigEndian.Uint64(tail))
			info.End = max(info.End, zxid)
			if size == digestSize && zxid >= info.Zxid && binary.BigEndian.Uint32(tail[8:]) == digestVersion {
				info.DigestZxid, info.Digest = zxid, binary.BigEndian.Uint64(tail[12:])
			}
		}
		tail = tail[size:]
	}
	return nil
}
