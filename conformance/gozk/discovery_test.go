package gozk

import (
	"sync"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/zabkeeper/zabkeeper/conformance/gozk/internal/recipe"
	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

func TestLoadIsSpreadEvenlyOverLiveInstances(t *testing.T) {
	onEach(t, func(t *testing.T, s servers) {
		var balancer recipe.Balancer
		spread := func() map[string]int {
			var picks journal[string]
			var callers sync.WaitGroup
			for range 12 {
				callers.Go(func() {
					if addr, ok := balancer.Pick(); ok {
						picks.add(addr)
					}
				})
			}
			callers.Wait()
			return tally(picks.all())
		}
		follow := func(c client) <-chan error {
			return start(func() error { return balancer.Follow(c.Session, "/services/web") })
		}
		caller := s.connect(t)
		ended := follow(caller)
		harness.Equal(t, "picks", spread(), map[string]int{})

		instances, addrs := s.connectLossy(t, 3), []string{"a:80", "b:80", "c:80"}
		s.contend(t, len(instances), 1, func(c, _ int) error {
			return recipe.Register(instances[c].Session, "/services/web", addrs[c])
		})
		harness.Eventually(t, "picks", spread, map[string]int{"a:80": 4, "b:80": 4, "c:80": 4})

		caller.unplug()
		s.kill(instances[0])
		s.disrupt()
		caller.plug()
		harness.Eventually(t, "picks", spread, map[string]int{"b:80": 6, "c:80": 6})

		s.expire(caller.SessionID())
		refused(t, receive(t, ended), zk.ErrSessionExpired)
		instances[1].catchUp(t)
		instances[1].Close()
		harness.Equal(t, "picks without a session", spread(), map[string]int{"b:80": 6, "c:80": 6})
		follow(s.connect(t))
		harness.Eventually(t, "picks", spread, map[string]int{"c:80": 12})
	})
}
