package operate

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/control"
	"github.com/zabkeeper/zabkeeper/server/internal/clients"
	"github.com/zabkeeper/zabkeeper/server/internal/inspect"
)

func (s *Service) currentOwner(ctx context.Context, call *Call, q control.OwnerQuery) (control.Ownership, error) {
	stale := !s.catchUp(ctx)
	o, err := s.Owner(ctx, call, q)
	o.Stale = o.Stale || stale
	return o, doubtMissing(err, stale)
}

// Owner reads a lock from this member's tree as it is.
func (s *Service) Owner(ctx context.Context, call *Call, q control.OwnerQuery) (control.Ownership, error) {
	if !call.Caller.Served() {
		return control.Ownership{}, control.Errorf(control.NoAuth, "%v", inspect.ErrAuthRequired)
	}
	refusal := call.RequireAdministrator("see addresses and identities")
	o, err := s.readOwnership(ctx, call, q, refusal == nil)
	if err != nil {
		return o, err
	}
	o.Stale = s.isStale()
	if refusal != nil {
		o.Hidden = refusal.Error()
		return o, nil
	}
	s.auditLook(call, "owner", q.Path)
	moments := make([]clients.Moment, len(o.Contenders))
	for i, c := range o.Contenders {
		moments[i].Session, _ = control.ParseSession(c.Session) // No session has the id 0.
	}
	var found []*control.Client
	found, o.Unseen = s.Clients(ctx, moments)
	for i := range o.Contenders {
		o.Contenders[i].Client = found[i]
	}
	return o, nil
}

func (s *Service) readOwnership(ctx context.Context, call *Call, q control.OwnerQuery, administrator bool) (control.Ownership, error) {
	done, err := s.ownerTurns.take(ctx, administrator)
	if err != nil {
		return control.Ownership{}, err
	}
	defer done()
	return control.ReadOwnership(ctx, visitedZnodes{call.Caller.AsVisitor()}, q, time.Now())
}

// visitedZnodes implements control.Znodes.
type visitedZnodes struct{ visitor inspect.Visitor }

func (z visitedZnodes) Stat(path string) (proto.Stat, error) {
	stat, err := z.visitor.Exists(path)
	return stat, z.explain(path, err)
}

func (z visitedZnodes) Data(path string) ([]byte, error) {
	znode, err := z.visitor.Get(path)
	return znode.Data, z.explain(path, err)
}

func (z visitedZnodes) Children(path string) ([]string, error) {
	names, err := z.visitor.AllChildren(path, control.MaxLockChildren)
	return names, z.explain(path, err)
}

func (visitedZnodes) explain(path string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, inspect.ErrNoNode):
		return control.Errorf(control.NoNode, "%.1000q: node does not exist", path)
	case errors.Is(err, inspect.ErrNoAuth):
		return control.Errorf(control.NoAuth, "%.1000q: %v", path, err)
	}
	return fmt.Errorf("%.1000q: %w", path, err)
}
