package zab

import (
	"errors"
	"fmt"

	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// This file brings a learner's history into line with its leader's.
//
// The order is essential. The history is made durable, then the epoch that vouches for it, and only
// then is NEWLEADER acknowledged. The leader serves that history on the strength of our ACK. If we
// had it only in memory and all lost power, txns that clients have seen would vanish (ZOOKEEPER-3911).

// stream is a learner's place in what its leader sends.
type stream struct {
	epoch        int64
	theirs       peer.Handshake // The leader's.
	reportedLast proto.Zxid     // The last zxid in our ACKEPOCH.
	begun        bool           // DIFF, TRUNC or SNAP has come.

	received, committed proto.Zxid
	unacked             []proto.Zxid

	// Packets wait here while the disk truncates, or loads the state again.
	awaitsDisk   bool
	backlog      []peer.Packet
	backlogBytes int

	// A SNAP is staged here with the txns that follow it, and replaces nothing until NEWLEADER. If the
	// leader died before that, we would otherwise vote with a history that our disk lacks (ZOOKEEPER-3642).
	staged     State
	stagedZxid proto.Zxid
	stagedTxns []Txn

	offered         *quorum.Membership // The membership in NEWLEADER.
	offeredIdentity peer.Identity

	digest []byte // The one in UPTODATE, until it has been checked.

	pinged         bool
	proposedAtJoin proto.Zxid // The zxid of the first PING, which is at least what was proposed when we joined.
}

func (l *learner) receive(p peer.Packet) error {
	switch {
	case l.phase < epochAcked:
		return fmt.Errorf("packet of type %d before ACKEPOCH", p.Type)
	case l.awaitsDisk:
		l.backlog = append(l.backlog, p)
		l.backlogBytes += len(p.Data) + txnOverhead
		if l.backlogBytes > l.options.BacklogBytes {
			return errors.New("it has sent too much while the disk truncated the log or loaded the tree")
		}
		return nil
	case p.Type == peer.NewIdentity && isZabKeeper(l.theirs):
		return l.newIdentity(p)
	case !l.begun:
		return l.begin(p)
	case p.Type == peer.NewLeader:
		return l.newLeader(p)
	case p.Type == peer.UpToDate:
		return l.upToDate(p)
	case p.Type == peer.CatchUp && l.hasLogCatchUp(l.theirs):
		return l.catchUp(p.Zxid)
	case p.Type == peer.Diff && l.phase == historyAcked && l.hasLogCatchUp(l.theirs):
		l.phase = epochAcked // More history follows, and another NEWLEADER.
		return nil
	}
	return l.broadcast(p)
}

func (l *learner) beginAt(zxid proto.Zxid) { l.begun, l.received, l.committed = true, zxid, zxid }

// begin handles a DIFF or a TRUNC.
func (l *learner) begin(p peer.Packet) error {
	last := l.reported()
	switch {
	case p.Type != peer.Diff && p.Type != peer.Trunc || last == -1 || l.reportedLast == -1:
		return fmt.Errorf("it begins with a packet of type %d", p.Type)
	case p.Type == peer.Diff:
		l.log.Info().Str("by", "DIFF").Stringer("from", last).Msg("synchronizing")
		l.beginAt(last)
		l.takeIdentity()
		l.awaitState()
		return nil
	case p.Zxid < 0 || p.Zxid > last:
		return fmt.Errorf("TRUNC to %v, and the log ends at %v", p.Zxid, last)
	}
	l.log.Info().Str("by", "TRUNC").Stringer("from", last).Stringer("to", p.Zxid).Msg("synchronizing")
	keep := p.Zxid
	if keep.Counter() == 0 && keep >= l.history.base { // No txn has that zxid.
		keep = l.history.before(l.history.indexAfter(keep))
	}
	if !l.mayTruncate(keep) {
		l.log.Error().Stringer("from", last).Stringer("to", keep).Msg("refusing to truncate txns that may have been acknowledged")
		return l.diverge()
	}
	l.beginAt(keep)
	l.takeIdentity()
	// This leader's own proposals stay in the log, and it will send them again. An Apache leader goes
	// on counting the ACKs that we gave before we reconnected. If we dropped such a txn, it could commit
	// while fewer than a quorum have it.
	if last.Epoch() != l.epoch && keep < last {
		l.awaitsDisk, l.storing = true, true
		l.truncate(keep, l)
	} else {
		l.awaitState()
	}
	return nil
}

// awaitState has the leader's packets wait until the state is back, if it was dropped for a SNAP that broke off.
func (l *learner) awaitState() {
	if l.presence == unloaded {
		l.awaitsDisk, l.storing = true, true
		l.reload(l)
	}
}

func (l *learner) truncated(done bool) {
	backlog := l.backlog
	l.awaitsDisk, l.storing, l.backlog, l.heard = false, false, nil, l.now
	if !done {
		l.log.Info().Msg("the files cannot rebuild that state; asking for a snapshot")
		l.out.add(&Close{l.link})
		l.link, l.phase, l.wantsSnap = 0, registered, true
		l.startDialing()
		return
	}
	for _, p := range backlog {
		if l.role == role(l) {
			l.packet(l.link, p)
		}
	}
}

func (l *learner) snap(zxid proto.Zxid, state State) {
	if l.phase != epochAcked || l.begun || zxid < 0 || zxid.Epoch() > l.epoch {
		l.fail(errors.New("unexpected SNAP"))
		return
	}
	l.log.Info().Str("by", "SNAP").Stringer("from", l.history.Last()).Stringer("to", zxid).Msg("synchronizing")
	l.beginAt(zxid)
	l.staged, l.stagedZxid, l.heard = state, zxid, l.now
}

func (l *learner) newLeader(p peer.Packet) error {
	if l.phase != epochAcked || p.Zxid != proto.NewZxid(l.epoch, 0) {
		return fmt.Errorf("unexpected NEWLEADER %v", p.Zxid)
	}
	if l.options.ReconfigEnabled && len(p.Data) > 1 {
		var err error
		if l.offered, err = quorum.Parse(string(p.Data)); err != nil {
			return fmt.Errorf("the membership in NEWLEADER: %w", err)
		}
		// The history may hold a reconfig, and must not be on disk without its membership.
		if l.offered.Version() > l.newest().Version() {
			l.setProposed(l.offered)
		}
	}
	if l.staged != nil {
		if err := l.install(); err != nil {
			return fmt.Errorf("its snapshot: %w", err)
		}
	}
	// A membership that an earlier leader proposed is dropped now, unless this leader offers it.
	// One that this leader has proposed stays pending.
	if l.offered != nil && !l.isPending(l.newest()) {
		l.setProposed(l.offered)
	}
	l.adoptMovesSince()
	l.setCurrentEpoch(l.epoch)
	if isZabKeeper(l.theirs) {
		l.heal()
	}
	if l.hasDiverged() {
		l.followWithoutServing()
	}
	l.phase = historySent
	l.sendWhenDurable(peer.Packet{Type: peer.Ack, Zxid: p.Zxid}, historyAcked)
	return nil
}

// isPending reports whether this leader has proposed m, and not committed it.
func (l *learner) isPending(m *quorum.Membership) bool {
	v := m.Version()
	return v.Epoch() == l.epoch && v.Counter() != 0 && v > l.committed
}

// install replaces our history by the staged SNAP. Apache's is fuzzy: it may hold parts of the txns
// that follow it. So those are applied first, and all is stored as one exact snapshot.
func (l *learner) install() error {
	state, txns := l.staged, l.stagedTxns
	l.staged, l.stagedTxns = nil, nil
	for ; len(txns) > 0 && txns[0].Zxid <= l.committed; txns = txns[1:] {
		if err := state.Apply(txns[0]); err != nil {
			return err
		}
	}
	if err := state.Complete(l.committed); err != nil {
		return err
	}
	if err := l.giveUpHistory(state); err != nil {
		return err
	}
	l.takeIdentity()
	l.yields, l.diverged, l.patience = false, false, 0
	l.replaceState(state, NewHistory(l.committed, l.history.keepBytes))
	l.store(&InstallSnapshot{})
	for _, t := range txns {
		l.logTxn(t)
	}
	return nil
}

func (l *learner) upToDate(p peer.Packet) error {
	if l.phase != historyAcked {
		return errors.New("unexpected UPTODATE")
	}
	l.phase, l.leased = upToDate, l.hasContinuity(l.theirs)
	l.out.send(l.link, peer.Packet{Type: peer.Ack, Zxid: proto.NewZxid(l.epoch, 0)})
	// Apache also offers a membership that is still pending. Only its commit may activate that one.
	if was := l.active; l.offered != nil && !l.isPending(l.offered) {
		l.activate(l.offered)
		if l.observer != l.isObserver() || was.IsVoter(l.leader) && !l.active.IsVoter(l.leader) {
			return errors.New("its membership changes our roles")
		}
	}
	l.apply(l.committed)
	if isZabKeeper(l.theirs) && l.history.lastApplied() == l.committed && len(p.Data) > 0 {
		l.digest = p.Data
	}
	return nil
}

// applyCommitted applies nothing before UPTODATE, since until then the leader may have no quorum.
// It also waits until the digest in UPTODATE has been compared with the state.
func (l *learner) applyCommitted() {
	if l.phase != upToDate || l.digest != nil {
		return
	}
	for _, t := range l.history.pendingThrough(l.committed) {
		l.observers.announce(t, nil)
	}
	l.apply(l.committed)
}

// serveIfReady ends synchronization. A restart replays the whole log, so the state can hold txns
// that are not committed yet. It is not served until the commits have caught up with it.
func (l *learner) serveIfReady() {
	if l.status.Role != Syncing || l.phase != upToDate || l.committed < l.history.lastApplied() || l.status.Damaged {
		return
	}
	// Applying the last txns may yet show that the tree is not the leader's.
	if !l.stateIsCurrent() {
		return
	}
	l.diverged = l.hasDiverged()
	if l.diverged {
		return
	}
	if l.observer {
		l.serve(Observing)
		return
	}
	l.serve(Following)
	if l.options.ObserverMasterPort != 0 {
		l.observers.epoch = l.epoch
		l.out.add(&ServeObservers{true})
	}
}
