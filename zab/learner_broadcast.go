package zab

import (
	"errors"
	"fmt"

	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// broadcast handles the live stream. An Apache leader puts a learner on it as soon as it has chosen
// DIFF, TRUNC or SNAP (LearnerHandler.syncFollower), so any of these packets may come before UPTODATE.
func (l *learner) broadcast(p peer.Packet) error {
	switch p.Type {
	case peer.Proposal:
		return l.proposal(Txn{p.Zxid, p.Data})
	case peer.Commit:
		return l.commit(p.Zxid)
	case peer.Inform:
		return l.inform(Txn{p.Zxid, p.Data})
	case peer.CommitAndActivate, peer.InformAndActivate:
		return l.commitReconfig(p)
	case peer.Ping:
		l.recordProposed(p.Zxid)
		l.ping(p)
	case peer.Heartbeat:
		return l.takeBeat(p)
	case peer.HandOver:
		return l.takeSuccession(p)
	case peer.Sync:
		return l.passAnswer(&l.syncs, p)
	case peer.Revalidate:
		if len(p.Data) < 9 {
			return errors.New("malformed REVALIDATE")
		}
		return l.passAnswer(&l.revalidations, p)
	}
	return nil
}

// inSnap reports whether the staged SNAP holds a txn already. Apache starts the live stream a moment
// before it starts the snapshot.
func (l *learner) inSnap(zxid proto.Zxid) bool { return l.staged != nil && zxid <= l.stagedZxid }

// proposal logs a txn, unless the log has it from before we reconnected.
func (l *learner) proposal(t Txn) error {
	if l.inSnap(t.Zxid) {
		return nil
	}
	if !t.Zxid.Follows(l.received) || t.Zxid.Epoch() > l.epoch {
		return fmt.Errorf("it proposes %v after %v", t.Zxid, l.received)
	}
	info, err := l.options.Inspect(t)
	if err != nil {
		return err
	}
	if info.Membership != nil && l.options.ReconfigEnabled {
		m, err := quorum.Parse(string(info.Membership))
		if err != nil {
			return fmt.Errorf("the membership in %v: %w", t.Zxid, err)
		}
		if m.Version() > l.active.Version() {
			l.setProposed(m)
		}
	}
	switch {
	case l.staged != nil:
		l.stagedTxns = append(l.stagedTxns, t)
	case t.Zxid.Follows(l.history.Last()):
		l.logTxn(t)
	case t.Zxid > l.history.Last() || t.Zxid.Epoch() != l.epoch:
		return fmt.Errorf("it proposes %v, and the log ends at %v", t.Zxid, l.history.Last())
	default:
		if own := l.history.sum(t.Zxid); own != 0 && own != t.sum() {
			l.log.Error().Stringer("zxid", t.Zxid).Msg("the leader proposes another txn than this member has under that zxid")
			return l.diverge()
		}
	}
	l.received = t.Zxid
	if !l.observer {
		l.unacked = append(l.unacked, t.Zxid)
	}
	return nil
}

func (l *learner) commit(zxid proto.Zxid) error {
	if l.inSnap(zxid) {
		return nil
	}
	if !zxid.Follows(l.committed) || zxid > l.received {
		return fmt.Errorf("it commits %v after %v, having proposed %v", zxid, l.committed, l.received)
	}
	l.committed = zxid
	if l.phase < historySent && len(l.unacked) > 0 {
		l.unacked = l.unacked[1:] // The ACK of NEWLEADER covers it.
	}
	return nil
}

func (l *learner) inform(t Txn) error {
	if err := l.proposal(t); err != nil {
		return err
	}
	return l.commit(t.Zxid)
}

// acknowledge sends an ACK for each proposal that is on disk. An Apache leader needs one for every
// proposal and in order (Leader.processAck), and drops a follower that leaves out even one that is
// committed already (LearnerHandler.SyncLimitCheck).
func (l *learner) acknowledge() {
	for l.phase >= historyAcked && !l.status.Damaged && len(l.unacked) > 0 && l.unacked[0] <= l.tickets.durable {
		l.out.send(l.link, peer.Packet{Type: peer.Ack, Zxid: l.unacked[0]})
		l.unacked = l.unacked[1:]
	}
}

// commitReconfig commits a reconfig and activates its membership. The packet names the next leader.
func (l *learner) commitReconfig(p peer.Packet) error {
	r := jute.NewReader(p.Data)
	nextLeader := quorum.ServerID(r.Long())
	l.applyCommitted()
	err := r.Err()
	if err == nil && p.Type == peer.InformAndActivate {
		err = l.proposal(Txn{p.Zxid, r.Rest()})
	}
	if err == nil {
		err = l.commit(p.Zxid)
	}
	if err != nil || l.proposed == nil || l.proposed.Version() != p.Zxid {
		return err
	}
	l.activate(l.proposed)
	if l.phase == upToDate {
		l.digest = nil // The state is about to pass the zxid of that digest.
		for _, t := range l.history.pendingThrough(p.Zxid) {
			l.observers.announce(t, &nextLeader)
		}
		l.apply(p.Zxid)
	}
	switch {
	case nextLeader == l.leader && l.observer == l.isObserver():
	case l.active.IsVoter(nextLeader) && l.phase == upToDate:
		l.rejoinAfterReconfig(nextLeader)
	default:
		return errors.New("its reconfig changes our roles")
	}
	return nil
}

// ping has a PING answered. The answer lists the sessions that have been heard from, so that is left
// to the caller. A round for syncs may come very often, and wants only the echo of its zxid.
func (l *learner) ping(p peer.Packet) {
	switch {
	case l.phase != upToDate: // Apache would take the answer for the ACK of NEWLEADER.
	case p.Zxid < 0:
		l.out.send(l.link, peer.Packet{Type: peer.Ping, Zxid: p.Zxid, Data: []byte{}})
	default:
		l.out.add(&FromLeader{p})
	}
}

// ask notes who is to get the answer. The leader answers each kind in order, and names no request.
func (l *learner) ask(from Link, p peer.Packet) {
	if p.Type == peer.Revalidate {
		l.revalidations = append(l.revalidations, from)
	} else {
		l.syncs = append(l.syncs, from)
	}
	l.out.send(l.link, p)
}

// passAnswer gives an answer to whoever has waited longest, after the commits
// that came before it.
func (l *learner) passAnswer(waiting *[]Link, p peer.Packet) error {
	if len(*waiting) == 0 {
		return fmt.Errorf("a packet of type %d answers no question", p.Type)
	}
	to := (*waiting)[0]
	*waiting = (*waiting)[1:]
	l.applyCommitted()
	l.observers.answer(to, p)
	return nil
}
