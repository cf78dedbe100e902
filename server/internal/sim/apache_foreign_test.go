package sim

import (
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
	"github.com/zabkeeper/zabkeeper/zab"
)

// In these scripts the subject's history differs from that of a peer that behaves as Apache does.
// Apache sends no identity, so the subject has to notice the difference by other signs.

// proposeWithDigest sends a PROPOSAL whose digest does not match the subject's tree.
func (c *wire) proposeWithDigest(zxid string) *wire {
	z := zxidOf(zxid)
	x := txn.Txn{Header: txn.Header{Session: 7, Zxid: z}, Op: createOp("/" + zxid), HasDigest: true, Digest: 1}
	p := c.parse("PROPOSAL " + zxid)
	p.Data = x.Append(nil)
	c.deliver(p)
	return c
}

// otherHistory makes the txns with these zxids create other znodes from now on.
func (m *subject) otherHistory(zxids string) {
	for _, z := range strings.Fields(zxids) {
		m.ops[zxidOf(z)] = createOp("/other" + z)
	}
}

func (m *subject) expectQuarantines(want int) {
	m.t.Helper()
	if got := countFiles(m.files, "zabkeeper.aside."); got != want {
		m.t.Fatalf("the subject has quarantined its files %d times, want %d", got, want)
	}
}

func TestAFollowerOfApacheStopsServingAtADigestMismatchAndHeals(t *testing.T) {
	m := newSubject(t)
	m.ops[zxidOf("1:1")] = txn.Op{Type: txn.CreateSession, Timeout: 4000}
	leader := m.startWith("1:1 1:2").follow()
	c := m.resume(7)
	leader.unread = nil
	leader.deliver(revalidated(7))
	c.frames()
	c.do(1, create("/2:1", "", proto.Persistent))
	c.do(2, getData("/1:2", false))
	leader.unread = nil
	leader.proposeWithDigest("2:1").say("COMMIT 2:1").expect("ACK 2:1, close")
	c.expect()
	m.expectRole(zab.Looking, "2:1")
	m.options.Stats.DigestMismatches.Store(0)

	m.otherHistory("1:2")
	m.discover(2, "ACKEPOCH -1 -1").saySnap("2:1", "1:1 1:2 2:1").say("NEWLEADER 2:0, UPTODATE, PING 2:1")
	m.expectRole(zab.Following, "2:1")
	m.expectStored("[2:1 other1:2] accepted 2 current 2")
	m.expectQuarantines(1)

	// The tree has just come from the leader, so another mismatch means that the leader computes
	// digests differently. The subject counts the mismatch and goes on following.
	m.wires[len(m.wires)-1].proposeWithDigest("2:2").say("COMMIT 2:2")
	m.expectRole(zab.Following, "2:2")
	if m.options.Stats.DigestMismatches.Swap(0) != 1 {
		t.Error("the mismatch is not counted")
	}
}

// If a diverged follower asked for a SNAP at once, it would not count towards the leader's quorum.
// Two such followers would keep an Apache leader from ever having one.
func TestADivergedFollowerThatApacheNeedsFollowsWithoutServing(t *testing.T) {
	m := newSubject(t).startWith("1:1 1:2")
	m.follow().proposeWithDigest("2:1").say("COMMIT 2:1")
	m.options.Stats.DigestMismatches.Store(0)
	vote := m.vote()
	if vote.Leader == 1 {
		t.Error("the subject stands for election at once")
	}
	vote.Leader = 3
	m.notify(3, vote)
	m.wait(tick)
	leader := m.wires[len(m.wires)-1].say("LEADERINFO 3:0, DIFF 2:1, NEWLEADER 3:0, UPTODATE, PROPOSAL 3:1")
	leader.expect("FOLLOWERINFO 2:0, ACKEPOCH 2:1 2, ACK 3:0, ACK 3:0, ACK 3:1")
	m.expectRole(zab.Syncing, "2:1")
	for range 6 {
		m.wait(tick / 2)
		leader.say("PING 3:1")
	}
	m.discover(3, "ACKEPOCH -1 -1")
}

func TestATruncOfTxnsThatMustHaveCommittedIsRefused(t *testing.T) {
	for history, c := range map[string]struct{ claim, trunc string }{
		"1:1 1:2 2:1": {"ACKEPOCH 2:1 2", "TRUNC 1:1"},
		"0:1 0:2":     {"ACKEPOCH 0:2 0", "TRUNC 0:1"},
	} {
		m := newSubject(t).startWith(history)
		before := m.recoverable(m.files.Kill())
		m.discover(3, c.claim).say(c.trunc).expect("close")
		if after := m.recoverable(m.files.Kill()); after[:len(history)+2] != before[:len(history)+2] {
			t.Errorf("%s has become %s", before, after)
		}
		m.discover(3, "ACKEPOCH -1 -1")
	}
}

func TestAFollowerDoesNotAcknowledgeAnotherTxnUnderAZxidThatItHas(t *testing.T) {
	m := newSubject(t).startWith("1:1 1:2")
	m.otherHistory("1:2")
	m.discover(1, "ACKEPOCH 1:2 -1").say("TRUNC 1:1, NEWLEADER 1:0, UPTODATE, PROPOSAL 1:2").expect("ACK 1:0, ACK 1:0, close")
}

func TestASnapFromApacheDeletesASimilarHistoryAndQuarantinesAnUnrelatedOne(t *testing.T) {
	for other, quarantines := range map[string]int{"1:2": 0, "1:1 1:2": 1} {
		m := newSubject(t).startWith("1:1 1:2")
		m.otherHistory(other)
		m.discover(2, "ACKEPOCH 1:2 1").saySnap("2:1", "1:1 1:2 2:1").say("NEWLEADER 2:0, UPTODATE, PING 2:1")
		m.expectRole(zab.Following, "2:1")
		m.expectQuarantines(quarantines)
	}
}

func TestAStandaloneHistoryStaysOutOfAnEmptyApacheEnsemble(t *testing.T) {
	m := newSubject(t).startWith("0:1 0:2")
	m.discover(1, "ACKEPOCH 0:2 0").saySnap("1:0", "").say("NEWLEADER 1:0").expect("close")
	m.expectStored("[0:1 0:2] accepted 1 current 0")
	m.vote()
	m.hear(3, "LEADING for 3 at 1:1 epoch 1 round 9")
	m.hear(2, "FOLLOWING for 3 at 1:1 epoch 1 round 9")
	if s := m.node().Status(); s.Role != zab.Looking || !strings.Contains(s.Waiting, "stays out") {
		t.Errorf("the subject's status is %+v", s)
	}
}

func TestApacheWithTxnsOfALaterEpochDoesNotDeposeAWorkingLeader(t *testing.T) {
	m := newSubject(t).startWith("1:1 1:2")
	m.lead(2)
	m.hear(3, "LOOKING for 3 at 5:1 epoch 5 round 1")
	m.accept(3, "FOLLOWERINFO 5:0").expect("close")
	m.expectRole(zab.Leading, "1:2")
}

func TestApacheFirstJoinsAnEnsembleThatBeganEmptyBySnapshot(t *testing.T) {
	m := newSubject(t).startWith("1:1 1:2")
	m.disk.SetIdentity(peer.Identity{Ensemble: [16]byte{1}, Confirmed: true, FromStart: true})
	m.check(m.disk.Work())
	m.restart()
	m.win()
	first := m.accept(2, "FOLLOWERINFO 1:0").say("ACKEPOCH 1:1 1")
	first.expect("LEADERINFO 2:0, SNAP 1:2, NEWLEADER 2:0")
	first.say("ACK 2:0")
	m.accept(3, "FOLLOWERINFO 2:0").say("ACKEPOCH 2:7 -1").expect("LEADERINFO 2:0, close")
	m.accept(2, "FOLLOWERINFO 2:0").say("ACKEPOCH 1:2 -1").expect("LEADERINFO 2:0, DIFF 1:2, NEWLEADER 2:0")
}

func TestApacheLearnersAnEpochBehindGetSnapshotsIfTheQuorumNeedsThem(t *testing.T) {
	m := newSubject(t).startWith("1:1 1:2 2:1")
	m.win()
	first := m.accept(2, "FOLLOWERINFO 1:0").say("ACKEPOCH 1:1 1")
	first.expect("LEADERINFO 3:0, SNAP 2:1, NEWLEADER 3:0")
	first.say("ACK 3:0")
	m.accept(3, "FOLLOWERINFO 1:0").say("ACKEPOCH 1:1 1").expect("LEADERINFO 3:0, SNAP 2:1, NEWLEADER 3:0")
}
