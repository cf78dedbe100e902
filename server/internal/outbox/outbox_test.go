package outbox

import (
	"bytes"
	"io"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/zabkeeper/zabkeeper/jute"
)

var large = bytes.Repeat([]byte("0123456"), writeChunk/3)

func add(o *Outbox, data []byte) (memory int) {
	o.Begin().AppendBuffer(data)
	return o.End()
}

func framed(data []byte) []byte { return jute.AppendBuffer(nil, jute.AppendBuffer(nil, data)) }

func drain(o *Outbox, w io.Writer) (total int) {
	for more := o.Claim(); more; {
		var frames int
		frames, more = o.Drain(w)
		total += frames
	}
	return total
}

func expect(t *testing.T, o *Outbox, frames int, want []byte) {
	t.Helper()
	unsent := o.Unsent()
	var got bytes.Buffer
	if n := drain(o, &got); n != frames || !bytes.Equal(got.Bytes(), want) || unsent != int64(len(want)) {
		t.Fatalf("wrote %d frames in %d bytes, %d announced; want %d frames in %d bytes", n, got.Len(), unsent, frames, len(want))
	}
	if o.Unsent() != 0 || o.Claim() || o.queue != nil {
		t.Fatalf("not empty afterwards: %d unsent", o.Unsent())
	}
}

// build makes one random change to a frame, and the same change to a plain copy of its bytes.
func build(random *rand.Rand, o *Outbox, f *Frames, plain []byte) []byte {
	switch random.IntN(6) {
	case 0:
		o.Restart()
		return nil
	case 1:
		f.Buf = append(f.Buf, 'x')
		return append(plain, 'x')
	case 2:
		names := [][]byte{{'a'}, {}, bytes.Repeat([]byte{'n'}, writeChunk+1), {'z'}}[:random.IntN(5)]
		before := len(plain)
		for _, name := range names {
			plain = jute.AppendBuffer(plain, name)
		}
		f.ReferToStrings(len(plain)-before, slices.Values(names))
		return plain
	}
	data := [][]byte{{}, large[:1], large[:9], large[1 : 1+maxCopy], large[2 : 3+maxCopy], large}[random.IntN(6)]
	f.AppendBuffer(data)
	return jute.AppendBuffer(plain, data)
}

func TestFramesComeOutAsIfCopied(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var o Outbox
	for round := range 200 {
		o.Account.Budget = &Budget{Limit: []int64{1 << 30, writeChunk}[round%2]} // The second limit soon makes the budget tight.
		var want []byte
		frames := random.IntN(4)
		for range frames {
			f, plain := o.Begin(), []byte(nil)
			for range random.IntN(5) {
				plain = build(random, &o, f, plain)
				if o.Length() != int64(len(plain)) {
					t.Fatalf("Length is %d, want %d", o.Length(), len(plain))
				}
			}
			o.End()
			want = jute.AppendString(want, string(plain))
		}
		expect(t, &o, frames, want)
	}
}

func TestLargePartsAreNotCopied(t *testing.T) {
	var o Outbox
	if memory := add(&o, large); memory != 8+referenceSize {
		t.Errorf("a large value takes %d bytes", memory)
	}
	const many = 2 * maxPooled / maxCopy
	for range many {
		if memory := add(&o, large[:maxCopy]); memory > maxPooled+many*(8+referenceSize) {
			t.Fatalf("many medium values take %d bytes", memory)
		}
	}
	expect(t, &o, 1+many, append(framed(large), bytes.Repeat(framed(large[:maxCopy]), many)...))
}

func TestCloseKeepsOnlyWhatWasQueued(t *testing.T) {
	var o Outbox
	add(&o, large)
	o.Begin().AppendBuffer(large)
	o.Close()
	if o.End() != 0 || add(&o, []byte("late")) != 0 || !o.Closed() {
		t.Error("a closed Outbox took a frame")
	}
	expect(t, &o, 1, framed(large))
}

type writerFunc func([]byte) (int, error)

func (w writerFunc) Write(b []byte) (int, error) { return w(b) }

func TestNothingIsWrittenAfterAnError(t *testing.T) {
	for _, c := range []struct {
		data   []byte
		failAt int
	}{{[]byte("small"), 1}, {large, 1}, {large, 2}, {large[:maxCopy+1], 1}} {
		var o Outbox
		add(&o, c.data)
		writes := 0
		frames := drain(&o, writerFunc(func(b []byte) (int, error) {
			if o.Claim() {
				t.Error("a second drainer was let in")
			}
			add(&o, []byte("meanwhile"))
			writes++
			if writes == c.failAt {
				return 1, io.ErrClosedPipe
			}
			return len(b), nil
		}))
		if frames != 0 || writes != c.failAt || !o.Closed() || o.Unsent() != 0 {
			t.Errorf("write %d failed: %d frames in %d writes, closed %v, %d unsent", c.failAt, frames, writes, o.Closed(), o.Unsent())
		}
	}
}

func TestConcurrentAddersLoseAndReorderNothing(t *testing.T) {
	const adders, each = 4, 300
	payload := func(i int32) []byte { return large[:[]int{3, 100, maxCopy + 1}[i%3]] }
	var (
		o       Outbox
		socket  bytes.Buffer // Only Claim guards it.
		written atomic.Int64
		group   sync.WaitGroup
	)
	for adder := range int32(adders) {
		group.Go(func() {
			for i := range int32(each) {
				f := o.Begin()
				f.Buf = jute.AppendInt(jute.AppendInt(f.Buf, adder), i)
				f.AppendBuffer(payload(i))
				o.End()
				written.Add(int64(drain(&o, &socket)))
			}
		})
	}
	group.Wait()
	var next [adders]int32
	for r := jute.NewReader(socket.Bytes()); len(r.Rest()) > 0; {
		frame := jute.NewReader(r.Buffer())
		adder, i := frame.Int(), frame.Int()
		if i != next[adder] || !bytes.Equal(frame.Buffer(), payload(i)) {
			t.Fatalf("frame %d of adder %d is damaged or out of turn", i, adder)
		}
		next[adder]++
	}
	if next != [adders]int32{each, each, each, each} || written.Load() != adders*each || o.Unsent() != 0 {
		t.Errorf("received %v, counted %d, %d bytes unsent", next, written.Load(), o.Unsent())
	}
}

func TestWhatASocketDoesNotTakeAtOnceIsLeftForDrain(t *testing.T) {
	want := slices.Concat(framed([]byte("one")), framed([]byte("two")), framed([]byte("three")))
	for taken := range len(want) {
		var o Outbox
		var socket bytes.Buffer
		add := func(text string) { o.Begin().AppendBuffer([]byte(text)); o.End() }
		add("one")
		add("two")
		frames := o.DrainWithoutWaiting(func(b []byte) int { n, _ := socket.Write(b[:min(taken, len(b))]); return n })
		add("three")
		if !o.Claim() || o.DrainWithoutWaiting(nil) != 0 {
			t.Fatal("the Outbox does not belong to whoever has claimed it")
		}
		rest, _ := o.Drain(&socket)
		if !bytes.Equal(socket.Bytes(), want) || frames+rest != 3 || o.Unsent() != 0 {
			t.Errorf("after %d bytes at once: %q in %d frames, and %d bytes unsent", taken, socket.Bytes(), frames+rest, o.Unsent())
		}
	}
}
