package sim

import (
	"strings"
	"testing"
	"time"

	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/zab"
)

// These tests are about what may happen while members that hold their clients are electing.

func TestALeaderWaitsForTheFirstEchoOverALongRoundTrip(t *testing.T) {
	s := quickSetup(3, 0)
	s.distance = silenceLimit * 6 / 10
	playOnce(t, s, func(w *world) {
		w.serve(w.servers[:2]...)
		epoch := w.leader().status().Epoch
		w.run(4 * syncTime)
		w.require(w.leader() != nil && w.leader().status().Epoch == epoch, "the leader has stepped down")
	})
}

func TestAHandshakeThatItsClientHasAbandonedMovesNoSession(t *testing.T) {
	playSeeds(t, quickSetup(3, 0), func(w *world) {
		leader, a, b := w.threeServing()
		c := w.joinPinging(b)
		w.awaitQuiet(w.servers...)
		a.diskStalled = true
		w.join(leader).create("/a") // It joins again only when it has stored this.
		a.resetLinks()
		w.await("the hold", a.holds)
		c.connect(a)
		w.run(sessionTimeout / 7)
		c.leaveSilently()
		c.rejoin(b)
		a.diskStalled = false
		w.await("the end of the hold", func() bool { return !a.holds() })
		w.require(a.serves(), "the member has let go, so the schedule shows nothing")
		w.run(moment)
		w.require(c.joined, "the old handshake has closed the connection that is in use")
		c.create("/b")
	})
}

func TestAMemberThatIsElectedWhileItLeavesHandsOver(t *testing.T) {
	playSeeds(t, quickSetup(3, 0), func(w *world) {
		leader, leaving := w.server(1), w.server(3)
		w.serveUnder(leader)
		for range 200 { // So many take several rounds to dismiss.
			w.join(leaving)
		}
		w.transfer(leaving)
		w.awaitPacket(leaving, peer.LeaderInfo)
		epoch, left := leader.status().Epoch, false
		leaving.process.leave(func() { left = true })
		w.await("the member to leave", func() bool { return left })
		leaving.kill()
		w.serve(w.servers[:2]...)
		w.require(leader.status().Epoch == epoch+2 && leader.status().LastOutage.Cause == zab.LeaderStopped, "it has not handed over")
	})
}

func TestANomineeThatWasChosenLateIsNotGivenUpWithTheHold(t *testing.T) {
	playSeeds(t, quickSetup(3, 0), func(w *world) {
		leader, late, nominee := w.server(3), w.server(1), w.server(2)
		w.serveUnder(leader)
		w.awaitQuiet(w.servers...)
		late.diskStalled = true
		w.join(nominee).create("/a")
		w.awaitQuiet(leader, nominee)
		elections := late.status().Elections
		leader.kill()
		w.run(5 * silenceLimit)
		late.diskStalled, nominee.diskStalled = false, true
		w.await("the hold to end", func() bool { return !late.holds() })
		nominee.diskStalled = false
		w.serve(late, nominee)
		w.require(late.status().Elections == elections+1, "the election has begun again")
	})
}

func TestAVoterThatIsAQuorumStandsThoughItHearsNobody(t *testing.T) {
	s := quickSetup(3, 0)
	s.weighted = true
	playSeeds(t, s, func(w *world) {
		heavy := w.server(1)
		w.serveUnder(w.server(3))
		w.separate(heavy)
		w.require(w.runUntil(syncTime+time.Second, func() bool { return heavy.status().Role == zab.Leading }), "it does not lead")
	})
}

// A vote can bring a membership before the txn whose event must precede any sight of it.
func TestAHeldClientSeesNoMembershipBeforeItsTxn(t *testing.T) {
	s := quickSetup(3, 1)
	s.reconfig = true
	playSeeds(t, s, func(w *world) {
		leader, behind, b := w.threeServing()
		c := w.join(b)
		w.block(leader.id, behind.id)
		version := c.must(reconfig(nil, []byte("4"), nil)).zxid
		leader.kill()
		w.await("the membership", func() bool { return behind.process.replica.Node().Membership().Version() == version })
		config, _ := behind.process.replica.Inspector().View.Tree().Get("/zookeeper/config")
		w.require(behind.holds() && behind.status().Applied < version, "the txn has come first, so the schedule shows nothing")
		w.require(strings.Contains(string(config.Data()), "server.4"), "the tree shows the new membership")
	})
}
