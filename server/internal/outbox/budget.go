package outbox

import (
	"cmp"
	"slices"
	"sync/atomic"
)

// free is the memory that a buffer may have unaccounted, which spares most
// requests the shared counter. The limits on connections bound it.
const free = 8 << 10

// A Budget bounds the memory that all connections hold for their clients.
type Budget struct {
	Limit    int64
	Exceeded chan struct{} // with room for one signal

	used  atomic.Int64
	turns atomic.Int64
}

// Tight reports whether connections should hold as little as they can.
func (b *Budget) Tight() bool { return b.used.Load() > b.Limit/2 }

// Over reports whether connections are about to be closed.
func (b *Budget) Over() bool { return b.used.Load() > b.Limit }

// glut is above 0 for one who holds far more than its share.
func (b *Budget) glut(held int64) int64 { return held / (b.Limit / 16) }

// An Account is one connection's part of a Budget. The zero one counts nothing.
type Account struct {
	Budget *Budget
	held   atomic.Int64
	since  atomic.Int64 // the turn at which it last began to hold something
}

// Resize says that a buffer, for which *charged bytes are counted, now has size bytes.
func (a *Account) Resize(charged *int, size int) {
	if size <= free {
		size = 0
	}
	change := int64(size - *charged)
	if change == 0 || a.Budget == nil {
		return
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
}

// Gorged reports whether this connection would be among the first Victims.
func (a *Account) Gorged() bool {
	held := a.held.Load()
	return held > 0 && a.Budget.glut(held) > 0 && a.Budget.Over()
}

// Victims returns whom to close so that a quarter of the Budget is free again:
// first those who hold far more than their share, then those who have held on
// longest. A client that sends and reads promptly is neither.
func Victims[C any](b *Budget, conns []C, account func(C) *Account) (victims []C) {
	type holder struct {
		conn              C
		held, glut, since int64
	}
	var holders []holder
	var total int64
	for _, c := range conns {
		if held := account(c).held.Load(); held > 0 {
			holders = append(holders, holder{c, held, b.glut(held), account(c).since.Load()})
			total += held
		}
	}
	if total <= b.Limit {
		return nil
	}
	slices.SortFunc(holders, func(x, y holder) int { return cmp.Or(cmp.Compare(y.glut, x.glut), cmp.Compare(x.since, y.since)) })
	for ; total > b.Limit/4*3; holders = holders[1:] {
		victims, total = append(victims, holders[0].conn), total-holders[0].held
	}
	return victims
}
