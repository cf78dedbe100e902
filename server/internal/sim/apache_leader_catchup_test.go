package sim

import (
	"slices"
	"testing"

	"github.com/zabkeeper/zabkeeper/jute/txn"
	"github.com/zabkeeper/zabkeeper/zab"
)

// In these scripts the subject gets a SNAP or a TRUNC from a leader that behaves as Apache does.

// Apache writes a SNAP while its tree changes, so the SNAP may contain part of a later txn. A
// follower that stored it and crashed before that txn arrived would keep a half-applied state
// (ZOOKEEPER-3104).
func TestAFuzzySnapshotNeverReachesTheDiskHalfApplied(t *testing.T) {
	m := newSubject(t).startWith("1:1 1:2")
	m.ops[zxidOf("2:3")] = txn.Op{Type: txn.Multi, Parts: []txn.Op{createOp("/half"), createOp("/whole")}}
	m.ops[zxidOf("9:9")] = createOp("/half") // This stands for the part of 2:3 that got into the SNAP.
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

// The SNAP already contains the second /a and its child when the txns that delete and create /a are
// replayed on it. Apache 3.9.5 is then left with a child that exists but that its parent does not
// list.
func TestASubtreeThatWasMadeAgainDuringAFuzzySnapshotIsWhole(t *testing.T) {
	m := newSubject(t).startWith("1:1 1:2")
	for zxid, op := range map[string]txn.Op{
		"2:1": createOp("/a"), "2:2": {Type: txn.Delete, Path: "/a"}, "2:3": createOp("/a"), "2:4": createOp("/a/b"),
	} {
		m.ops[zxidOf(zxid)] = op
	}
	leader := m.discover(2, "ACKEPOCH 1:2 1").saySnap("2:1", "1:1 1:2 2:3 2:4")
	leader.say("PROPOSAL 2:2, COMMIT 2:2, PROPOSAL 2:3, COMMIT 2:3, PROPOSAL 2:4, COMMIT 2:4, NEWLEADER 2:0").expect("ACK 2:0")
	m.expectStored("[1:1 1:2 a a/b] accepted 2 current 2")
}

// ZOOKEEPER-3642: the leader dies between SNAP and NEWLEADER. A follower that then reported the
// zxid of the SNAP, which it has only in memory, would get a DIFF and have a gap on disk.
func TestASnapshotWithoutNewLeaderChangesNothing(t *testing.T) {
	m := newSubject(t).startWith("1:1 1:2")
	m.discover(2, "ACKEPOCH 1:2 1").saySnap("1:4", "1:1 1:2 1:3 1:4").say("PROPOSAL 1:5, COMMIT 1:5").hangUp()
	m.expectRole(zab.Looking, "1:2")
	leader := m.discover(3, "ACKEPOCH 1:2 1")
	leader.say("DIFF 1:3, PROPOSAL 1:3, COMMIT 1:3, NEWLEADER 3:0").expect("ACK 3:0")
	m.expectStored("[1:1 1:2 1:3] accepted 3 current 3")
}

// ZOOKEEPER-5094: the leader dies after a TRUNC and some txns, before NEWLEADER. A follower that
// reports those txns to the next leader must have them on disk.
func TestATruncWithoutNewLeaderLeavesNoHole(t *testing.T) {
	m := newSubject(t).startWith("1:1 1:2 1:3")
	m.discover(3, "ACKEPOCH 1:3 1").say("TRUNC 1:2, PROPOSAL 2:1, COMMIT 2:1").hangUp()
	leader := m.discover(4, "ACKEPOCH 2:1 1")
	leader.say("DIFF 2:2, PROPOSAL 2:2, COMMIT 2:2, NEWLEADER 4:0").expect("ACK 4:0")
	m.expectStored("[1:1 1:2 2:1 2:2] accepted 4 current 4")
}

// An Apache follower puts the txns that follow a TRUNC only into a snapshot that it does not sync.
// A power cut can then leave it with the new currentEpoch and without those txns.
func TestATruncAndItsTxnsAreDurableBeforeTheEpoch(t *testing.T) {
	m := newSubject(t).startWith("1:1 1:2 1:3 1:4")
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

// ZOOKEEPER-4837: a snapshot contains an uncommitted txn, which then survives a TRUNC. ZabKeeper
// never takes such a snapshot, but may start on a directory in which Apache has left one.
func TestATruncDiscardsASnapshotOfUncommittedTxns(t *testing.T) {
	m := newSubject(t).startWith("1:1 1:2 1:3* 1:4")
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
			m := newSubject(t).startWith("")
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

// When a TRUNC names the zxid of the last SNAP, an Apache follower wrongly keeps the first txn
// after that snapshot.
func TestATruncCutsExactlyAtASnapshot(t *testing.T) {
	for _, restarts := range []bool{false, true} {
		m := newSubject(t).startWith("1:1")
		leader := m.discover(2, "ACKEPOCH 1:1 1").saySnap("2:1", "1:1 1:2 2:1")
		leader.say("NEWLEADER 2:0, UPTODATE, PROPOSAL 2:2, PROPOSAL 2:3").expect("ACK 2:0, ACK 2:0, ACK 2:2, ACK 2:3")
		leader.hangUp()
		if restarts {
			m.restart()
		}
		m.discover(3, "ACKEPOCH 2:3 2").say("TRUNC 2:1, NEWLEADER 3:0, UPTODATE").expect("ACK 3:0, ACK 3:0")
		m.expectRole(zab.Following, "2:1")
		m.expectStored("[1:1 1:2 2:1] accepted 3 current 3")
	}
}

// An Apache leader that has no txn in its epoch e yet gives its state the zxid e:0, which is the
// zxid of no txn.
func TestASnapshotAtTheStartOfAnEpoch(t *testing.T) {
	m := newSubject(t).startWith("1:1 1:2 1:3")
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
	m := newSubject(t).startWith("1:1 1:2 2:1 2:2")
	leader := m.discover(3, "ACKEPOCH 2:2 2")
	leader.say("TRUNC 2:0, NEWLEADER 3:0, UPTODATE, PROPOSAL 3:1").expect("ACK 3:0, ACK 3:0, ACK 3:1")
	m.expectRole(zab.Following, "1:2")
	m.expectStored("[1:1 1:2 3:1] accepted 3 current 3")
}

// When a follower reconnects within an epoch, an Apache leader tells it to truncate its uncommitted
// proposals, but goes on counting its ACKs of them. If the follower dropped them, a txn could
// commit without being on a quorum of disks.
func TestAcknowledgedProposalsSurviveTheirOwnLeadersTrunc(t *testing.T) {
	for name, c := range map[string]struct{ committed, trunc string }{
		"after a commit":  {"PROPOSAL 2:1, COMMIT 2:1", "TRUNC 2:1"},
		"before any, x:0": {"PROPOSAL 2:1", "TRUNC 2:0, PROPOSAL 2:1, COMMIT 2:1"},
		"before any":      {"PROPOSAL 2:1", "TRUNC 1:2, PROPOSAL 2:1, COMMIT 2:1"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newSubject(t).withMembership(voterLines(1, 2, 3, 4, 5)).startWith("1:1 1:2")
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
				t.Errorf("the subject appended %v", m.appended)
			}
		})
	}
}

func TestARestartedFollowerServesNothingBeyondTheCommitPoint(t *testing.T) {
	m := newSubject(t)
	m.options.Zab.SnapCount = 1
	m.startWith("1:1 2:1 2:2 2:3")
	leader := m.discover(2, "ACKEPOCH 2:3 -1")
	leader.say("TRUNC 2:1, PROPOSAL 2:2, PROPOSAL 2:3, NEWLEADER 2:0, UPTODATE").expect("ACK 2:0, ACK 2:2, ACK 2:3, ACK 2:0")
	snapshotted := func() bool {
		names, err := m.files.List("/data/version-2")
		m.check(err)
		return slices.Contains(names, "snapshot.200000003")
	}
	leader.say("COMMIT 2:2")
	m.expectRole(zab.Syncing, "2:3")
	if snapshotted() {
		t.Error("the subject took a snapshot of an uncommitted txn")
	}
	leader.say("COMMIT 2:3")
	m.expectRole(zab.Following, "2:3")
	if !snapshotted() {
		t.Error("no snapshot was due")
	}
}
