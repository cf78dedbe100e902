package outbox

import (
	"bytes"
	"io"
	"slices"
	"testing"
)

func TestVictimsAreTheLargestHoldersAndThenTheSlowest(t *testing.T) {
	const unit = 1 << 20
	b := &Budget{Limit: 64 * unit, Exceeded: make(chan struct{}, 1)}
	accounts, charged, stalled := make([]Account, 30), make([]int, 30), make([]int, 30)
	victims := func() []int {
		all := make([]int, len(accounts))
		for i := range all {
			all[i] = i
		}
		return Victims(b, all, func(i int) (*Account, int) { return &accounts[i], stalled[i] })
	}
	for i := range accounts {
		accounts[i].Budget = b
		accounts[i].Resize(&charged[i], 2*unit)
	}
	if !b.Tight() || len(b.Exceeded) != 0 || victims() != nil {
		t.Fatalf("below the limit: tight %v, victims %v", b.Tight(), victims())
	}
	accounts[0].Resize(&charged[0], 0) // Emptying an account makes it the newest holder.
	accounts[0].Resize(&charged[0], 2*unit)
	accounts[20].Resize(&charged[20], 12*unit)
	if got := victims(); len(b.Exceeded) != 1 || !slices.Equal(got, []int{20, 1, 2, 3, 4, 5}) {
		t.Errorf("got %v", got)
	}
	stalled[1], stalled[9] = -1, 3
	if got := victims(); !slices.Equal(got, []int{20, 9, 2, 3, 4, 5}) {
		t.Errorf("with one that is held back and one that has stalled, got %v", got)
	}
}

func TestValuesAreNotCopiedWhileTheBudgetIsTight(t *testing.T) {
	b := &Budget{Limit: 1 << 20}
	other, o := Account{Budget: b}, Outbox{Account: Account{Budget: b}}
	other.Resize(new(int), 600_000)
	for range 20 {
		add(&o, large[:maxCopy])
	}
	if held, _ := o.Account.Held(); held > UnchargedBytes {
		t.Errorf("it holds %d bytes", held)
	}
	expect(t, &o, 20, bytes.Repeat(framed(large[:maxCopy]), 20))
}

func TestReservationsAreGrantedInTurn(t *testing.T) {
	const unit = 1 << 20
	b := &Budget{Limit: 8 * unit}
	var granted []int
	accounts, charged, reservations := make([]Account, 6), make([]int, 6), make([]*Reservation, 6)
	for i, size := range []int{3, 2, 2, 1, 2, 2} {
		accounts[i].Budget = b
		reservations[i] = accounts[i].Reserve(&charged[i], size*unit, func() { granted = append(granted, i) })
	}
	want := func(when string, all ...int) {
		t.Helper()
		if !slices.Equal(granted, all) {
			t.Fatalf("%s: got %v, want %v", when, granted, all)
		}
	}
	want("at first", 0, 1)
	reservations[2].Cancel()
	want("after the first has left the queue", 0, 1, 3)
	accounts[1].Resize(&charged[1], 0)
	want("after one has finished", 0, 1, 3, 4)
	b.Nudge()
	want("after a nudge", 0, 1, 3, 4, 5)
	if used := b.used.Load(); used != b.Limit || reservations[2].Granted() || !reservations[5].Granted() {
		t.Errorf("%d bytes are counted", used)
	}
}

func TestAnOutboxHoldsNothingOnceItIsDrained(t *testing.T) {
	b := &Budget{Limit: 1 << 22}
	for _, closed := range []bool{false, true} {
		o := Outbox{Account: Account{Budget: b}}
		for range 100 {
			o.Begin().AppendBuffer(make([]byte, 10_000))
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
		if used := b.used.Load(); used != 0 || b.replies.Load() != 0 {
			t.Errorf("%d bytes are still counted", used)
		}
	}
}
