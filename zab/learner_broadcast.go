package zab

import (
	"errors"
	"fmt"
	"slices"

	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// broadcast handles the live stream. An Apache leader mixes it into the
// synchronization, so any of these packets may come before UPTODATE.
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
		l.noteProposed(p.Zxid)
		l.ping(p.Zxid)
	case peer.Sync:
		return l.passAnswer(&l.syncs, p)
	case peer.Revalidate:
		if len(p.Data) < 9 {
			return errors.New("malformed REVALIDATE")
		}
		return l.passAnswer(&l.checks, p)
	}
	return nil
}

// inSnap reports whether the SNAP held a txn already: Apache starts the live
// stream a moment before it starts the snapshot.
func (l *learner) inSnap(zxid proto.Zxid) bool { return l.aside != nil && zxid <= l.asideZxid }

func (l *learner) proposal(t Txn) error {
	if l.inSnap(t.Zxid) {
		return nil
	}
	if !t.Zxid.Follows(l.received) || t.Zxid.Epoch() > l.epoch {
		return fmt.Errorf("it proposes %v after %v", t.Zxid, l.received)
	}
	text, err := l.machine.Inspect(t)
	if err != nil {
		return err
	}
	if text != nil && l.options.ReconfigEnabled {
		m, err := quorum.Parse(string(text))
		if err != nil {
			return fmt.Errorf("the membership in %v: %w", t.Zxid, err)
		}
		if m.Version() > l.active.Version() {
			l.setProposed(m)
		}
	}
	switch {
	case l.aside != nil:
		l.asideTxns = append(l.asideTxns, t)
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

// acknowledge sends one ACK for each proposal that is on disk, in order, even if
// it is committed already: Apache needs all three.
func (l *learner) acknowledge() {
	for l.phase >= historyAcked && !l.status.Damaged && len(l.unacked) > 0 && l.unacked[0] <= l.writes.durable {
		l.network.Send(l.link, peer.Packet{Type: peer.Ack, Zxid: l.unacked[0]})
		l.unacked = l.unacked[1:]
	}
}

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
		for _, t := range l.history.pendingThrough(p.Zxid) {
			l.observers.announce(t, &nextLeader)
		}
		l.apply(p.Zxid)
	}
	switch {
	case nextLeader == l.leader && l.observer == l.isObserver():
	case l.active.IsVoter(nextLeader) && l.phase == upToDate:
		l.handOver(nextLeader)
	default:
		return errors.New("its reconfig changes our roles")
	}
	return nil
}

// ping answers with the sessions heard from, in as many packets as they need.
func (l *learner) ping(zxid proto.Zxid) {
	if l.phase != upToDate {
		return // Apache takes the first packet for the ACK of NEWLEADER.
	}
	var touched []peer.Session
	if zxid >= 0 { // A round for syncs may come very often, and wants only the echo.
		touched = l.machine.Touched()
	}
	if len(touched) == 0 {
		l.network.Send(l.link, peer.Packet{Type: peer.Ping, Zxid: zxid, Data: []byte{}})
	}
	for part := range slices.Chunk(touched, l.options.MaxPacketBytes/peer.SessionSize) {
		l.network.Send(l.link, peer.Packet{Type: peer.Ping, Zxid: zxid, Data: peer.AppendSessions(nil, part...)})
	}
}

// write relays an observer's. The leader takes us and our observers for one owner
// of a session, so it would let a write that is older than a move between us
// overwrite a later one. Only a leader can refuse a write; we can only hang up.
func (l *learner) write(from Link, f peer.Forwarded) {
	if l.machine.Moved(from, f.Session) {
		l.observers.lost(from, fmt.Errorf("it forwards a write of session %v, which has moved", f.Session))
		return
	}
	l.network.Send(l.link, f.Packet())
}

func (l *learner) sync(from Link, f peer.Forwarded) {
	l.syncs = append(l.syncs, from)
	l.network.Send(l.link, f.Packet())
}

func (l *learner) revalidate(from Link, s peer.Session) {
	l.machine.Moving(from, s.ID)
	l.checks = append(l.checks, from)
	l.network.Send(l.link, peer.Packet{Type: peer.Revalidate, Zxid: -1, Data: peer.AppendSessions(nil, s)})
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
