package operate

import (
	"sync"
	"time"

	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// refusalMemory is how long a member is left alone after it has closed a connection unanswered, since Apache logs an
// error for each.
const refusalMemory = time.Minute

// refusals remembers the members that have closed a connection unanswered. A proxy does that too, for a member that
// it cannot reach, so a refusal never holds for good.
type refusals struct {
	lock sync.Mutex
	of   map[quorum.ServerID]refusal
}

type refusal struct {
	at   time.Time     // When the last refused attempt began, or when the member last showed that it takes connections.
	wait time.Duration // 0 in the second case.
}

// note takes a refused attempt. Each one in a row doubles the wait, up to longest.
func (r *refusals) note(id quorum.ServerID, began time.Time, longest time.Duration) {
	r.update(id, began, func(wait time.Duration) time.Duration { return min(max(2*wait, refusalMemory), longest) })
}

// forget takes a sign that the member takes control connections.
func (r *refusals) forget(id quorum.ServerID, now time.Time) {
	r.update(id, now, func(time.Duration) time.Duration { return 0 })
}

// update ignores old news, since an attempt can fail after the member has started and introduced itself.
func (r *refusals) update(id quorum.ServerID, at time.Time, next func(wait time.Duration) time.Duration) {
	r.lock.Lock()
	defer r.lock.Unlock()
	if r.of == nil {
		r.of = map[quorum.ServerID]refusal{}
	}
	if last := r.of[id]; !at.Before(last.at) {
		r.of[id] = refusal{at, next(last.wait)}
	}
}

// holds reports whether the member is to be left alone.
func (r *refusals) holds(id quorum.ServerID, now time.Time) bool {
	r.lock.Lock()
	defer r.lock.Unlock()
	last := r.of[id]
	return last.wait > 0 && now.Sub(last.at) < last.wait
}
