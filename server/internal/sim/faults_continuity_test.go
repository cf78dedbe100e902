package sim

import (
	"cmp"
	"slices"
	"time"

	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// This file has the faults that aim at held connections, the lease and hand-overs. Most of them pass
// by themselves, since a hold that ends in a settlement shows more than one that ends in letting go.

func (w *world) continuityFault() {
	s, c := w.victim(), pick(w, w.clients)
	if w.chance(0.4) && c.conn != nil {
		s = c.conn.process.server
	}
	switch n := w.random.IntN(100); {
	case n < 20:
		w.clientFault(c)
	case s.process == nil || s.process.replica == nil:
	case n < 29:
		w.transferToAnybody()
	case n < 39:
		p := s.process
		p.leave(func() { w.after(w.upTo(2*w.maxDelay), func() { w.restartIfRunning(p) }) })
	case n < 42:
		w.hangLeadersDisk()
	case n < 45:
		p, length := s.process, w.upTo(2*syncTime)
		p.pauseReplica()
		w.after(length, func() { p.pause(false) })
		w.run(length)
	case n < 56:
		w.outlastLease()
	case n < 70:
		w.partitionForAWhile(s, c)
	case n < 90:
		w.breakLinkToMaster(s)
	default:
		if w.someWithoutHeartbeats && w.chance(0.6) {
			s.withoutHeartbeats = !s.withoutHeartbeats
		}
		if w.someWithoutKeeperWrites && w.chance(0.6) {
			s.withoutKeeperWrites = !s.withoutKeeperWrites
		}
		w.crash(s)
	}
}

// clientFault parts a client from its server, which is not told, or is told late.
func (w *world) clientFault(c *client) {
	switch n := w.random.IntN(3); {
	case c.conn == nil:
	case n == 0:
		c.conn.cut()
	case n == 1:
		c.leaveSilently()
		c.connectAnywhere()
	default: // Its last requests reach the old server after it has gone to another.
		c.conn.up.notBefore = w.now + w.upTo(2*tick)
		if c.joined {
			c.do(c.randomWrite())
		}
		c.connectAnywhere()
	}
}

func (w *world) transferToAnybody() {
	if leader := w.leader(); leader != nil {
		to := pick(w, w.servers)
		leader.process.Report(func(n *zab.Node) {
			err := n.Transfer(to.id)
			w.tracef("%v is asked to hand over to %v: %v", leader, to, err)
		})
	}
}

// leave stops a process in good order, as a signal does, and then calls done.
func (p *process) leave(done func()) {
	if p.leaving {
		return
	}
	p.world.tracef("%v is told to leave", p)
	p.leaving, p.letGoBeforeLeaving = true, p.stats.ConnectionsLetGo.Load()
	p.post(func() {
		p.replica.Leave(syncTime, func() {
			p.post(func() { p.replica.Retire(tick, done) })
		})
	})
}

func (w *world) hangLeadersDisk() {
	if leader := w.leader(); leader != nil {
		w.tracef("%v has a disk that hangs", leader)
		leader.diskStalled = true
		w.runUntil(4*time.Second, func() bool { return leader.status().Role != zab.Leading })
		w.after(w.upTo(tick), func() { leader.diskStalled = false })
	}
}

// partitionForAWhile cuts s off from the other servers or from its master, in one direction or both.
// Nobody gets a reset. Meanwhile c may move away from s, and s does not learn of that.
func (w *world) partitionForAWhile(s *server, c *client) {
	others := w.servers
	if master := s.status().Master; master > 0 && master != s.id && w.chance(0.4) {
		others = []*server{w.server(master)}
	}
	var routes []route
	ways := w.random.IntN(4)
	for _, other := range others {
		if ways != 0 {
			routes = append(routes, route{s.id, other.id})
		}
		if ways != 1 {
			routes = append(routes, route{other.id, s.id})
		}
	}
	length := w.upTo(pick(w, []time.Duration{2 * tick, 2 * syncTime}))
	w.blockFor(length, routes...)
	w.sendWrites()
	if c.conn != nil && c.conn.process.server == s && w.chance(0.5) {
		c.leaveSilently()
		c.connectAnywhere()
	}
	if w.chance(0.5) {
		w.run(length)
	}
}

// outlastLease cuts off the server of the client with the shortest timeout, perhaps together with its master or the
// leader, until that client doubts. The others may get a reset, and so begin to count at once.
func (w *world) outlastLease() {
	c := slices.MinFunc(w.clients, func(a, b *client) int { return cmp.Compare(a.timeout, b.timeout) })
	if !c.joined || !c.conn.process.serves() {
		return
	}
	a, s := c.conn, c.conn.process.server
	group := []*server{s}
	for _, id := range []quorum.ServerID{s.status().Master, s.status().Leader} {
		if id > 0 && w.chance(0.25) {
			group = append(group, w.server(id))
		}
	}
	w.blockFor(2*syncTime, w.routesAround(group)...)
	if w.chance(0.6) {
		w.resetFromOutside(group)
	}
	c.onlyReads = true // A write would hold up the replies behind it.
	w.runUntil(2*syncTime, func() bool { return c.conn != a })
	c.onlyReads = false
	w.heal()
}

// breakLinkToMaster has a learner join again while its writes are still on their way. If its master
// is a follower, they may be held up between that one and the leader.
func (w *world) breakLinkToMaster(s *server) {
	for _, c := range w.clients {
		if w.observerMasters && c.joined && c.conn.process.status().Role == zab.Observing {
			s = c.conn.process.server
		}
	}
	status := s.status()
	if status.Role == zab.Observing && status.Master != status.Leader {
		w.blockFor(w.upTo(2*tick), route{status.Master, status.Leader})
	}
	w.sendWrites()
	s.resetLinks()
}

// resetLinks breaks the quorum connections of a server, which finds out at once.
func (s *server) resetLinks() {
	if s.process == nil {
		return
	}
	s.world.tracef("%v has its links reset", s)
	for _, e := range s.process.sockets.ends {
		if e.link != 0 {
			e.sever()
			e.hangUp(errClosed)
		}
	}
}
