package jute

import "encoding/binary"

// AppendBool appends one byte.
func AppendBool(b []byte, v bool) []byte {
	if v {
		return append(b, 1)
	}
	return append(b, 0)
}

// AppendInt appends 32 bits.
func AppendInt[T ~int32](b []byte, v T) []byte {
	return binary.BigEndian.AppendUint32(b, uint32(v))
}

// AppendLong appends 64 bits.
func AppendLong[T ~int64](b []byte, v T) []byte {
	return binary.BigEndian.AppendUint64(b, uint64(v))
}

// AppendBuffer appends v behind its length; nil is null.
func AppendBuffer(b, v []byte) []byte {
	if v == nil {
		return AppendInt(b, int32(-1))
	}
	return append(AppendInt(b, int32(len(v))), v...)
}

// AppendString appends v behind its length.
func AppendString(b []byte, v string) []byte {
	return append(AppendInt(b, int32(len(v))), v...)
}
