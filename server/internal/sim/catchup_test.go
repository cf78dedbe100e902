package sim

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/internal/view"
	"github.com/zabkeeper/zabkeeper/zab"
)

// In these schedules a member has missed more than its leader keeps in memory. It catches up from the leader's
// log or by a SNAP, for which it drops its tree.

func forgetfulSetup() setup {
	s := quickSetup(3, 0)
	s.historyBytes = 0
	return s
}

// threeWithBallast makes the tree so large that a SNAP is more work than any log of these schedules.
func (w *world) threeWithBallast() (leader, a, b *server, c *client) {
	leader, a, b = w.threeServing()
	c = w.join(leader)
	c.must(create("/ballast", strings.Repeat("x", maxRecord/2), proto.Persistent))
	w.awaitQuiet(w.servers...)
	return leader, a, b, c
}

// threeWithOneBehind kills a, which then misses the creation of /missed0 to /missed9.
func (w *world) threeWithOneBehind() (leader, a, b *server, c *client) {
	leader, a, b, c = w.threeWithBallast()
	a.kill()
	c.createSome("/missed", 10)
	return leader, a, b, c
}

func (c *client) createSome(prefix string, n int) {
	for i := range n {
		c.create(fmt.Sprint(prefix, i))
	}
}

// outgrowTree writes more to the log than a SNAP would weigh.
func (c *client) outgrowTree() {
	for range 2 {
		c.must(setData("/ballast", strings.Repeat("y", maxRecord/2)))
	}
}

func (w *world) requireReached(what string, times int) {
	if w.reached[what] != times {
		w.failf("%s: %d times, want %d", what, w.reached[what], times)
	}
}

func TestAMemberTakesTheLogUnlessASnapIsLess(t *testing.T) {
	playSeeds(t, forgetfulSetup(), func(w *world) {
		_, a, _, c := w.threeWithOneBehind()
		w.serve(a)
		w.requireReached("DIFF from the log", 1)
		w.requireReached("SNAP", 0)
		a.kill()
		c.outgrowTree()
		w.serve(a)
		w.requireReached("SNAP", 1)
		w.converge()
	})
}

func TestAMemberKeepsItsClientsWhileItTakesTheLog(t *testing.T) {
	playSeeds(t, forgetfulSetup(), func(w *world) {
		leader, a, _, writer := w.threeWithBallast()
		c := w.joinPinging(a)
		w.block(leader.id, a.id)
		k := c.do(persistent("/held"))
		w.await("the others to commit the write", func() bool { return k.txn != 0 })
		writer.createSome("/missed", 10)
		a.resetLinks()
		w.heal()
		w.awaitReplies(k)
		w.requireReached("DIFF from the log", 1)
		w.require(c.sees("/missed9"), "the client does not see what its server has missed")
	})
}

func TestACrashInACatchUpFromTheLogLosesNothing(t *testing.T) {
	atEveryFileCall(t, forgetfulSetup(), "truncate log", func(w *world, cut *powerCut) {
		deposed, a, b, c := w.threeWithBallast()
		w.logOnLeaderOnly(c, "/dead")
		deposed.kill()
		w.serve(a, b)
		w.join(a).createSome("/missed", 4)

		w.catchUp(deposed, "TRUNC from the log", cut)
		w.leader().cutPower()
		w.restartAndConverge()
	})
}

// The files cannot show that an epoch has lost its end, since the first txn of the next may follow any other.
func TestALogThatLacksTheEndOfAnEpochIsNotSent(t *testing.T) {
	s := forgetfulSetup()
	s.snapCount = 2
	playSeeds(t, s, func(w *world) {
		leader, a, b, c := w.threeWithOneBehind()
		w.awaitQuiet(leader, b)
		b.kill()
		w.await("the leader to step down", func() bool { return !leader.serves() })
		c.disconnect()
		w.serve(leader, b)
		if w.leader() != leader { // Only this process still remembers the first epoch.
			w.transfer(leader)
			w.serve(leader, b)
		}
		w.join(leader).createSome("/later", 10)
		names, _ := leader.files.Kill().List(dataDir)
		names = slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, "log.1") })
		leader.files.SetHook(nil)
		w.require(leader.files.Remove(dataDir+slices.Max(names)) == nil, "the log cannot be removed")
		leader.files.SetHook(leader.process.beforeFileCall)

		w.serve(a)
		w.requireReached("SNAP in place of the log", 1)
		w.require(w.join(a).sees("/missed9"), "the end of the epoch is lost")
	})
}

func TestAMemberWithAnotherTxnUnderTheSameZxidGetsNoLog(t *testing.T) {
	playSeeds(t, forgetfulSetup(), func(w *world) {
		leader, a, _, c := w.threeWithBallast()
		last := a.status().Logged
		a.kill()
		c.createSome("/missed", 3)
		w.net.onSend = func(_ route, p peer.Packet) {
			if p.Type == peer.FollowerInfo {
				const apacheFields = 20
				theirs := peer.DecodeHandshake(p.Data[apacheFields:])
				theirs.Last, theirs.LastSum = last, ^max(theirs.LastSum, 1)
				theirs.Append(p.Data[:apacheFields])
			}
		}
		w.serve(a)
		w.requireReached("SNAP in place of the log", 1)
		w.require(w.leader() == leader, "the leader has changed")
	})
}

// A restart applies the whole log. A learner that applied the same at once would show its clients txns that may yet be lost.
func TestANewLeaderSendsNoUncommittedTxnFromItsLog(t *testing.T) {
	playSeeds(t, forgetfulSetup(), func(w *world) {
		leader, a, _, c := w.threeWithBallast()
		w.logOnLeaderOnly(c, "/tail", "/tail2")
		leader.kill()
		w.serve(leader, a)
		w.requireReached("DIFF from the log", 0)
		w.require(w.join(a).sees("/tail2"), "the tail has not been committed")
	})
}

func TestTheWritesDuringASlowSnapComeFromTheLog(t *testing.T) {
	s := forgetfulSetup()
	s.historyBytes, s.backlogBytes, s.catchUpBytes, s.snapTime = 2000, 8000, 500, 2*initTime
	playOnce(t, s, func(w *world) {
		leader, a, _ := w.threeServing()
		w.wipe(a)
		finish := w.joinPinging(leader).keepWriting()
		w.serve(a)
		finish()
		written := 0
		for _, bytes := range w.ledger.txns {
			written += len(bytes)
		}
		w.require(written > s.backlogBytes, "too little was written for the test to show anything")
		w.requireReached("SNAP", 1)
		w.requireReached("synchronized again", 1)
		w.require(a.status().Elections == 1, "the learner was dropped")
		w.converge()
	})
}

func TestALearnerThatIsSlowerThanTheWritesIsDroppedAndGoesOnFromWhereItWas(t *testing.T) {
	s := forgetfulSetup()
	s.catchUpBytes = 1
	playOnce(t, s, func(w *world) {
		_, a, _, c := w.threeWithOneBehind()
		a.start()
		w.awaitPacket(a, peer.CatchUp)
		began, reached := w.now, a.status().Applied
		for a.status().Elections == 1 { // Each round lets it store four txns, and writes eight.
			w.require(w.now < began+3*initTime, "the learner is still connected")
			w.block(a.id, w.leader().id)
			c.createSome(fmt.Sprint("/at", w.now, "-"), 8)
			w.run(tick / 2)
			w.heal()
			w.awaitPacket(a, peer.CatchUp)
		}
		w.require(w.now > began+initTime && a.status().Applied > reached, "the learner was dropped early, or applied nothing meanwhile")
		w.serve(a)
		w.requireReached("SNAP", 0)
		w.converge()
	})
}

// beginSnap returns once a has dropped its tree for a SNAP that will take long.
func (w *world) beginSnap() (leader, a, b *server) {
	leader, a, b, c := w.threeWithBallast()
	a.kill()
	c.outgrowTree()
	w.awaitQuiet(leader, b)
	w.snapTime = initTime
	a.start()
	w.await("the tree to be dropped", func() bool {
		return a.status().Role == zab.Syncing && a.process.replica.Status().Counts.DataBytes < maxRecord/2
	})
	w.snapTime = 0
	return leader, a, b
}

func TestAMemberWhoseSnapBreaksOffTakesTheNextWithoutLoadingItsTree(t *testing.T) {
	playSeeds(t, forgetfulSetup(), func(w *world) {
		leader, a, b := w.beginSnap()
		leader.kill()
		a.resetLinks()
		w.serve(a, b)
		w.requireReached("SNAP", 2)
		w.requireReached("tree reloaded without a leader", 0)
		w.requireReached("tree reloaded to follow", 0)
		w.require(w.join(a).sees("/ballast"), "a committed write is lost")
	})
}

func TestAMemberWhoseSnapBreaksOffServesItsOldTreeReadOnly(t *testing.T) {
	s := forgetfulSetup()
	s.readOnlyMode = true
	playSeeds(t, s, func(w *world) {
		leader, a, b := w.beginSnap()
		leader.kill()
		b.kill()
		a.resetLinks()
		a.diskStalled = true // So that read-only mode is due before the tree is there.
		w.run(2 * initTime)
		w.require(a.process.replica.Status().Mode == string(view.NotServing), "the member serves without a tree")
		a.diskStalled = false
		w.await("read-only mode", func() bool { return a.process.replica.Status().Mode == string(view.ReadOnly) })
		w.require(a.process.replica.Status().Counts.DataBytes > maxRecord/2, "the member serves another tree than it had")
	})
}

func TestAMemberWhoseSnapBreaksOffLoadsItsTreeForWhatComesNext(t *testing.T) {
	const history = "1:1 1:2* 1:3"
	breakOff := func() *subject {
		m := newSubject(t).startWith(history)
		c := m.discover(2, "ACKEPOCH 1:3 1")
		m.step(func() { m.node().SnapBegins(c.link) })
		c.hangUp()
		return m
	}
	served := func(m *subject) string {
		s, _ := m.replica.Freeze()
		return fmt.Sprint(listing(m.decode(s), ""))
	}
	if got := served(breakOff()); got != "[]" {
		t.Errorf("during a SNAP the member still has %s", got)
	}
	for next, want := range map[string]string{
		"DIFF 1:4, PROPOSAL 1:4, COMMIT 1:4": "[1:1 1:2 1:3 1:4]",
		"TRUNC 1:3":                          "[1:1 1:2 1:3]",
		"TRUNC 1:2":                          "[1:1 1:2]",
	} {
		m := breakOff()
		m.discover(3, "ACKEPOCH 1:3 1").say(next + ", NEWLEADER 3:0, UPTODATE")
		if got := served(m); got != want || m.node().Status().Role != zab.Following {
			t.Errorf("after %s the member has %s, and the role %v", next, got, m.node().Status().Role)
		}
	}
	m := breakOff()
	m.win()
	m.accept(2, "FOLLOWERINFO 2:0").say("ACKEPOCH 1:3 1, ACK 3:0").expect("LEADERINFO 3:0, DIFF 1:3, NEWLEADER 3:0, UPTODATE")
	if got := served(m); got != "[1:1 1:2 1:3]" {
		t.Errorf("the member leads with %s", got)
	}
}
