package sim

import (
	"testing"

	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab"
)

func (w *world) joinedClient(s *server) *client {
	c := w.newClient()
	c.connect(s)
	w.await("a session", func() bool { return c.joined })
	return c
}

// depose has the other servers elect a new leader and take a write, before the old one notices.
func (w *world) depose(old *server) (others []*server) {
	for _, s := range w.servers {
		if s != old {
			others = append(others, s)
			w.block(old.id, s.id)
			w.block(s.id, old.id)
			s.kill() // They notice that at once, whereas the leader has to wait for its timeout.
			s.start()
		}
	}
	w.demandWrite(others)
	return others
}

// A client that has only connected has seen no zxid, so nothing else keeps it from the old leader.
// The client fails the test if it is told that its session has expired.
func TestADeposedLeaderDoesNotCallANewerSessionExpired(t *testing.T) {
	mustPlay(t, plain(3), func(w *world) {
		w.startServing(w.servers...)
		old := w.leader()
		c := w.joinedClient(w.depose(old)[0])
		if old.status().Role != zab.Leading {
			w.failf("the old leader has noticed already")
		}
		c.connect(old)
		w.await("the end of the connection", func() bool { return c.conn == nil })
	})
}

func TestADeposedLeaderAnswersNoSync(t *testing.T) {
	mustPlay(t, plain(3), func(w *world) {
		w.startServing(w.servers...)
		old := w.leader()
		c := w.joinedClient(old)
		w.depose(old)
		if old.status().Role != zab.Leading || !c.joined {
			w.failf("the old leader has noticed already")
		}
		k := c.do(syncCall())
		if w.await("the end of the sync", func() bool { return k.done || k.lost }); k.done {
			w.failf("it was answered at %v", k.zxid)
		}
	})
}

func TestOnlyARoundSentAfterASyncServesItAndAllThatWait(t *testing.T) {
	mustPlay(t, plain(3), func(w *world) {
		w.startServing(w.servers[:2]...)
		leader := w.leader()
		follower, c := w.server(3-leader.id), w.joinedClient(leader)
		var rounds []proto.Zxid
		w.net.onSend = func(r route, p peer.Packet) {
			if r.from == leader.id && p.Type == peer.Ping && p.Zxid < 0 {
				if rounds = append(rounds, p.Zxid); len(rounds) == 2 {
					w.block(leader.id, follower.id)
				}
			}
		}
		w.block(follower.id, leader.id)
		first := c.do(syncCall())
		w.run(tick / 4)
		later := []*call{c.do(syncCall()), c.do(syncCall()), c.do(syncCall())}
		w.run(tick / 4)
		w.heal()
		if w.run(tick / 4); !first.done || later[0].done {
			w.failf("the first round's echo should answer the first sync alone")
		}
		w.heal()
		if w.run(tick / 4); !later[2].done || len(rounds) != 2 {
			w.failf("the later syncs should share one round, and there were %v", rounds)
		}
	})
}
