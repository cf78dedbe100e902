package outbox

import (
	"bytes"
	"io"
	"math/rand/v2"
	"testing"

	"github.com/zabkeeper/zabkeeper/jute"
)

func TestPostponedFramesKeepTheirPlaces(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	o := Outbox{Account: Account{Budget: &Budget{Limit: 1 << 30}}}
	for range 200 {
		var got bytes.Buffer
		var want []byte
		for range 1 + random.IntN(4) {
			f, plain, before := o.Begin(), []byte(nil), len(want)
			for range random.IntN(3) {
				plain = build(random, &o, f, plain)
			}
			if kind := random.IntN(3); kind > 0 {
				f.Buf = append(f.Buf, 'h')
				f.ReferToEncoder(100, func(w Writer) { _, _ = w.Write([]byte("late")) })
				plain = append(plain, "hlate"...)
				var instead []byte
				if kind == 2 {
					instead, plain = []byte("no"), []byte("no")
				}
				o.Postpone(func(known int64) (int64, []byte) {
					if got.Len() != before {
						t.Errorf("%d bytes are written when a frame is measured, want %d", got.Len(), before)
					}
					return known + 4, instead
				})
			}
			o.End()
			want = jute.AppendString(want, string(plain))
		}
		drain(&o, &got)
		if held, _ := o.Account.Held(); !bytes.Equal(got.Bytes(), want) || o.Unsent() != 0 || held != 0 {
			t.Fatalf("wrote %d bytes, want %d; %d are unsent and %d held", got.Len(), len(want), o.Unsent(), held)
		}
	}
}

func TestAPostponedFrameIsChargedAndHoldsItsClientBack(t *testing.T) {
	var o Outbox
	o.Begin().ReferToEncoder(5000, func(Writer) {})
	o.Postpone(func(known int64) (int64, []byte) { return known, nil })
	if memory := o.End(); memory < 5000 || o.Unsent() < postponedSize {
		t.Errorf("it takes %d bytes, and %d are unsent", memory, o.Unsent())
	}
}

func TestNothingIsMeasuredForABrokenConnection(t *testing.T) {
	var o Outbox
	add(&o, nil)
	o.Begin().ReferToEncoder(0, func(Writer) { t.Error("it was encoded") })
	o.Postpone(func(int64) (int64, []byte) { t.Error("it was measured"); return 0, nil })
	o.End()
	if frames := drain(&o, writerFunc(func([]byte) (int, error) { return 0, io.ErrClosedPipe })); frames != 0 || !o.Closed() || o.Unsent() != 0 {
		t.Errorf("%d frames were written, and %d bytes are unsent", frames, o.Unsent())
	}
}
