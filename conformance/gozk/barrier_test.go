package gozk

import (
	"fmt"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/zabkeeper/zabkeeper/conformance/gozk/internal/recipe"
	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

func TestNobodyPassesABarrierEarly(t *testing.T) {
	onEach(t, func(t *testing.T, s servers) {
		const size, rounds = 4, 4
		clients := s.connectLossy(t, size)
		var arrived, finished [rounds]atomic.Int64
		s.contend(t, size, rounds, func(i, round int) error {
			barrier := recipe.Barrier{Dir: "/barriers/" + strconv.Itoa(round), Size: size}
			arrived[round].Add(1)
			if err := barrier.Enter(clients[i].Session, strconv.Itoa(i)); err != nil {
				return err
			}
			if n := arrived[round].Load(); n != size {
				return fmt.Errorf("entered when %d had arrived", n)
			}
			finished[round].Add(1)
			if err := barrier.Leave(clients[i].Session, strconv.Itoa(i)); err != nil {
				return err
			}
			if n := finished[round].Load(); n != size {
				return fmt.Errorf("left when %d had finished", n)
			}
			return nil
		})
	})
}

func TestABarrierNeitherCountsNorWaitsForTheDead(t *testing.T) {
	onEach(t, func(t *testing.T, s servers) {
		barrier := recipe.Barrier{Dir: "/barrier", Size: 2}
		early, survivor, late := s.connect(t), s.connect(t), s.connect(t)
		entered := start(func() error { return barrier.Enter(early.Session, "early") })
		survivor.awaitChildren(t, "/barrier/members", 1)
		s.expire(early.SessionID())
		refused(t, receive(t, entered), zk.ErrSessionExpired)
		survivor.awaitChildren(t, "/barrier/members", 0)

		entered = start(func() error { return barrier.Enter(survivor.Session, "survivor") })
		survivor.awaitChildren(t, "/barrier/members", 1)
		s.disrupt()
		stillWaiting(t, []client{survivor}, entered)
		harness.Check(t, barrier.Enter(late.Session, "late"))
		harness.Check(t, receive(t, entered))

		left := start(func() error { return barrier.Leave(survivor.Session, "survivor") })
		survivor.awaitChildren(t, "/barrier/members", 1)
		stillWaiting(t, []client{survivor}, left)
		s.kill(late)
		harness.Check(t, receive(t, left))
	})
}
