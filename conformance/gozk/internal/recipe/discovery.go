package recipe

import "sync"

// Service discovery and load balancing: a service is a group whose members are
// named by their addresses. Each caller keeps a copy of the list, so choosing an
// instance costs no request, and works while ZooKeeper is out of reach.

// Register offers addr, a host and port, as an instance until the session ends.
func Register(s *Session, service, addr string) error {
	return Join(s, service, addr)
}

// A Balancer hands out the instances of a service in turn.
type Balancer struct {
	mu    sync.Mutex
	addrs []string
	turn  int
}

// Follow keeps the list fresh until the session ends. The last list then stays
// in use: call Follow again with a new session.
func (b *Balancer) Follow(s *Session, service string) error {
	return FollowGroup(s, service, func(addrs []string) {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.addrs = addrs
	})
}

// Pick returns the next instance, if there is any. One that has crashed is
// listed until its session expires, so be ready to pick again.
func (b *Balancer) Pick() (addr string, ok bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.addrs) == 0 {
		return "", false
	}
	b.turn = (b.turn + 1) % len(b.addrs)
	return b.addrs[b.turn], true
}
