package sim

import (
	"slices"
	"testing"

	"github.com/zabkeeper/zabkeeper/zab"
)

// These tests are about a member whose files are damaged. It heals by taking its leader's
// history, and must not help to elect a leader that lacks a committed txn meanwhile.

func TestADamagedMemberWaitsForAHealthyQuorum(t *testing.T) {
	playSeeds(t, plainSetup(3), func(w *world) {
		keeper, damaged, stale := w.threeServing()
		c := w.join(keeper)
		w.awaitQuiet(w.servers...)
		stale.kill()
		c.create("/acknowledged")
		keeper.kill()
		w.damage(damaged)

		damaged.start() // These two are a majority, and neither has the write.
		stale.start()
		w.run(3 * initTime)
		w.require(!slices.ContainsFunc(w.servers, (*server).serves), "a server serves without a healthy quorum")

		w.serve(w.servers...)
		w.await("the member to heal", func() bool { return !damaged.damaged })
		keeper.kill()
		w.serve(damaged, stale)
		w.require(w.join(damaged).sees("/acknowledged"), "the write is lost")
	})
}

func TestAPowerCutAnywhereInHealingLosesNothing(t *testing.T) {
	atEveryFileCall(t, plainSetup(3), "remove zabkeeper", func(w *world, cut *powerCut) {
		leader, damaged, _ := w.threeServing()
		w.join(leader).create("/a")
		w.awaitQuiet(w.servers...)
		w.damage(damaged)
		cut.arm(damaged)
		damaged.start()
		w.await("the member to heal", func() bool { return cut.happened || !damaged.damaged })
		damaged.onFileCall = nil
		w.serve(w.servers...)
		w.await("the member to heal", func() bool { return !damaged.damaged })
		w.converge()
	})
}

// newDamaged returns a subject whose log had 1:1 and 1:2 before it was corrupted.
func newDamaged(t *testing.T) *subject {
	t.Helper()
	m := newSubject(t).reconfigurable().startWith("1:1 1:2")
	m.files = corrupted(m.files)
	m.restart()
	return m
}

// expectVoteWith restarts the subject and checks the zxid in its vote.
func (m *subject) expectVoteWith(zxid string) {
	m.t.Helper()
	m.restart()
	if got := zxidText(m.vote().Zxid); got != zxid {
		m.t.Fatalf("after a restart the subject votes with %s, want %s", got, zxid)
	}
}

// Before the damage, the member may have acknowledged 2:2 and 2:3, and an Apache leader may still
// count those ACKs. So the committed txns are not enough: the member votes with zxid -1 until it
// has stored every proposal up to the zxid in the leader's first PING.
func TestADamagedMemberCountsOnlyWithAllThatWasProposed(t *testing.T) {
	rejoin := func(t *testing.T) (*subject, *wire) {
		t.Helper()
		m := newDamaged(t)
		leader := m.discover(2, "ACKEPOCH -1 1")
		leader.saySnap("2:1", "1:1 1:2 2:1").say("PROPOSAL 2:2, NEWLEADER 2:0, UPTODATE").expect("ACK 2:0, ACK 2:0")
		return m, leader
	}
	for name, steps := range map[string]func(*subject, *wire){
		"before a PING":                       func(*subject, *wire) {},
		"after a PING without a zxid":         func(_ *subject, leader *wire) { leader.say("PING -1") },
		"before the last proposal":            func(_ *subject, leader *wire) { leader.say("PING 2:3, COMMIT 2:2") },
		"before the last proposal is durable": func(m *subject, leader *wire) { m.holdDisk(); leader.say("PING 2:3, PROPOSAL 2:3") },
	} {
		t.Run(name, func(t *testing.T) {
			m, leader := rejoin(t)
			steps(m, leader)
			leader.hangUp()
			if !m.diskHeld && m.vote().Zxid != -1 {
				t.Error("the subject votes with its incomplete log")
			}
			m.expectVoteWith("-1")
			m.discover(2, "ACKEPOCH -1 -1")
		})
	}

	m, leader := rejoin(t)
	leader.say("PING 2:3").expect("PING 2:3")
	leader.say("PROPOSAL 2:3").expect("ACK 2:2, ACK 2:3")
	m.expectStored("[1:1 1:2 2:1 2:2 2:3] accepted 2 current 2")
	m.expectVoteWith("2:3")
}

func TestADamagedMemberKeepsItsPromise(t *testing.T) {
	m := newSubject(t).startWith("1:1 1:2")
	m.discover(5, "ACKEPOCH 1:2 1")
	m.files = corrupted(m.files)
	m.restart()
	m.discover(4, "close")
	m.discover(5, "ACKEPOCH -1 -1")
}

func TestADamagedMemberDoesNotLeadWhenAReconfigNamesIt(t *testing.T) {
	m := newDamaged(t)
	leader := m.discover(2, "ACKEPOCH -1 1")
	m.defineReconfig("2:1", voterLines(1, 2))
	leader.saySnap("1:2", "1:1 1:2").say("NEWLEADER 2:0, UPTODATE, PROPOSAL 2:1, COMMITANDACTIVATE 2:1 1")
	if s := m.node().Status(); s.Role != zab.Looking || !s.Damaged {
		t.Fatalf("the subject's status is %+v", s)
	}
}
