package sim

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
	"github.com/zabkeeper/zabkeeper/zab"
)

// In these scripts the subject is a learner, and its leader behaves as Apache does.

func TestAFollowerPromisesOnlyWhatItsDiskKeeps(t *testing.T) {
	m := newSubject(t).reconfigurable().startWith("1:1 1:2")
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
	m := newSubject(t).startWith("1:1 1:2")
	m.discover(3, "ACKEPOCH 1:2 1")
	m.restart()
	m.discover(3, "ACKEPOCH 1:2 -1").hangUp()
	m.discover(2, "close")
	m.expectStored("[1:1 1:2] accepted 3 current 1")
}

// A busy leader sends proposals before NEWLEADER and commits them after it. An Apache follower
// failed on that (ZOOKEEPER-4394). The ACK of NEWLEADER must also come before the ACKs of those
// proposals, or the leader never counts the follower (ZOOKEEPER-4685).
func TestProposalsOfABusyLeaderOutliveNewLeader(t *testing.T) {
	m := newSubject(t).startWith("1:1 1:2")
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
	m := newSubject(t).startWith("1:1 1:2")
	leader := m.follow()
	m.holdDisk()
	leader.say("PROPOSAL 2:1, PROPOSAL 2:2, COMMIT 2:1, PROPOSAL 2:3, COMMIT 2:2").expect("")
	m.expectRole(zab.Following, "2:2")
	m.releaseDisk()
	leader.expect("ACK 2:1, ACK 2:2, ACK 2:3")
}

// Apache can really send two of these streams: a gap (ZOOKEEPER-4925), and in 3.9.5 a repeated
// zxid, after a forwarded write that it cannot decode.
func TestABrokenStreamEndsTheConnectionAndReachesNoFile(t *testing.T) {
	for name, packets := range map[string]string{
		"a repeated zxid":              "PROPOSAL 2:2",
		"a repeated, committed zxid":   "PROPOSAL 2:1",
		"a gap":                        "PROPOSAL 2:4",
		"a later epoch":                "PROPOSAL 3:1",
		"a COMMIT out of turn":         "COMMIT 2:3",
		"a second NEWLEADER":           "NEWLEADER 2:0",
		"a SYNC that nobody asked for": "SYNC 0:0",
	} {
		t.Run(name, func(t *testing.T) {
			m := newSubject(t).startWith("1:1 1:2")
			leader := m.follow()
			leader.say("PROPOSAL 2:1, COMMIT 2:1, PROPOSAL 2:2," + packets).expect("ACK 2:1, ACK 2:2, close")
			m.expectRole(zab.Looking, "2:1")
			m.expectStored("[1:1 1:2 2:1 2:2] accepted 2 current 2")
		})
	}
	t.Run("a gap in the DIFF", func(t *testing.T) {
		m := newSubject(t).startWith("1:1 1:2")
		m.discover(2, "ACKEPOCH 1:2 1").say("DIFF 1:4, PROPOSAL 1:4, COMMIT 1:4, NEWLEADER 2:0").expect("close")
		m.expectStored("[1:1 1:2] accepted 2 current 1")
	})
}

func TestAnObserverAcknowledgesOnlyTheEpoch(t *testing.T) {
	m := newSubject(t).withMembership(voterLines(2, 3) + serverLine(1, true)).startWith("1:1 1:2")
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
	m := newSubject(t).startWith("1:1 1:2")
	leader := m.follow()
	m.wait(syncTime - time.Millisecond)
	leader.expect("")
	m.wait(time.Millisecond)
	leader.expect("close")
}

func TestAFollowerWhoseDiskFallsTooFarBehindLeaves(t *testing.T) {
	m := newSubject(t)
	m.options.Zab.BacklogBytes = 2 * len(m.txn(zxidOf("2:1")).Bytes)
	leader := m.startWith("1:1 1:2").follow()
	m.holdDisk()
	leader.say("PROPOSAL 2:1, PROPOSAL 2:2").expect("")
	leader.say("PROPOSAL 2:3").expect("close")
}

// newFollowerWithClient returns a follower, the wire to its leader, and a client that has resumed
// session 7. The script's txns belong to that session, so the txn 2:1 answers the client's request
// with xid 1.
func newFollowerWithClient(t *testing.T) (*subject, *wire, scriptClient) {
	t.Helper()
	m := newSubject(t)
	m.ops[zxidOf("1:1")] = txn.Op{Type: txn.CreateSession, Timeout: 4000}
	leader := m.startWith("1:1 1:2").follow()
	c := m.resume(7)
	leader.expect("REVALIDATE")
	leader.deliver(peer.Packet{Type: peer.Revalidate, Zxid: -1, Data: jute.AppendBool(jute.AppendLong(nil, int64(7)), true)})
	if len(c.frames()) != 1 {
		t.Fatal("the client is not let in")
	}
	return m, leader, c
}

func TestAWriteThatApacheCouldNotDecodeIsNotForwarded(t *testing.T) {
	_, leader, c := newFollowerWithClient(t)
	c.do(1, &call{op: proto.OpCreate, body: []byte{0, 0, 0, 9, '/'}})
	c.do(2, multi(&call{op: proto.OpCreate, body: jute.AppendInt(jute.AppendInt(jute.AppendString(jute.AppendString(nil, "/a"), ""), int32(-1)), int32(0))}))
	c.do(3, &call{op: proto.OpCheck, body: jute.AppendInt(jute.AppendString(nil, "/"), int32(-1))})
	leader.expect("")
	c.expect("xid 1 at 2:0 gives -5", "xid 2 at 2:0 gives -5", "xid 3 at -1 gives -6")
}

func TestAFollowerAnswersInTheOrderOfTheLeadersStream(t *testing.T) {
	_, leader, c := newFollowerWithClient(t)
	write := create("/2:1", "", proto.Persistent)
	c.do(1, write)
	c.do(2, syncCall())
	c.do(3, getData("/2:2", false))
	request := leader.expect("REQUEST, REQUEST")[0]
	if f, err := request.Forwarded(); err != nil || f.Session != 7 || f.Cxid != 1 || !bytes.Equal(f.Body, write.body) ||
		!slices.Equal(f.IDs, []proto.ID{{Scheme: "ip", ID: "127.0.0.1"}}) {
		t.Errorf("the subject forwards %+v (%v)", f, err)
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
