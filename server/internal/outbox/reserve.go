package outbox

import (
	"slices"
	"sync/atomic"
)

// A Reservation is a place in the queue for memory. A large request gets all the memory that it needs
// at once. If many requests each got a part, the budget could run out with none of them able to
// finish.
type Reservation struct {
	account *Account
	charged *int
	size    int
	wake    func()
	granted atomic.Bool
}

// Reserve is like Resize, but waits its turn: the buffer is charged once there is room and all earlier
// reservations have been granted. Then wake is called, which must not block. The caller must not touch
// *charged until the Reservation is granted or cancelled.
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

// Nudge grants the first Reservation if it fits within the whole Limit, where the usual bound is three
// quarters. It breaks a deadlock: waiting connections hold some memory too, and together they can keep
// the budget above that bound while nothing is about to be freed.
func (b *Budget) Nudge() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.grantFirst(b.Limit)
}

// grantFirst grants the oldest Reservation if that keeps the memory in use within bound. The caller
// holds b.mu.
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
