package jute

import (
	"bytes"
	"errors"
	"io"
	"math"
	"reflect"
	"runtime"
	"testing"
	"testing/iotest"
)

const values = "\x01" + "\xff\xff\xff\xfe" + "\x01\x02\x03\x04\x05\x06\x07\x08" + "\xff\xff\xff\xff" + "\x00\x00\x00\x00" + "\x00\x00\x00\x02hi"

func readValues(r *Reader) []any {
	return []any{r.Bool(), r.Int(), r.Long(), r.Buffer(), r.Buffer(), r.Buffer()}
}

func TestValues(t *testing.T) {
	b := AppendLong(AppendInt(AppendBool(nil, true), int32(-2)), int64(0x0102030405060708))
	b = AppendString(AppendBuffer(AppendBuffer(b, nil), []byte{}), "hi")
	if string(b) != values {
		t.Errorf("wrote %q", b)
	}
	r := NewReader([]byte(values + "rest"))
	want := []any{true, int32(-2), int64(0x0102030405060708), []byte(nil), []byte{}, []byte("hi")}
	if got := readValues(&r); !reflect.DeepEqual(got, want) || r.Err() != nil || string(r.Rest()) != "rest" {
		t.Errorf("read %#v, left %q, error %v", got, r.Rest(), r.Err())
	}
	r = NewReader(AppendBool([]byte{0x80}, false))
	if !r.Bool() || r.Bool() {
		t.Error("0x80 and 0 are not true and false")
	}
}

func TestEveryShortRecordFails(t *testing.T) {
	for length := range len(values) {
		r := NewReader([]byte(values[:length]))
		readValues(&r)
		if !errors.Is(r.Err(), errShort) {
			t.Errorf("%d bytes: %v", length, r.Err())
		}
	}
}

func TestFirstErrorSticks(t *testing.T) {
	r := NewReader([]byte("\xff\xff\xff\xfe" + values))
	r.Buffer()
	r.Fail(io.EOF)
	zeros := []any{false, int32(0), int64(0), []byte(nil), []byte(nil), []byte(nil)}
	if got := readValues(&r); !reflect.DeepEqual(got, zeros) || !errors.Is(r.Err(), errLength) {
		t.Errorf("read %#v, error %v", got, r.Err())
	}
}

func TestCount(t *testing.T) {
	for claimed, want := range map[int32]int{-1: -1, -2: 0, math.MinInt32: 0, 0: 0, 2: 2, 3: 0, math.MaxInt32: 0} {
		r := NewReader(append(AppendInt(nil, claimed), make([]byte, 11)...))
		if got := r.Count(4); got != want || (r.Err() != nil) != (claimed > 2) {
			t.Errorf("a count of %d gave %d, error %v", claimed, got, r.Err())
		}
	}
}

func TestStreamReadsLongBuffersUpToItsLimit(t *testing.T) {
	for _, size := range []int{streamChunk - 1, streamChunk, streamChunk + 1, 5*streamChunk + 3} {
		data := bytes.Repeat([]byte("0123456"), size)[:size]
		b := AppendBuffer(nil, data)
		if s := NewStream(iotest.HalfReader(bytes.NewReader(b)), size); !bytes.Equal(s.Buffer(), data) {
			t.Errorf("%d bytes came back changed, error %v", size, s.Err())
		}
		if s := NewStream(bytes.NewReader(b), size-1); s.Buffer() != nil || !errors.Is(s.Err(), errLength) {
			t.Errorf("%d bytes, over the limit: %v", size, s.Err())
		}
		if s := NewStream(bytes.NewReader(b[:len(b)-1]), size); s.Buffer() != nil || s.Err() == nil {
			t.Errorf("%d bytes, cut short: no error", size)
		}
	}
}

func addSeeds(f *testing.F) {
	f.Add([]byte{0, 1, 2, 2, 2}, []byte(values[1:]))
	f.Add([]byte{2, 0}, []byte("\x7f\xff\xff\xffabc"))
	f.Add([]byte{2, 1}, []byte("\x80\x00\x00\x00"))
	f.Add([]byte{3, 3}, []byte("\x00\x00\x00\x01abcd"))
}

// FuzzReader checks that what is read encodes to the bytes that were consumed.
func FuzzReader(f *testing.F) {
	addSeeds(f)
	f.Fuzz(func(t *testing.T, calls, b []byte) {
		r := NewReader(b)
		for _, call := range calls {
			before := r.Rest()
			var again []byte
			switch call % 4 {
			case 0:
				again = AppendInt(nil, r.Int())
			case 1:
				again = AppendLong(nil, r.Long())
			case 2:
				buffer := r.Buffer()
				again = AppendBuffer(nil, buffer)
				if cap(buffer) > len(buffer) {
					t.Fatal("appending to a buffer would overwrite what follows it")
				}
			default:
				if n := r.Count(4); 4*n > len(r.Rest()) {
					t.Fatalf("%d items in %d bytes", n, len(r.Rest()))
				}
				continue
			}
			if r.Err() == nil && !bytes.Equal(append(again, r.Rest()...), before) {
				t.Fatalf("read %x from %x", again, before)
			}
		}
	})
}

// FuzzStream checks that a Stream decodes the same as a Reader.
func FuzzStream(f *testing.F) {
	addSeeds(f)
	f.Fuzz(func(t *testing.T, calls, b []byte) {
		source := bytes.NewReader(b)
		r, s := NewReader(b), NewStream(source, math.MaxInt32)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		for _, call := range calls {
			var same bool
			switch call % 3 {
			case 0:
				same = r.Int() == s.Int()
			case 1:
				same = r.Long() == s.Long()
			default:
				want, got := r.Buffer(), s.Buffer()
				same = bytes.Equal(got, want) && (got == nil) == (want == nil)
			}
			if !same || (r.Err() == nil) != (s.Err() == nil) || r.Err() == nil && source.Len() != len(r.Rest()) {
				t.Fatalf("they differ; errors %v and %v", r.Err(), s.Err())
			}
		}
		runtime.ReadMemStats(&after)
		if n := after.TotalAlloc - before.TotalAlloc; n > uint64(1<<20+8*len(b)) {
			t.Fatalf("%d bytes took %d of memory", len(b), n)
		}
	})
}
