package sim

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// In these scripts the subject is the leader, and its learners behave as Apache does.

// diffPackets returns a PROPOSAL and a COMMIT for each zxid, as a DIFF has them. The list starts
// with a comma, so that it can be appended to another.
func diffPackets(zxids string) (packets string) {
	for _, z := range strings.Fields(zxids) {
		packets += fmt.Sprintf(", PROPOSAL %s, COMMIT %s", z, z)
	}
	return packets
}

// propose has a follower forward n writes, each of which opens a session.
func (c *wire) propose(n int) *wire {
	for range n {
		c.request(proto.SessionID(c.m.node().LastProposed()), 0, createSession())
	}
	return c
}

// rejoin takes a learner through discovery, under an established leader of epoch 2.
func (m *subject) rejoin(id quorum.ServerID, info, ackEpoch string) *wire {
	m.t.Helper()
	c := m.accept(id, info)
	c.expect("LEADERINFO 2:0")
	return c.say(ackEpoch)
}

func TestALeaderStoresEachStepBeforeItTellsAnyone(t *testing.T) {
	m := newSubject(t).startWith("1:1 1:2")
	m.win()
	m.holdDisk()
	f := m.accept(2, "FOLLOWERINFO 4:0")
	f.expect("")
	m.releaseDisk()
	if info := f.expect("LEADERINFO 5:0")[0]; string(info.Data) != "\x00\x01\x00\x00" {
		t.Errorf("LEADERINFO holds %x", info.Data)
	}
	m.expectStored("[1:1 1:2] accepted 5 current 1")

	m.holdDisk()
	f.say("ACKEPOCH 1:1 1").expect("")
	m.releaseDisk()
	if text := f.expect("DIFF 1:2" + diffPackets("1:2") + ", NEWLEADER 5:0")[3].Data; string(text) != f.membership {
		t.Errorf("NEWLEADER holds %q", text)
	}
	m.expectStored("[1:1 1:2] accepted 5 current 5")
	m.expectRole(zab.Syncing, "1:2")
	f.say("ACK 5:0").expect("UPTODATE")
	m.expectRole(zab.Leading, "1:2")
	m.accept(3, "FOLLOWERINFO 1:0").expect("LEADERINFO 5:0")
}

// ZOOKEEPER-4685: an Apache 3.8 follower also acknowledges the txns of its DIFF, and those ACKs may
// come before or after the ACK of NEWLEADER.
func TestOnlyTheAckOfNewLeaderEstablishesAnEpoch(t *testing.T) {
	m := newSubject(t).startWith("1:1 1:2 1:3")
	m.win()
	f := m.accept(2, "FOLLOWERINFO 1:0").say("ACKEPOCH 1:1 1")
	f.expect("LEADERINFO 2:0, DIFF 1:3" + diffPackets("1:2 1:3") + ", NEWLEADER 2:0")
	f.say("ACK 1:2").expect("")
	m.expectRole(zab.Syncing, "1:3")
	f.say("ACK 2:0").expect("UPTODATE")
	f.propose(1).say("ACK 1:3, ACK 2:0, ACK 2:2").expect("PROPOSAL 2:1")
	f.say("ACK 2:1, ACK 2:1").expect("COMMIT 2:1")
}

func TestTheChoiceOfDiffTruncOrSnap(t *testing.T) {
	const newLeader = ", NEWLEADER 6:0"
	for _, c := range []struct{ name, last, want string }{
		{"the same", "5:2", "DIFF 5:2"},
		{"ahead", "5:4", "TRUNC 5:2"},
		{"ahead only by the zxid that starts this epoch", "6:0", "DIFF 5:2"},
		{"in the history", "3:2", "DIFF 5:2" + diffPackets("5:1 5:2")},
		{"at the start of the history", "1:2", "DIFF 5:2" + diffPackets("1:3 3:1 3:2 5:1 5:2")},
		{"at the start of an epoch", "3:0", "DIFF 5:2" + diffPackets("3:1 3:2 5:1 5:2")},
		{"at the start of an epoch without txns", "4:0", "DIFF 5:2" + diffPackets("5:1 5:2")},
		{"before the history, as in ZOOKEEPER-2418", "1:1", "SNAP 5:2"},
		{"at the start of an epoch before the history", "1:0", "SNAP 5:2"},
		{"in txns that were never committed", "3:3", "SNAP 5:2"},
		{"in an epoch that the leader never saw", "2:1", "SNAP 5:2"},
		{"without data", "-1", "SNAP 5:2"},
	} {
		t.Run(c.name, func(t *testing.T) {
			m := newSubject(t).startWith("1:1 1:2* 1:3 3:1 3:2 5:1 5:2")
			m.lead(2)
			f := m.accept(3, "FOLLOWERINFO 5:0").say("ACKEPOCH " + c.last + " 1")
			f.expect("LEADERINFO 6:0, " + c.want + newLeader)
			if f.snapshot.Encode != nil {
				if got := fmt.Sprint(listing(m.decode(f.snapshot), "")); got != "[1:1 1:2 1:3 3:1 3:2 5:1 5:2]" {
					t.Errorf("the SNAP holds %s", got)
				}
			}
			f.say("ACK 6:0").expect("UPTODATE")
		})
	}
}

// ZOOKEEPER-2846: the log from before a SNAP belongs to a history that was replaced. A learner
// whose last zxid is before that SNAP must get a SNAP too.
func TestWhatASnapshotReplacedIsNeverSentInADiff(t *testing.T) {
	m := newSubject(t).startWith("1:1 1:2 1:3")
	m.discover(2, "ACKEPOCH 1:3 1").saySnap("2:2", "1:1 1:2 2:1 2:2").say("NEWLEADER 2:0, UPTODATE, PROPOSAL 2:3")
	m.restart()
	m.lead(2)
	for last, want := range map[string]string{
		"1:1": "SNAP 2:3", "1:3": "SNAP 2:3", "2:1": "SNAP 2:3", "2:2": "DIFF 2:3" + diffPackets("2:3"),
	} {
		m.accept(3, "FOLLOWERINFO 2:0").say("ACKEPOCH " + last + " 1").expect("LEADERINFO 3:0, " + want + ", NEWLEADER 3:0")
	}
	m.expectStored("[1:1 1:2 2:1 2:2 2:3] accepted 3 current 3")
}

// An Apache 3.8 follower fails if a proposal that it got before NEWLEADER is committed before
// UPTODATE (ZOOKEEPER-4394). So the leader holds back all uncommitted proposals until UPTODATE.
func TestNothingIsSentBetweenNewLeaderAndUpToDate(t *testing.T) {
	m := newSubject(t).withMembership(voterLines(1, 2, 3) + serverLine(4, true)).startWith("1:1 1:2")
	busy := m.lead(2)[0]
	busy.propose(3).say("ACK 2:1")
	f, o := m.rejoin(3, "FOLLOWERINFO 1:0", "ACKEPOCH 1:2 1"), m.rejoin(4, "OBSERVERINFO 1:0", "ACKEPOCH 1:2 1")
	f.expect("DIFF 2:1" + diffPackets("2:1") + ", NEWLEADER 2:0")
	o.expect("DIFF 2:1" + diffPackets("2:1") + ", NEWLEADER 2:0")

	busy.say("ACK 2:2").propose(1).unread = nil
	m.wait(tick)
	busy.expect("PING 2:4, PING 2:4")
	f.expect("")
	o.expect("")
	f.say("ACK 2:0").expect("UPTODATE, PROPOSAL 2:2, PROPOSAL 2:3, COMMIT 2:2, PROPOSAL 2:4")
	o.say("ACK 2:0").expect("UPTODATE, INFORM 2:2")
	f.say("ACK 2:0, ACK 2:2, ACK 2:3").expect("COMMIT 2:3")
	o.expect("INFORM 2:3")
}

// ZOOKEEPER-2959: if an observer could complete the quorum of discovery, two leaders could share an
// epoch.
func TestOnlyVotersMakeAQuorum(t *testing.T) {
	m := newSubject(t).withMembership(voterLines(1, 2, 3) + serverLine(4, true)).startWith("1:1 1:2")
	m.win()
	observer, stranger := m.accept(4, "OBSERVERINFO 1:0"), m.accept(9, "FOLLOWERINFO 1:0")
	others := func(hear, say string) {
		t.Helper()
		for _, c := range []*wire{observer, stranger} {
			c.expect(hear)
			c.say(say).expect("")
		}
	}
	observer.expect("")
	voter := m.accept(2, "FOLLOWERINFO 1:0")
	others("LEADERINFO 2:0", "ACKEPOCH 1:2 1")
	voter.say("ACKEPOCH 1:2 1")
	others("DIFF 1:2, NEWLEADER 2:0", "ACK 2:0")
	voter.say("ACK 2:0").propose(1)
	observer.say("ACK 2:1").expect("UPTODATE")
	stranger.say("ACK 2:1").expect("UPTODATE, PROPOSAL 2:1")
	voter.say("ACK 2:1")
	observer.expect("INFORM 2:1")
	stranger.expect("COMMIT 2:1")
}

func TestARepeatedPromiseOrOneWithoutDataIsNotCounted(t *testing.T) {
	for _, c := range []struct{ ackEpoch, then string }{{"ACKEPOCH 1:2 -1", "DIFF 1:2"}, {"ACKEPOCH -1 0", "SNAP 1:2"}} {
		m := newSubject(t).startWith("1:1 1:2")
		m.win()
		uncounted := m.accept(2, "FOLLOWERINFO 1:0").say(c.ackEpoch)
		uncounted.expect("LEADERINFO 2:0")
		m.expectStored("[1:1 1:2] accepted 2 current 1")
		m.accept(3, "FOLLOWERINFO 1:0").say("ACKEPOCH 1:2 1")
		uncounted.expect(c.then + ", NEWLEADER 2:0")
	}
}

func TestALeaderGivesUpWhenAFollowerHasALaterHistory(t *testing.T) {
	for _, ahead := range []string{"ACKEPOCH 1:3 1", "ACKEPOCH 1:1 2", "ACKEPOCH 2:0 2"} {
		m := newSubject(t).startWith("1:1 1:2")
		m.win()
		m.accept(2, "FOLLOWERINFO 2:0").say(ahead).expect("LEADERINFO 3:0, close")
		m.expectRole(zab.Looking, "1:2")
		m.expectStored("[1:1 1:2] accepted 3 current 1")
	}
}

func TestALeaderStepsDownForAVoterThatHasAcceptedALaterEpoch(t *testing.T) {
	m := newSubject(t).startWith("1:1 1:2")
	f := m.lead(2)[0]
	m.accept(9, "FOLLOWERINFO 8:0").expect("close")
	m.expectRole(zab.Leading, "1:2")

	m.accept(3, "FOLLOWERINFO 7:0").expect("close")
	f.expect("close")
	m.expectStored("[1:1 1:2] accepted 7 current 2")
	m.win()
	m.accept(2, "FOLLOWERINFO 2:0").expect("LEADERINFO 8:0")
}

func TestALearnerWithANewerMembershipIsDropped(t *testing.T) {
	m := newSubject(t).reconfigurable().startWith("1:1 1:2")
	m.lead(2)
	c := m.newWire()
	m.step(func() {
		m.node().Accepted(c.link, false, peer.Packet{Type: peer.FollowerInfo, Zxid: zxidOf("1:0"), Data: learnerInfo(3, zxidOf("1:9"))})
	})
	c.expect("close")
}

func TestACommitTakesAQuorumOfDisksWhichNeedNotIncludeTheLeaders(t *testing.T) {
	m := newSubject(t).startWith("1:1 1:2")
	f := m.lead(2, 3)
	m.holdDisk()
	f[0].propose(2).say("ACK 2:1, ACK 2:2").expect("PROPOSAL 2:1, PROPOSAL 2:2")
	f[1].say("ACK 2:1")
	f[0].expect("COMMIT 2:1")
	m.releaseDisk()
	f[0].expect("COMMIT 2:2")
}

// A follower acknowledges 2:1, reconnects and is told to truncate it. Apache would still count that
// ACK, and so commit 2:1 when it may be on only two of five disks.
func TestAFollowerThatReconnectsLosesItsAcks(t *testing.T) {
	m := newSubject(t).withMembership(voterLines(1, 2, 3, 4, 5)).startWith("1:1 1:2")
	f := m.lead(2, 3, 4)
	f[0].propose(1).say("ACK 2:1").expect("PROPOSAL 2:1")
	again := m.rejoin(2, "FOLLOWERINFO 2:0", "ACKEPOCH 2:1 -1")
	f[0].expect("close")
	again.say("ACK 2:0").expect("TRUNC 1:2, NEWLEADER 2:0, UPTODATE, PROPOSAL 2:1")
	f[1].say("ACK 2:1").expect("PROPOSAL 2:1")
	again.say("ACK 2:0, ACK 2:1").expect("COMMIT 2:1")
}

func TestSyncComesRightAfterTheCommitOfWhatWasOutstanding(t *testing.T) {
	m := newSubject(t).startWith("1:1 1:2")
	f := m.lead(2)[0]
	round := f.request(7, 1, syncCall()).expect("PING")[0]
	m.step(func() { m.node().Packet(f.link, round) })
	f.expect("SYNC 0:0")
	// The follower does not echo the next PING. Its ACK of a later proposal proves just as well
	// that it still follows.
	f.propose(2).request(7, 2, syncCall()).request(8, 1, syncCall()).propose(1).request(7, 3, syncCall()).propose(1)
	f.expect("PROPOSAL 2:1, PROPOSAL 2:2, PING -2, PROPOSAL 2:3, PROPOSAL 2:4")
	m.holdDisk()
	f.propose(1).expect("PROPOSAL 2:5")
	m.step(func() {
		for _, z := range strings.Fields("2:1 2:2 2:3 2:4 2:5") {
			m.node().Packet(f.link, f.parse("ACK "+z))
		}
	})
	f.expect("COMMIT 2:1, COMMIT 2:2, SYNC 0:0, SYNC 0:0, COMMIT 2:3, SYNC 0:0, COMMIT 2:4")
}

// An Apache 3.9.5 leader uses a zxid twice after a forwarded write that it cannot decode. Here
// every such write must become an error txn with a zxid of its own.
func TestEveryForwardedWriteGetsOneTxnWhateverItsBytes(t *testing.T) {
	m := newSubject(t).startWith("1:1 1:2")
	f := m.lead(2)[0]
	f.request(7, 0, createSession()).say("ACK 2:1").expect("PROPOSAL 2:1, COMMIT 2:1")
	whole := multi(create("/a", "x", proto.Ephemeral), setData("/a", "y"), remove("/a"))
	type write struct {
		session proto.SessionID
		*call
		want proto.Code
	}
	writes := []write{
		{7, remove("/absent"), proto.NoNode},
		{8, setData("/", ""), proto.SessionExpired},
		{7, setData("/", strings.Repeat("x", maxRecord)), proto.BadArguments},
		{7, &call{op: proto.OpCreateSession}, proto.MarshallingError},
		{7, &call{op: proto.OpCheck, body: remove("/").body}, proto.MarshallingError},
		{7, getData("/", false), proto.MarshallingError},
		{7, &call{op: 999}, proto.MarshallingError},
		{7, reconfig(nil, []byte("3"), nil), proto.ReconfigDisabled},
	}
	for n := range len(whole.body) {
		writes = append(writes, write{7, &call{op: proto.OpMulti, body: whole.body[:n]}, proto.MarshallingError})
	}
	for i, w := range append(writes, write{7, whole, proto.OK}) {
		zxid := fmt.Sprint("2:", i+2)
		x := m.txnIn(f.request(w.session, int32(i), w.call).expect("PROPOSAL " + zxid)[0])
		if x.Session != w.session || x.Cxid != int32(i) || zxidText(x.Zxid) != zxid || x.Failure() != w.want {
			t.Errorf("write %d becomes %+v with %d, want %d", i, x.Header, x.Failure(), w.want)
		}
		f.say("ACK " + zxid).expect("COMMIT " + zxid)
	}
}

func TestASessionBelongsToTheLearnerThatLastRevalidatedIt(t *testing.T) {
	m := newSubject(t).startWith("1:1 1:2")
	f := m.lead(2, 3)
	f[0].request(7, 0, createSession()).say("ACK 2:1").unread = nil
	f[1].expect("PROPOSAL 2:1, COMMIT 2:1")
	revalidate := func(session proto.SessionID) {
		f[1].deliver(peer.Packet{Type: peer.Revalidate, Zxid: -1, Data: peer.AppendSessions(nil, peer.Session{ID: session, Timeout: 4000})})
	}
	checkReply := func(p peer.Packet, session proto.SessionID, valid bool) {
		if !slices.Equal(p.Data, jute.AppendBool(jute.AppendLong(nil, session), valid)) {
			t.Errorf("session %v: the reply holds %x", session, p.Data)
		}
	}
	revalidate(7) // The reply waits for the txn that records the move.
	if x := m.txnIn(f[1].expect("PROPOSAL 2:2")[0]); !x.IsMove() || x.Session != 7 {
		t.Errorf("the move is recorded as %+v", x)
	}
	checkReply(f[1].say("ACK 2:2").expect("COMMIT 2:2, REVALIDATE")[1], 7, true)
	revalidate(8) // A refusal waits until a quorum has shown that it still follows.
	f[1].deliver(f[1].expect("PING")[0])
	checkReply(f[1].expect("REVALIDATE")[0], 8, false)

	f[0].expect("PROPOSAL 2:2, COMMIT 2:2, PING")
	if x := m.txnIn(f[0].request(7, 1, setData("/", "")).expect("PROPOSAL 2:3")[0]); x.Failure() != proto.SessionMoved {
		t.Errorf("a write by the old route gives %d", x.Failure())
	}
}

func TestALearnerThatTakesTooLongToSynchronizeCostsBoundedMemory(t *testing.T) {
	m := newSubject(t)
	m.options.Zab.BacklogBytes = 1000
	busy := m.startWith("1:1 1:2").lead(2)[0]
	stuck := m.rejoin(3, "FOLLOWERINFO 1:0", "ACKEPOCH 1:2 1")
	stuck.expect("DIFF 1:2, NEWLEADER 2:0")
	for i := 1; i <= 10; i++ {
		z := fmt.Sprint("2:", i)
		busy.propose(1).say("ACK " + z).expect(diffPackets(z)[2:])
		if i == 2 {
			stuck.expect("")
		}
	}
	stuck.expect("close")
}

func TestProposalsWaitWhileTheWindowIsFull(t *testing.T) {
	m := newSubject(t)
	m.options.Zab.WindowBytes = 1
	f := m.startWith("1:1 1:2").lead(2)[0]
	round := f.propose(2).request(7, 1, syncCall()).expect("PROPOSAL 2:1, PING")[1]
	m.step(func() { m.node().Packet(f.link, round) })
	f.say("ACK 2:1").expect("COMMIT 2:1, PROPOSAL 2:2")
	f.say("ACK 2:2").expect("COMMIT 2:2, SYNC 0:0")
}

func TestALeaderStepsDownWhenItsCounterRunsOut(t *testing.T) {
	m := newSubject(t)
	m.options.Zab.LastCounter = 2
	f := m.startWith("1:1 1:2").lead(2)[0]
	f.propose(3).expect("PROPOSAL 2:1, PROPOSAL 2:2, close")
	m.lead(2)[0].propose(1).expect("PROPOSAL 3:1")
}

func TestALeaderStepsDownWithoutALiveQuorum(t *testing.T) {
	m := newSubject(t).startWith("1:1 1:2")
	f := m.lead(2, 3)
	f[0].hangUp()
	m.wait(syncTime)
	m.expectRole(zab.Leading, "1:2")
	m.wait(tick / 2)
	m.expectRole(zab.Looking, "1:2")

	m.lead(2)[0].hangUp()
	m.expectRole(zab.Looking, "1:2")
}

func TestALearnerThatComesEarlyIsHeldUntilTheElectionEnds(t *testing.T) {
	m := newSubject(t).startWith("1:1 1:2")
	early := m.accept(2, "FOLLOWERINFO 1:0")
	m.wait(100 * time.Millisecond)
	early.expect("")
	m.win()
	early.expect("LEADERINFO 2:0")

	m.restart()
	early = m.accept(2, "FOLLOWERINFO 1:0")
	m.dial()
	early.expect("close")
}

// The subject gets the zxid 2:0 with a SNAP from an Apache leader that had no txn in its epoch yet,
// and then becomes the leader itself.
func TestALeaderWhoseHistoryEndsAtTheStartOfAnEpoch(t *testing.T) {
	m := newSubject(t).startWith("1:1")
	m.discover(2, "ACKEPOCH 1:1 1").saySnap("2:0", "1:1 1:2").say("NEWLEADER 2:0, UPTODATE").hangUp()
	f := m.lead(2)[0]
	for last, want := range map[string]string{"1:2": "SNAP 2:0", "2:0": "DIFF 2:0", "2:1": "TRUNC 2:0"} {
		m.accept(3, "FOLLOWERINFO 2:0").say("ACKEPOCH " + last + " 2").expect("LEADERINFO 3:0, " + want + ", NEWLEADER 3:0")
	}
	f.propose(1).say("ACK 3:1").expect("PROPOSAL 3:1, COMMIT 3:1")
	m.restart()
	m.expectRole(zab.Looking, "3:1")
}

func TestAFollowerStandsInForItsLeaderTowardsObservers(t *testing.T) {
	m := newSubject(t).withMembership(voterLines(1, 2, 3) + serverLine(4, true))
	m.options.Zab.ObserverMasterPort = observerMasterPort
	leader := m.startWith("1:1 1:2").follow()
	connect := func(info string) *wire {
		c := m.newWire()
		first := c.parse(info)
		first.Data = learnerInfo(4, 0)
		m.step(func() { m.node().Accepted(c.link, true, first) })
		return c
	}
	connect("FOLLOWERINFO 1:0").expect("close")
	leader.say("PROPOSAL 2:1, PROPOSAL 2:2, COMMIT 2:1").expect("ACK 2:1, ACK 2:2")
	o := connect("OBSERVERINFO 1:0").say("ACKEPOCH 1:2 1")
	leader.say("COMMIT 2:2")
	o.expect("LEADERINFO 2:0, DIFF 2:1" + diffPackets("2:1") + ", NEWLEADER 2:0")
	o.say("ACK 2:0, ACK 2:0").expect("UPTODATE, INFORM 2:2")

	touched := peer.AppendSessions(nil, peer.Session{ID: 7, Timeout: 4000})
	o.request(7, 3, setData("/", "")).request(7, 4, syncCall()).deliver(peer.Packet{Type: peer.Ping, Data: touched})
	if pong := leader.say("PING 2:2").expect("REQUEST, REQUEST, PING 2:2")[2]; !slices.Equal(pong.Data, touched) {
		t.Errorf("the reply to a PING lists %x", pong.Data)
	}
	leader.say("PROPOSAL 2:3, COMMIT 2:3, SYNC 0:0").hangUp()
	o.expect("INFORM 2:3, SYNC 0:0, close")
}
