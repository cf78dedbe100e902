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

	// Every message restarts Apache's own wait for a better vote, so repeating
	// ours much more often would keep it from ever settling.
	resendInterval = 500 * time.Millisecond

	minPause, maxPause = 10 * time.Millisecond, time.Second

	firstComplaint, maxComplaintInterval = 5 * time.Second, 5 * time.Minute
)

// An election only nominates a leader. Safety comes from discovery, so no timer
// here guards it.
type election struct {
	*Node
	started time.Duration
	drained bool // the disk has all that a vote would claim
	voting  bool
	initial vote

	heard   map[quorum.ServerID]ballot // the latest of each voter
	tally   map[quorum.ServerID]vote   // in our round
	sentAt  map[quorum.ServerID]time.Duration
	heardAt map[quorum.ServerID]time.Duration
	foreign map[quorum.ServerID]bool // have another ensemble's history, and are not in heard

	voteAt, standAt, settleAt, complainAt time.Duration

	held []heldLearner
}

// A heldLearner has settled on us before we have.
type heldLearner struct {
	link  Link
	first peer.Packet
}

func (n *Node) look(cause string) {
	n.log.Info().Str("cause", cause).Stringer("zxid", n.history.Last()).Msg("looking for a leader")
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

func (e *election) begin() {
	e.voting, e.initial = true, noVote
	switch {
	case !e.canLead(e.options.ID) || e.excludedFor != "":
	case e.yields:
		e.initial = vote{e.options.ID, -1, 0}
	case e.hasDiverged() && !e.status.Damaged:
		e.initial, e.standAt = vote{noVote.leader, e.history.Last(), e.currentEpoch}, e.now+divergedWait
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
	if e.heard[from] = b; known {
		e.count(from, b, &before)
	} else {
		e.count(from, b, nil)
	}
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
		// It has missed our vote if it is in an earlier round, or was still settled.
		// A repeat gets no answer: two servers could go on for ever.
		missed := b.round < e.voter.round || before != nil && before.state != peer.Looking
		if missed && (before == nil || *before != b) && e.voter.ballot == ours {
			e.send(from)
		}
	case e.isVoter(b.leader):
		e.countReport(from, b)
	}
}

// countVote lets even an observer take up a vote, since a proposed membership
// that it has not heard of may need it.
func (e *election) countVote(from quorum.ServerID, b ballot) {
	switch {
	case b.zxid == -1 || !e.mayHelp(b.vote): // A server without data has little say.
		return
	case !e.active.IsVoter(b.leader): // A proposed voter cannot lead yet.
		return
	case b.round < e.voter.round && e.voter.zxid >= 0 && e.voter.leader != noVote.leader:
		// Nobody takes a round from a vote that does not count, so that one follows the others back.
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

// countReport counts a server that has settled already.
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
	invited := e.standing() != peer.Whole && extended(leader.handshake)
	// A leader that has a quorum will tell us what became of a proposed membership.
	established := e.isEstablished(leader)
	if established && e.excludeIfAhead(leader) {
		return
	}
	if inOurRound || established || invited {
		e.voter.round = leader.round
		e.finish(leader.vote, !established && e.mayHelp(leader.vote))
	}
}

// isEstablished reports whether a quorum of the others has settled on a leader.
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
		if e.begin(); e.role != role(e) {
			return never
		}
	}
	e.standIfDue()
	if e.decided() {
		e.finish(e.voter.vote, true)
		return never
	}
	e.explain()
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
			// These connections have no heartbeat, and a dead one can look open for minutes.
			if e.now >= max(e.heardAt[id], e.started)+max(e.options.SyncTime, 4*resendInterval) {
				e.heardAt[id] = e.now
				e.network.Unlink(id)
			}
			e.send(id)
		}
		next = min(next, e.sentAt[id]+resendInterval)
	}
	return next
}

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
		e.network.Close(link)
		return
	}
	e.held = append(e.held, heldLearner{link, first})
}

// packet ends a held link, since a learner has to wait for LEADERINFO.
func (e *election) packet(link Link, _ peer.Packet) {
	e.network.Close(link)
	e.closed(link, nil)
}

func (e *election) progressed(Link) {}

func (e *election) closed(link Link, _ error) {
	e.held = slices.DeleteFunc(e.held, func(h heldLearner) bool { return h.link == link })
}

func (e *election) leave() {
	for _, h := range e.held {
		e.network.Close(h.link)
	}
}
