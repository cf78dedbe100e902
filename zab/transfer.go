package zab

import (
	"errors"
	"fmt"
	"time"

	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// This file is a leader that leaves on purpose. It stops proposing, waits until all is committed and a
// successor has it, and names that one to its learners. They go straight to discovery, which checks the
// choice as it checks an election's.

const (
	// lastCommitsLimit is how long a leader that proposes no more waits for a successor to have all its txns.
	lastCommitsLimit = time.Second

	// stalledDiskLimit is how long a leader's disk may make no progress while the others commit without it.
	// Until it hands over, the ensemble has one copy less to lose, and cannot lose a follower.
	stalledDiskLimit = 3 * time.Second

	// anybody stands where no particular server is meant.
	anybody = quorum.ServerID(-1 << 63)
)

// ErrNotLeader is the refusal of a server that does not lead an ensemble.
var ErrNotLeader = errors.New("this server does not lead an ensemble")

// ErrNotFollowing ends the refusal of a successor that is down, or has yet to synchronize.
var ErrNotFollowing = errors.New("does not follow at the moment")

// A transfer is a leader's plan to hand over.
type transfer struct {
	to    quorum.ServerID
	cause Cause

	// A successor that was asked for by name must first reach goal, while writes go on. Otherwise one that
	// is far behind would stop them for long.
	goal   proto.Zxid
	closed bool // Nothing more is proposed, so there is no way back.
	by     time.Duration
}

// Transfer has the leader hand over to a follower. Status.HandingOver is true until it has done so, or has
// given up on a follower that does not catch up.
func (n *Node) Transfer(to quorum.ServerID) error { return n.beginTransfer(to, Transferred) }

// StepDown has a leader that is about to stop hand over to any follower.
func (n *Node) StepDown() error { return n.beginTransfer(anybody, LeaderStopped) }

func (n *Node) beginTransfer(to quorum.ServerID, cause Cause) error {
	l, leads := n.role.(*leader)
	switch {
	case !leads || l.stage != established || n.options.Standalone:
		return ErrNotLeader
	case to == n.options.ID:
		return nil
	case l.transfer != nil && (to != anybody || l.transfer.closed):
		return errors.New("this leader is handing over already")
	case n.options.Heartbeat == 0:
		return errors.New("this leader has heartbeats turned off, and so cannot name a successor")
	}
	if to != anybody {
		if err := l.checkSuccessor(to); err != nil {
			return err
		}
	}
	takesPart := func(id quorum.ServerID) bool {
		if id == l.options.ID {
			return cause == Transferred
		}
		h := l.learner(id)
		return h != nil && !h.observer && l.getsBeats(h) && l.isAudible(h)
	}
	if !l.allQuorums(takesPart) {
		return errors.New("the followers that are up and can be told of a successor are no quorum")
	}
	l.transfer = &transfer{to: to, cause: cause, goal: l.history.Last(), by: l.now + l.options.SyncTime}
	if to == anybody {
		l.transfer.close(l.now)
	}
	return nil
}

func (t *transfer) close(now time.Duration) { t.closed, t.by = true, now+lastCommitsLimit }

func (l *leader) checkSuccessor(id quorum.ServerID) error {
	switch h := l.learner(id); {
	case !l.canLead(id):
		return fmt.Errorf("server %d is not a voter that can lead", id)
	case h == nil || h.observer || h.phase != upToDate || !l.isAudible(h):
		return fmt.Errorf("server %d %w", id, ErrNotFollowing)
	case !l.getsBeats(h):
		return fmt.Errorf("server %d is Apache or an older ZabKeeper, or has heartbeats turned off, and cannot be named as a successor", id)
	}
	return nil
}

// successorWith returns a follower that the transfer allows and that has stored zxid, or else anybody.
func (l *leader) successorWith(zxid proto.Zxid) quorum.ServerID {
	for _, h := range l.handlers {
		wanted := l.transfer.to == anybody || l.transfer.to == h.id
		if wanted && max(h.acked, h.sentThrough) >= zxid && l.checkSuccessor(h.id) == nil {
			return h.id
		}
	}
	return anybody
}

// advanceTransfer returns when it is next needed.
func (l *leader) advanceTransfer() time.Duration {
	t := l.transfer
	if t == nil {
		return never
	}
	if !t.closed && l.successorWith(t.goal) != anybody {
		t.close(l.now)
	}
	successor := anybody
	if t.closed && l.uncommitted() == 0 {
		successor = l.successorWith(l.history.Last())
	}
	switch {
	case successor != anybody:
		s := peer.Succession{Leader: int64(successor), Last: l.history.Last(), Cause: string(t.cause)}
		for _, h := range l.handlers {
			if l.getsBeats(h) {
				l.out.send(h.link, s.Packet())
			}
		}
		l.followSuccessor(s)
	case l.now < t.by:
		return t.by
	case t.closed:
		l.lookFor(t.cause, "this leader was to hand over, and no successor has all of its txns")
	default:
		l.log.Warn().Int64("successor", int64(t.to)).Msg("not handing over, since the successor has not caught up")
		l.transfer = nil
	}
	return never
}

// takeSuccession handles a learner's HandOver.
func (l *learner) takeSuccession(p peer.Packet) error {
	s, err := p.Succession()
	if err != nil || l.phase != upToDate || !l.canLead(quorum.ServerID(s.Leader)) {
		return errors.New("unexpected HANDOVER")
	}
	l.applyCommitted()
	l.followSuccessor(s)
	return nil
}

func (n *Node) followSuccessor(s peer.Succession) {
	cause, old := causeNamed(s.Cause), n.status.Leader
	n.beginOutage(cause, fmt.Sprintf("leader %d has handed over to %d", old, s.Leader))
	if cause == SlowDisk && old == n.options.ID {
		n.holding = false // It cannot follow until its disk has caught up.
	}
	// The old leader has just heard from the successor and a quorum. A failed dial may be far older, since nobody
	// dials an election port again while all serve.
	clear(n.voter.down)
	n.settle(vote{quorum.ServerID(s.Leader), s.Last, n.currentEpoch}, true)
}

// A diskWatch notices that the leader's disk has stopped while the others' go on. If all are slow, another
// leader would be no better.
type diskWatch struct {
	durable proto.Zxid
	since   time.Duration
}

func (l *leader) handOverIfDiskHangs() {
	w := &l.diskWatch
	if l.tickets.durable != w.durable || l.tickets.durable >= l.history.lastApplied() {
		w.durable, w.since = l.tickets.durable, never
		return
	}
	w.since = min(w.since, l.now)
	if l.transfer == nil && l.now >= w.since+stalledDiskLimit && l.beginTransfer(anybody, SlowDisk) == nil {
		l.log.Warn().Dur("for_ms", l.now-w.since).Msg("this leader's disk hangs, so it hands over")
	}
}
