package outbox

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
)

// Free is the memory that a buffer may have unaccounted, which spares most
// requests the shared counter. The limits on connections bound it.
const Free = 8 << 10

// A Budget bounds the memory that all connections hold for their clients. From
// half of the Limit on they hold as little as they can, at three quarters large
// requests wait, and at the Limit connections are closed.
type Budget struct {
	Limit    int64
	Exceeded chan struct{} // with room for one signal

	used    atomic.Int64
	replies atomic.Int64 // the part of used that is in outboxes
	turns   atomic.Int64

	mu      sync.Mutex
	queue   []*Reservation // oldest first
	waiting atomic.Bool    // the queue is not empty
}

// Tight reports whether connections should hold as little as they can.
func (b *Budget) Tight() bool { return b.used.Load() > b.Limit/2 }

func (b *Budget) highWater() int64 { return b.Limit / 4 * 3 }

// FullOfReplies reports whether no large reply should be built. Requests alone
// never make it so, for they wait to be answered.
func (b *Budget) FullOfReplies() bool {
	return b.replies.Load() > b.Limit/8 && b.used.Load() > b.highWater()
}

// glut is above 0 for one who holds far more than its share.
func (b *Budget) glut(held int64) int64 { return held / (b.Limit / 16) }

// An Account is one connection's part of a Budget. The zero one counts nothing.
type Account struct {
	Budget *Budget
	held   atomic.Int64
	since  atomic.Int64 // the turn at which it last began to hold something
}

func (a *Account) tight() bool { return a.Budget != nil && a.Budget.Tight() }

// Held returns the bytes that are counted, and a number that changes whenever
// there have been none.
func (a *Account) Held() (bytes, since int64) { return a.held.Load(), a.since.Load() }

// Resize says that a buffer, for which *charged bytes are counted, now has size bytes.
func (a *Account) Resize(charged *int, size int) {
	if a.charge(charged, size) < 0 && a.Budget.waiting.Load() {
		a.Budget.grant()
	}
}

func (a *Account) resizeReplies(charged *int, size int) {
	before := *charged
	if a.Resize(charged, size); *charged != before {
		a.Budget.replies.Add(int64(*charged - before))
	}
}

func (a *Account) charge(charged *int, size int) (change int64) {
	if size <= Free {
		size = 0
	}
	if change = int64(size - *charged); change == 0 || a.Budget == nil {
		return 0
	}
	*charged = size
	if a.held.Add(change) == change {
		a.since.Store(a.Budget.turns.Add(1))
	}
	if a.Budget.used.Add(change) > a.Budget.Limit {
		select {
		case a.Budget.Exceeded <- struct{}{}:
		default:
		}
	}
	return change
}

// Gorged reports whether this connection would be among the first Victims.
func (a *Account) Gorged() bool {
	held := a.held.Load()
	return held > 0 && a.Budget.glut(held) > 0 && a.Budget.used.Load() > a.Budget.Limit
}

// Victims returns whom to close so that a quarter of the Budget is free again:
// first those who hold far more than their share, then those who have stalled
// longest, then those who have held on longest. A client that sends and reads
// promptly is none of these.
func Victims[C any](b *Budget, conns []C, describe func(C) (a *Account, stalled int)) (victims []C) {
	type holder struct {
		conn              C
		held, glut, since int64
		stalled           int
	}
	var holders []holder
	var total int64
	for _, c := range conns {
		a, stalled := describe(c)
		if held, since := a.Held(); held > 0 {
			holders = append(holders, holder{c, held, b.glut(held), since, stalled})
			total += held
		}
	}
	if total <= b.Limit {
		return nil
	}
	slices.SortFunc(holders, func(x, y holder) int {
		return cmp.Or(cmp.Compare(y.glut, x.glut), cmp.Compare(y.stalled, x.stalled), cmp.Compare(x.since, y.since))
	})
	for ; total > b.highWater(); holders = holders[1:] {
		victims, total = append(victims, holders[0].conn), total-holders[0].held
	}
	return victims
}
