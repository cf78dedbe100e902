package sim

import (
	"slices"
	"time"

	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab"
)

// This file has the steps for schedules about docs/internals/continuity.md.

const (
	realHeartbeat = 50 * time.Millisecond
	silenceLimit  = 7 * realHeartbeat // It is a little more with the round trips.

	// moment is long enough for any exchange on a plainSetup's network and disks, and too short for any timer.
	moment = 40 * time.Millisecond
)

// quickSetup is a plainSetup with the heartbeats of a real server.
func quickSetup(voters, observers int) setup {
	s := plainSetup(voters)
	s.observers, s.heartbeat = observers, realHeartbeat
	return s
}

// serveUnder starts all servers, and has the given one lead them.
func (w *world) serveUnder(leader *server) {
	w.serve(w.servers...)
	w.run(moment)
	if w.leader() != leader {
		w.transfer(leader)
		w.await("the hand-over", func() bool { return w.leader() == leader })
		w.serve(w.servers...)
		w.run(moment)
	}
}

// transfer asks the leader to hand over, and fails the run if it refuses.
func (w *world) transfer(to *server) {
	if err := w.tryTransfer(to); err != nil {
		w.failf("no hand-over to %v: %v", to, err)
	}
}

func (w *world) tryTransfer(to *server) (err error) {
	asked := false
	w.leader().process.Report(func(n *zab.Node) { asked, err = true, n.Transfer(to.id) })
	w.await("the request to hand over", func() bool { return asked })
	return err
}

// joinPinging returns a new client that has a session on s, and keeps it alive. It never reconnects, so
// as long as it is joined it has its first connection.
func (w *world) joinPinging(s *server) *client {
	c := w.newPingingClient(sessionTimeout)
	c.rejoin(s)
	return c
}

func persistent(path string) *call { return create(path, "", proto.Persistent) }

func (c *client) doAll(calls ...*call) []*call {
	for _, k := range calls {
		c.do(k)
	}
	return calls
}

// awaitReplies fails the run if one of the requests loses its connection.
func (w *world) awaitReplies(calls ...*call) {
	for _, k := range calls {
		w.await("a reply", func() bool { return k.done || k.lost })
		if k.lost {
			w.failf("request %d, op %d %s, has lost its connection", k.xid, k.op, k.path)
		}
	}
}

// keepWriting has the client send a write every few milliseconds, without waiting for the replies. The function
// that it returns ends that, requires all the replies, and returns the longest wait for one.
func (c *client) keepWriting() (finish func() time.Duration) {
	w, stopped := c.world, false
	var calls []*call
	var longest time.Duration
	var next func()
	next = func() {
		if !stopped && c.joined {
			if len(c.sent) < 4 {
				calls = append(calls, c.do(create("/s", "", proto.PersistentSequential)))
			}
			longest = max(longest, w.now-c.sent[0].sentAt)
			w.after(moment/2+w.upTo(moment/2), next)
		}
	}
	next()
	return func() time.Duration {
		stopped = true
		w.awaitReplies(calls...)
		w.require(c.joined, c.name+" has lost its connection")
		return longest
	}
}

// strand leaves requests in flight. Those that logged sends reach the log of every voter, and the leader hears
// of no ACK. Those that unsent sends never reach the leader. The caller is to end that leader.
func (w *world) strand(logged, unsent func()) {
	leader, before := w.leader(), w.ledger.committed
	w.stallDisks(true)
	logged()
	w.run(moment)
	for _, s := range w.servers {
		w.block(s.id, leader.id)
	}
	unsent()
	w.stallDisks(false)
	w.run(moment)
	w.require(w.ledger.committed == before, "a stranded write is committed")
}

// freezeWithLostWrite has the client's server pass on a write that never arrives, and pauses that server. When it
// goes on, it finds its link to the leader broken, and begins to hold its connections.
func (c *client) freezeWithLostWrite(k *call) *call {
	s := c.conn.process.server
	c.do(k)
	c.world.awaitPacket(s, peer.Request)
	s.process.pause(true)
	s.resetLinks()
	return k
}

// routesAround returns both directions between a group and the other servers.
func (w *world) routesAround(group []*server) (routes []route) {
	for _, inside := range group {
		for _, outside := range w.servers {
			if !slices.Contains(group, outside) {
				routes = append(routes, route{inside.id, outside.id}, route{outside.id, inside.id})
			}
		}
	}
	return routes
}

// separate cuts a group off from the other servers, until heal is called.
func (w *world) separate(group ...*server) {
	for _, r := range w.routesAround(group) {
		w.block(r.from, r.to)
	}
}

// resetFromOutside has the other servers find their links to a group broken at once. The group finds out nothing.
func (w *world) resetFromOutside(group []*server) {
	for _, s := range w.servers {
		if s.process == nil || slices.Contains(group, s) {
			continue
		}
		for _, e := range s.process.sockets.ends {
			if e.link != 0 && slices.Contains(group, w.server(e.out.to)) {
				e.close()
				s.process.Report(func(n *zab.Node) { n.Closed(e.link, errClosed) })
			}
		}
	}
}

func (s *server) holds() bool { return s.process.replica.Frontend().IsHolding() }

// awaitSettled waits until a server that has lost its leader serves again, and has ended its hold.
func (w *world) awaitSettled(s *server) {
	w.await(s.String()+" to hold", s.holds)
	w.await(s.String()+" to settle", func() bool { return s.serves() && !s.holds() })
}
