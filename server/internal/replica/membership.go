package replica

import "github.com/zabkeeper/zabkeeper/zab/quorum"

// Membership returns the active membership. Any goroutine may call it. Unlike Status it does not wait for the view's lock, which
// a replica that is stuck may hold.
func (r *Replica) Membership() *quorum.Membership {
	r.published.Lock()
	defer r.published.Unlock()
	return r.published.membership
}
