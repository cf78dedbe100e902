package outbox

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
)

// UnchargedBytes is the size up to which a buffer is not charged to the Budget, so that most requests never
// touch the shared counter. The limits on connections bound the sum of such buffers.
const UnchargedBytes = 8 << 10

// A Budget bounds the memory that all connections together hold for their clients. Above half of the
// Limit it is tight, and connections hold as little as they can. Above three quarters, large requests
// wait. Above the Limit, connections are closed.
type Budget struct {
	Limit    int64
	Exceeded chan struct{} // is signalled above the Limit; it needs a capacity of 1

	used    atomic.Int64
	replies atomic.Int64 // the part of used that is in outboxes
	turns   atomic.Int64 // a counter that orders the accounts by when they began to hold memory

	mu      sync.Mutex
	queue   []*Reservation // oldest first
	waiting atomic.Bool    // the queue is not empty
}

// Tight reports whether connections should hold as little as they can.
func (b *Budget) Tight() bool { return b.used.Load() > b.Limit/2 }

func (b *Budget) highWater() int64 { return b.Limit / 4 * 3 }

// FullOfReplies reports whether large replies should wait to be built. Memory that is held for
// requests alone never makes it true, because that memory is freed only by answering them.
func (b *Budget) FullOfReplies() bool {
	return b.replies.Load() > b.Limit/8 && b.used.Load() > b.highWater()
}

// excess returns how many sixteenths of the Limit a connection holds. Anything above 0 is far more than
// its share.
func (b *Budget) excess(held int64) int64 { return held / (b.Limit / 16) }

// An Account is one connection's part of a Budget. Without a Budget it counts nothing.
type Account struct {
	Budget *Budget
	held   atomic.Int64
	since  atomic.Int64 // the value of Budget.turns when held last rose from 0
}

func (a *Account) tight() bool { return a.Budget != nil && a.Budget.Tight() }

// Held returns the bytes that are charged to a, and a number that says when it began to hold them. The
// number grows each time that the account has been empty.
func (a *Account) Held() (bytes, since int64) { return a.held.Load(), a.since.Load() }

// Resize records that a buffer now has size bytes. *charged is what the account has been charged for
// that buffer, and Resize updates it.
func (a *Account) Resize(charged *int, size int) {
	if a.charge(charged, size) < 0 && a.Budget.waiting.Load() {
		a.Budget.grant()
	}
}

func (a *Account) resizeReplies(charged *int, size int) {
	before := *charged
	a.Resize(charged, size)
	if *charged != before {
		a.Budget.replies.Add(int64(*charged - before))
	}
}

func (a *Account) charge(charged *int, size int) (change int64) {
	if size <= UnchargedBytes {
		size = 0
	}
	change = int64(size - *charged)
	if change == 0 || a.Budget == nil {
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

// OverBudget reports whether the Budget is exceeded and this connection holds far more than its share, so
// that it would be among the first Victims.
func (a *Account) OverBudget() bool {
	held := a.held.Load()
	return held > 0 && a.Budget.excess(held) > 0 && a.Budget.used.Load() > a.Budget.Limit
}

// Victims returns the connections to close so that a quarter of the Budget is free again. It takes
// first the connections that hold far more than their share, then those that have stalled longest, and
// then those that have held memory longest. A client that sends and reads promptly comes last.
func Victims[C any](b *Budget, conns []C, describe func(C) (a *Account, stalled int)) (victims []C) {
	type holder struct {
		conn                C
		held, excess, since int64
		stalled             int
	}
	var holders []holder
	var total int64
	for _, c := range conns {
		a, stalled := describe(c)
		if held, since := a.Held(); held > 0 {
			holders = append(holders, holder{c, held, b.excess(held), since, stalled})
			total += held
		}
	}
	if total <= b.Limit {
		return nil
	}
	slices.SortFunc(holders, func(x, y holder) int {
		return cmp.Or(cmp.Compare(y.excess, x.excess), cmp.Compare(y.stalled, x.stalled), cmp.Compare(x.since, y.since))
	})
	for ; total > b.highWater(); holders = holders[1:] {
		victims, total = append(victims, holders[0].conn), total-holders[0].held
	}
	return victims
}
