package replica

import (
	"iter"
	"time"

	"github.com/zabkeeper/zabkeeper/datatree"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/replicated"
	"github.com/zabkeeper/zabkeeper/zab"
)

// This file is what operators may ask of a Replica. Freeze, ACLs and Sessions are for
// its owner, and the rest for any goroutine.

// ephemeralsPerHold bounds how long a listing keeps writers out.
const ephemeralsPerHold = 256

// Freeze returns the state, and whether all of it is known to be committed.
func (r *Replica) Freeze() (s zab.Snapshot, committed bool) {
	return r.state.Snapshot(), r.node.Status().Role >= zab.Leading
}

// ACLs returns those of the state that Freeze would return.
func (r *Replica) ACLs() datatree.ACLs { return r.tree().ACLs() }

// A SessionStatus describes a session.
type SessionStatus struct {
	ID      proto.SessionID
	Local   bool
	Timeout time.Duration
	Expires time.Duration // 0 if another server decides that
}

// Sessions returns all that this server knows, in no order. It costs as much as
// one round of expiry.
func (r *Replica) Sessions() (all []SessionStatus) {
	for _, c := range r.clients {
		r.noteHeard(c)
	}
	add := func(sessions map[proto.SessionID]*session, local bool) {
		for id, s := range sessions {
			all = append(all, SessionStatus{id, local, s.timeout, s.heard + s.timeout})
		}
	}
	if add(r.sessions.local, true); r.leader != nil {
		add(r.leader.global, false)
		return all
	}
	for id, timeout := range r.tree().Sessions() {
		all = append(all, SessionStatus{ID: id, Timeout: time.Duration(timeout) * time.Millisecond})
	}
	return all
}

func reading[T any](r *Replica, look func() T) T {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return look()
}

// Ephemerals yields the ephemeral nodes by owner, and holds no lock meanwhile.
func (r *Replica) Ephemerals(yield func(proto.SessionID, string) bool) {
	for _, owner := range reading(r, func() []proto.SessionID { return r.tree().EphemeralOwners() }) {
		for path, more := "", true; more; {
			paths := reading(r, func() []string { return r.tree().EphemeralsAfter(owner, path, ephemeralsPerHold) })
			for _, path = range paths {
				if !yield(owner, path) {
					return
				}
			}
			more = len(paths) == ephemeralsPerHold
		}
	}
}

// Watches yields the watches on data, as watch.Table.DataWatches does.
func (r *Replica) Watches(yield func(proto.SessionID, string) bool) {
	var last *Client
	var session proto.SessionID
	for c, path := range r.watches.DataWatches {
		if c != last {
			last = c
			session, _ = c.Session()
		}
		if !yield(session, path) {
			return
		}
	}
}

// Quotas returns the quotas as they are now.
func (r *Replica) Quotas() iter.Seq[datatree.Quota] {
	return reading(r, func() iter.Seq[datatree.Quota] { return r.tree().Quotas() })
}

// Digests returns the recent ones, oldest first.
func (r *Replica) Digests() []replicated.Digest {
	return reading(r, func() []replicated.Digest { return r.state.Digests() })
}
