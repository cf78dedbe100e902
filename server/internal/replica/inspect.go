package replica

import (
	"net/netip"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/internal/auth"
	"github.com/zabkeeper/zabkeeper/zab"
)

// This file is what operators may ask of a Replica.

// AuthorizeRoot returns ErrAuthFailed or ErrNoAuth unless the one identity that
// is presented has every permission on the root. Any goroutine may call it.
func (r *Replica) AuthorizeRoot(address netip.Addr, scheme string, credential []byte) error {
	var ids []proto.ID
	if scheme == "ip" {
		ids = auth.Initial(address)
	}
	ids, ok := r.options.Auth.Authenticate(ids, scheme, credential)
	if !ok {
		r.stats.AuthFailed.Add(1)
		return ErrAuthFailed
	}
	r.mu.RLock()
	root, _ := r.tree().Get("/")
	acl := root.ACL()
	r.mu.RUnlock()
	for perm := proto.PermRead; perm <= proto.PermAdmin; perm <<= 1 {
		if !r.options.Auth.Allows(ids, acl, perm) {
			return ErrNoAuth
		}
	}
	return nil
}

// Freeze returns the state, and whether all of it is known to be committed.
func (r *Replica) Freeze() (s zab.Snapshot, committed bool) {
	return r.state.Snapshot(), r.node.Status().Role >= zab.Leading
}

// Restore is zab.Node.Restore, during which no client is served.
func (r *Replica) Restore(state *State, zxid proto.Zxid, done func()) {
	r.node.Restore(state, zxid, done)
	r.setMode(notServing, 0)
}
