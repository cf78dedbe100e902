package zab

import (
	"maps"
	"slices"
	"time"

	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

const (
	// betterVoteWait is how long a quorum waits for voters that may be up.
	betterVoteWait = 200 * time.Millisecond

	// resendInterval is how often a vote is repeated. Every message restarts Apache's own wait for a
	// better vote (FastLeaderElection.lookForLeader), so a much shorter one would keep it from settling.
	resendInterval = 500 * time.Millisecond

	// These bound the wait before a server votes again after a role has failed.
	minPause, maxPause = 10 * time.Millisecond, time.Second

	// These say when a server without a leader logs that.
	firstComplaint, maxComplaintInterval = 5 * time.Second, 5 * time.Minute
)

// An election is Apache's fast leader election. Each server votes for itself, takes up any better
// vote that it hears, and settles when a quorum holds the same one. That only nominates a leader.
// Discovery checks the choice, so no timer here guards safety.
type election struct {
	*Node
	started  time.Duration
	drained  bool // The disk has all that our vote will claim (ZOOKEEPER-4712).
	voting   bool
	abstains bool // It will stand once it has heard a quorum. See voter.deaf.
	initial  vote // Our vote for ourselves, to which we return in each new round.

	heard   map[quorum.ServerID]ballot // The latest ballot of each voter.
	tally   map[quorum.ServerID]vote   // The votes of our round.
	sentAt  map[quorum.ServerID]time.Duration
	heardAt map[quorum.ServerID]time.Duration
	foreign map[quorum.ServerID]bool // These have another ensemble's history, and are left out of heard.

	voteAt, standAt, settleAt, complainAt time.Duration

	held []heldLearner
}

// A heldLearner has chosen us and connected before we have settled. Apache would refuse it, and
// it would have to dial again.
type heldLearner struct {
	link  Link
	first peer.Packet
}

// look begins an election.
func (n *Node) look(detail string) { n.lookFor(OtherCause, detail) }

func (n *Node) lookFor(cause Cause, detail string) {
	n.beginOutage(cause, detail)
	n.log.Info().Str("cause", detail).Stringer("zxid", n.history.Last()).Msg("looking for a leader")
	n.yieldIfOutranked()
	e := &election{
		Node: n, started: n.now, voteAt: n.now + n.voter.pause, standAt: never, settleAt: never, complainAt: n.now + firstComplaint,
		heard: map[quorum.ServerID]ballot{}, tally: map[quorum.ServerID]vote{},
		sentAt: map[quorum.ServerID]time.Duration{}, heardAt: map[quorum.ServerID]time.Duration{},
		foreign: map[quorum.ServerID]bool{},
	}
	n.voter.pause = min(max(2*n.voter.pause, minPause), maxPause)
	n.voter.state = peer.Looking
	n.status.Elections++
	n.become(e, Looking)
	n.whenDurable(func() { e.drained = true })
}

// begin casts our first vote, and counts the ballots that came while the disk was busy.
func (e *election) begin() {
	if e.tickets.durable != e.history.Last() {
		brokenInvariant(10, "a vote claims %v, and %v is durable", e.history.Last(), e.tickets.durable)
	}
	e.voting, e.initial = true, noVote
	switch {
	case !e.canLead(e.options.ID) || e.excludedFor != "":
	case e.yields:
		e.initial = vote{e.options.ID, -1, 0}
	case e.hasDiverged() && !e.status.Damaged:
		e.initial, e.standAt = vote{noVote.leader, e.history.Last(), e.currentEpoch}, e.now+divergedWait
	case e.voter.deaf && !e.status.Damaged && !e.allQuorums(func(id quorum.ServerID) bool { return id == e.options.ID }):
		e.initial, e.abstains = vote{noVote.leader, e.history.Last(), e.currentEpoch}, true
	case e.holding && len(e.voters()) > 3 && !e.status.Damaged && !e.hearsQuorum():
		// Among so many, the leader that closed our link may be all that we can hear. If we can still send, the
		// others would elect us, and wait for us until their holds ended.
		e.initial, e.abstains = vote{noVote.leader, e.history.Last(), e.currentEpoch}, true
	default:
		e.initial = vote{e.options.ID, e.reported(), e.currentEpoch}
	}
	e.voter.round++
	e.adopt(e.initial)
	for _, id := range slices.Sorted(maps.Keys(e.heard)) {
		if e.role == role(e) {
			e.count(id, e.heard[id], nil)
		}
	}
}

// adopt makes v our vote, and tells everyone.
func (e *election) adopt(v vote) {
	e.voter.vote, e.tally[e.options.ID], e.settleAt = v, v, never
	e.voter.cast = e.voter.ballot
	for _, id := range e.voters() {
		e.send(id)
	}
}

func (e *election) send(to quorum.ServerID) {
	if e.voting && to != e.options.ID {
		e.sentAt[to] = e.now
		e.notify(to)
	}
}

func (e *election) notified(from quorum.ServerID, b ballot) {
	before, known := e.heard[from]
	e.heardAt[from] = e.now
	if e.isForeign(b.handshake) {
		e.foreign[from] = true
		delete(e.heard, from)
		delete(e.tally, from)
		return
	}
	delete(e.foreign, from)
	e.heard[from] = b
	if e.abstains && e.hearsQuorum() {
		e.abstains, e.initial.leader = false, e.options.ID
		// A vote that we have taken up meanwhile is for a history as late as ours, and may have won already.
		if e.voter.leader == noVote.leader {
			e.adopt(e.initial)
		}
	}
	if known {
		e.count(from, b, &before)
	} else {
		e.count(from, b, nil)
	}
}

// hearsQuorum reports whether this server and those that it has heard in this election are a quorum.
func (e *election) hearsQuorum() bool {
	return e.active.IsQuorum(func(id quorum.ServerID) bool {
		_, heard := e.heard[id]
		return heard || id == e.options.ID
	})
}

// count takes a ballot, with the one that its sender gave before, if any.
func (e *election) count(from quorum.ServerID, b ballot, before *ballot) {
	switch {
	case !e.voting || e.excludedFor != "" || b.state == peer.Observing:
	case b.state == peer.Looking:
		ours := e.voter.ballot
		e.countVote(from, b)
		if e.standing() == peer.Empty { // This voter may be the last that it has waited for.
			for _, id := range slices.Sorted(maps.Keys(e.heard)) {
				if other := e.heard[id]; other.state == peer.Looking {
					e.countVote(id, other)
				}
			}
		}
		// The sender has missed our vote if it is in an earlier round, or was still settled when we
		// sent it. A repeated ballot gets no answer, or two servers could answer each other for ever.
		missed := b.round < e.voter.round || before != nil && before.state != peer.Looking
		if missed && (before == nil || *before != b) && e.voter.ballot == ours {
			e.send(from)
		}
	case e.isVoter(b.leader):
		e.countReport(from, b)
	}
}

// countVote takes the ballot of a server that is still looking. Even an observer takes up a better
// vote, because a proposed membership that it has not heard of may count it as a voter.
func (e *election) countVote(from quorum.ServerID, b ballot) {
	switch {
	case b.zxid == -1 || !e.mayHelp(b.vote): // A server without data has little say.
		return
	case !e.active.IsVoter(b.leader): // A proposed voter cannot lead yet.
		return
	case b.round < e.voter.round && e.voter.zxid >= 0 && e.voter.leader != noVote.leader:
		// An earlier round is ignored, since the sender will join ours. But the others ignore a vote
		// without a candidate or without data, so a server with such a vote joins their round instead.
		return
	case b.round != e.voter.round:
		e.voter.round = b.round
		clear(e.tally)
		if e.beats(b.vote, e.initial) {
			e.adopt(b.vote)
		} else {
			e.adopt(e.initial)
		}
	case e.beats(b.vote, e.voter.vote):
		e.adopt(b.vote)
	}
	e.tally[from] = b.vote
}

// countReport takes the ballot of a server that has settled already. We follow its leader once that
// leader itself says that it leads, and either won our round or has a quorum without us.
func (e *election) countReport(from quorum.ServerID, b ballot) {
	if b.round == e.voter.round {
		e.tally[from] = b.vote
	}
	if b.leader == e.options.ID {
		return // Only the tally of our own round can make us the leader.
	}
	leader := e.heard[b.leader]
	if leader.state != peer.Leading || leader.leader != b.leader {
		return
	}
	inOurRound := leader.round == e.voter.round &&
		e.allQuorums(func(id quorum.ServerID) bool { return e.tally[id] == leader.vote })
	// A ZabKeeper leader knows what a member without data may be counted for.
	invited := e.standing() != peer.Whole && isZabKeeper(leader.handshake)
	established := e.isEstablished(leader)
	if established && e.excludeIfAhead(leader) {
		return
	}
	if inOurRound || established || invited {
		e.withdrawVote(leader)
		e.voter.round = leader.round
		e.finish(leader.vote, !established && e.mayHelp(leader.vote))
	}
}

// withdrawVote tells our nominee that we follow another, since it may be counting on us. Only a ballot of its own round
// replaces our vote in its tally.
func (e *election) withdrawVote(leader ballot) {
	if nominee := e.voter.leader; nominee != leader.leader && nominee != e.options.ID && e.isVoter(nominee) && !e.isObserver() {
		e.announce(nominee, ballot{vote: leader.vote, state: peer.Following, round: max(e.voter.round, leader.round)})
	}
}

// isEstablished reports whether a quorum of the others has settled on a leader. A proposed
// membership is not asked, since that leader will tell us what became of it.
func (e *election) isEstablished(leader ballot) bool {
	return e.active.IsQuorum(func(id quorum.ServerID) bool {
		other := e.heard[id]
		return (other.state == peer.Following || other.state == peer.Leading) && other.leader == leader.leader &&
			(other.epoch == leader.epoch || other.short || leader.short)
	})
}

func (e *election) finish(v vote, needed bool) {
	e.status.ElectionTime = e.now - e.started
	e.settle(v, needed)
}

func (e *election) flush() time.Duration {
	if !e.voting {
		if !e.drained {
			return never
		}
		if e.now < e.voteAt {
			return e.voteAt
		}
		e.begin()
		if e.role != role(e) {
			return never
		}
	}
	e.standIfDue()
	if e.decided() {
		e.finish(e.voter.vote, true)
		return never
	}
	e.explain()
	if e.now >= e.started+e.options.Tick { // The timer for resending votes brings us here.
		e.reload(nil)
	}
	return min(e.settleAt, e.standAt, e.resend(), e.complain())
}

// explain keeps Status.Waiting up to date.
func (e *election) explain() {
	if cause := e.explainStayingOut(); cause != "" {
		e.setWaiting(cause, true)
		e.staysOut = true
	} else {
		e.explainWait(e.presenceOf)
	}
}

func (e *election) agrees(id quorum.ServerID) bool {
	theirs, ok := e.tally[id]
	return ok && theirs == e.voter.vote
}

// decided reports whether our vote has won. The wait for a better one is
// skipped when nobody is left who could send it.
func (e *election) decided() bool {
	v := e.voter.vote
	unfit := v.zxid == -1 || !e.mayHelp(v) || e.isObserver() || v.leader == e.options.ID && !e.canLead(v.leader)
	if v.leader == noVote.leader || unfit || !e.mayBeginEpoch(e.standingOf) {
		e.settleAt = never
		return false
	}
	e.settleAt = min(e.settleAt, e.now+betterVoteWait)
	return e.now >= e.settleAt || !slices.ContainsFunc(e.voters(), func(id quorum.ServerID) bool {
		return !e.agrees(id) && !e.isDown(id) && !e.foreign[id]
	})
}

// resend repeats our vote, since messages are lost with their connections.
func (e *election) resend() time.Duration {
	next := never
	for _, id := range e.voters() {
		if id == e.options.ID {
			continue
		}
		if e.now >= e.sentAt[id]+resendInterval {
			// Election connections have no heartbeat, and a dead one can look open for minutes, so a
			// silent one is closed and dialed again.
			if e.now >= max(e.heardAt[id], e.started)+max(e.options.SyncTime, 4*resendInterval) {
				e.heardAt[id] = e.now
				e.out.add(&Unlink{id})
			}
			e.send(id)
		}
		next = min(next, e.sentAt[id]+resendInterval)
	}
	return next
}

// complain logs why there is no leader yet, less and less often. It returns when it is next due.
func (e *election) complain() time.Duration {
	if e.now < e.complainAt {
		return e.complainAt
	}
	var unreachable, silent []int64
	for _, id := range e.voters() {
		if _, heard := e.heard[id]; e.voter.down[id] {
			unreachable = append(unreachable, int64(id))
		} else if !heard && id != e.options.ID && !e.foreign[id] {
			silent = append(silent, int64(id))
		}
	}
	hint := "a silent server may lack a quorum itself, or this server's id in its server lines"
	if e.status.Damaged {
		hint = "this member lacks its data and has no vote, so it waits for a quorum of healthy members"
		if e.status.Waiting != "" {
			hint += "; " + e.status.Waiting
		}
	} else if e.status.Waiting != "" {
		hint = e.status.Waiting
	}
	e.log.Warn().Ints64("unreachable", unreachable).Ints64("silent", silent).Dur("waited_ms", e.now-e.started).
		Msg("no leader yet; " + hint)
	e.complainAt = e.now + min(e.now-e.started, maxComplaintInterval)
	return e.complainAt
}

func (e *election) accepted(link Link, observerPort bool, first peer.Packet) {
	if observerPort {
		e.out.add(&Close{link})
		return
	}
	e.held = append(e.held, heldLearner{link, first})
}

// packet ends a held link, because a learner must say nothing more before LEADERINFO.
func (e *election) packet(link Link, _ peer.Packet) {
	e.out.add(&Close{link})
	e.closed(link, nil)
}

func (e *election) progressed(Link) {}

func (e *election) closed(link Link, _ error) {
	e.held = slices.DeleteFunc(e.held, func(h heldLearner) bool { return h.link == link })
}

func (e *election) leave() {
	for _, h := range e.held {
		e.out.add(&Close{h.link})
	}
}
