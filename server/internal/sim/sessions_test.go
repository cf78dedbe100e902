package sim

import (
	"testing"

	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// These tests are about sessions that expire, or that move to a new connection.

// A client that has lost its connection resumes its session and reads, to find out whether its
// create took effect. The create must not take effect after that read has found nothing.
func TestAResumedSessionFindsAllWritesOfItsOldConnection(t *testing.T) {
	playOnce(t, plainSetup(1), func(w *world) {
		s, old := startAlone(w)
		s.diskStalled = true
		old.do(create("/first", "", proto.Persistent))
		w.run(tick / 4)
		resumed := w.newClient()
		resumed.session, resumed.password = old.session, old.password
		resumed.connect(s)
		w.run(tick / 4)
		if resumed.joined {
			w.failf("the handshake did not wait for the pending write")
		}
		if old.conn != nil { // This write stands for one that the network has delayed.
			old.do(create("/late", "", proto.Persistent))
		}
		w.run(tick / 4)
		atResume := s.status().Logged
		s.diskStalled = false
		w.await("the resume", func() bool { return resumed.joined })
		w.run(tick)
		if m := &w.ledger.model; !m.at("/first", atResume).exists || m.at("/late", w.ledger.committed).exists {
			w.failf("the old connection's writes do not end at the resume")
		}
	})
}

func TestAServerThatWasStalledReadsThePingsBeforeItExpiresSessions(t *testing.T) {
	playOnce(t, plainSetup(1), func(w *world) {
		s, c := startAlone(w)
		s.process.pause(true)
		w.run(tick / 2)
		k := c.do(ping())
		w.run(2 * sessionTimeout)
		s.process.pause(false)
		w.run(sessionTimeout / 2)
		if !k.done || w.ledger.model.closed[c.session] {
			w.failf("a session that pinged in time has expired")
		}
		w.await("the session to expire once its client is silent", func() bool { return w.ledger.model.closed[c.session] })
	})
}

// The leader sees an observer master and its observers as a single owner of a session. So when a
// session moves between them, the leader cannot tell that a delayed write came by the old
// connection.
func TestALateWriteDoesNotOvertakeAMoveBehindAnObserverMaster(t *testing.T) {
	s := plainSetup(3)
	s.observers, s.observerMasters = 1, true
	serving := func(w *world) (observer, master *server) {
		w.serve(w.servers...)
		observer = w.server(4)
		return observer, w.server(observer.status().Master)
	}
	// moveAndWrite resumes a session on another server and writes there. The function that it
	// returns checks that no write of the old connection took effect afterwards.
	moveAndWrite := func(old *client, to *server) (*client, func()) {
		w, c := old.world, old.world.newClient()
		c.session, c.password = old.session, old.password
		c.rejoin(to)
		c.must(setData("/a", "second"))
		return c, func() {
			w.run(tick)
			w.require(w.ledger.model.at("/a", w.ledger.committed).data == "second", "the earlier write has taken effect last")
		}
	}
	t.Run("from an observer", func(t *testing.T) {
		playSeeds(t, s, func(w *world) {
			observer, master := serving(w)
			old := w.join(observer)
			old.create("/a")
			w.block(observer.id, master.id)
			old.do(setData("/a", "first"))
			w.run(tick / 8)
			c, requireOrder := moveAndWrite(old, master)
			w.heal()
			requireOrder()
			w.serve(w.servers...)
			c.rejoin(observer)
			c.create("/b")
		})
	})
	t.Run("to an observer", func(t *testing.T) {
		playSeeds(t, s, func(w *world) {
			observer, master := serving(w)
			old := w.join(master)
			old.create("/a")
			_, requireOrder := moveAndWrite(old, observer)
			if old.conn != nil { // This write stands for one that the network has delayed.
				old.do(setData("/a", "first"))
			}
			requireOrder()
		})
	})
}
