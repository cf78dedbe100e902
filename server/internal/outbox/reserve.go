package outbox

import (
	"slices"
	"sync/atomic"
)

// A Reservation is a place in the queue for memory. A large request gets all that
// it needs at once: if many had a part each, none of them could finish.
type Reservation struct {
	account *Account
	charged *int
	size    int
	wake    func()
	granted atomic.Bool
}

// Reserve is a Resize that happens once there is room, after those that were asked
// for earlier. Then wake is called, which must not wait. Until the Reservation is
// granted or cancelled, *charged belongs to it.
func (a *Account) Reserve(charged *int, size int, wake func()) *Reservation {
	r, b := &Reservation{account: a, charged: charged, size: size, wake: wake}, a.Budget
	b.mu.Lock()
	b.queue = append(b.queue, r)
	b.waiting.Store(true)
	b.mu.Unlock()
	b.grant()
	return r
}

// Granted reports whether the memory has been charged.
func (r *Reservation) Granted() bool { return r.granted.Load() }

// Cancel leaves the queue.
func (r *Reservation) Cancel() {
	b := r.account.Budget
	b.mu.Lock()
	b.queue = slices.DeleteFunc(b.queue, func(other *Reservation) bool { return other == r })
	b.mu.Unlock()
	b.grant()
}

func (b *Budget) grant() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for b.grantFirst(b.highWater()) {
	}
}

// Nudge grants one Reservation if the Limit itself has room for it. It is for when
// nothing is about to be freed, as those who wait hold some memory too.
func (b *Budget) Nudge() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.grantFirst(b.Limit)
}

func (b *Budget) grantFirst(bound int64) bool {
	if len(b.queue) == 0 {
		b.waiting.Store(false)
		return false
	}
	r := b.queue[0]
	if b.used.Load()+int64(r.size-*r.charged) > bound {
		return false
	}
	b.queue[0], b.queue = nil, b.queue[1:]
	r.account.charge(r.charged, r.size)
	r.granted.Store(true)
	r.wake()
	return true
}
