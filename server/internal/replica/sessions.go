package replica

import (
	"time"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/internal/session"
)

func (r *Replica) expireSessions() {
	r.frontend.ReportHeard()
	for _, id := range r.sessions.Overdue(r.node.Contact) {
		r.Expire(id)
	}
}

// Expire ends a session as its timeout would. It reports whether the session was alive, and this server's
// to expire.
func (r *Replica) Expire(id proto.SessionID) bool {
	timeout, ok := r.sessions.MayExpire(id)
	if !ok {
		return false
	}
	r.options.Log.Info().Stringer("session", id).Dur("timeout_ms", timeout).Msg("session expired")
	r.options.Stats.SessionsExpired.Add(1)
	if r.sessions.CloseLocal(id) {
		r.frontend.CloseConnection(id)
	} else {
		r.orderer.CloseSession(id)
	}
	return true
}

// Sessions returns all that this server knows of, in no order. It costs as much as one round of expiry.
func (r *Replica) Sessions() []session.Status {
	r.frontend.ReportHeard()
	all := r.sessions.List()
	if r.orderer == nil {
		for id, timeout := range r.view.Tree().Sessions() {
			all = append(all, session.Status{ID: id, Timeout: time.Duration(timeout) * time.Millisecond})
		}
	}
	return all
}
