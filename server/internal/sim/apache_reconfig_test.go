package sim

import (
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/zab"
)

// These scripts take the subject through a reconfig among peers that behave as Apache does, first
// as a learner and then as the leader.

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
			m := newSubject(t).withMembership(lines).reconfigurable().startWith("1:1 1:2")
			leader := m.discover(2, "ACKEPOCH 1:2 1")
			leader.membership = m.defineReconfig("2:1", lines+voterLines(4))
			leader.say("DIFF 1:2," + c.before + ", NEWLEADER 2:0," + c.after).expect(c.acks)
			leader.say("UPTODATE").expect("ACK 2:0")
			m.expectVersions("2:1", "")
			leader.say(next)
			m.expectRole(role, "2:2")
		})
	}
}

func TestAPendingMembershipInNewLeaderWaitsForItsCommit(t *testing.T) {
	m := newSubject(t).reconfigurable().startWith("1:1 1:2")
	leader := m.discover(2, "ACKEPOCH 1:2 1")
	leader.membership = m.defineReconfig("2:1", voterLines(1, 2, 3, 4))
	leader.say("DIFF 1:2, PROPOSAL 2:1, NEWLEADER 2:0, UPTODATE").expect("ACK 2:0, ACK 2:1, ACK 2:0")
	m.expectVersions("1:0", "2:1")
	leader.say("COMMITANDACTIVATE 2:1 3").expect("")
	m.expectVersions("2:1", "")
	m.expectRole(zab.Following, "2:1")
}

func TestNewLeaderFinishesAnInterruptedReconfigAtUpToDate(t *testing.T) {
	m := newSubject(t).reconfigurable().startWith("1:1 1:2")
	leader := m.discover(2, "ACKEPOCH 1:2 1")
	leader.membership = m.defineReconfig("1:3", voterLines(1, 2, 3, 4))
	leader.say("DIFF 1:3, PROPOSAL 1:3, COMMIT 1:3, NEWLEADER 2:0").expect("ACK 2:0")
	m.expectVersions("1:0", "1:3")
	leader.say("UPTODATE").expect("ACK 2:0")
	m.expectVersions("1:3", "")
}

func TestAFollowerGoesStraightToTheLeaderThatAReconfigNames(t *testing.T) {
	m := newSubject(t).reconfigurable().startWith("1:1 1:2")
	leader := m.follow()
	m.defineReconfig("2:1", voterLines(1, 2))
	m.votes = nil
	leader.say("PROPOSAL 2:1").expect("ACK 2:1")
	m.expectVersions("1:0", "2:1")
	leader.say("COMMITANDACTIVATE 2:1 2").expect("close")
	m.expectVersions("2:1", "")
	m.expectVotes()
	next := m.wires[len(m.wires)-1]
	next.expect("FOLLOWERINFO 2:0")
	if next.dialed != "s2:2888" {
		t.Errorf("the subject dials %s", next.dialed)
	}
}

// ZOOKEEPER-3829: with reconfig off, a server must not adopt the membership in a vote or in
// NEWLEADER.
func TestNoMembershipIsAdoptedWhileReconfigIsOff(t *testing.T) {
	m := newSubject(t).startWith("1:1 1:2")
	vote := m.parseVote("LOOKING for 2 at 1:1 epoch 1 round 1")
	vote.Config = m.defineReconfig("1:7", voterLines(1, 2, 3, 4))
	m.notify(2, vote)
	leader := m.discover(2, "ACKEPOCH 1:2 1")
	leader.membership = vote.Config
	leader.say("DIFF 1:2, NEWLEADER 2:0, UPTODATE").expect("ACK 2:0, ACK 2:0")
	m.expectVersions("0:0", "")
	leader.hangUp()

	follower := m.lead(2)[0] // Had the subject adopted the four voters, two would be no quorum.
	follower.request(9, 0, createSession()).say("ACK 3:1").expect("PROPOSAL 3:1, COMMIT 3:1")
}

// newReconfiguringLeader returns the leader of servers 1 to 3, and the wires of servers 2 to 5,
// which all follow it. The leader has proposed, as 2:2, to replace servers 2 and 3 by 4 and 5. One
// more write waits behind that reconfig.
func newReconfiguringLeader(t *testing.T) (*subject, []*wire) {
	t.Helper()
	m := newSubject(t).reconfigurable().startWith("1:1 1:2")
	f := m.lead(2, 3, 4, 5)
	f[0].request(7, 0, createSession()).say("ACK 2:1")
	f[0].request(7, 1, reconfig([]byte(serverLine(4, false)+","+serverLine(5, false)), []byte("2,3"), nil))
	f[0].request(7, 2, setData("/", ""))
	for _, each := range f {
		each.expect("PROPOSAL 2:1, COMMIT 2:1, PROPOSAL 2:2")
	}
	m.expectVersions("1:0", "2:2")
	return m, f
}

func TestAReconfigCommitsOnlyWithBothQuorums(t *testing.T) {
	for _, order := range [][3]int{{0, 1, 2}, {2, 3, 0}} {
		m, f := newReconfiguringLeader(t)
		f[order[0]].say("ACK 2:2")
		f[order[1]].say("ACK 2:2").expect("")
		f[order[2]].say("ACK 2:2")
		m.expectVersions("2:2", "")
		f[0].say("ACK 2:3").expect("COMMITANDACTIVATE 2:2 1, PROPOSAL 2:3")
		f[3].say("ACK 2:3")
		f[0].expect("COMMIT 2:3")
	}
}

func TestAnInterruptedReconfigNeedsBothQuorumsInTheNextEpoch(t *testing.T) {
	m, _ := newReconfiguringLeader(t)
	m.restart()
	vote := m.vote()
	m.notify(2, vote)
	m.notify(3, vote)
	m.wait(tick)
	m.expectRole(zab.Looking, "2:2")
	m.notify(4, vote)
	m.notify(5, vote)

	old := m.accept(2, "FOLLOWERINFO 2:0")
	old.expect("")
	joining := m.accept(4, "FOLLOWERINFO 2:0")
	old.say("ACKEPOCH 2:2 2").expect("LEADERINFO 3:0")
	joining.say("ACKEPOCH 2:2 2")
	if text := old.say("ACK 3:0").expect("DIFF 2:2, NEWLEADER 3:0")[1].Data; mustParse(string(text)).Version() != zxidOf("2:2") {
		t.Errorf("NEWLEADER holds %q", text)
	}
	m.expectVersions("1:0", "2:2")
	joining.say("ACK 3:0")
	old.expect("UPTODATE")
	m.expectVersions("2:2", "")
}

func TestALeaderThatIsRemovedNamesASuccessorAndCommitsNothingMore(t *testing.T) {
	m := newSubject(t).reconfigurable().startWith("1:1 1:2")
	f := m.lead(2, 3)
	f[0].request(7, 0, createSession()).say("ACK 2:1").expect("PROPOSAL 2:1, COMMIT 2:1")
	f[0].request(7, 1, reconfig(nil, []byte("1"), nil)).request(7, 2, setData("/", "")).say("ACK 2:2").expect("PROPOSAL 2:2")
	f[1].say("ACK 2:1, ACK 2:2")
	f[0].expect("COMMITANDACTIVATE 2:2 2, close")
	if next := m.wires[len(m.wires)-1]; next.dialed != "s2:2888" {
		t.Errorf("the subject dials %q", next.dialed)
	}
}
