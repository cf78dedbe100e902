package sim

import (
	"fmt"
	"testing"
	"time"

	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// These tests are about the lease. Each lets the session of a lock's holder expire, and world.checkLease
// fails the run if the holder has not doubted by then.

const shortTimeout = 2 * tick

// holdLock returns a client that has an ephemeral, and reads often, so that it hears from its server for as long as that
// answers at all.
func (w *world) holdLock(s *server, timeout time.Duration) *client {
	c := w.newPingingClient(timeout)
	c.rejoin(s)
	c.must(create("/lock", "", proto.Ephemeral))
	var read func()
	read = func() {
		if c.joined {
			c.do(getData("/lock", false))
			w.after(moment, read)
		}
	}
	read()
	w.run(tick + w.upTo(tick)) // The timers are then in any phase.
	return c
}

func (w *world) awaitExpiry(c *client) {
	w.require(c.joined, "the holder has lost its connection too early")
	w.await("the session to expire", func() bool { return w.ledger.model.closed[c.session] })
}

// A placement says where a lock's holder is. The first server of the group that is cut off is its own.
type placement struct {
	name  string
	setup setup
	group func(w *world) []*server
}

func placements() []placement {
	setupOf := func(voters, observers int, masters bool) setup {
		s := plainSetup(voters)
		s.observers, s.observerMasters, s.drift = observers, masters, true
		return s
	}
	follower := func(w *world) *server { return w.server(w.leader().id%3 + 1) }
	observer := func(w *world) *server { return w.servers[w.voters] }
	master := func(w *world) *server { return w.server(observer(w).status().Master) }
	group := func(members ...func(*world) *server) func(*world) []*server {
		return func(w *world) (servers []*server) {
			for _, member := range members {
				servers = append(servers, member(w))
			}
			return servers
		}
	}
	leader := (*world).leader
	return []placement{
		{"a follower", setupOf(3, 0, false), group(follower)},
		{"the leader", setupOf(3, 0, false), group(leader)},
		{"an observer", setupOf(3, 1, false), group(observer)},
		{"an observer behind a master", setupOf(3, 1, true), group(observer)},
		{"an observer with its master", setupOf(3, 1, true), group(observer, master)},
		{"a follower with the leader", setupOf(5, 0, false), group(follower, leader)},
		{"an observer with the leader", setupOf(3, 1, false), group(observer, leader)},
		{"an observer with its master and the leader", setupOf(5, 1, true), group(observer, master, leader)},
	}
}

// The session is so short that it ends before its server lets go.
func TestALocksHolderDoubtsFirstWhenItsServerIsCutOff(t *testing.T) {
	for _, p := range placements() {
		for _, reset := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s, reset=%t", p.name, reset), func(t *testing.T) {
				playSeeds(t, p.setup, func(w *world) {
					w.serve(w.servers...)
					group := p.group(w)
					c := w.holdLock(group[0], shortTimeout)
					w.separate(group...)
					if reset {
						w.resetFromOutside(group)
					}
					w.awaitExpiry(c)
				})
			})
		}
	}
}

// The leader knows nothing of this observer's lease. Whether its own count would end first depends on how the
// timers fall, so this takes more seeds.
func TestAnObserverMasterVouchesForAnObserverThatItHasLost(t *testing.T) {
	for seed := range uint64(12) {
		_, failure := play(seed, mastersSetup(1), traceOutput(), func(w *world) {
			w.serve(w.servers...)
			c := w.holdLock(w.server(4), shortTimeout)
			w.separate(w.server(4))
			if seed%2 == 0 {
				w.resetFromOutside(w.servers[3:])
			}
			w.awaitExpiry(c)
		})
		if failure != "" {
			t.Fatalf("seed %d %s", seed, failure)
		}
	}
}

// Here the limit of silence is longer than the session's timeout, so the master must not wait for that. Only a few
// phases of the timers show the difference, so this takes many seeds.
func TestAnObserverMasterVouchesBeforeTheLimitOfSilence(t *testing.T) {
	s := plainSetup(3)
	s.observers, s.observerMasters, s.drift, s.heartbeat = 1, true, true, 150*time.Millisecond
	for seed := range uint64(50) {
		_, failure := play(seed, s, traceOutput(), func(w *world) {
			w.serve(w.servers...)
			c := w.holdLock(w.server(4), shortTimeout)
			w.separate(w.server(4))
			w.awaitExpiry(c)
		})
		if failure != "" {
			t.Fatalf("seed %d %s", seed, failure)
		}
	}
}

// Connections answer reads and pings by themselves, and a replica that is stuck never lets go.
func TestALocksHolderDoubtsFirstWhenItsReplicaIsStuck(t *testing.T) {
	for _, p := range placements()[:4] {
		t.Run(p.name, func(t *testing.T) {
			playOnce(t, p.setup, func(w *world) {
				w.serve(w.servers...)
				s := p.group(w)[0]
				c := w.holdLock(s, sessionTimeout)
				s.process.pauseReplica()
				w.awaitExpiry(c)
			})
		})
	}
}

// The client counts its silence from the reply to its handshake, so the leader must not count from the request.
func TestALocksHolderDoubtsFirstAfterASlowResumption(t *testing.T) {
	playSeeds(t, plainSetup(3), func(w *world) {
		leader, a, _ := w.threeServing()
		c := w.holdLock(a, 4*tick)
		w.stallDisks(true)
		c.connect(leader)
		w.run(9 * tick / 4)
		w.stallDisks(false)
		w.await("the resumption", func() bool { return c.joined || c.conn == nil })
		c.conn.cut()
		w.awaitExpiry(c)
	})
}

// A handshake that the client gave up long ago arrives, and takes the session from a server that is cut off.
func TestALocksHolderDoubtsFirstAfterAStaleResumption(t *testing.T) {
	for _, commitTakes := range []time.Duration{0, 2 * tick} {
		playSeeds(t, plainSetup(3), func(w *world) {
			leader, a, _ := w.threeServing()
			c := w.holdLock(a, shortTimeout)
			stale := w.newClient()
			stale.timeout, stale.session, stale.password = c.timeout, c.session, c.password
			w.stallDisks(commitTakes > 0)
			if commitTakes == 0 {
				w.separate(a)
			}
			stale.connect(leader)
			w.run(commitTakes / 4)
			w.separate(a)
			w.run(commitTakes)
			w.stallDisks(false)
			w.await("the session to expire", func() bool { return w.ledger.model.closed[c.session] })
		})
	}
}

func TestALeaseThatIsRenewedLateCostsOnlyADelay(t *testing.T) {
	playSeeds(t, plainSetup(3), func(w *world) {
		leader, a, _ := w.threeServing()
		c := w.holdLock(a, 5*tick)
		w.block(a.id, leader.id)
		w.await("the lease to run out", func() bool { return a.process.stats.LeaseWaits.Load() > 0 })
		k := c.do(getData("/lock", false))
		w.run(moment)
		w.require(!k.done, "a read is answered without a lease")
		w.heal()
		w.awaitReplies(k)
		w.require(k.code == proto.OK, "the lock is gone")
	})
}
