package zab

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// This file takes a leader through discovery and synchronization.
//
// The leader first learns the highest epoch that a quorum has accepted, and picks the next. Each
// learner that accepts it promises to follow no earlier leader, and reports its history. With a
// quorum of such promises no earlier leader can commit anything more, and if none of them has a
// later history than the leader's, the leader has every committed txn. It then copies its history
// to the learners, and serves once a quorum has stored that.
//
// Each stage stores its result before anyone hears of it.

type stage int

const (
	storing       stage = iota // It waits for its own disk, between two of the other stages.
	choosingEpoch              // It waits for a quorum of FOLLOWERINFO.
	awaitingEpoch              // It waits for a quorum of ACKEPOCH.
	synchronizing              // It waits for a quorum to acknowledge NEWLEADER.
	established
)

type leader struct {
	master
	broadcast
	stage    stage
	deadline time.Duration // When it gives up on the stage.

	initial   vote          // Our currentEpoch and last zxid when we were elected.
	adoptedAt time.Duration // When discovery ended.

	promised map[quorum.ServerID]peer.Standing // These have accepted our epoch, and from no other leader.
	synced   map[quorum.ServerID]bool          // These have stored our history, even if they have left since.
	gone     map[quorum.ServerID]bool          // These will not help to establish the epoch.
	ahead    map[quorum.ServerID]bool          // These have voted with txns of a later epoch than ours.

	neededStale bool // See needsSnap.
}

func (n *Node) leadAlone() {
	l := &leader{master: master{Node: n}, stage: established}
	l.next, l.commitBy = n.history.Last()+1, never
	n.status.Leader = n.options.ID
	n.log.Info().Str("role", "standalone").Stringer("zxid", n.history.Last()).Msg("serving")
	n.become(l, Leading)
}

func (n *Node) lead(held []heldLearner) {
	l := &leader{
		master:   master{Node: n},
		initial:  vote{n.options.ID, n.history.Last(), n.currentEpoch},
		promised: map[quorum.ServerID]peer.Standing{n.options.ID: peer.Whole}, synced: map[quorum.ServerID]bool{n.options.ID: true},
		gone: map[quorum.ServerID]bool{}, ahead: map[quorum.ServerID]bool{},
	}
	n.become(l, Syncing)
	n.reload(nil)
	l.storeThen(choosingEpoch)
	for _, h := range held {
		if n.role == role(l) {
			l.accepted(h.link, false, h.first)
		} else {
			n.out.add(&Close{h.link})
		}
	}
}

// storeThen goes on to the next stage once the disk has caught up. That wait has a deadline too.
// The others keep returning to a server that says that it leads, so if its disk hung they would
// never elect another. While they hold their clients, it makes way soon enough for them to do so.
func (l *leader) storeThen(next stage) {
	l.stage, l.deadline = storing, l.now+l.options.InitTime
	if l.holding && next <= awaitingEpoch {
		l.deadline = min(l.deadline, l.now+holdStoring*l.limit)
	}
	l.whenDurable(func() { l.stage, l.deadline = next, l.now+l.options.InitTime })
}

// selfOrLearner returns a test for allQuorums that holds for the leader itself, and for the
// learners that pass ok. A quorum counts only voters (ZOOKEEPER-2959). A voter of a proposed
// membership may not know that yet, and connect as an observer. It then helps to begin the epoch,
// but acknowledges no proposal.
func (l *leader) selfOrLearner(ok func(*handler) bool) func(quorum.ServerID) bool {
	return func(id quorum.ServerID) bool {
		h := l.learner(id)
		return id == l.options.ID || h != nil && ok(h)
	}
}

func (l *leader) accepted(link Link, observerPort bool, first peer.Packet) {
	if observerPort {
		l.out.add(&Close{link})
		return
	}
	h, err := l.register(link, first)
	_, member := l.server(h.id)
	switch {
	case errors.Is(err, errNewerMembership) && member && l.stage < established:
		l.drop(h, err)
		l.look("a member has a newer membership")
	case err != nil:
		l.drop(h, err)
	case l.epoch == 0 || h.acceptedEpoch <= l.epoch:
		delete(l.gone, h.id)
		l.compareLastTxn(h)
	case l.ahead[h.id] && l.stage == established && l.isWritten():
		// If we have been replaced, we are about to lose our quorum anyway. If not,
		// those txns are of another history, which must not depose this one.
		l.drop(h, errForeign)
	case member:
		// It has promised not to follow an epoch as low as ours, so it could never join. We step
		// down, and the next epoch will be above its promise.
		l.setAcceptedEpoch(h.acceptedEpoch)
		l.look("a member has accepted a later epoch")
	default:
		l.drop(h, fmt.Errorf("it has accepted epoch %d, and this one is %d", h.acceptedEpoch, l.epoch))
	}
}

func (l *leader) packet(link Link, p peer.Packet) {
	h := l.heardFrom(link)
	if h == nil {
		return
	}
	switch err := l.receive(h, p); {
	case err != nil:
		l.drop(h, err)
	case p.Type == peer.AckEpoch && l.stage == awaitingEpoch:
		l.countPromise(h)
	case p.Type == peer.AckEpoch && !isZabKeeper(h.handshake) && l.isYetToPropose(h.last):
		l.drop(h, errForeign)
	case p.Type == peer.CatchUp:
		l.progressed(link)
	case h.phase == historyAcked && l.stage == synchronizing:
		l.synced[h.id] = true
	}
}

// countPromise takes an ACKEPOCH. A leader never fetches txns, so it gives up if the learner has a
// later history than its own. A learner that had accepted this epoch before does not count: it may
// have done so for another leader, and two leaders must not share an epoch (invariant 1).
func (l *leader) countPromise(h *handler) {
	lacksData := h.handshake.Standing != peer.Whole
	switch {
	case h.currentEpoch == -1, h.last == -1 && !lacksData:
		l.gone[h.id] = l.promiseOf(h.id) == absent
	case !lacksData && l.isBehind(h):
		l.look(fmt.Sprintf("server %d has a later history", h.id))
	default:
		l.promised[h.id], h.counted = l.standingOf(h), true
	}
}

func (l *leader) promiseOf(id quorum.ServerID) peer.Standing {
	if standing, ok := l.promised[id]; ok {
		return standing
	}
	return absent
}

func (l *leader) registrationOf(id quorum.ServerID) peer.Standing {
	if id == l.options.ID {
		return peer.Whole
	}
	if h := l.learner(id); h != nil {
		return l.standingOf(h)
	}
	return absent
}

// isBehind reports whether a learner may have committed txns that we lack.
func (l *leader) isBehind(h *handler) bool {
	if l.canLead(h.id) {
		return h.currentEpoch > l.currentEpoch || h.currentEpoch == l.currentEpoch && h.last > l.history.Last()
	}
	// This learner cannot lead, so giving up for its sake could leave the ensemble without any
	// leader. It may have more txns than we do, but none of those is committed. A commit took a
	// quorum of the active membership, which we are asking too, unless a newer membership had been
	// activated, and a learner that has activated one is turned away.
	//
	// The exception is a later epoch that began under the proposed membership alone. Then only a
	// history that equals ours is sure to hold nothing that we lack.
	return h.currentEpoch > l.currentEpoch && h.last != l.history.Last() &&
		l.proposed != nil && l.proposed.IsVoter(h.id) && l.proposed.Weight(h.id) > 0
}

func (l *leader) progressed(link Link) {
	if h := l.heardFrom(link); h != nil && l.stage == synchronizing && l.isVoter(h.id) {
		l.deadline = l.now + l.options.InitTime
	}
}

func (l *leader) closed(link Link, cause error) { l.lost(link, cause) }

func (l *leader) notified(from quorum.ServerID, b ballot) {
	l.ahead[from] = b.state == peer.Looking && b.zxid.Epoch() > l.epoch
	if l.isForeign(b.handshake) {
		l.gone[from] = true
		return
	}
	if b.state != peer.Looking && b.round < l.voter.round && !isZabKeeper(b.handshake) {
		return // Apache repeats its last vote on a new connection, however old (QuorumCnxManager.SendWorker).
	}
	l.gone[from] = l.hasLeft(b)
}

func (l *leader) leave() { l.dropAll() }

func (l *leader) flush() time.Duration {
	for before := stage(-1); before != l.stage && l.role == role(l); {
		before = l.stage
		if l.stage >= synchronizing && !l.options.Standalone {
			l.reviseIdentity()
		}
		l.advanceLearners()
		l.advanceStage()
	}
	if l.role != role(l) {
		return never
	}
	next := l.checkLearners()
	if l.stage == awaitingEpoch {
		l.explainWait(l.promiseOf)
	}
	switch {
	case l.stage == established:
		return min(next, l.flushBroadcast())
	case l.now >= l.deadline && l.stage == storing:
		l.look("this server's disk has not stored the epoch in time")
		l.withdrawCandidacy()
	case l.now >= l.deadline:
		l.look(cmp.Or(l.status.Waiting, "no quorum joined within initLimit"))
	case !l.allQuorums(l.mayJoin):
		if slices.ContainsFunc(l.voters(), func(id quorum.ServerID) bool { return l.gone[id] }) {
			l.status.Desertions++
		}
		l.look("the voters are down or have moved on")
	case l.now < l.voter.trustDown:
		next = min(next, l.voter.trustDown)
	}
	return min(next, l.deadline)
}

// mayJoin reports whether a voter has joined or may yet do so. Once those are no quorum, the leader
// gives up without waiting for initLimit.
func (l *leader) mayJoin(id quorum.ServerID) bool {
	h := l.learner(id)
	if h != nil && h.phase == epochAcked && l.stage == synchronizing && l.mustWait(h) {
		return false
	}
	if l.synced[id] || h != nil && (l.stage != awaitingEpoch || h.phase < epochAcked || l.promiseOf(id) != absent) {
		return true
	}
	return !l.gone[id] && !l.isDown(id)
}

// advanceLearners takes each learner as far as the leader's own stage allows.
func (l *leader) advanceLearners() {
	for _, h := range l.handlers {
		switch {
		case h.phase == registered && l.stage >= awaitingEpoch:
			l.sendEpoch(h)
		case h.phase == epochAcked && (l.mustWait(h) || !l.stateIsCurrent()):
		case h.phase == epochAcked && l.stage >= synchronizing:
			l.synchronize(h, l.committed(), l.offer(), l.needsSnap(h))
		case h.phase == fromLog:
			l.advanceLog(h, l.committed(), l.offer())
		case h.phase == historyAcked && l.stage == established:
			l.release(h)
		}
	}
}

// offer returns the membership for NEWLEADER. The learner activates it, so once the epoch is established it
// must not be a pending one.
func (l *leader) offer() *quorum.Membership {
	if l.stage < established {
		return l.newest()
	}
	return l.active
}

// committed returns the end of the history that learners are sent as committed. Before the epoch is established
// that is all of it, and they apply none of it until UPTODATE.
func (l *leader) committed() proto.Zxid {
	if l.stage < established {
		return l.history.Last()
	}
	return l.history.lastApplied()
}

func (l *leader) advanceStage() {
	switch l.stage {
	case choosingEpoch:
		if l.mayBeginEpoch(l.registrationOf) {
			l.chooseEpoch()
		}
	case awaitingEpoch:
		if l.mayBeginEpoch(l.promiseOf) {
			l.adoptOwnHistory()
		}
	case synchronizing:
		if !l.allQuorums(func(id quorum.ServerID) bool { return l.synced[id] }) {
			return
		}
		// The tail of our log is committed only now. The clients that we hold see whatever is applied.
		l.apply(l.history.Last())
		if l.stateIsCurrent() {
			l.establish()
		}
	}
}

func (l *leader) chooseEpoch() {
	l.epoch = l.acceptedEpoch + 1
	acceptsLoss := l.acceptsLoss
	for _, h := range l.handlers {
		if _, member := l.server(h.id); member {
			l.epoch = max(l.epoch, h.acceptedEpoch+1)
			acceptsLoss = acceptsLoss || h.handshake.AcceptsLoss
		}
	}
	if acceptsLoss {
		l.epoch += epochsAfterLoss
		l.movesSince = l.epoch
	}
	l.setAcceptedEpoch(l.epoch)
	l.storeThen(awaitingEpoch)
}

// adoptOwnHistory makes our whole log the history with which the epoch begins. That includes a
// tail which we never saw committed, since an earlier leader may have acknowledged it to a client.
func (l *leader) adoptOwnHistory() {
	l.adoptedAt = l.now
	if l.options.ReconfigEnabled && l.newest().Version() == 0 {
		l.setProposed(l.active.WithVersion(proto.NewZxid(l.epoch, 0)))
	}
	l.chooseIdentity()
	l.setCurrentEpoch(l.epoch)
	l.storeThen(synchronizing)
}

// establish begins to serve, now that a quorum has our history. It also finishes a reconfig that a
// crash has interrupted.
func (l *leader) establish() {
	if l.history.lastApplied() != l.history.Last() {
		brokenInvariant(6, "a leader serves at %v, and its log ends at %v", l.history.lastApplied(), l.history.Last())
	}
	for _, h := range l.handlers {
		l.recordDigest(h)
	}
	was := l.active
	l.activate(l.newest())
	// Each ACK of NEWLEADER has shown that its sender still followed after that was sent.
	l.lease, l.leased = l.adoptedAt, l.options.Heartbeat > 0
	l.diskWatch.since = never
	l.stage, l.next, l.commitBy = established, proto.NewZxid(l.epoch, 1), never
	l.divergence = divergence{} // From here on the others are held to this tree.
	l.reviseIdentity()
	if !keepsPlace(l.options.ID, was, l.active) {
		l.advanceLearners() // So that they activate it too.
		l.look("the new membership has no place for this leader")
		return
	}
	l.serve(Leading)
}
