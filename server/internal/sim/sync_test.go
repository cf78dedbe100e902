package sim

import (
	"testing"

	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab"
)

// These tests are about answers that only the present leader may give: the reply to a sync, and
// the news that a session has expired. The leader first sends a round of PINGs, and answers once a
// quorum has echoed it.

// depose has the other servers elect a new leader and take a write, before the old one notices.
func (w *world) depose(old *server) (others []*server) {
	for _, s := range w.servers {
		if s != old {
			others = append(others, s)
			w.block(old.id, s.id)
			w.block(s.id, old.id)
			// A restart sends the server into an election at once, whereas the old leader has to
			// wait for its timeout.
			s.kill()
			s.start()
		}
	}
	w.requireWrite(others)
	return others
}

// A client opens a session under the new leader and then connects to the old one. It has seen no
// zxid yet, so the old leader cannot refuse it for being ahead. client.join fails the run if the
// client is told that its session has expired.
func TestADeposedLeaderDoesNotCallANewerSessionExpired(t *testing.T) {
	playOnce(t, plainSetup(3), func(w *world) {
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
	playOnce(t, plainSetup(3), func(w *world) {
		w.startServing(w.servers...)
		old := w.leader()
		c := w.joinedClient(old)
		w.depose(old)
		if old.status().Role != zab.Leading || !c.joined {
			w.failf("the old leader has noticed already")
		}
		k := c.do(syncCall())
		w.await("the end of the sync", func() bool { return k.done || k.lost })
		if k.done {
			w.failf("the deposed leader answered the sync at %v", k.zxid)
		}
	})
}

func TestASyncWaitsForAPingRoundSentAfterItAndWaitingSyncsShareOne(t *testing.T) {
	playOnce(t, plainSetup(3), func(w *world) {
		w.startServing(w.servers[:2]...)
		leader := w.leader()
		follower, c := w.server(3-leader.id), w.joinedClient(leader)
		var rounds []proto.Zxid
		w.net.onSend = func(r route, p peer.Packet) {
			if r.from == leader.id && p.Type == peer.Ping && p.Zxid < 0 {
				rounds = append(rounds, p.Zxid)
				if len(rounds) == 2 {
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
		w.run(tick / 4)
		if !first.done || later[0].done {
			w.failf("the first round's echo should answer the first sync alone")
		}
		w.heal()
		w.run(tick / 4)
		if !later[2].done || len(rounds) != 2 {
			w.failf("the later syncs should share one round, but the rounds were %v", rounds)
		}
	})
}
