package gozk

import (
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/zabkeeper/zabkeeper/conformance/gozk/internal/recipe"
	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

func TestMembersStayThroughACutAndGoWithTheirSessions(t *testing.T) {
	onEach(t, func(t *testing.T, s servers) {
		var views journal[[]string]
		observer := s.connect(t)
		start(func() error { return recipe.FollowGroup(observer.Session, "/group", views.add) })
		members, names := s.connectLossy(t, 3), []string{"a", "b", "c"}
		s.contend(t, len(members), 1, func(c, _ int) error { return recipe.Join(members[c].Session, "/group", names[c]) })
		harness.Eventually(t, "members", views.last, names)

		members[0].unplug()
		s.disrupt()
		harness.Check(t, recipe.Leave(members[1].Session, "/group", "b"))
		harness.Eventually(t, "members", views.last, []string{"a", "c"})

		successor := s.connect(t)
		joined := start(func() error { return recipe.Join(successor.Session, "/group", "a") })
		s.kill(members[0])
		harness.Check(t, receive(t, joined))
		members[0].plug()
		refused(t, recipe.Leave(members[0].Session, "/group", "a"), zk.ErrSessionExpired)
		_, stat := observer.read(t, "/group/a")
		harness.Equal(t, "owner", stat.EphemeralOwner, successor.SessionID())

		s.kill(members[2])
		harness.Eventually(t, "members", views.last, []string{"a"})
	})
}

func TestANameBelongsToOneSessionAtATime(t *testing.T) {
	onEach(t, func(t *testing.T, s servers) {
		clients := s.connectLossy(t, 3)
		var holders atomic.Int64
		s.contend(t, len(clients), 5, func(i, _ int) error {
			c := clients[i]
			if err := recipe.Join(c.Session, "/group", "name"); err != nil {
				return err
			}
			n := holders.Add(1)
			if err := c.roundTrip(); err != nil {
				return err
			}
			if holders.Add(-1); n != 1 {
				return fmt.Errorf("%d sessions have the name", n)
			}
			return recipe.Leave(c.Session, "/group", "name")
		})
	})
}
