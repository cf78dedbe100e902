package gozk

import (
	"errors"
	"fmt"
	"strconv"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/zabkeeper/zabkeeper/conformance/gozk/internal/recipe"
	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

func TestEveryoneAgreesOnTheOneLeader(t *testing.T) {
	onEach(t, func(t *testing.T, s servers) {
		const terms = 4
		observer := s.connect(t)
		observer.create(t, "/terms")
		candidates := s.connectLossy(t, 3)
		s.contend(t, len(candidates), terms, func(i, _ int) error {
			name := strconv.Itoa(i)
			lead, err := recipe.Campaign(candidates[i].Session, "/election", name)
			if err != nil {
				return err
			}
			if leader, err := recipe.Leader(observer.Session, "/election"); leader != name {
				return errors.Join(err, fmt.Errorf("%s was elected, but the leader is %q", name, leader))
			}
			return errors.Join(appendByte(candidates[i], lead, "/terms"), lead.Release())
		})
		appended, _ := observer.read(t, "/terms")
		harness.Equal(t, "terms", len(appended), len(candidates)*terms)
		leader, err := recipe.Leader(observer.Session, "/election")
		harness.Check(t, err)
		harness.Equal(t, "leader", leader, "")
	})
}

func TestADeposedLeaderCannotWrite(t *testing.T) {
	onEach(t, func(t *testing.T, s servers) {
		observer := s.connect(t)
		observer.create(t, "/orders")
		candidates := s.connectLossy(t, 3)
		var claims []*claim
		for i, c := range candidates {
			claims = append(claims, queueUp(t, c, "/election", func(s *recipe.Session, dir string) (*recipe.Place, error) {
				return recipe.Campaign(s, dir, strconv.Itoa(i))
			}))
		}
		lead := claims[0].granted(t)
		for next := 1; next < len(candidates); next++ {
			deposed, stale := candidates[next-1], lead
			deposed.unplug()
			s.disrupt()
			stillWaiting(t, candidates[next:], claims[next].done)
			late := start(func() error { return stale.Write(setData("/orders", "stale")) })
			s.kill(deposed)
			lead = claims[next].granted(t)
			harness.Check(t, lead.Write(setData("/orders", "current")))
			deposed.plug()
			refused(t, receive(t, late), zk.ErrSessionExpired)

			orders, _ := observer.read(t, "/orders")
			harness.Equal(t, "orders", orders, "current")
			leader, err := recipe.Leader(observer.Session, "/election")
			harness.Check(t, err)
			harness.Equal(t, "leader", leader, strconv.Itoa(next))
		}
	})
}
