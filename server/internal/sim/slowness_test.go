package sim

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab"
)

// These tests are about stalled disks, and about a wall clock that jumps.

// keepAlive has the clients ping for the duration d, and fails the run if one of them loses its
// connection.
func (w *world) keepAlive(d time.Duration, clients ...*client) {
	for end := w.now + d; w.now < end; w.run(tick) {
		for _, c := range clients {
			w.require(c.joined, c.name+" has lost its connection")
			c.must(ping())
		}
	}
}

func TestAQuorumGoesOnWhileOneDiskStallsForTenSeconds(t *testing.T) {
	for name, stalled := range map[string]int{"the leader's": 0, "a follower's": 1} {
		t.Run(name, func(t *testing.T) {
			s := plainSetup(3)
			s.snapCount = 20 // A snapshot then falls due during the stall too.
			playSeeds(t, s, func(w *world) {
				leader, a, b := w.threeServing()
				members := []*server{leader, a}
				slow := members[stalled]
				writers := []*client{w.join(members[1-stalled]), w.join(b)}
				idle := w.join(b)
				slow.diskStalled = true
				for end := w.now + 10*time.Second; w.now < end; w.keepAlive(tick, idle) {
					sent := w.now
					for _, c := range writers {
						c.must(create("/s", "", proto.PersistentSequential))
					}
					w.require(w.now-sent < tick/4, "a write has waited for the stalled disk")
				}
				w.require(slow.status().Durable < w.ledger.committed-20, "the disk has not stalled")
				slow.diskStalled = false
				w.keepAlive(sessionTimeout, append(writers, idle)...)
				if slow == leader {
					w.require(b.status().Epoch == 2 && b.status().LastOutage.Cause == zab.SlowDisk, "the leader has not handed over just once")
				} else {
					w.require(w.leader() == leader && leader.status().Epoch == 1, "there has been an election")
				}
				w.converge()
			})
		})
	}
}

func TestALeaderStepsDownAtTheBoundOfItsUnsyncedBacklog(t *testing.T) {
	const valueBytes = 1000
	s := plainSetup(3)
	s.backlogBytes = 20 * valueBytes
	playSeeds(t, s, func(w *world) {
		leader, a, b := w.threeServing()
		c := w.join(a)
		c.create("/a")
		w.awaitQuiet(w.servers...)
		leader.diskStalled = true
		writes := 0
		for ; leader.status().Role == zab.Leading; writes++ {
			w.require(writes <= 20, "the backlog has passed its bound")
			k := c.do(setData("/a", strings.Repeat("x", valueBytes)))
			w.await("an answer", func() bool { return k.done || k.lost })
		}
		w.require(writes > 15, fmt.Sprint("the leader has stepped down after ", writes, " writes"))
		w.serve(a, b)
		session := c.session
		c.rejoin(b)
		c.create("/b")
		w.require(c.session == session, "the session is lost")
		leader.diskStalled = false
		w.converge()
	})
}

func TestAStepOfTheWallClockExpiresNothing(t *testing.T) {
	const ttl, year = 3 * sessionTimeout, 365 * 24 * time.Hour
	for _, step := range []time.Duration{year, ttl / 2, -year} {
		t.Run(step.String(), func(t *testing.T) {
			playSeeds(t, plainSetup(3), func(w *world) {
				leader, a, b := w.threeServing()
				near, far := w.join(leader), w.join(a)
				far.must(create("/lock", "", proto.Ephemeral))
				far.must(createTTL("/before", ttl))
				w.keepAlive(ttl/3, near, far)
				for _, s := range w.servers {
					s.clockAhead = step
				}
				w.keepAlive(ttl/4, near, far)
				near.must(createTTL("/after", ttl))

				// The next leader has seen the step as a follower.
				leader.kill()
				w.serve(a, b)
				far.rejoin(b)
				w.keepAlive(ttl/3, far)
				w.require(far.sees("/lock") && far.sees("/before"), "a znode has expired early")
				w.keepAlive(ttl/3, far)
				w.require(step < 0 || !far.sees("/before"), "a TTL from before the step has been lengthened")
				w.keepAlive(ttl/4, far)
				w.require(far.sees("/after"), "a TTL from after the step has ended early")
				w.keepAlive(ttl/4, far)
				w.require(!far.sees("/after") && far.sees("/lock"), "a TTL from after the step has been lengthened")
			})
		})
	}
}
