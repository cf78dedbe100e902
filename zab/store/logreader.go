package store

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"hash/adler32"
	"io"
	"slices"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab/vfs"
)

// A log is a header, records, and perhaps zeros.
//
//	header  "ZKLG"  int 2  long 0
//	record  long Adler-32 of txn  int length of txn  txn  byte 0x42
//	txn     long session  int cxid  long zxid  ...
const (
	logHeader     = "ZKLG\x00\x00\x00\x02\x00\x00\x00\x00\x00\x00\x00\x00"
	logHeaderSize = int64(len(logHeader))
	versionEnd    = 8 // The rest of either header is an id that nobody reads.
	recordHead    = 12
	endOfRecord   = 0x42
	minTxn        = 20 // A txn is at least long enough to hold its zxid.

	readSize = 64 << 10
)

func zxidOf(txn []byte) proto.Zxid { return proto.Zxid(binary.BigEndian.Uint64(txn[12:])) }

// An ending says why the records of a log stop where they do. The normal end of a log is
// noRecord.
type ending string

const (
	noHeader    ending = "no log header"
	badHeader   ending = "not the header of a version 2 log"
	noRecord    ending = "no complete record"
	badChecksum ending = "wrong checksum"
	badLength   ending = "a record length that is negative or more than jute.maxbuffer allows"
)

var errOversized error = classified{errors.New("a whole record is longer than jute.maxbuffer allows, so raise that"), ErrMaxBuffer}

// A logReader walks the records of one log.
type logReader struct {
	file      vfs.File
	size      int64
	maxRecord int64
	in        *bufio.Reader
	mayGrow   bool // A server may be writing the log, and pinEnd has not been called.

	txn        []byte // The current record, which is valid until next is called again.
	start, end int64  // Its offsets. After the last record, end is where the ending begins.

	ending    ending
	endingEnd int64 // Where the bad header or record ends.
	resumeAt  int64 // Where the record that hasRecordAfterEnding found begins.
	err       error // An error from the disk. Bad content is an ending instead.
}

// readLog calls do with a reader of a log. An error from the disk takes precedence over
// the error that do returns, so that it is not mistaken for damage.
func (s *Store) readLog(path string, do func(*logReader) error) error {
	return using(s.fs.Open, path, func(f vfs.File) error {
		size, err := f.Size()
		if err != nil {
			return err
		}
		r := &logReader{file: f, size: size, maxRecord: int64(s.opts.MaxRecordBytes), mayGrow: s.dry}
		r.in = bufio.NewReaderSize(io.NewSectionReader(f, 0, size), int(min(size, readSize)))
		r.readHeader()
		if err = do(r); r.err != nil {
			return r.err
		}
		return err
	})
}

func (r *logReader) readHeader() {
	switch {
	case r.size < logHeaderSize:
		r.stop(noHeader, r.size)
	case !r.fill(logHeaderSize):
	case isZero(r.txn):
		r.stop(noHeader, logHeaderSize)
	case string(r.txn[:versionEnd]) != logHeader[:versionEnd]:
		r.stop(badHeader, logHeaderSize)
	default:
		r.end = logHeaderSize
	}
}

func (r *logReader) fill(n int64) bool {
	r.txn = slices.Grow(r.txn[:0], int(n))[:n]
	_, r.err = io.ReadFull(r.in, r.txn)
	return r.err == nil
}

func (r *logReader) stop(e ending, length int64) bool {
	r.ending, r.endingEnd = e, r.end+length
	return false
}

func splitHead(b []byte) (sum uint64, length int64) {
	return binary.BigEndian.Uint64(b), int64(int32(binary.BigEndian.Uint32(b[8:])))
}

// next moves to the next record, and reports whether there is one.
func (r *logReader) next() bool {
	if r.ending != "" || r.err != nil {
		return false
	}
	found := r.readRecord()
	if !found && r.mayGrow && r.pinEnd() {
		found = r.readRecord()
	}
	return found
}

// pinEnd is called where the records seem to stop. It makes the log end after the last byte
// that has been written so far, and reports whether the reader can try again.
//
// Without that, a tool could read zeros at the end of a running server's log, and a moment
// later find records after that place, which looks like a hole. A server writes in order, so
// all that precedes a written byte is final, and a second reading of it can be trusted.
func (r *logReader) pinEnd() bool {
	r.mayGrow = false
	// The file ends early if the server has closed the log and cut off its padding.
	if r.err != nil && !errors.Is(r.err, io.EOF) && !errors.Is(r.err, io.ErrUnexpectedEOF) {
		return false
	}
	written, buf := r.end, make([]byte, min(r.size-r.end, readSize))
	for to := r.size; to > written; to -= readSize {
		from := max(r.end, to-readSize)
		n, err := r.file.ReadAt(buf[:to-from], from)
		if err != nil && !errors.Is(err, io.EOF) {
			r.err = err
			return false
		}
		if !isZero(buf[:n]) {
			// The head of a record stays whole even if it ends in zeros, so that a bad length is
			// judged as the server judges it.
			written = max(from+int64(len(bytes.TrimRight(buf[:n], "\x00"))), min(from+int64(n), r.end+recordHead))
		}
	}
	r.size, r.ending, r.err = written, "", nil
	r.in.Reset(io.NewSectionReader(r.file, r.end, r.size-r.end))
	return true
}

func (r *logReader) readRecord() bool {
	if r.size-r.end < recordHead {
		return r.stop(noRecord, 0)
	}
	if !r.fill(recordHead) {
		return false
	}
	sum, n := splitHead(r.txn)
	switch {
	case n < 0 || n > r.maxRecord:
		return r.stop(badLength, recordHead)
	case n == 0 || r.end+recordHead+n >= r.size:
		return r.stop(noRecord, 0)
	case !r.fill(n + 1):
		return false
	case r.txn[n] != endOfRecord:
		return r.stop(noRecord, 0)
	case n < minTxn || sum != uint64(adler32.Checksum(r.txn[:n])):
		return r.stop(badChecksum, recordHead+n+1)
	}
	r.txn, r.start, r.end = r.txn[:n], r.end, r.end+recordHead+n+1
	return true
}

// endsAtWholeRecord is called after a badLength. It reports whether the record has the
// right checksum at that length, which means that it is intact and only longer than the
// limit.
func (r *logReader) endsAtWholeRecord() bool {
	sum, n := splitHead(r.txn)
	if n < 0 || r.end+recordHead+n >= r.size {
		return false
	}
	actual := adler32.New()
	_, r.err = io.CopyN(actual, r.in, n)
	return sum == uint64(actual.Sum32())
}

func isZero(b []byte) bool { return bytes.Count(b, []byte{0}) == len(b) }

func (r *logReader) readAt(b []byte, offset int64) bool {
	if n, err := r.file.ReadAt(b, offset); n < len(b) {
		r.err = errors.Join(r.err, err)
	}
	return r.err == nil
}

// search reads the file in pieces from an offset on, and reports whether found is true of
// any piece. Pieces overlap by the head of a record, so that no head is split. Pieces that
// are all zeros are skipped.
func (r *logReader) search(from int64, found func(piece []byte, offset int64) bool) bool {
	buf := make([]byte, max(0, min(r.size-from, readSize+recordHead)))
	for ; from < r.size; from += readSize {
		piece := buf[:min(int64(len(buf)), r.size-from)]
		if !r.readAt(piece, from) {
			return false
		}
		if !isZero(piece) && found(piece, from) {
			return true
		}
	}
	return false
}

func (r *logReader) onlyZerosFrom(offset int64) bool {
	return !r.search(offset, func([]byte, int64) bool { return true })
}

// hasRecordAfterEnding reports whether there is a whole record after the ending, with a zxid above
// the one given.
func (r *logReader) hasRecordAfterEnding(above proto.Zxid) bool {
	return r.search(r.end, func(piece []byte, offset int64) bool {
		for i := 0; i+recordHead <= len(piece); i++ {
			sum, n := splitHead(piece[i:])
			start := offset + int64(i) + recordHead
			if sum>>32 != 0 || n < minTxn || n > r.maxRecord || start+n >= r.size {
				continue
			}
			r.txn = slices.Grow(r.txn[:0], int(n))[:n]
			if r.readAt(r.txn[:1], start+n) && r.txn[0] == endOfRecord && r.readAt(r.txn, start) &&
				sum == uint64(adler32.Checksum(r.txn)) && zxidOf(r.txn) > above {
				r.resumeAt = start - recordHead
				return true
			}
		}
		return false
	})
}

// resume moves past the ending to the next whole record, if there is one.
func (r *logReader) resume() bool {
	if r.err != nil || !r.hasRecordAfterEnding(-1) {
		return false
	}
	r.ending, r.end = "", r.resumeAt
	r.in.Reset(io.NewSectionReader(r.file, r.end, r.size-r.end))
	return true
}
