package cnxn

import (
	"bytes"
	"errors"
	"reflect"
	"testing"

	"github.com/zabkeeper/zabkeeper/jute"
)

// cutAll cuts a stream into frames as if it arrived in pieces of the given size.
func cutAll(stream []byte, piece int, maxBuffer int64) (frames [][]byte, rest []byte, err error) {
	for arriving := bytes.NewBuffer(stream); arriving.Len() > 0; {
		for rest = append(rest, arriving.Next(piece)...); ; {
			var frame []byte
			if frame, rest, err = cutFrame(rest, maxBuffer); err != nil {
				return frames, nil, err
			}
			if frame == nil {
				break
			}
			frames = append(frames, frame)
		}
	}
	return frames, rest, nil
}

func FuzzCutFrame(f *testing.F) {
	for _, stream := range []string{
		"", "\x00\x00\x00", "\x00\x00\x00\x00\x00\x00\x00\x04full\x00\x00\x00\x02a", "\x00\x00\x00\x01a\x00\x00\x00\x05",
		"\xff\xff\xff\xff", "\x80\x00\x00\x00", "\x7f\xff\xff\xff", "ruok",
	} {
		f.Add([]byte(stream), uint8(0), uint16(4))
		f.Add([]byte(stream), uint8(200), uint16(4))
	}
	f.Fuzz(func(t *testing.T, stream []byte, piece uint8, maxBuffer uint16) {
		var want [][]byte
		left, claimed := stream, int32(0)
		for len(left) >= 4 {
			r := jute.NewReader(left)
			claimed = r.Int()
			if claimed < 0 || claimed > int32(maxBuffer) || int(claimed) > len(r.Rest()) {
				break
			}
			want, left = append(want, r.Rest()[:claimed]), r.Rest()[claimed:]
		}
		tooLarge := claimed > int32(maxBuffer)

		frames, rest, err := cutAll(stream, int(piece)+1, int64(maxBuffer))
		if (err != nil) != (tooLarge || claimed < 0) || errors.Is(err, errTooLarge) != tooLarge {
			t.Fatalf("a length of %d under a limit of %d: %v", claimed, maxBuffer, err)
		}
		if !reflect.DeepEqual(frames, want) || err == nil && !bytes.Equal(rest, left) {
			t.Fatalf("cut %q and left %q, want %q and %q", frames, rest, want, left)
		}
	})
}
