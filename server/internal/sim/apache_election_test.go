package sim

import (
	"math"
	"testing"
	"time"

	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// In these scripts the subject takes part in an election among servers that behave as Apache's
// FastLeaderElection does.

type heardVote struct {
	from quorum.ServerID
	vote string
}

// newVotingSubject returns server 2, which has just voted for itself in round 1. Server 9 is an
// observer.
func newVotingSubject(t *testing.T, voters ...quorum.ServerID) *subject {
	t.Helper()
	m := newSubject(t).withMembership(voterLines(voters...) + serverLine(9, true))
	m.options.Zab.ID = 2
	m.startWith("1:1 1:2")
	if vote := m.votes[0].Notification; len(m.votes) != len(voters)-1 || vote != m.parseVote("LOOKING for 2 at 1:2 epoch 1 round 1") {
		t.Fatalf("the subject begins with %+v", m.votes)
	}
	m.votes = nil
	return m
}

// expectLeader checks which leader the subject has settled on. 0 means that the election is still
// going on.
func (m *subject) expectLeader(want quorum.ServerID) {
	m.t.Helper()
	s := m.node().Status()
	if s.Role == zab.Looking {
		s.Leader = 0
	}
	if s.Leader != want {
		m.t.Fatalf("the subject has settled on %d, want %d", s.Leader, want)
	}
}

func TestWhatALookingVoteLeadsTo(t *testing.T) {
	for _, c := range []struct {
		name   string
		hears  []heardVote
		says   []string
		leader quorum.ServerID
	}{
		{"a voter without data is ignored", []heardVote{{3, "LOOKING for 3 at -1 epoch 5 round 4"}}, nil, 0},
		{"a lower round is answered and not counted", []heardVote{{1, "LOOKING for 2 at 1:2 epoch 1 round 0"}},
			[]string{"to 1: LOOKING for 2 at 1:2 epoch 1 round 1"}, 0},
		{"a higher round is taken, with its better vote", []heardVote{{3, "LOOKING for 3 at 1:2 epoch 1 round 4"}},
			[]string{"to 1 3: LOOKING for 3 at 1:2 epoch 1 round 4"}, 3},
		{"a higher round brings back the initial vote",
			[]heardVote{{3, "LOOKING for 3 at 1:5 epoch 1 round 1"}, {1, "LOOKING for 1 at 1:1 epoch 1 round 2"}},
			[]string{"to 1 3: LOOKING for 3 at 1:5 epoch 1 round 1", "to 1 3: LOOKING for 2 at 1:2 epoch 1 round 2"}, 0},
		{"a higher round forgets the tally",
			[]heardVote{{1, "LOOKING for 2 at 1:2 epoch 1 round 1"}, {3, "LOOKING for 3 at 1:1 epoch 1 round 2"}},
			[]string{"to 1 3: LOOKING for 2 at 1:2 epoch 1 round 2"}, 0},
		{"the epoch beats the zxid", []heardVote{{1, "LOOKING for 1 at 1:1 epoch 2 round 1"}},
			[]string{"to 1 3: LOOKING for 1 at 1:1 epoch 2 round 1"}, 1},
		{"the zxid beats the id", []heardVote{{1, "LOOKING for 1 at 1:3 epoch 1 round 1"}},
			[]string{"to 1 3: LOOKING for 1 at 1:3 epoch 1 round 1"}, 1},
		{"the start of an epoch is a zxid", []heardVote{{1, "LOOKING for 1 at 2:0 epoch 2 round 1"}},
			[]string{"to 1 3: LOOKING for 1 at 2:0 epoch 2 round 1"}, 1},
		{"a worse vote gets no answer", []heardVote{{1, "LOOKING for 1 at 1:2 epoch 1 round 1"}}, nil, 0},
		{"an equal vote is counted", []heardVote{{1, "LOOKING for 2 at 1:2 epoch 1 round 1"}}, nil, 2},
		{"only a voter's latest vote counts",
			[]heardVote{{1, "LOOKING for 2 at 1:2 epoch 1 round 1"}, {1, "LOOKING for 1 at 1:1 epoch 1 round 1"}}, nil, 0},
		{"a vote for a non-voter is ignored", []heardVote{{1, "LOOKING for 9 at 1:9 epoch 1 round 1"}}, nil, 0},
		{"a non-voter's vote is ignored", []heardVote{{9, "LOOKING for 3 at 1:9 epoch 1 round 1"}}, nil, 0},
		{"OBSERVING is ignored", []heardVote{{1, "OBSERVING for 2 at 1:2 epoch 1 round 1"}}, nil, 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			m := newVotingSubject(t, 1, 2, 3)
			for _, h := range c.hears {
				m.hear(h.from, h.vote)
			}
			m.wait(199 * time.Millisecond)
			m.expectLeader(0)
			m.wait(time.Millisecond)
			m.expectLeader(c.leader)
			m.expectVotes(c.says...)
		})
	}
}

// A server that has settled on a leader answers a vote with a LEADING or FOLLOWING notification,
// which these tests call a report.
func TestWhatTheReportsOfSettledServersLeadTo(t *testing.T) {
	const leads, follows = "LEADING for 5 at 1:1 epoch 3 round 7", "FOLLOWING for 5 at 1:1 epoch 3 round 7"
	for _, c := range []struct {
		name   string
		hears  []heardVote
		leader quorum.ServerID
	}{
		{"a quorum with its leader", []heardVote{{5, leads}, {1, follows}, {3, follows}}, 5},
		{"whatever their zxids and rounds", []heardVote{{1, follows}, {3, "FOLLOWING for 5 at 2:4 epoch 3 round 0"}, {5, leads}}, 5},
		{"less than a quorum", []heardVote{{5, leads}, {1, follows}, {1, follows}, {9, follows}}, 0},
		{"a quorum without its leader", []heardVote{{1, follows}, {3, follows}, {4, follows}}, 0},
		{"a leader that has moved on",
			[]heardVote{{5, leads}, {5, "LOOKING for 5 at 1:1 epoch 1 round 0"}, {1, follows}, {3, follows}, {4, follows}}, 0},
		{"different epochs", []heardVote{{5, leads}, {1, follows}, {3, "FOLLOWING for 5 at 1:1 epoch 2 round 7"}}, 0},
		{"in our round, beside votes", []heardVote{
			{1, "LOOKING for 5 at 1:2 epoch 1 round 1"}, {5, "LEADING for 5 at 1:2 epoch 1 round 1"}}, 5},
		{"that we lead, in another round", []heardVote{{1, "FOLLOWING for 2 at 1:2 epoch 1 round 7"},
			{3, "FOLLOWING for 2 at 1:2 epoch 1 round 7"}, {4, "FOLLOWING for 2 at 1:2 epoch 1 round 7"},
			{5, "FOLLOWING for 2 at 1:2 epoch 1 round 7"}}, 0},
		{"that we lead, in our round", []heardVote{{1, "FOLLOWING for 2 at 1:2 epoch 1 round 1"},
			{3, "FOLLOWING for 2 at 1:2 epoch 1 round 1"}, {4, "FOLLOWING for 2 at 1:2 epoch 1 round 1"},
			{5, "FOLLOWING for 2 at 1:2 epoch 1 round 1"}}, 2},
	} {
		t.Run(c.name, func(t *testing.T) {
			m := newVotingSubject(t, 1, 2, 3, 4, 5)
			for _, h := range c.hears {
				m.hear(h.from, h.vote)
			}
			m.expectLeader(c.leader)
			if c.leader == 0 {
				m.wait(tick)
				m.expectLeader(0)
			}
		})
	}
}

func TestTheShortFormOfAReportAgreesWithAnyEpoch(t *testing.T) {
	m := newVotingSubject(t, 1, 2, 3)
	short := m.parseVote("FOLLOWING for 3 at 1:1 epoch 1 round 7")
	short.Short, short.Config = true, ""
	m.notify(1, short)
	m.hear(3, "LEADING for 3 at 1:1 epoch 4 round 7")
	m.expectLeader(3)
}

func TestAServerOfWeightZeroWinsNoVote(t *testing.T) {
	m := newSubject(t).withMembership(voterLines(1, 2, 3) + "group.1=1:2:3\nweight.3=0").startWith("1:1")
	m.votes = nil
	m.hear(3, "LOOKING for 3 at 1:9 epoch 1 round 1")
	m.expectVotes()
}

func TestAServerWithoutDataTakesNoPartInAVote(t *testing.T) {
	m := newSubject(t)
	m.startsEmpty = false
	m.restart()
	m.expectVotes("to 2 3: LOOKING for 1 at -1 epoch 0 round 1")
	m.hear(2, "LOOKING for 3 at 1:2 epoch 1 round 1")
	m.hear(3, "LOOKING for 3 at 1:2 epoch 1 round 1")
	m.wait(tick)
	m.expectVotes()
	m.expectLeader(0)
}

func TestTheWaitForABetterVoteEndsWhenNobodyCouldSendOne(t *testing.T) {
	m := newVotingSubject(t, 1, 2, 3)
	m.hear(1, "LOOKING for 2 at 1:2 epoch 1 round 1")
	m.expectLeader(0)
	m.step(func() { m.node().Unreachable(3) })
	m.expectLeader(2)
	m.expectVotes()
}

// Every notification restarts the 200 ms for which Apache's FastLeaderElection waits for a better
// vote. A server that repeated its vote too often would keep Apache from settling.
func TestAVoteIsNotRepeatedWithinHalfASecond(t *testing.T) {
	m := newVotingSubject(t, 1, 2, 3, 4, 5)
	for range 50 {
		m.wait(100 * time.Millisecond)
		m.hear(1, "LOOKING for 1 at 1:1 epoch 1 round 1")
		m.hear(3, "LOOKING for 2 at 1:2 epoch 1 round 1")
		m.hear(4, "FOLLOWING for 5 at 1:1 epoch 1 round 0")
	}
	last := map[quorum.ServerID]time.Duration{1: 0, 3: 0, 4: 0, 5: 0}
	for _, v := range m.votes {
		if gap := v.at - last[v.to]; gap < 500*time.Millisecond {
			t.Fatalf("server %d gets the vote again after %v", v.to, gap)
		}
		last[v.to] = v.at
	}
	if len(m.votes) < 4*5 {
		t.Errorf("only %d votes went to four servers in five seconds", len(m.votes))
	}
	m.votes = nil
	m.step(func() { m.node().Linked(5) })
	m.expectVotes("to 5: LOOKING for 2 at 1:2 epoch 1 round 1")
}

func TestASettledServerAnswersWithTheNewEpochOnceItIsSynchronized(t *testing.T) {
	const asks = "LOOKING for 2 at 1:1 epoch 1 round 1"
	m := newSubject(t).startWith("1:1 1:2")
	leader := m.discover(2, "ACKEPOCH 1:2 1")
	m.votes = nil
	m.hear(2, asks)
	m.expectVotes("to 2: FOLLOWING for 3 at 1:1 epoch 1 round 9")
	leader.say("DIFF 1:2, NEWLEADER 2:0, UPTODATE")
	m.votes = nil
	m.hear(2, asks)
	m.expectVotes("to 2: FOLLOWING for 3 at 1:1 epoch 2 round 9")
	m.hear(2, "FOLLOWING for 3 at 1:1 epoch 2 round 9")
	m.expectVotes()
}

// Apache's FastLeaderElection answers every notification from a non-voter at once. During an
// election that answer names the previous leader, and a notification that was itself an answer is
// answered again.
func TestANonVoterIsAnsweredOnlyIfItLooksAndOnlyOnceSettled(t *testing.T) {
	m := newSubject(t).withMembership(voterLines(1, 2, 3) + serverLine(4, true) + "\n" + serverLine(5, true)).startWith("1:1 1:2")
	m.follow().hangUp()
	m.vote()
	m.votes = nil
	m.hear(4, "LOOKING for 4 at 1:1 epoch 1 round 1")
	m.hear(5, "OBSERVING for 3 at 1:1 epoch 2 round 9")
	m.expectVotes()
	m.lead(2)
	m.expectVotes("to 4: LEADING for 1 at 1:2 epoch 3 round 10")
	m.hear(5, "OBSERVING for 3 at 1:1 epoch 2 round 9")
	m.hear(8, "FOLLOWING for 3 at 1:1 epoch 2 round 9")
	m.expectVotes()
	m.hear(8, "LOOKING for 8 at 1:1 epoch 1 round 1")
	m.expectVotes("to 8: LEADING for 1 at 1:2 epoch 3 round 10")
}

func TestAnObserverSettlesOnlyOnReports(t *testing.T) {
	m := newSubject(t).withMembership(voterLines(2, 3, 4) + serverLine(1, true)).startWith("1:1 1:2")
	if v := m.votes[0]; v.Leader != math.MinInt64 || v.Zxid != math.MinInt64 || v.PeerEpoch != math.MinInt64 {
		t.Errorf("the subject votes %+v", v)
	}
	for _, id := range []quorum.ServerID{2, 3, 4} {
		m.hear(id, "LOOKING for 3 at 1:2 epoch 1 round 1")
	}
	m.wait(tick)
	m.expectLeader(0)
	m.hear(2, "FOLLOWING for 3 at 1:2 epoch 2 round 1")
	m.hear(3, "LEADING for 3 at 1:2 epoch 2 round 1")
	m.expectLeader(3)
}

func TestOnlyALookingServerAdoptsANewerMembershipFromAVote(t *testing.T) {
	m := newSubject(t).reconfigurable().startWith("1:1 1:2")
	leader := m.follow()
	vote := m.parseVote("LOOKING for 2 at 1:1 epoch 1 round 1")
	vote.Config = m.defineReconfig("2:7", voterLines(1, 2, 4))
	m.notify(2, vote)
	m.expectVersions("1:0", "")

	leader.hangUp()
	m.vote()
	m.votes = nil
	m.notify(2, vote)
	m.expectVersions("2:7", "")
	m.wait(100 * time.Millisecond)
	if len(m.votes) == 0 || m.votes[0].Config != vote.Config {
		t.Fatalf("the subject goes on with %+v", m.votes)
	}
	m.votes = m.votes[:2]
	m.expectVotes("to 2 4: LOOKING for 1 at 1:2 epoch 2 round 11")
}
