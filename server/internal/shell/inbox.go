package shell

import (
	"sync"
	"time"
)

// A bell wakes a goroutine. Rings that come while it is busy count as one.
type bell chan struct{}

func newBell() bell { return make(bell, 1) }

func (b bell) ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}

// An inbox holds the events for the replica. It has no bound of its own, because a connection stops reading
// while too many of its requests are outstanding.
//
// Whichever goroutine holds turn is the replica's goroutine for that long. That is the one in run, unless
// postAndRun has found the replica idle.
type inbox struct {
	mu     sync.Mutex
	events []func()
	bell   bell

	turn     sync.Mutex
	runBatch func() // Nil before and after run.
}

func (in *inbox) add(event func()) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.events = append(in.events, event)
}

func (in *inbox) post(event func()) {
	in.add(event)
	in.bell.ring()
}

// postAndRun is post for a caller that holds no lock, and is about to wait anyway. If the replica is idle, the caller
// runs one batch itself. To wake another thread would take longer than a lone request does. The batch has all that
// is due, so now and then the caller is kept as long as it would otherwise have waited for the replica.
func (in *inbox) postAndRun(event func()) {
	in.add(event)
	if !in.tryBatch() {
		in.bell.ring()
	}
}

func (in *inbox) tryBatch() bool {
	if !in.turn.TryLock() {
		return false
	}
	defer in.turn.Unlock()
	if in.runBatch == nil {
		return false
	}
	in.runBatch()
	return true
}

// swap returns the waiting events. The inbox goes on in the memory of spent, the previous batch.
func (in *inbox) swap(spent []func()) []func() {
	clear(spent)
	in.mu.Lock()
	defer in.mu.Unlock()
	events := in.events
	in.events = spent[:0]
	return events
}

// run calls step with each batch of events. It also calls step at the deadline that step last returned. Once it has
// returned, step is not called again by any goroutine.
func (in *inbox) run(stop <-chan struct{}, now func() time.Duration, step func(...func()) time.Duration) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	var events []func()
	armed, armedFor := true, time.Duration(0)
	in.turn.Lock()
	defer in.turn.Unlock()
	in.runBatch = func() {
		events = in.swap(events)
		due := step(events...)
		if !armed || due != armedFor {
			armed, armedFor = true, due
			timer.Reset(due - now())
		}
	}
	for {
		in.turn.Unlock()
		select {
		case <-stop:
			in.turn.Lock()
			in.runBatch = nil
			return
		case <-timer.C:
			in.turn.Lock()
			armed = false
		case <-in.bell:
			in.turn.Lock()
		}
		in.runBatch()
	}
}
