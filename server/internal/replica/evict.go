package replica

import (
	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/internal/view"
)

// An Eviction is how far Evict has got.
type Eviction int

// The outcomes.
const (
	CannotEvict Eviction = iota // This server has no leader to which it could send the close.
	NoSession                   // The session is not alive, or is another server's local one.
	Closing                     // The close is on its way, and is lost if the leader is.
	ClosedLocal
)

// Evict ends a session on an operator's order. It may be called again while the outcome is Closing.
//
// A learner forwards a closeSession with the cxid 0. Any leader, Apache too, takes that from any learner, whoever owns the
// session, and makes of it the very txn of an expiry. So the client loses its connection, and is told at its next that the
// session has expired.
func (r *Replica) Evict(id proto.SessionID) Eviction {
	switch {
	case r.sessions.CloseLocal(id):
		r.frontend.CloseConnection(id)
		return ClosedLocal
	case !r.serves || r.node.RoleHasEnded():
		return CannotEvict
	case !r.view.Tree().HasSession(id):
		return NoSession
	case r.orderer != nil:
		if _, open := r.sessions.MayExpire(id); open {
			r.orderer.CloseSession(id)
		}
	case r.view.Mode() == view.Observer && r.options.Zab.ObserverMasterPort != 0:
		return CannotEvict // An observer master hangs up on an observer that writes for another's session.
	default:
		f := peer.Forwarded{Session: id, Op: proto.OpCloseSession, Body: []byte{}}
		r.node.Forward(f.Packet())
	}
	return Closing
}

// HasEnded reports whether a global session's close is known to be committed. A server without a leader may lack its tree.
func (r *Replica) HasEnded(id proto.SessionID) bool { return r.serves && !r.view.Tree().HasSession(id) }

// LocalSessions returns this server's local sessions, with their timeouts in milliseconds.
func (r *Replica) LocalSessions() map[proto.SessionID]int32 {
	local := map[proto.SessionID]int32{}
	for id, timeout := range r.sessions.Local {
		local[id] = int32(timeout.Milliseconds())
	}
	return local
}
