package operate

import (
	"io"
	"net/netip"

	"github.com/zabkeeper/zabkeeper/server/control"
	"github.com/zabkeeper/zabkeeper/server/internal/audit"
	"github.com/zabkeeper/zabkeeper/server/internal/inspect"
)

// A Call is one command or question while it runs.
type Call struct {
	Caller *inspect.Caller // Nil in a question.
	From   netip.Addr
	// Data takes a stream that is to reach the caller before the result. It is nil unless the Call came on a control connection.
	Data io.Writer

	progress func(control.Progress)
}

// Progress tells the caller how far the work has got. It is cheap, and any goroutine may call it.
func (c *Call) Progress(p control.Progress) {
	if c.progress != nil {
		c.progress(p)
	}
}

// becomeAdministrator ends every refusal that an administrator would not get.
const becomeAdministrator = "To become one, put the output of `zabkeeper digest super` in each server's " +
	"DigestAuthenticationProvider.superDigest, send each a SIGHUP or restart it, and set ZABKEEPER_AUTH=digest:super:PASSWORD. " +
	"That user can give others the right, with the write permission on /zookeeper/config"

// RequireAdministrator returns a refusal unless the caller is an administrator. action completes "only an administrator may".
func (c *Call) RequireAdministrator(action string) error {
	if c.Caller.Administers() {
		return nil
	}
	return control.Errorf(control.NoAuth, "only an administrator may %s. %s", action, becomeAdministrator)
}

func (s *Service) audit(call *Call, e audit.Event, outcome error) {
	s.AuditCall(e, call.Caller, call.From, outcome)
}

// auditLook records that an administrator is shown the clients of a path. Others are shown none.
func (s *Service) auditLook(call *Call, operation, path string) {
	if call.Caller.Administers() {
		s.AuditLook(audit.Event{Operation: operation, Znode: path}, call.Caller, call.From)
	}
}
