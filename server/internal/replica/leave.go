package replica

import (
	"time"

	"github.com/zabkeeper/zabkeeper/server/internal/clock"
)

// This file is the first half of an orderly stop. Retire is the second.

// Connections are closed in up to dismissRounds groups, so that their clients do not all reach the other
// servers at the same moment.
const (
	dismissInterval = 10 * time.Millisecond
	dismissRounds   = 50
	minDismissed    = 16
)

// A departure is a call of Leave that has not finished.
type departure struct {
	next, by time.Duration
	group    int
	done     func()
}

// Leave has a leader hand over, and closes each client's connection once its requests are answered. It
// calls done when that is over, or after limit.
func (r *Replica) Leave(limit time.Duration, done func()) {
	r.frontend.StopAdmitting()
	now := r.clock.Elapsed
	r.departure = &departure{next: now, by: now + limit, group: max(r.frontend.Connected()/dismissRounds+1, minDismissed), done: done}
}

func (r *Replica) advanceDeparture() {
	d := r.departure
	if d == nil || r.clock.Elapsed < d.next {
		return
	}
	d.next = r.clock.Elapsed + dismissInterval
	// This is tried in every round, since the server may win an election while it leaves. If it is refused, the
	// server does not lead, is handing over already, or has no successor and so leaves that to an election.
	_ = r.node.StepDown()
	r.frontend.Dismiss(d.group)
	if r.frontend.Connected() == 0 && !r.node.Status().HandingOver || r.clock.Elapsed >= d.by {
		r.departure = nil
		d.done()
	}
}

func (r *Replica) nextDeparture() time.Duration {
	if r.departure == nil {
		return clock.Never
	}
	return r.departure.next
}
