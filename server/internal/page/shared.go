package page

import (
	"errors"
	"maps"
	"sync"
	"time"
)

const (
	freshFor = time.Second // An answer is given out for this long without asking the members again.
	// A request waits no longer than this after the members were asked, and then gets the answer before. A browser has
	// only six connections for all its tabs, so requests that waited for a hung member would hold up all others.
	patience  = 400 * time.Millisecond
	usableFor = 6 * time.Second // An older answer is not given out at all.
	maxShared = 16
)

var errPending = errors.New("the members are being asked")

// shared holds the recent answers to questions that involve all members, so that any number of browsers cost no more
// than one. Its zero value is ready.
type shared[K comparable, V any] struct {
	mu     sync.Mutex
	recent map[K]*inquiry[V]
}

type inquiry[V any] struct {
	answer     V
	err        error
	answeredAt time.Time

	askedAt time.Time
	asking  chan struct{} // It is closed at the answer, and is nil while no question is under way.
}

// get returns the answer for key, or errPending. It may call ask, in a goroutine of its own.
func (s *shared[K, V]) get(key K, ask func() (V, error)) (answer V, err error) {
	q, asking, askedAt := s.inquire(key, ask)
	if asking != nil {
		select {
		case <-asking:
		case <-time.After(patience - time.Since(askedAt)):
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if q == nil || time.Since(q.answeredAt) > usableFor {
		return answer, errPending
	}
	return q.answer, q.err
}

// inquire starts a question unless one is under way or has just been answered. It returns nil if there is no room for key.
func (s *shared[K, V]) inquire(key K, ask func() (V, error)) (q *inquiry[V], asking <-chan struct{}, askedAt time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.recent, func(_ K, q *inquiry[V]) bool { return q.asking == nil && time.Since(q.answeredAt) > usableFor })
	if q = s.recent[key]; q == nil {
		if len(s.recent) == maxShared {
			return nil, nil, askedAt
		}
		if s.recent == nil {
			s.recent = map[K]*inquiry[V]{}
		}
		q = new(inquiry[V])
		s.recent[key] = q
	}
	if q.asking == nil && time.Since(q.answeredAt) >= freshFor {
		q.asking, q.askedAt = make(chan struct{}), time.Now()
		go func() {
			answer, err := ask()
			s.mu.Lock()
			defer s.mu.Unlock()
			close(q.asking)
			q.answer, q.err, q.answeredAt, q.asking = answer, err, time.Now(), nil
		}()
	}
	return q, q.asking, q.askedAt
}
