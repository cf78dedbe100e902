package operate

import (
	"context"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/zabkeeper/zabkeeper/server/control"
	"github.com/zabkeeper/zabkeeper/server/internal/inspect"
	"github.com/zabkeeper/zabkeeper/server/internal/load"
)

// This file is what top and du have in common: what a caller may ask, which paths it may see, and when its turn is.

func checkQuery(top string, depth, limit int, order string, orders []string) error {
	switch {
	case !path.IsAbs(top) || path.Clean(top) != top:
		return control.Errorf(control.Failure, "%.100q is not a znode's path", top)
	case depth < 0 || limit < 1 || limit > control.MaxRows:
		return control.Errorf(control.Failure, "the depth must not be negative, and the limit must be from 1 to %d", control.MaxRows)
	case !slices.Contains(orders, order):
		return control.Errorf(control.Failure, "the order must be one of %s", strings.Join(orders, ", "))
	}
	return nil
}

// A sight tells which paths a caller may be shown.
type sight struct {
	caller *inspect.Caller
	all    bool
}

// sightOf lets only an administrator who may read everything see a path that has no znode. It may be that of one which
// was protected until it was deleted.
func sightOf(c *inspect.Caller) sight { return sight{c, c.Administers() && c.ReadsAll()} }

func (s sight) sees(path string) bool { return s.check(path) == nil }

func (s sight) check(path string) error {
	if s.all {
		return nil
	}
	switch allowed, exists := s.caller.Reaches(path); {
	case !allowed:
		return inspect.ErrNoAuth
	case !exists:
		return inspect.ErrNoNode
	}
	return nil
}

// nearest returns path, or else the lowest of its ancestors that the caller sees. It goes no higher than top.
func (s sight) nearest(path, top string) string {
	for len(path) > len(top) && !s.sees(path) {
		path = load.Parent(path)
	}
	return path
}

// turns lets one administrator and one other caller do some work at a time. So strangers can occupy only one
// processor with it, and cannot keep an administrator waiting.
type turns struct {
	once                   sync.Once
	administrators, others chan struct{}
}

func (t *turns) take(ctx context.Context, administrator bool) (done func(), err error) {
	t.once.Do(func() { t.administrators, t.others = make(chan struct{}, 1), make(chan struct{}, 1) })
	turn := t.others
	if administrator {
		turn = t.administrators
	}
	select {
	case turn <- struct{}{}:
		return func() { <-turn }, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}
