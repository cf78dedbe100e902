package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// This file has the steps by which a script plays the subject's peers in an election, and takes the
// subject on to a role.

// voteFormat is how scripts write a notification, as in "LOOKING for 2 at 1:2 epoch 1 round 1".
const voteFormat = "%s for %d at %s epoch %d round %d"

func stateNames() []string { return []string{"LOOKING", "FOLLOWING", "LEADING", "OBSERVING"} }

type sentVote struct {
	peer.Notification
	to quorum.ServerID
	at time.Duration
}

func (m *subject) parseVote(text string) peer.Notification {
	m.t.Helper()
	n := peer.Notification{Config: m.node().Membership().String()}
	var state, zxid string
	_, err := fmt.Sscanf(text, voteFormat, &state, &n.Leader, &zxid, &n.PeerEpoch, &n.Round)
	m.check(err)
	n.State, n.Zxid = peer.State(slices.Index(stateNames(), state)), zxidOf(zxid)
	return n
}

func (m *subject) notify(from quorum.ServerID, n peer.Notification) {
	m.step(func() { m.node().Notified(from, n) })
}

// hear delivers a notification, written in voteFormat, to the subject.
func (m *subject) hear(from quorum.ServerID, vote string) {
	m.t.Helper()
	m.notify(from, m.parseVote(vote))
}

// expectVotes checks that the subject has sent exactly these notifications since the last call.
// Equal notifications in a row are written as one: "to 2 3: LOOKING ...".
func (m *subject) expectVotes(want ...string) {
	m.t.Helper()
	var got []string
	to := "to"
	for i, v := range m.votes {
		to += fmt.Sprint(" ", v.to)
		if i+1 == len(m.votes) || m.votes[i+1].Notification != v.Notification {
			got = append(got, fmt.Sprintf("%s: "+voteFormat, to, stateNames()[v.State], v.Leader, zxidText(v.Zxid), v.PeerEpoch, v.Round))
			to = "to"
		}
	}
	m.votes = nil
	if !slices.Equal(got, want) {
		m.t.Fatalf("the subject sent %q, want %q", got, want)
	}
}

// vote waits until the subject sends its next vote, and returns that vote.
func (m *subject) vote() peer.Notification {
	m.t.Helper()
	m.votes = nil
	for end := m.now + time.Minute; len(m.votes) == 0; m.wait(10 * time.Millisecond) {
		if m.now > end {
			m.t.Fatalf("the subject does not vote: %+v", m.node().Status())
		}
	}
	return m.votes[0].Notification
}

// dial tells the subject that server 3 leads, and returns the connection that the subject then
// opens to server 3.
func (m *subject) dial() *wire {
	m.t.Helper()
	m.vote()
	before := len(m.wires)
	for _, id := range m.node().Membership().Voters() {
		if id == 3 {
			m.hear(id, "LEADING for 3 at 1:1 epoch 1 round 9")
		} else if id != m.options.Zab.ID && len(m.wires) == before {
			m.hear(id, "FOLLOWING for 3 at 1:1 epoch 1 round 9")
		}
	}
	if len(m.wires) != before+1 || m.wires[before].dialed != "s3:2888" {
		m.t.Fatalf("the subject does not dial its leader: %+v", m.node().Status())
	}
	return m.wires[before]
}

// discover takes the subject through discovery under a leader of the given epoch, and checks that
// the subject answers with ackEpoch.
func (m *subject) discover(epoch int, ackEpoch string) *wire {
	m.t.Helper()
	leader := m.dial()
	leader.unread = nil
	leader.say(fmt.Sprintf("LEADERINFO %d:0", epoch)).expect(ackEpoch)
	return leader
}

// follow makes the subject a serving follower in epoch 2. Its history must end at 1:2.
func (m *subject) follow() *wire {
	m.t.Helper()
	leader := m.discover(2, "ACKEPOCH 1:2 1")
	leader.say("DIFF 1:2, NEWLEADER 2:0, UPTODATE").expect("ACK 2:0, ACK 2:0")
	return leader
}

// win has every voter agree with the subject's vote for itself.
func (m *subject) win() {
	m.t.Helper()
	vote := m.vote()
	for _, id := range m.node().Membership().Voters() {
		if id != m.options.Zab.ID {
			m.notify(id, vote)
		}
	}
	if s := m.node().Status(); s.Role != zab.Syncing || s.Leader != m.options.Zab.ID {
		m.t.Fatalf("the subject does not lead: %+v", s)
	}
	m.votes = nil
}

func learnerInfo(id quorum.ServerID, configVersion proto.Zxid) []byte {
	return jute.AppendLong(jute.AppendInt(jute.AppendLong(nil, id), peer.ProtocolVersion), configVersion)
}

// accept connects a learner to the subject. info is the learner's first packet.
func (m *subject) accept(id quorum.ServerID, info string) *wire {
	c := m.newWire()
	first := c.parse(info)
	first.Data = learnerInfo(id, m.node().Membership().Version())
	m.step(func() { m.node().Accepted(c.link, false, first) })
	return c
}

// lead makes the subject the established leader of the next epoch, and returns the wires of the
// given followers.
func (m *subject) lead(ids ...quorum.ServerID) (followers []*wire) {
	m.t.Helper()
	m.win()
	s := m.node().Status()
	last, next := zxidText(s.Logged), fmt.Sprint(s.Epoch+1, ":0")
	for _, id := range ids {
		followers = append(followers, m.accept(id, fmt.Sprint("FOLLOWERINFO ", s.Epoch, ":0")))
	}
	upToDate := [2]string{"UPTODATE", "ACK " + next}
	if m.replica.Frontend().IsHolding() { // It ends the hold with a sync, which takes a round of PINGs.
		upToDate = [2]string{"UPTODATE, PING", "ACK " + next + ", PING"}
	}
	for _, step := range [][2]string{
		{"LEADERINFO " + next, fmt.Sprint("ACKEPOCH ", last, " ", s.Epoch)},
		{"DIFF " + last + ", NEWLEADER " + next, "ACK " + next},
		upToDate,
	} {
		for _, f := range followers {
			f.expect(step[0])
		}
		for _, f := range followers {
			f.say(step[1])
		}
	}
	m.expectRole(zab.Leading, last)
	return followers
}
