package gozk

import (
	"errors"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/zabkeeper/zabkeeper/conformance/gozk/internal/recipe"
	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

// A claim is an attempt, in the background, to get a lock or to become the leader.
type claim struct {
	place *recipe.Place
	done  <-chan error
}

// queueUp starts a claim, and returns once it stands in the line at dir.
func queueUp(t *testing.T, c client, dir string, take func(*recipe.Session, string) (*recipe.Place, error)) *claim {
	t.Helper()
	ahead := len(c.list(t, dir))
	cl := &claim{}
	cl.done = start(func() (err error) {
		cl.place, err = take(c.Session, dir)
		return err
	})
	c.awaitChildren(t, dir, ahead+1)
	return cl
}

func (c *claim) granted(t *testing.T) *recipe.Place {
	t.Helper()
	harness.Check(t, receive(t, c.done))
	return c.place
}

// stillWaiting checks that the claims have not been granted. It first gives the clients the round trips that a wrong
// grant would take.
func stillWaiting(t *testing.T, clients []client, results ...<-chan error) {
	t.Helper()
	for range 5 {
		for _, c := range clients {
			c.catchUp(t)
		}
	}
	for i, result := range results {
		harness.Equal(t, fmt.Sprintf("waiter %d has returned", i), len(result) > 0, false)
	}
}

func setData(znode, data string) *zk.SetDataRequest {
	return &zk.SetDataRequest{Path: znode, Data: []byte(data), Version: -1}
}

// appendByte adds a byte to a znode by reading and then writing it. Without a lock, concurrent calls lose bytes.
func appendByte(c client, held *recipe.Place, znode string) error {
	var data []byte
	err := c.Retry(func() (err error) {
		data, _, err = c.Get(znode)
		return err
	})
	if err != nil {
		return err
	}
	return held.Write(setData(znode, string(data)+"x"))
}

func TestAWriterHoldsTheLockAlone(t *testing.T) {
	onEach(t, func(t *testing.T, s servers) {
		const writers, readers, rounds = 3, 2, 5
		observer := s.connect(t)
		observer.create(t, "/appended")
		clients := s.connectLossy(t, writers+readers)
		var weight atomic.Int64 // A reader weighs 1, and a writer as much as all readers.
		s.contend(t, len(clients), rounds, func(i, _ int) error {
			c, take, mine := clients[i], recipe.RLock, int64(1)
			if i < writers {
				take, mine = recipe.Lock, readers
			}
			held, err := take(c.Session, "/lock")
			if err != nil {
				return err
			}
			if weight.Add(mine) > readers {
				return errors.New("a writer shares the lock")
			}
			if i < writers {
				err = appendByte(c, held, "/appended")
			} else {
				err = c.roundTrip()
			}
			weight.Add(-mine)
			return errors.Join(err, held.Release())
		})
		appended, stat := observer.read(t, "/appended")
		harness.Equal(t, "appended", len(appended), writers*rounds)
		harness.Equal(t, "writes", stat.Version, writers*rounds)
		harness.Equal(t, "places left in the line", observer.list(t, "/lock"), nil)
	})
}

func TestReadersShareAndDoNotOvertakeAWriter(t *testing.T) {
	onEach(t, func(t *testing.T, s servers) {
		c := s.connectLossy(t, 4)
		first := queueUp(t, c[0], "/lock", recipe.RLock).granted(t)
		second := queueUp(t, c[1], "/lock", recipe.RLock).granted(t)
		writer := queueUp(t, c[2], "/lock", recipe.Lock)
		late := queueUp(t, c[3], "/lock", recipe.RLock)
		s.disrupt()
		harness.Check(t, second.Release())
		stillWaiting(t, c, writer.done, late.done)
		harness.Check(t, first.Release())
		held := writer.granted(t)
		stillWaiting(t, c, late.done)
		harness.Check(t, held.Release())
		late.granted(t)
	})
}

func TestALockPassesOnOnlyWhenItsHolderExpires(t *testing.T) {
	onEach(t, func(t *testing.T, s servers) {
		holder, quitter, waiter := s.connect(t), s.connect(t), s.connect(t)
		waiter.create(t, "/guarded")
		stale := queueUp(t, holder, "/lock", recipe.Lock).granted(t)
		abandoned := queueUp(t, quitter, "/lock", recipe.Lock)
		next := queueUp(t, waiter, "/lock", recipe.Lock)

		holder.unplug()
		s.disrupt()
		s.expire(quitter.SessionID())
		refused(t, receive(t, abandoned.done), zk.ErrSessionExpired)
		waiter.awaitChildren(t, "/lock", 2)
		stillWaiting(t, []client{waiter}, next.done)

		late := start(func() error { return stale.Write(setData("/guarded", "stale")) })
		s.kill(holder)
		held := next.granted(t)
		harness.Check(t, held.Write(setData("/guarded", "held")))
		holder.plug()
		refused(t, receive(t, late), zk.ErrSessionExpired)
		harness.Check(t, held.Release())
		refused(t, held.Write(setData("/guarded", "released")), zk.ErrNoNode)
		data, _ := waiter.read(t, "/guarded")
		harness.Equal(t, "data", data, "held")
	})
}
