package zab

import (
	"fmt"
	"slices"

	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// This file decides what a member without data counts for.
//
// ZAB finds every committed txn because any two quorums share a member, and that
// member remembers. One whose directory was wiped does not: if A and B store a
// write, A goes down and B comes back empty, then B and C are a quorum that never
// had it. An empty member cannot know whether it is new or wiped. So it helps to
// begin an epoch only if the leader has no data either, or if every voter is there,
// so that no history is overlooked.
//
// The leader enforces that in discovery, for Apache's learners too. An empty member
// also withholds its vote, since an Apache leader would count it.

// These standings are not told by a member, but found by others.
const (
	absent       peer.Standing = -1 - iota // It takes no part.
	damagedLater                           // It is damaged, and has a later currentEpoch than the leader.
)

// epochsAfterLoss are skipped when a loss is accepted. The absent members may have
// used epochs that nobody here knows of, and a zxid must not name two txns.
const epochsAfterLoss = 1 << 16

// acceptLossAdvice ends the messages about a wait that only the operator can cut short.
const acceptLossAdvice = "run `zabkeeper data accept-loss` on this member's dataDir"

func (n *Node) standing() peer.Standing {
	switch {
	case n.status.Damaged:
		return peer.Damaged
	case n.yields || n.history.Last() == 0 && n.currentEpoch == 0:
		return peer.Empty
	}
	return peer.Whole
}

// countedAs returns the standing that a handshake gives its sender in a quorum.
func countedAs(h peer.Handshake) peer.Standing {
	if h.AcceptsLoss {
		return peer.Whole
	}
	return h.Standing
}

// mayBeginEpoch reports whether the servers that take part are sure to have, between
// them, every committed txn that any disk still holds.
func (n *Node) mayBeginEpoch(of func(quorum.ServerID) peer.Standing) bool {
	is := func(standings ...peer.Standing) func(quorum.ServerID) bool {
		return func(id quorum.ServerID) bool { return slices.Contains(standings, of(id)) }
	}
	if n.acceptsLoss {
		return n.allQuorums(is(peer.Whole, peer.Empty, peer.Damaged, damagedLater))
	}
	suffice := func(m *quorum.Membership) bool {
		if m.IsQuorum(is(peer.Whole)) {
			return true
		}
		// Damaged members still have their files, in quarantine. If they may have been
		// the only ones to store a txn, the operator must have the chance to save it.
		salvageable := slices.ContainsFunc(m.Voters(), is(peer.Damaged, damagedLater)) &&
			m.IsQuorum(is(peer.Empty, peer.Damaged, damagedLater))
		return !slices.ContainsFunc(m.Voters(), is(absent)) && !salvageable
	}
	// Of a proposed membership it is only asked whether it has begun to act on its own.
	// A damaged member can answer that, from its membership files and its epochs. So it is
	// enough if a quorum can answer, or if all are present and those that cannot are no quorum.
	hasNotActed := func(m *quorum.Membership) bool {
		return m.IsQuorum(is(peer.Whole, peer.Damaged)) ||
			!slices.ContainsFunc(m.Voters(), is(absent)) && !m.IsQuorum(is(peer.Empty, damagedLater))
	}
	return suffice(n.active) && (n.proposed == nil || suffice(n.proposed) || hasNotActed(n.proposed))
}

func (n *Node) setWaiting(cause string, mayAcceptLoss bool) {
	n.status.Waiting, n.status.MayAcceptLoss, n.staysOut = cause, mayAcceptLoss, false
}

// explainWait has the Status say why servers that are a quorum by their number may not
// begin an epoch. It says nothing if they may, or if they are too few anyway.
func (n *Node) explainWait(of func(quorum.ServerID) peer.Standing) {
	var lacking, missing []quorum.ServerID
	for _, id := range n.voters() {
		if standing := of(id); standing == absent {
			missing = append(missing, id)
		} else if standing != peer.Whole {
			lacking = append(lacking, id)
		}
	}
	switch {
	case n.mayBeginEpoch(of) || !n.allQuorums(func(id quorum.ServerID) bool { return of(id) != absent }):
		n.setWaiting("", false)
	case !slices.ContainsFunc(n.voters(), func(id quorum.ServerID) bool { return of(id) == peer.Whole || of(id) == peer.Empty }):
		n.setWaiting(fmt.Sprintf("servers %v have lost their data, so none that is present can lead; "+
			"start the others, or restore all from the old files or a backup", lacking), false)
	case len(missing) == 0:
		n.setWaiting(fmt.Sprintf("servers %v have lost their data, and may have been the only ones to store the latest writes; "+
			"restore from their old files or, to go on without those writes, %s", lacking, acceptLossAdvice), true)
	default:
		n.setWaiting(fmt.Sprintf("waiting for servers %v, which may have the only copy of acknowledged writes, since servers %v have no data; "+
			"start them or, to go on without those writes, %s", missing, lacking, acceptLossAdvice), true)
	}
}

// AcceptLoss is the operator's word that the wait which Status.Waiting describes is
// to end. It reports whether there was one. The word holds until the member serves.
func (n *Node) AcceptLoss() bool {
	if !n.status.MayAcceptLoss || n.retirement != nil {
		return false
	}
	n.log.Warn().Str("waiting", n.status.Waiting).Msg("the operator accepts the loss")
	if n.staysOut {
		n.yields, n.exclusion = true, exclusion{}
	} else {
		n.acceptsLoss, n.yields = true, false // It yields again if the other history is still there.
	}
	n.voter.pause = 0
	n.look("the loss is accepted")
	return true
}

// isFirstStart reports whether an empty member, which has accepted an epoch, may take a candidate's
// ensemble for one that has never begun. confirmed says whether the candidate's Identity is.
//
// The candidate has no txn. It may have a currentEpoch, since a first start can fail just after its
// leader has stored that. Then the empty member has accepted that epoch. But a wiped member can have
// accepted one too, from a leader that died before it sent its history. A confirmed Identity tells the
// two apart: it shows that some leader has served, and so may have acknowledged writes.
func isFirstStart(candidate vote, confirmed bool, acceptedEpoch int64) bool {
	return candidate.zxid == 0 && candidate.epoch <= acceptedEpoch && !confirmed
}

// mayHelp reports whether this member may cast a vote.
func (e *election) mayHelp(v vote) bool {
	standing := e.standing()
	if standing == peer.Whole || e.acceptsLoss {
		return true
	}
	firstStart := func(v vote) bool {
		return isFirstStart(v, e.heard[v.leader].handshake.Identity.Confirmed, e.acceptedEpoch)
	}
	allPresent := true
	for _, id := range e.voters() {
		b, heard := e.heard[id]
		switch {
		case id == e.options.ID:
		// One that has settled on another leader no longer tells how far its log goes.
		case !heard || e.voter.down[id], b.state != peer.Looking && b.leader != v.leader && v.zxid != 0:
			allPresent = false
		case b.zxid >= 0 && !firstStart(b.vote) && e.beats(b.vote, v), b.zxid == -1 && b.epoch > 0 && v.zxid == 0:
			return false // It has, or had, a history that v would pass over.
		}
	}
	return standing == peer.Empty && (firstStart(v) || allPresent)
}

// standingOf returns what a server adds to our vote. A member without data need not
// cast that vote, for it follows any ZabKeeper leader that has use for it.
func (e *election) standingOf(id quorum.ServerID) peer.Standing {
	if e.agrees(id) {
		return peer.Whole
	}
	if b, heard := e.heard[id]; heard && !e.voter.down[id] && b.handshake.Standing != peer.Whole {
		return countedAs(b.handshake)
	}
	return absent
}

// presenceOf is standingOf whatever the votes are, for explainWait.
func (e *election) presenceOf(id quorum.ServerID) peer.Standing {
	b, heard := e.heard[id]
	switch {
	case id == e.options.ID && e.mayHelp(e.voter.vote):
		return peer.Whole
	case id == e.options.ID:
		return e.standing()
	case !heard || e.voter.down[id]:
		return absent
	case b.handshake.Standing == peer.Empty && e.voter.zxid == 0 && e.agrees(id):
		return peer.Whole
	}
	return countedAs(b.handshake)
}

// standingOf returns what a learner adds to discovery.
func (l *leader) standingOf(h *handler) peer.Standing {
	standing := countedAs(h.handshake)
	if !isZabKeeper(h.handshake) && h.phase >= epochAcked && h.currentEpoch <= 0 && h.last == 0 {
		standing = peer.Empty
	}
	if standing == peer.Empty && l.stage < established && isFirstStart(l.initial, l.handshake().Identity.Confirmed, h.acceptedEpoch) {
		return peer.Whole
	}
	if standing == peer.Damaged && h.phase >= epochAcked && h.currentEpoch > l.initial.epoch {
		return damagedLater
	}
	return standing
}

// mustWait reports whether an empty learner has to wait for its history. It has
// forgotten its promises, and so would follow even a leader that has been replaced.
// Unless it was counted in discovery, a quorum of the others must first show that
// this one has not been.
func (l *leader) mustWait(h *handler) bool {
	if h.counted || h.observer || l.standingOf(h) != peer.Empty {
		return false
	}
	if l.stage < established {
		return true
	}
	if h.awaited == 0 {
		h.awaited = l.wantRound()
	}
	l.confirmLeadership()
	return l.answers.confirmed < h.awaited
}
