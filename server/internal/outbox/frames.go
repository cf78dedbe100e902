package outbox

import (
	"bufio"
	"io"
	"iter"
	"sync"

	"github.com/zabkeeper/zabkeeper/jute"
)

const (
	// Frames are built under the tree's lock, where a long copy would hold up writers. So a part that
	// is larger than maxCopy, or that would take Buf beyond maxPooled, is not copied: the Frames keep
	// a reference to it.
	maxCopy   = 16 << 10
	maxPooled = 1 << 20

	writeChunk    = 64 << 10
	referenceSize = 64

	// tightChunk replaces writeChunk while the Budget is tight.
	tightChunk = 4 << 10
)

var (
	pool       = sync.Pool{New: func() any { return new(Frames) }}
	writerPool = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, writeChunk) }}
	tightPool  = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, tightChunk) }}
)

// Frames is a sequence of frames. It consists of the bytes of Buf, and of references to large parts
// that are spliced in when the frames are written.
type Frames struct {
	Buf        []byte
	references []reference
	referred   int64 // the total size of the references
	held       int   // the memory that is held for their encoders
	postponed  []postponedFrame
	count      int
	charged    int  // the bytes that are charged to the Account
	tight      bool // The Budget is tight, so memory is saved at the cost of time.
}

func newFrames(tight bool) *Frames {
	f := pool.Get().(*Frames)
	f.tight = tight
	if tight && cap(f.Buf) > tightChunk {
		f.Buf = nil
	}
	return f
}

// A reference is a part that belongs just before Buf[at]. It has data, names or an encoder.
type reference struct {
	at    int
	size  int
	data  []byte
	names iter.Seq[[]byte]

	encode func(Writer) // Its size is not known, and counts as 0.
	held   int
}

// Copies reports whether a part of this size should be copied into Buf, and not referred to.
func (f *Frames) Copies(size int) bool {
	return size <= referenceSize || size <= maxCopy && !f.tight && len(f.Buf)+size <= maxPooled
}

// AppendBuffer appends the length of data, and then data.
func (f *Frames) AppendBuffer(data []byte) {
	f.Buf = jute.AppendInt(f.Buf, int32(len(data)))
	f.Append(data)
}

// Append appends data, or refers to it. So data must never change.
func (f *Frames) Append(data []byte) {
	if f.Copies(len(data)) {
		f.Buf = append(f.Buf, data...)
	} else {
		f.refer(reference{size: len(data), data: data})
	}
}

// ReferToStrings appends a reference to strings, which must encode to size bytes. They are read when
// the frames are written, so they must never change.
func (f *Frames) ReferToStrings(size int, names iter.Seq[[]byte]) {
	f.refer(reference{size: size, names: names})
}

func (f *Frames) refer(r reference) {
	r.at = len(f.Buf)
	f.references = append(f.references, r)
	f.referred += int64(r.size)
	f.held += r.held
}

func (f *Frames) size() int64 { return int64(len(f.Buf)) + f.referred }

func (f *Frames) memory() int { return len(f.Buf) + len(f.references)*referenceSize + f.held }

// capacity returns the memory that the frames hold until they are written.
func (f *Frames) capacity() int {
	if len(f.references) == 0 {
		return cap(f.Buf)
	}
	_, chunk := f.writers()
	return cap(f.Buf) + cap(f.references)*referenceSize + f.held + chunk
}

// writers returns the pool of buffers through which references are written, and the size of each
// buffer.
func (f *Frames) writers() (*sync.Pool, int) {
	if f.tight {
		return &tightPool, tightChunk
	}
	return &writerPool, writeChunk
}

// truncate drops everything from Buf[start] on. A reference at exactly start stays, because it is the
// end of the previous frame.
func (f *Frames) truncate(start int) {
	f.Buf = f.Buf[:start]
	for last := len(f.references) - 1; last >= 0 && f.references[last].at > start; last-- {
		f.referred -= int64(f.references[last].size)
		f.held -= f.references[last].held
		f.references = f.references[:last]
	}
}

func (f *Frames) release() {
	if cap(f.Buf) <= 2*maxPooled {
		*f = Frames{Buf: f.Buf[:0]}
		pool.Put(f)
	}
}

func (f *Frames) writeTo(w io.Writer) error {
	if len(f.references) == 0 {
		_, err := w.Write(f.Buf)
		return err
	}
	writers, _ := f.writers()
	b := writers.Get().(*bufio.Writer)
	defer writers.Put(b)
	b.Reset(w)
	defer b.Reset(nil)

	s := splicer{out: b, buf: f.Buf, references: f.references}
	for i := range f.postponed {
		if err := s.settle(&f.postponed[i]); err != nil {
			return err
		}
	}
	s.writeUpTo(len(f.Buf))
	return b.Flush()
}

// A splicer writes frames with their references in place. A bufio.Writer keeps its first error, and Flush returns it.
type splicer struct {
	out        *bufio.Writer
	buf        []byte
	written    int         // of buf
	references []reference // those that are not written yet
}

// writeUpTo writes all that comes before buf[end], or stops at an error.
func (s *splicer) writeUpTo(end int) {
	for ; len(s.references) > 0 && s.references[0].at <= end; s.references = s.references[1:] {
		r := &s.references[0]
		if _, err := s.out.Write(s.buf[s.written:r.at]); err != nil {
			return
		}
		s.written = r.at
		switch {
		case r.encode != nil:
			r.encode(s.out)
		case r.names != nil:
			for name := range r.names {
				_, _ = s.out.Write(jute.AppendBuffer(s.out.AvailableBuffer(), name))
			}
		default:
			_, _ = s.out.Write(r.data)
		}
	}
	_, _ = s.out.Write(s.buf[s.written:end])
	s.written = end
}
