package sim

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
	"github.com/zabkeeper/zabkeeper/zab"
)

// In these scripts a real member learns from a leader that behaves as Apache's.

func TestAFollowerPromisesOnlyWhatItsDiskKeeps(t *testing.T) {
	m := newSubject(t).reconfigurable().having("1:1 1:2")
	leader := m.dial()
	if info := leader.expect("FOLLOWERINFO 1:0")[0]; !bytes.HasPrefix(info.Data, learnerInfo(1, zxidOf("1:0"))) {
		t.Fatalf("FOLLOWERINFO holds %x", info.Data)
	}
	for _, step := range []struct{ hears, stores, answers string }{
		{"LEADERINFO 2:0", "[1:1 1:2] accepted 2 current 1", "ACKEPOCH 1:2 1"},
		{"DIFF 1:3, PROPOSAL 1:3, COMMIT 1:3, NEWLEADER 2:0", "[1:1 1:2 1:3] accepted 2 current 2", "ACK 2:0"},
		{"PROPOSAL 2:1", "[1:1 1:2 1:3 2:1] accepted 2 current 2", "ACK 2:1"},
	} {
		m.holdDisk()
		leader.say(step.hears).expect("")
		m.releaseDisk()
		leader.expect(step.answers)
		m.expectStored(step.stores)
	}
	m.expectRole(zab.Syncing, "1:2")
	leader.say("UPTODATE").expect("ACK 2:0")
	m.expectRole(zab.Following, "1:3")
}

func TestAFollowerPromisesAnEpochOnceAndNeverAnEarlierOne(t *testing.T) {
	m := newSubject(t).having("1:1 1:2")
	m.discover(3, "ACKEPOCH 1:2 1")
	m.restart()
	m.discover(3, "ACKEPOCH 1:2 -1").hangUp()
	m.discover(2, "close")
	m.expectStored("[1:1 1:2] accepted 3 current 1")
}

// ZOOKEEPER-4394 and 4685.
func TestProposalsOfABusyLeaderOutliveNewLeader(t *testing.T) {
	m := newSubject(t).having("1:1 1:2")
	leader := m.discover(2, "ACKEPOCH 1:2 1")
	leader.say("DIFF 2:1, PING 2:3, PROPOSAL 2:1, COMMIT 2:1, PROPOSAL 2:2, PROPOSAL 2:3, PING 2:3, COMMIT 2:2, PROPOSAL 2:4").expect("")
	m.holdDisk()
	leader.say("NEWLEADER 2:0, COMMIT 2:3, PING 2:4, PROPOSAL 2:5").expect("")
	m.releaseDisk()
	leader.expect("ACK 2:0, ACK 2:3, ACK 2:4, ACK 2:5")
	leader.say("COMMIT 2:4, PING 2:5, PROPOSAL 2:6").expect("ACK 2:6")
	m.expectRole(zab.Syncing, "1:2")

	leader.say("UPTODATE").expect("ACK 2:0")
	m.expectRole(zab.Following, "2:4")
	if pong := leader.say("COMMIT 2:5, PING 2:6").expect("PING 2:6")[0]; pong.Data == nil {
		t.Error("the reply to a PING has null data")
	}
	m.expectRole(zab.Following, "2:5")
	m.expectStored("[1:1 1:2 2:1 2:2 2:3 2:4 2:5 2:6] accepted 2 current 2")
}

func TestEveryProposalGetsItsOwnAckEvenAfterItsCommit(t *testing.T) {
	m := newSubject(t).having("1:1 1:2")
	leader := m.follow()
	m.holdDisk()
	leader.say("PROPOSAL 2:1, PROPOSAL 2:2, COMMIT 2:1, PROPOSAL 2:3, COMMIT 2:2").expect("")
	m.expectRole(zab.Following, "2:2")
	m.releaseDisk()
	leader.expect("ACK 2:1, ACK 2:2, ACK 2:3")
}

func TestAReconfigMayCommitAnywhereInASynchronization(t *testing.T) {
	for _, c := range []struct{ name, before, after, acks string }{
		{"in the DIFF", "PROPOSAL 2:1, COMMIT 2:1", "PING 2:1", "ACK 2:0"},
		{"before NEWLEADER", "PROPOSAL 2:1, COMMITANDACTIVATE 2:1 3", "PING 2:1", "ACK 2:0"},
		{"before UPTODATE", "PROPOSAL 2:1", "COMMITANDACTIVATE 2:1 3", "ACK 2:0, ACK 2:1"},
		{"observer, before NEWLEADER", "INFORMANDACTIVATE 2:1 3", "PING 2:1", "ACK 2:0"},
		{"observer, before UPTODATE", "PING 2:1", "INFORMANDACTIVATE 2:1 3", "ACK 2:0"},
	} {
		t.Run(c.name, func(t *testing.T) {
			lines, role, next := voterLines(1, 2, 3), zab.Following, "PROPOSAL 2:2, COMMIT 2:2"
			if strings.HasPrefix(c.name, "observer") {
				lines, role, next = voterLines(2, 3)+serverLine(1, true)+"\n", zab.Observing, "INFORM 2:2"
			}
			m := newSubject(t).among(lines).reconfigurable().having("1:1 1:2")
			leader := m.discover(2, "ACKEPOCH 1:2 1")
			leader.offer = m.defineReconfig("2:1", lines+voterLines(4))
			leader.say("DIFF 1:2," + c.before + ", NEWLEADER 2:0," + c.after).expect(c.acks)
			leader.say("UPTODATE").expect("ACK 2:0")
			m.expectVersions("2:1", "")
			leader.say(next)
			m.expectRole(role, "2:2")
		})
	}
}

func TestAPendingMembershipInNewLeaderWaitsForItsCommit(t *testing.T) {
	m := newSubject(t).reconfigurable().having("1:1 1:2")
	leader := m.discover(2, "ACKEPOCH 1:2 1")
	leader.offer = m.defineReconfig("2:1", voterLines(1, 2, 3, 4))
	leader.say("DIFF 1:2, PROPOSAL 2:1, NEWLEADER 2:0, UPTODATE").expect("ACK 2:0, ACK 2:1, ACK 2:0")
	m.expectVersions("1:0", "2:1")
	leader.say("COMMITANDACTIVATE 2:1 3").expect("")
	m.expectVersions("2:1", "")
	m.expectRole(zab.Following, "2:1")
}

func TestNewLeaderFinishesAnInterruptedReconfigAtUpToDate(t *testing.T) {
	m := newSubject(t).reconfigurable().having("1:1 1:2")
	leader := m.discover(2, "ACKEPOCH 1:2 1")
	leader.offer = m.defineReconfig("1:3", voterLines(1, 2, 3, 4))
	leader.say("DIFF 1:3, PROPOSAL 1:3, COMMIT 1:3, NEWLEADER 2:0").expect("ACK 2:0")
	m.expectVersions("1:0", "1:3")
	leader.say("UPTODATE").expect("ACK 2:0")
	m.expectVersions("1:3", "")
}

func TestAFollowerGoesStraightToTheLeaderThatAReconfigNames(t *testing.T) {
	m := newSubject(t).reconfigurable().having("1:1 1:2")
	leader := m.follow()
	m.defineReconfig("2:1", voterLines(1, 2))
	m.votes = nil
	leader.say("PROPOSAL 2:1").expect("ACK 2:1")
	m.expectVersions("1:0", "2:1")
	leader.say("COMMITANDACTIVATE 2:1 2").expect("close")
	m.expectVersions("2:1", "")
	m.expectVotes()
	next := m.wires[len(m.wires)-1]
	if next.expect("FOLLOWERINFO 2:0"); next.dialed != "s2:2888" {
		t.Errorf("it dials %s", next.dialed)
	}
}

// ZOOKEEPER-3829.
func TestNoMembershipIsAdoptedWhileReconfigIsOff(t *testing.T) {
	m := newSubject(t).having("1:1 1:2")
	vote := m.parseVote("LOOKING for 2 at 1:1 epoch 1 round 1")
	vote.Config = m.defineReconfig("1:7", voterLines(1, 2, 3, 4))
	m.notify(2, vote)
	leader := m.discover(2, "ACKEPOCH 1:2 1")
	leader.offer = vote.Config
	leader.say("DIFF 1:2, NEWLEADER 2:0, UPTODATE").expect("ACK 2:0, ACK 2:0")
	m.expectVersions("0:0", "")
	leader.hangUp()

	follower := m.lead(2)[0] // Two of four would be no quorum.
	follower.request(9, 0, createSession()).say("ACK 3:1").expect("PROPOSAL 3:1, COMMIT 3:1")
}

// ZOOKEEPER-3104.
func TestAFuzzySnapshotNeverReachesTheDiskHalfApplied(t *testing.T) {
	m := newSubject(t).having("1:1 1:2")
	m.ops[zxidOf("2:3")] = txn.Op{Type: txn.Multi, Parts: []txn.Op{createOp("/half"), createOp("/whole")}}
	m.ops[zxidOf("9:9")] = createOp("/half") // What leaked of 2:3.
	leader := m.discover(2, "ACKEPOCH 1:2 1")
	m.expectAtEveryFileCall(func() {
		leader.saySnap("2:2", "1:1 1:2 2:1 2:2 9:9")
		leader.say("PROPOSAL 2:1, PROPOSAL 2:2, COMMIT 2:1, PROPOSAL 2:3, COMMIT 2:2, PING 2:3, PROPOSAL 2:4, COMMIT 2:3").expect("")
		leader.say("NEWLEADER 2:0").expect("ACK 2:0, ACK 2:4")
	},
		"[1:1 1:2] accepted 2 current 1",
		"[1:1 1:2 2:1 2:2 half whole] accepted 2 current 2",
		"[1:1 1:2 2:1 2:2 2:4 half whole] accepted 2 current 2")
	leader.say("UPTODATE").expect("ACK 2:0")
	m.expectRole(zab.Following, "2:3")
}

// Apache 3.9.5 is left with a child that exists but is not listed.
func TestASubtreeThatWasMadeAgainDuringAFuzzySnapshotIsWhole(t *testing.T) {
	m := newSubject(t).having("1:1 1:2")
	for zxid, op := range map[string]txn.Op{
		"2:1": createOp("/a"), "2:2": {Type: txn.Delete, Path: "/a"}, "2:3": createOp("/a"), "2:4": createOp("/a/b"),
	} {
		m.ops[zxidOf(zxid)] = op
	}
	leader := m.discover(2, "ACKEPOCH 1:2 1").saySnap("2:1", "1:1 1:2 2:3 2:4")
	leader.say("PROPOSAL 2:2, COMMIT 2:2, PROPOSAL 2:3, COMMIT 2:3, PROPOSAL 2:4, COMMIT 2:4, NEWLEADER 2:0").expect("ACK 2:0")
	m.expectStored("[1:1 1:2 a a/b] accepted 2 current 2")
}

// ZOOKEEPER-3642.
func TestASnapshotWithoutNewLeaderChangesNothing(t *testing.T) {
	m := newSubject(t).having("1:1 1:2")
	m.discover(2, "ACKEPOCH 1:2 1").saySnap("1:4", "1:1 1:2 1:3 1:4").say("PROPOSAL 1:5, COMMIT 1:5").hangUp()
	m.expectRole(zab.Looking, "1:2")
	leader := m.discover(3, "ACKEPOCH 1:2 1")
	leader.say("DIFF 1:3, PROPOSAL 1:3, COMMIT 1:3, NEWLEADER 3:0").expect("ACK 3:0")
	m.expectStored("[1:1 1:2 1:3] accepted 3 current 3")
}

// ZOOKEEPER-5094.
func TestATruncWithoutNewLeaderLeavesNoHole(t *testing.T) {
	m := newSubject(t).having("1:1 1:2 1:3")
	m.discover(3, "ACKEPOCH 1:3 1").say("TRUNC 1:2, PROPOSAL 2:1, COMMIT 2:1").hangUp()
	leader := m.discover(4, "ACKEPOCH 2:1 1")
	leader.say("DIFF 2:2, PROPOSAL 2:2, COMMIT 2:2, NEWLEADER 4:0").expect("ACK 4:0")
	m.expectStored("[1:1 1:2 2:1 2:2] accepted 4 current 4")
}

// Apache puts these only into a snapshot that it does not sync.
func TestATruncAndItsTxnsAreDurableBeforeTheEpoch(t *testing.T) {
	m := newSubject(t).having("1:1 1:2 1:3 1:4")
	leader := m.discover(3, "ACKEPOCH 1:4 1")
	m.expectAtEveryFileCall(func() {
		m.holdDisk()
		leader.say("TRUNC 1:2, PROPOSAL 2:1, COMMIT 2:1, PROPOSAL 2:2, COMMIT 2:2, NEWLEADER 3:0").expect("")
		m.releaseDisk()
		leader.expect("ACK 3:0")
	},
		"[1:1 1:2 1:3 1:4] accepted 3 current 1", "[1:1 1:2 1:3] accepted 3 current 1", "[1:1 1:2] accepted 3 current 1",
		"[1:1 1:2 2:1] accepted 3 current 2", "[1:1 1:2 2:1 2:2] accepted 3 current 2", "[1:1 1:2 2:1 2:2] accepted 3 current 3")
}

// ZOOKEEPER-4837. Only Apache can have left such a snapshot.
func TestATruncDiscardsASnapshotOfUncommittedTxns(t *testing.T) {
	m := newSubject(t).having("1:1 1:2 1:3* 1:4")
	leader := m.discover(2, "ACKEPOCH 1:4 1")
	m.expectAtEveryFileCall(func() { leader.say("TRUNC 1:2, NEWLEADER 2:0, UPTODATE").expect("ACK 2:0, ACK 2:0") },
		"[1:1 1:2 1:3 1:4] accepted 2 current 1", "[1:1 1:2 1:3] accepted 2 current 1",
		"[1:1 1:2] accepted 2 current 1", "[1:1 1:2] accepted 2 current 2")
	m.expectRole(zab.Following, "1:2")
}

func TestATruncThatCannotBeExactAsksForASnapshot(t *testing.T) {
	for name, c := range map[string]struct{ last, trunc string }{
		"below its only snapshot": {"1:4", "TRUNC 1:2"},
		"to a txn that it lacks":  {"2:1", "TRUNC 1:7"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newSubject(t).having("")
			m.discover(2, "ACKEPOCH -1 0").saySnap("1:3", "1:1 1:2 1:3").say("PROPOSAL " + c.last + ", NEWLEADER 2:0, UPTODATE, PING 2:0").hangUp()
			m.discover(3, "ACKEPOCH "+c.last+" 2").say(c.trunc + ", NEWLEADER 3:0").expect("close")
			m.expectStored("[1:1 1:2 1:3 " + c.last + "] accepted 3 current 2")

			leader := m.wires[len(m.wires)-1]
			leader.say("LEADERINFO 3:0").expect("FOLLOWERINFO 3:0, ACKEPOCH -1 -1")
			leader.saySnap("1:2", "1:1 1:2").say("NEWLEADER 3:0, UPTODATE").expect("ACK 3:0, ACK 3:0")
			m.expectRole(zab.Following, "1:2")
			m.expectStored("[1:1 1:2] accepted 3 current 3")
		})
	}
}

// Apache keeps the first txn after the snapshot.
func TestATruncCutsExactlyAtASnapshot(t *testing.T) {
	for _, restarts := range []bool{false, true} {
		m := newSubject(t).having("1:1")
		leader := m.discover(2, "ACKEPOCH 1:1 1").saySnap("2:1", "1:1 1:2 2:1")
		leader.say("NEWLEADER 2:0, UPTODATE, PROPOSAL 2:2, PROPOSAL 2:3").expect("ACK 2:0, ACK 2:0, ACK 2:2, ACK 2:3")
		if leader.hangUp(); restarts {
			m.restart()
		}
		m.discover(3, "ACKEPOCH 2:3 2").say("TRUNC 2:1, NEWLEADER 3:0, UPTODATE").expect("ACK 3:0, ACK 3:0")
		m.expectRole(zab.Following, "2:1")
		m.expectStored("[1:1 1:2 2:1] accepted 3 current 3")
	}
}

// A leader that has no txn yet names its state after its epoch.
func TestASnapshotAtTheStartOfAnEpoch(t *testing.T) {
	m := newSubject(t).having("1:1 1:2 1:3")
	leader := m.discover(2, "ACKEPOCH 1:3 1").saySnap("2:0", "1:1 1:2")
	leader.say("NEWLEADER 2:0, UPTODATE").expect("ACK 2:0, ACK 2:0")
	m.expectRole(zab.Following, "2:0")
	m.expectStored("[1:1 1:2] accepted 2 current 2")

	m.restart()
	leader = m.discover(2, "ACKEPOCH 2:0 -1")
	leader.say("DIFF 2:0, NEWLEADER 2:0, UPTODATE, PROPOSAL 2:1").expect("ACK 2:0, ACK 2:0, ACK 2:1")
	leader.hangUp()

	leader = m.discover(3, "ACKEPOCH 2:1 2")
	leader.say("TRUNC 2:0, NEWLEADER 3:0, UPTODATE, PROPOSAL 3:1, COMMIT 3:1").expect("ACK 3:0, ACK 3:0, ACK 3:1")
	m.expectRole(zab.Following, "3:1")
	m.expectStored("[1:1 1:2 3:1] accepted 3 current 3")
}

func TestATruncToTheStartOfAnEpochKeepsWhatCameBefore(t *testing.T) {
	m := newSubject(t).having("1:1 1:2 2:1 2:2")
	leader := m.discover(3, "ACKEPOCH 2:2 2")
	leader.say("TRUNC 2:0, NEWLEADER 3:0, UPTODATE, PROPOSAL 3:1").expect("ACK 3:0, ACK 3:0, ACK 3:1")
	m.expectRole(zab.Following, "1:2")
	m.expectStored("[1:1 1:2 3:1] accepted 3 current 3")
}

// An Apache leader goes on counting the ACKs of what it has just told us to drop.
func TestAcknowledgedProposalsSurviveTheirOwnLeadersTrunc(t *testing.T) {
	for name, c := range map[string]struct{ committed, trunc string }{
		"after a commit":  {"PROPOSAL 2:1, COMMIT 2:1", "TRUNC 2:1"},
		"before any, x:0": {"PROPOSAL 2:1", "TRUNC 2:0, PROPOSAL 2:1, COMMIT 2:1"},
		"before any":      {"PROPOSAL 2:1", "TRUNC 1:2, PROPOSAL 2:1, COMMIT 2:1"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newSubject(t).among(voterLines(1, 2, 3, 4, 5)).having("1:1 1:2")
			leader := m.follow()
			leader.say(c.committed + ", PROPOSAL 2:2, PROPOSAL 2:3").expect("ACK 2:1, ACK 2:2, ACK 2:3")
			leader.hangUp()

			leader = m.discover(2, "ACKEPOCH 2:3 -1").say(c.trunc)
			m.expectStored("[1:1 1:2 2:1 2:2 2:3] accepted 2 current 2")
			leader.say("PROPOSAL 2:2, NEWLEADER 2:0, UPTODATE").expect("ACK 2:0, ACK 2:2, ACK 2:0")
			m.expectRole(zab.Following, "2:1")
			leader.say("PROPOSAL 2:3, PROPOSAL 2:4, COMMIT 2:2").expect("ACK 2:3, ACK 2:4")
			m.expectRole(zab.Following, "2:2")
			if !slices.Equal(m.appended, []string{"2:1", "2:2", "2:3", "2:4"}) {
				t.Errorf("it appended %v", m.appended)
			}
		})
	}
}

func TestARestartedFollowerServesNothingBeyondTheCommitPoint(t *testing.T) {
	m := newSubject(t)
	m.options.Zab.SnapCount = 1
	m.having("1:1 2:1 2:2 2:3")
	leader := m.discover(2, "ACKEPOCH 2:3 -1")
	leader.say("TRUNC 2:1, PROPOSAL 2:2, PROPOSAL 2:3, NEWLEADER 2:0, UPTODATE").expect("ACK 2:0, ACK 2:2, ACK 2:3, ACK 2:0")
	snapshotted := func() bool {
		names, err := m.files.List("/data/version-2")
		m.check(err)
		return slices.Contains(names, "snapshot.200000003")
	}
	leader.say("COMMIT 2:2")
	if m.expectRole(zab.Syncing, "2:3"); snapshotted() {
		t.Error("it took a snapshot of an uncommitted txn")
	}
	leader.say("COMMIT 2:3")
	if m.expectRole(zab.Following, "2:3"); !snapshotted() {
		t.Error("no snapshot was due")
	}
}

// ZOOKEEPER-4925 is the gap. Apache 3.9.5 repeats a zxid after a write that it cannot decode.
func TestABrokenStreamEndsTheConnectionAndReachesNoFile(t *testing.T) {
	for name, packets := range map[string]string{
		"a repeated zxid":            "PROPOSAL 2:2",
		"a repeated, committed zxid": "PROPOSAL 2:1",
		"a gap":                      "PROPOSAL 2:4",
		"a later epoch":              "PROPOSAL 3:1",
		"a COMMIT out of turn":       "COMMIT 2:3",
		"a second NEWLEADER":         "NEWLEADER 2:0",
		"a SYNC unasked":             "SYNC 0:0",
	} {
		t.Run(name, func(t *testing.T) {
			m := newSubject(t).having("1:1 1:2")
			leader := m.follow()
			leader.say("PROPOSAL 2:1, COMMIT 2:1, PROPOSAL 2:2," + packets).expect("ACK 2:1, ACK 2:2, close")
			m.expectRole(zab.Looking, "2:1")
			m.expectStored("[1:1 1:2 2:1 2:2] accepted 2 current 2")
		})
	}
	t.Run("a gap in the DIFF", func(t *testing.T) {
		m := newSubject(t).having("1:1 1:2")
		m.discover(2, "ACKEPOCH 1:2 1").say("DIFF 1:4, PROPOSAL 1:4, COMMIT 1:4, NEWLEADER 2:0").expect("close")
		m.expectStored("[1:1 1:2] accepted 2 current 1")
	})
}

func TestAnObserverAcknowledgesOnlyTheEpoch(t *testing.T) {
	m := newSubject(t).among(voterLines(2, 3) + serverLine(1, true)).having("1:1 1:2")
	leader := m.dial()
	leader.say("LEADERINFO 2:0").expect("OBSERVERINFO 1:0, ACKEPOCH 1:2 1")
	leader.say("DIFF 2:1, PROPOSAL 2:1, COMMIT 2:1, INFORM 2:2, PING 2:2, NEWLEADER 2:0, INFORM 2:3, UPTODATE, INFORM 2:4")
	leader.expect("ACK 2:0, ACK 2:0")
	m.expectRole(zab.Observing, "2:4")
	m.expectStored("[1:1 1:2 2:1 2:2 2:3 2:4] accepted 2 current 2")
}

func TestAMemberWithoutDataTakesOnlyASnapshot(t *testing.T) {
	m := newSubject(t)
	m.startsEmpty = false
	m.restart()
	m.discover(2, "ACKEPOCH -1 0").say("DIFF 1:1").expect("close")
	m.discover(3, "ACKEPOCH -1 0").saySnap("1:1", "1:1").say("NEWLEADER 3:0, UPTODATE, PING 1:1").expect("ACK 3:0, ACK 3:0, PING 1:1")
	m.expectStored("[1:1] accepted 3 current 3")
}

func TestAFollowerLeavesASilentLeaderAfterSyncLimit(t *testing.T) {
	m := newSubject(t).having("1:1 1:2")
	leader := m.follow()
	m.wait(syncTime - time.Millisecond)
	leader.expect("")
	m.wait(time.Millisecond)
	leader.expect("close")
}

func TestAFollowerWhoseDiskFallsTooFarBehindLeaves(t *testing.T) {
	m := newSubject(t)
	m.options.Zab.BacklogBytes = 2 * len(m.txn(zxidOf("2:1")).Bytes)
	leader := m.having("1:1 1:2").follow()
	m.holdDisk()
	leader.say("PROPOSAL 2:1, PROPOSAL 2:2").expect("")
	leader.say("PROPOSAL 2:3").expect("close")
}

// resumed returns a follower with a client of session 7, whose writes the
// script's txns answer.
func resumed(t *testing.T) (*subject, *wire, caller) {
	t.Helper()
	m := newSubject(t)
	m.ops[zxidOf("1:1")] = txn.Op{Type: txn.CreateSession, Timeout: 4000}
	leader := m.having("1:1 1:2").follow()
	c := m.resume(7)
	leader.expect("REVALIDATE")
	leader.deliver(peer.Packet{Type: peer.Revalidate, Zxid: -1, Data: jute.AppendBool(jute.AppendLong(nil, int64(7)), true)})
	if len(c.frames()) != 1 {
		t.Fatal("the client is not let in")
	}
	return m, leader, c
}

func TestAWriteThatApacheCouldNotDecodeIsNotForwarded(t *testing.T) {
	_, leader, c := resumed(t)
	c.do(1, &call{op: proto.OpCreate, body: []byte{0, 0, 0, 9, '/'}})
	c.do(2, multi(&call{op: proto.OpCreate, body: jute.AppendInt(jute.AppendInt(jute.AppendString(jute.AppendString(nil, "/a"), ""), int32(-1)), int32(0))}))
	c.do(3, &call{op: proto.OpCheck, body: jute.AppendInt(jute.AppendString(nil, "/"), int32(-1))})
	leader.expect("")
	c.expect("xid 1 at 2:0 gives -5", "xid 2 at 2:0 gives -5", "xid 3 at -1 gives -6")
}

func TestAFollowerAnswersInTheOrderOfTheLeadersStream(t *testing.T) {
	_, leader, c := resumed(t)
	write := create("/2:1", "", proto.Persistent)
	c.do(1, write)
	c.do(2, syncCall())
	c.do(3, getData("/2:2", false))
	request := leader.expect("REQUEST, REQUEST")[0]
	if f, err := request.Forwarded(); err != nil || f.Session != 7 || f.Cxid != 1 || !bytes.Equal(f.Body, write.body) ||
		!slices.Equal(f.IDs, []proto.ID{{Scheme: "ip", ID: "127.0.0.1"}}) {
		t.Errorf("it forwards %+v (%v)", f, err)
	}
	leader.say("PROPOSAL 2:1, PROPOSAL 2:2")
	c.expect()
	leader.say("COMMIT 2:1, COMMIT 2:2")
	c.expect("xid 1 at 2:1 gives 0")
	leader.say("SYNC 0:0")
	c.expect("xid 2 at 2:2 gives 0", "xid 3 at 2:2 gives 0")

	pong := leader.say("PING 2:2").expect("ACK 2:1, ACK 2:2, PING 2:2")[2]
	if !bytes.Equal(pong.Data, peer.AppendSessions(nil, peer.Session{ID: 7, Timeout: 4000})) {
		t.Errorf("the reply to a PING lists %x", pong.Data)
	}
}
