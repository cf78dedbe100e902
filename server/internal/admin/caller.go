package admin

import (
	"errors"
	"net/netip"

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

func (r *Reporter) auditCall(e audit.Event, caller *inspect.Caller, from netip.Addr, outcome error) {
	e.User, e.IP, e.Result = caller.Names(), from.String(), audit.Success
	if outcome != nil {
		e.Result = audit.Failure
	}
	r.Server.Audit(e)
}
