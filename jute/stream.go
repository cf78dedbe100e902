package jute

import (
	"encoding/binary"
	"fmt"
	"io"
	"slices"
)

// streamChunk is how far a Stream allocates ahead of the bytes it has read.
const streamChunk = 64 << 10

// A Stream decodes values from an io.Reader, which should be buffered: it
// reads exactly the bytes of each value. Errors stick, as in a Reader.
type Stream struct {
	r         io.Reader
	maxBuffer int
	err       error
	word      [8]byte
}

// NewStream returns a Stream that refuses buffers longer than maxBuffer.
func NewStream(r io.Reader, maxBuffer int) *Stream {
	return &Stream{r: r, maxBuffer: maxBuffer}
}

// Err returns the first error.
func (s *Stream) Err() error { return s.err }

// Fill reads len(b) bytes into b, and reports whether it could.
func (s *Stream) Fill(b []byte) bool {
	if s.err == nil {
		_, s.err = io.ReadFull(s.r, b)
	}
	return s.err == nil
}

// Int reads 32 bits.
func (s *Stream) Int() int32 {
	if !s.Fill(s.word[:4]) {
		return 0
	}
	return int32(binary.BigEndian.Uint32(s.word[:]))
}

// Long reads 64 bits.
func (s *Stream) Long() int64 {
	if !s.Fill(s.word[:]) {
		return 0
	}
	return int64(binary.BigEndian.Uint64(s.word[:]))
}

// Buffer reads a buffer or a string into new memory; null gives nil.
func (s *Stream) Buffer() []byte { return s.BufferIn(nil) }

// BufferIn is like Buffer, but reads into room if that is large enough.
func (s *Stream) BufferIn(room []byte) []byte {
	n := int(s.Int())
	if s.err != nil || n == -1 {
		return nil
	}
	if n < 0 || n > s.maxBuffer {
		s.err = fmt.Errorf("%w: %d, and jute.maxbuffer allows %d", errLength, n, s.maxBuffer)
		return nil
	}
	b := room[:min(n, len(room))]
	if room == nil || n > len(room) {
		b = make([]byte, min(n, streamChunk))
	}
	for filled := 0; s.Fill(b[filled:]); {
		filled = len(b)
		if filled == n {
			return b
		}
		more := min(n-filled, filled)
		b = slices.Grow(b, more)[:filled+more]
	}
	return nil
}
