package zab

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// This file is the part of voting that goes on in every role.

// handoverGrace is how long the leader that a reconfig names may look unreachable. Apache restarts
// its election port when it activates a membership (QuorumPeer.restartLeaderElection).
const handoverGrace = time.Second

// minAnswerInterval is the least time between two equal answers to the same vote.
const minAnswerInterval = 100 * time.Millisecond

// A vote names a candidate, with the last zxid and the currentEpoch that speak for it.
type vote struct {
	leader quorum.ServerID
	zxid   proto.Zxid
	epoch  int64
}

// noVote is beaten by any other.
var noVote = vote{math.MinInt64, math.MinInt64, math.MinInt64}

// A ballot is a vote as some server has announced it.
type ballot struct {
	vote
	state peer.State
	round int64
	short bool // It came in the oldest form, which has no epoch, so that is a guess.

	handshake peer.Handshake // Zero in our own ballot.
}

// A question is the ballot of a server that is looking for a leader, with ours at the time.
type question struct {
	theirs, ours ballot
	at           time.Duration
}

// voter is the state of voting that outlasts an election.
type voter struct {
	ballot        // Our own.
	cast   ballot // The last that we sent while looking.

	// down holds the servers whose election port could not be reached, and which
	// have not been heard from since. It is used only to shorten a wait.
	down      map[quorum.ServerID]bool
	trustDown time.Duration // Until then, down is ignored.

	// silent is the master that was given up for its silence, or else anybody. It counts as down until it casts a
	// vote. A connection shows nothing, since the kernel accepts those for a frozen process.
	silent quorum.ServerID

	// deaf is set from when this server gives up on silent peers until it hears a voter. It may be that it can send
	// and not receive. It does not stand meanwhile, or the others could elect it and wait for it in vain.
	deaf bool

	askers map[quorum.ServerID]question // These are told who leads when we next begin to serve.
	pause  time.Duration                // The wait before the next vote. It grows while roles keep failing.
}

// beats orders votes by epoch, then zxid, then id, as FastLeaderElection.totalOrderPredicate does.
func (n *Node) beats(a, b vote) bool {
	switch {
	case n.active.Weight(a.leader) == 0:
		return false
	case a.epoch != b.epoch:
		return a.epoch > b.epoch
	case a.zxid != b.zxid:
		return a.zxid > b.zxid
	}
	return a.leader > b.leader
}

func (n *Node) isDown(id quorum.ServerID) bool {
	return id == n.voter.silent || n.voter.down[id] && n.now >= n.voter.trustDown
}

func (n *Node) notify(to quorum.ServerID) { n.announce(to, n.voter.ballot) }

func (n *Node) announce(to quorum.ServerID, b ballot) {
	if n.retirement != nil {
		return
	}
	n.out.add(&Notify{to, peer.Notification{
		State: b.state, Leader: int64(b.leader), Zxid: b.zxid, Round: b.round, PeerEpoch: b.epoch, Config: n.activeText,
		Handshake: n.publicHandshake(),
	}})
}

// withdrawCandidacy tells the voters that this server does not lead. It casts no vote until its disk has caught up, and
// without this they would go on waiting for it.
func (n *Node) withdrawCandidacy() {
	n.voter.round++
	n.voter.vote = noVote
	for _, id := range n.voters() {
		if id != n.options.ID {
			n.notify(id)
		}
	}
}

// Linked reports a new election connection.
func (n *Node) Linked(id quorum.ServerID) {
	delete(n.voter.down, id)
	if _, ok := n.voter.askers[id]; ok {
		n.voter.askers[id] = question{} // Our answer may have been lost.
	}
	switch e, looking := n.role.(*election); {
	case looking && n.isVoter(id):
		e.send(id)
	case !looking && id < n.options.ID:
		// We have dialed this connection. A peer that offers SASL waits to see whether we begin
		// with that, and sends nothing until we have spoken.
		n.notify(id)
	}
}

// Unreachable reports that a server's election port could not be dialed.
func (n *Node) Unreachable(id quorum.ServerID) {
	delete(n.voter.askers, id)
	if _, known := n.server(id); known {
		n.voter.down[id] = true
	}
}

// Notified reports a message on an election connection.
func (n *Node) Notified(from quorum.ServerID, m peer.Notification) {
	delete(n.voter.down, from)
	b := ballot{vote{quorum.ServerID(m.Leader), m.Zxid, m.PeerEpoch}, m.State, m.Round, m.Short, m.Handshake}
	if from == n.voter.silent && b.leader != noVote.leader {
		n.voter.silent = anybody
	}
	if n.isVoter(from) {
		n.voter.deaf = false
		n.reconsiderHistory(b)
	}
	foreign := n.isForeign(b.handshake)
	if _, member := n.server(from); member && !foreign {
		n.recordFeatures(from, b.handshake.Features)
	}
	_, looking := n.role.(*election)
	if looking && !foreign && n.adoptMembership(m.Config) {
		n.look("another server has a newer membership")
	}
	// Apache answers every message of a server that it does not count as a voter
	// (FastLeaderElection.WorkerReceiver). If we did the same, the two would answer each other for ever.
	asked, repeated := question{b, n.voter.ballot, n.now}, false
	if last, ok := n.voter.askers[from]; ok && last.theirs == b && last.ours == asked.ours && n.now < last.at+minAnswerInterval {
		asked, repeated = last, true
	}
	if b.state == peer.Looking && !looking && !repeated {
		n.notify(from)
	}
	// The asker is told again when we next serve, since what we have just said may be about to change.
	// A non-voter that asks during an election hears nothing before then. Apache would give it the last
	// result, which may name a dead leader.
	if b.state == peer.Looking && (!looking || !n.isVoter(from)) {
		n.voter.askers[from] = asked
	}
	if n.isVoter(from) {
		n.role.notified(from, b)
	}
}

// adoptMembership activates the membership that came with a vote, and reports whether it was newer.
func (n *Node) adoptMembership(text string) bool {
	if !n.options.ReconfigEnabled || text == n.activeText {
		return false
	}
	m, err := quorum.Parse(text)
	if err != nil || m.Version() <= n.active.Version() {
		return false
	}
	n.activate(m)
	return true
}

// settle takes the role that the winning vote gives this server. needed says that the leader may
// have no quorum without it.
func (n *Node) settle(v vote, needed bool) {
	var held []heldLearner
	if e, ok := n.role.(*election); ok && v.leader == n.options.ID {
		held, e.held = e.held, nil
	}
	n.voter.vote, n.status.Leader = v, v.leader
	switch {
	case v.leader == n.options.ID && n.reported() == -1:
		n.look("this member is named as the leader, and lacks its data")
	case v.leader == n.options.ID:
		n.voter.state = peer.Leading
		n.lead(held)
	case n.isObserver():
		n.voter.state = peer.Observing
		n.learn(v.leader, false)
	default:
		n.voter.state = peer.Following
		n.learn(v.leader, needed)
	}
}

// rejoinAfterReconfig goes straight to discovery under the leader that a reconfig names.
func (n *Node) rejoinAfterReconfig(leader quorum.ServerID) {
	n.log.Info().Int64("leader", int64(leader)).Msg("rejoining after a reconfig")
	n.beginOutage(Reconfigured, "a reconfig has changed the leader, or this member's role")
	n.voter.trustDown = n.now + handoverGrace
	n.settle(vote{leader, n.active.Version(), n.currentEpoch}, true)
}

// serve follows a finished synchronization. Our ballot names the new epoch from here on, because a
// server that starts later looks for a quorum whose ballots agree on it (ZOOKEEPER-1732).
func (n *Node) serve(as Role) {
	n.voter.epoch = n.currentEpoch
	n.endOutage(as)
	n.enter(as)
	for _, id := range slices.Sorted(maps.Keys(n.voter.askers)) {
		n.notify(id)
	}
	clear(n.voter.askers)
}

// hasLeft reports whether a ballot shows that its sender will not join, or be,
// the leader that we have settled on.
func (n *Node) hasLeft(b ballot) bool {
	if b.state == peer.Looking {
		// A member without data may be in any round, and joins when it hears who leads.
		if b.handshake.Standing != peer.Whole && (b.leader != n.voter.leader || b.zxid < 0) {
			return b.zxid >= 0 && n.beats(b.vote, n.voter.vote)
		}
		return b.round != n.voter.round || n.beats(b.vote, n.voter.vote)
	}
	return b.leader != n.voter.leader
}
