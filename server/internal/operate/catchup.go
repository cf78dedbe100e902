package operate

import (
	"context"
	"errors"
	"time"

	"github.com/zabkeeper/zabkeeper/server/control"
)

// catchUpLimit is how long a member may take to store or apply the txns that another has.
const catchUpLimit = 2 * time.Second

// catchUp does for a command what a sync does for a session, and reports whether that has worked. Without it, a lock that
// was just taken through another member could show as free.
func (s *Service) catchUp(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, catchUpLimit)
	defer cancel()
	outcome := make(chan bool, 1)
	if s.Server.Call(ctx, func() { s.Replica.CatchUp(outcome) }) != nil {
		return false
	}
	select {
	case current := <-outcome:
		return current
	case <-ctx.Done():
		return false
	}
}

// doubtMissing keeps a script from taking a znode for gone that only a stale tree lacks.
func doubtMissing(err error, stale bool) error {
	if refusal, ok := errors.AsType[*control.Error](err); ok && stale && refusal.Code == control.NoNode {
		return control.Errorf(control.Failure, "%v here, but %s", err, control.StaleCause)
	}
	return err
}
