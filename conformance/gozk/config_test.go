package gozk

import (
	"slices"
	"strconv"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/zabkeeper/zabkeeper/conformance/gozk/internal/recipe"
	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

func TestConfigNeverGoesBackAndReachesTheLast(t *testing.T) {
	onEach(t, func(t *testing.T, s servers) {
		const last = 20
		publisher := s.connectLossy(t, 1)[0]
		publish := func(n int) error {
			return recipe.PublishConfig(publisher.Session, "/app/config", []byte(strconv.Itoa(n)))
		}
		follow := func(c client, seen *journal[int]) <-chan error {
			return start(func() error {
				return recipe.FollowConfig(c.Session, "/app/config", func(config []byte) {
					n, _ := strconv.Atoi(string(config))
					seen.add(n)
				})
			})
		}
		harness.Check(t, publish(1))
		var steady, away, expired journal[int]
		awayClient, expiredClient := s.connect(t), s.connect(t)
		follow(s.connect(t), &steady)
		follow(awayClient, &away)
		ended := follow(expiredClient, &expired)
		followers := []*journal[int]{&steady, &away, &expired}
		for _, seen := range followers {
			harness.Eventually(t, "configuration", seen.last, 1)
		}

		awayClient.unplug()
		s.kill(expiredClient)
		s.contend(t, 1, last, func(_, round int) error { return publish(round + 1) })
		awayClient.plug()
		expiredClient.plug()
		refused(t, receive(t, ended), zk.ErrSessionExpired)
		follow(s.connect(t), &expired)

		for _, seen := range followers {
			harness.Eventually(t, "configuration", seen.last, last)
			harness.Equal(t, "order of configurations", seen.all(), slices.Sorted(slices.Values(seen.all())))
		}
	})
}
