// Package jute is ZooKeeper's binary encoding: big-endian integers, and
// buffers, strings and vectors behind a 32-bit length in which -1 is null.
package jute

import (
	"encoding/binary"
	"errors"
)

var (
	errShort  = errors.New("record ends early")
	errLength = errors.New("length out of range")
)

// A Reader decodes values from bytes in memory. After the first error every
// method returns zero, so a record is checked once, at its end.
type Reader struct {
	rest []byte
	err  error
}

// NewReader returns a Reader of b.
func NewReader(b []byte) Reader { return Reader{rest: b} }

// Err returns the first error.
func (r *Reader) Err() error { return r.err }

// Rest returns the bytes not read yet.
func (r *Reader) Rest() []byte { return r.rest }

// Fail records err unless there is an error already.
func (r *Reader) Fail(err error) {
	if r.err == nil {
		r.rest, r.err = nil, err
	}
}

// Bool reads one byte; anything but zero is true.
func (r *Reader) Bool() bool { return r.Byte() != 0 }

// Byte reads 8 bits.
func (r *Reader) Byte() byte {
	if len(r.rest) < 1 {
		r.Fail(errShort)
		return 0
	}
	v := r.rest[0]
	r.rest = r.rest[1:]
	return v
}

// Int reads 32 bits.
func (r *Reader) Int() int32 {
	if len(r.rest) < 4 {
		r.Fail(errShort)
		return 0
	}
	v := binary.BigEndian.Uint32(r.rest)
	r.rest = r.rest[4:]
	return int32(v)
}

// Long reads 64 bits.
func (r *Reader) Long() int64 {
	if len(r.rest) < 8 {
		r.Fail(errShort)
		return 0
	}
	v := binary.BigEndian.Uint64(r.rest)
	r.rest = r.rest[8:]
	return int64(v)
}

// Buffer reads a buffer or a string. The result is nil for null, and
// otherwise shares the Reader's memory.
func (r *Reader) Buffer() []byte {
	n := int(r.Int())
	switch {
	case r.err != nil || n == -1:
		return nil
	case n < 0:
		r.Fail(errLength)
		return nil
	case n > len(r.rest):
		r.Fail(errShort)
		return nil
	}
	b := r.rest[:n:n]
	r.rest = r.rest[n:]
	return b
}

// Count reads the length of a vector whose items take at least itemSize bytes
// each, and fails if they cannot all follow. Null gives -1. As in Apache, any
// other negative count is an empty vector.
func (r *Reader) Count(itemSize int) int {
	n := int(r.Int())
	switch {
	case n < -1:
		return 0
	case n > len(r.rest)/itemSize:
		r.Fail(errShort)
		return 0
	}
	return n
}
