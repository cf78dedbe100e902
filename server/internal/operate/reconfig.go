package operate

import (
	"context"
	"fmt"

	"github.com/zabkeeper/zabkeeper/server/control"
	"github.com/zabkeeper/zabkeeper/server/internal/audit"
)

func (s *Service) announceReconfig(_ context.Context, call *Call, a control.Announcement) (struct{}, error) {
	err := call.RequireAdministrator("change the membership")
	e := audit.Event{
		User: call.Caller.Names(), IP: call.From.String(), Operation: "memberChange", Target: fmt.Sprintf("%.500s", a.Change), Result: audit.Invoked,
	}
	if err != nil || a.Refused {
		e.Result = audit.Failure
	}
	if err != nil || !a.DryRun {
		s.Server.Audit(e)
	}
	return struct{}{}, err
}
