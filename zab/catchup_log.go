package zab

import (
	"errors"
	"fmt"
	"time"

	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// This file sends a learner txns that have left the master's memory. It is the feature LogCatchUp.
//
// The master reads them from its log files in batches, and sends each as INFORMs and a CATCHUP. All of them
// are committed, so the learner applies a batch at once, and echoes the CATCHUP when it has stored it. Only a
// few batches are ever on their way, so nothing piles up on either side, however much is written meanwhile.
// Once the History in memory has all the rest, synchronization ends as it does after any DIFF.
//
// A learner comes here in one of two ways. Either it has missed less than a SNAP would weigh. Or it has taken
// so long over a SNAP or a TRUNC that the master has given up holding the live stream for it. Then its ACK of
// NEWLEADER is answered with a DIFF in place of UPTODATE, and it is synchronized once more from where it is.

// batchesAhead is how many batches a learner may have been sent and not have stored.
const batchesAhead = 4

var errTooSlow = errors.New("it stores txns more slowly than they are written, and so would never catch up")

// A LogPosition is where the disk has stopped reading the log. It means nothing to the Node.
type LogPosition struct {
	Log    proto.Zxid
	Offset int64
}

// logCatchUp is the state of a learner that is sent txns from the log.
type logCatchUp struct {
	sent, stored proto.Zxid
	position     LogPosition
	reading      bool

	// The DIFF or TRUNC waits until the files have yielded a txn, since a SNAP cannot follow it.
	begun, failed bool
	// compares is set while the learner's last txn has yet to be compared with ours.
	compares bool

	unechoed int
	echoed   bool

	// By gainBy the learner has to be fewer than lag txns behind.
	lag    int64
	gainBy time.Duration
}

func (n *Node) hasLogCatchUp(theirs peer.Handshake) bool {
	return n.options.CatchUpBytes > 0 && theirs.Features.Has(peer.LogCatchUp)
}

// knownCommitted returns how far the history is sure to be committed. A leader that is not established
// yet cannot say that of all that it has applied, since a restart replays the whole log.
func (n *Node) knownCommitted() proto.Zxid {
	if n.status.Role >= Leading {
		return n.history.lastApplied()
	}
	return n.lastServed
}

// planFromLog is History.plan for a learner whose last txn has left memory. It returns SNAP unless the log
// will do, and is less work.
//
// The learner must have the ensemble's identity. Any other must see a SNAP, since that is how it tells a
// foreign history (see giveUpHistory).
func (m *master) planFromLog(h *handler) (how peer.Type, from proto.Zxid) {
	history := m.history
	if !m.hasLogCatchUp(h.handshake) || !m.bothConfirmed(h.handshake) || h.log.failed ||
		h.last < history.origin || h.last >= history.base || m.knownCommitted() < history.base {
		return peer.Snap, 0
	}
	switch from = history.lastUpTo(h.last); {
	case history.appliedAfter(from).Bytes > m.state.Size().Bytes:
	case from == h.last:
		return peer.Diff, from
	case h.last.Counter() != 0 && m.hasContinuity(h.handshake):
		return peer.Trunc, from
	}
	return peer.Snap, 0
}

// beginLog starts on the txns after from.
func (m *master) beginLog(h *handler, how peer.Type, from proto.Zxid) {
	h.phase, h.sentBy, h.heard = fromLog, how, m.now
	theirs := &h.handshake
	h.log = logCatchUp{sent: from, stored: from, compares: from > m.history.origin && from == theirs.Last && theirs.LastSum != 0}
	m.flushAgain = true
}

// mayRepeat reports whether the live stream need not be held for a learner, since repeatFromLog can make up for it.
// One that has come through the log already has only little left to store.
func (m *master) mayRepeat(h *handler) bool { return m.hasLogCatchUp(h.handshake) && !h.log.begun }

// repeatFromLog synchronizes a learner again that has stored its history, and for which the live stream was not held.
func (m *master) repeatFromLog(h *handler) {
	m.log.Info().Int64("learner", int64(h.id)).Stringer("from", h.sentThrough).Stringer("to", m.history.lastApplied()).
		Msg("sending a learner what was written while it synchronized")
	m.beginLog(h, h.sentBy, h.sentThrough)
	h.overtaken, h.log.begun, h.log.compares = false, true, false
	m.out.send(h.link, m.identityPacket())
	m.out.send(h.link, peer.Packet{Type: peer.Diff, Zxid: m.history.lastApplied()})
}

// advanceLog has the next batch read, or else ends the history as synchronize does.
func (m *master) advanceLog(h *handler, committed proto.Zxid, membership *quorum.Membership) {
	c := &h.log
	// Our own log can be behind what the others have committed.
	through := min(m.knownCommitted(), m.tickets.durable)
	switch {
	case c.reading:
	case c.sent >= m.history.base:
		// Before its first echo the learner may still be loading its tree, for longer than the live stream can be held.
		if (c.echoed || c.unechoed == 0) && m.stateIsCurrent() {
			m.endHistory(h, c.sent, committed, membership)
		}
	case c.sent < through && c.unechoed < batchesAhead:
		read := &ReadLog{Link: h.link, After: c.sent, Through: through, From: c.position, Bytes: m.options.CatchUpBytes}
		if c.compares {
			read.After--
		}
		c.reading = true
		m.out.add(read)
	}
}

// LogRead answers a ReadLog. The txns may be none, if the disk is still searching for the first.
func (n *Node) LogRead(link Link, txns []Txn, next LogPosition, err error) {
	m := n.asMaster()
	if m == nil || m.handler(link) == nil {
		return
	}
	h := m.handler(link)
	h.log.reading, h.log.position = false, next
	if err == nil {
		txns, err = m.checkBatch(h, txns)
	}
	switch {
	case err == nil:
		m.sendBatch(h, txns)
	case h.log.begun:
		m.drop(h, fmt.Errorf("the log does not yield its txns: %w", err))
	default:
		m.log.Warn().Int64("learner", int64(h.id)).Err(err).Msg("the log does not yield a learner's txns, so it gets a snapshot")
		h.phase, h.log.failed = epochAcked, true
	}
}

// checkBatch returns the txns that the learner lacks, if they are just those that come next in the history.
func (m *master) checkBatch(h *handler, txns []Txn) ([]Txn, error) {
	if h.log.compares && len(txns) > 0 {
		if txns[0].Zxid != h.log.sent || txns[0].sum() != h.handshake.LastSum {
			return nil, fmt.Errorf("it lacks the learner's txn %v", h.log.sent)
		}
		h.log.compares, txns = false, txns[1:]
	}
	last := h.log.sent
	for _, t := range txns {
		if !m.history.isNext(last, t.Zxid) {
			return nil, fmt.Errorf("it has %v after %v", t.Zxid, last)
		}
		last = t.Zxid
	}
	return txns, nil
}

func (m *master) sendBatch(h *handler, txns []Txn) {
	c := &h.log
	if c.unechoed == 0 {
		h.heard = m.now // It is we who have kept the learner waiting.
	}
	if len(txns) == 0 {
		m.out.send(h.link, m.identityPacket()) // It tells the learner nothing new, but breaks the silence.
		return
	}
	if !c.begun {
		c.begun = true
		m.beginHistory(h, h.sentBy, c.sent, m.knownCommitted())
	}
	for _, t := range txns {
		m.out.send(h.link, peer.Packet{Type: peer.Inform, Zxid: t.Zxid, Data: t.Bytes})
	}
	c.sent = txns[len(txns)-1].Zxid
	c.unechoed++
	m.out.send(h.link, peer.Packet{Type: peer.CatchUp, Zxid: c.sent})
}

// takeStored handles the echo of a CATCHUP. A learner that has not gained on the writes within initLimit is
// dropped. It keeps what it has stored, and so loses little if that was only a burst.
func (m *master) takeStored(h *handler, stored proto.Zxid) error {
	c := &h.log
	if c.unechoed == 0 {
		return errors.New("it echoes a CATCHUP that it was not sent")
	}
	c.unechoed, c.stored = c.unechoed-1, stored
	if h.phase != fromLog || m.now < c.gainBy {
		return nil
	}
	lag := m.history.appliedAfter(stored).Count
	if c.echoed && lag >= c.lag {
		return errTooSlow
	}
	c.echoed, c.lag, c.gainBy = true, lag, m.now+m.options.InitTime
	return nil
}

// catchUp is the learner's side of a CATCHUP.
func (l *learner) catchUp(zxid proto.Zxid) error {
	if l.phase != epochAcked || l.staged != nil || zxid != l.committed {
		return fmt.Errorf("unexpected CATCHUP %v", zxid)
	}
	l.apply(zxid)
	link := l.link
	l.whenDurable(func() { l.out.send(link, peer.Packet{Type: peer.CatchUp, Zxid: zxid}) })
	return nil
}
