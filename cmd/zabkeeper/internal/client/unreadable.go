package client

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
)

// Unreadable is the error of a walk that skipped znodes which it may not read. It maps each of
// their paths to the server's refusal. Every other znode was visited.
type Unreadable map[string]error

// Paths returns the znodes in order.
func (u Unreadable) Paths() []string { return slices.Sorted(maps.Keys(u)) }

func (u Unreadable) Error() string {
	lines := []string{"these znodes cannot be read, nor what is under them:"}
	for _, path := range u.Paths() {
		lines = append(lines, "  "+u[path].Error())
	}
	return strings.Join(lines, "\n")
}

// skips collects the znodes that a walk skips. It is safe for concurrent use.
type skips struct {
	top        string
	mu         sync.Mutex
	unreadable Unreadable
}

// pass takes the error from reading a znode, and returns nil if the walk can go on without that
// znode.
func (s *skips) pass(path string, err error) error {
	switch cause := CauseOf(err); {
	case path == s.top:
		return err
	case cause == NoNode: // It was deleted meanwhile.
		return nil
	case cause == NoAuth:
		s.mu.Lock()
		defer s.mu.Unlock()
		s.unreadable[path] = err
		return nil
	}
	return err
}

func (s *skips) err() error {
	if len(s.unreadable) == 0 {
		return nil
	}
	return Because(NoAuth, s.unreadable)
}

// IsPartial reports whether a walk that ended with err has visited all that it may read.
func IsPartial(err error) bool {
	_, ok := errors.AsType[Unreadable](err)
	return ok
}
