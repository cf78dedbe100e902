package admin

import (
	"errors"
	"maps"
	"net/netip"
	"sync"
	"time"

	"github.com/zabkeeper/zabkeeper/server/internal/audit"
	"github.com/zabkeeper/zabkeeper/server/internal/inspect"
)

// This file has what the commands share that are also offered on control connections.

// HTTPStatus returns the status with which the admin port refuses for this error, or 0 if it is no refusal.
func HTTPStatus(err error) int {
	r, _ := errors.AsType[refusal](err)
	return r.status
}

func (c *call) from() netip.Addr {
	from, _ := netip.ParseAddrPort(c.req.RemoteAddr) // net/http wrote this address, so it parses.
	return from.Addr()
}

// AuditCall records a command's outcome in the audit log, with its caller.
func (r *Reporter) AuditCall(e audit.Event, caller *inspect.Caller, from netip.Addr, outcome error) {
	e.User, e.IP, e.Result = caller.Names(), from.String(), audit.Success
	if outcome != nil {
		e.Result = audit.Failure
	}
	r.Server.Audit(e)
}

// repeatsAfter is how long one line of AuditLook stands for those that would be the same.
const repeatsAfter = time.Minute

// looks holds when each line of AuditLook was last written.
type looks struct {
	sync.Mutex
	written map[audit.Event]time.Time
}

// AuditLook records that an administrator is shown clients' addresses. It leaves out repeats, since top, the status page and
// monitors ask every few seconds.
func (r *Reporter) AuditLook(e audit.Event, caller *inspect.Caller, from netip.Addr) {
	e.User, e.IP, e.Result = caller.Names(), from.String(), audit.Success
	if r.looks.isNews(e, time.Now()) {
		r.Server.Audit(e)
	}
}

func (l *looks) isNews(e audit.Event, now time.Time) bool {
	l.Lock()
	defer l.Unlock()
	maps.DeleteFunc(l.written, func(_ audit.Event, at time.Time) bool { return now.Sub(at) >= repeatsAfter })
	if _, isRepeat := l.written[e]; isRepeat {
		return false
	}
	if l.written == nil {
		l.written = map[audit.Event]time.Time{}
	}
	l.written[e] = now
	return true
}
