package outbox

import (
	"io"
	"slices"
	"testing"
)

func TestTheGluttonsGoFirstAndThenTheSlowest(t *testing.T) {
	const unit = 1 << 20
	b := &Budget{Limit: 64 * unit, Exceeded: make(chan struct{}, 1)}
	accounts, charged := make([]Account, 30), make([]int, 30)
	victims := func() []int {
		all := make([]int, len(accounts))
		for i := range all {
			all[i] = i
		}
		return Victims(b, all, func(i int) *Account { return &accounts[i] })
	}
	for i := range accounts {
		accounts[i].Budget = b
		accounts[i].Resize(&charged[i], 2*unit)
	}
	if !b.Tight() || len(b.Exceeded) != 0 || victims() != nil {
		t.Fatalf("below the limit: tight %v, victims %v", b.Tight(), victims())
	}
	accounts[0].Resize(&charged[0], 0) // It has caught up once.
	accounts[0].Resize(&charged[0], 2*unit)
	accounts[20].Resize(&charged[20], 12*unit)
	if got := victims(); len(b.Exceeded) != 1 || !slices.Equal(got, []int{20, 1, 2, 3, 4, 5}) {
		t.Errorf("got %v", got)
	}
}

func TestAnOutboxHoldsNothingOnceItIsDrained(t *testing.T) {
	b := &Budget{Limit: 1 << 20}
	for _, closed := range []bool{false, true} {
		o := Outbox{Account: Account{Budget: b}}
		for range 100 {
			o.Begin().AppendBuffer(string(make([]byte, 10_000)))
			o.End()
		}
		if closed {
			o.Close()
		}
		if used := b.used.Load(); used < 1_000_000 {
			t.Errorf("%d bytes are counted", used)
		}
		for more := o.Claim(); more; {
			_, more = o.Drain(io.Discard)
		}
		if used := b.used.Load(); used != 0 {
			t.Errorf("%d bytes are still counted", used)
		}
	}
}
