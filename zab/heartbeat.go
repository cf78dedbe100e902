package zab

import (
	"fmt"
	"time"

	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// This file is the heartbeats between a master and a learner that both have the feature Continuity.
// They serve two ends.
//
// One is to notice silence long before syncLimit. A false alarm deposes nobody: a follower that gives up
// alone finds that the others still follow, and joins again. It takes a quorum to elect another leader.
//
// The other is the lease, which is the latest time at which a member is sure of two things: its master
// still heard it, and no later leader had been established. Nobody can have begun to count a session's
// timeout afresh, without this member's knowledge, before that time. Package session builds on that.

const (
	// A peer is given up after this many heartbeats of silence, plus this many of the round trips that
	// have been measured to it. At 50 ms, that leaves time for TCP to send a lost segment again.
	silentBeats, silentRoundTrips = 7, 4

	// noLease is so long ago that it has run out for any session.
	noLease = -365 * 24 * time.Hour
)

// A pulse is what a master knows of a learner's heartbeats.
type pulse struct {
	heardAwake time.Duration // When its last packet came, by Node.awake.
	roundTrip  time.Duration // A moving average.
	echo       peer.Echo     // The last one.
	echoedAt   time.Duration // When that came.
	echoes     int
	owed       bool // It is to get a Beat without waiting for the next round.
}

func (n *Node) hasContinuity(theirs peer.Handshake) bool {
	return n.options.Heartbeat > 0 && theirs.Features.Has(peer.Continuity)
}

// getsBeats reports whether a learner is sent heartbeats.
func (m *master) getsBeats(h *handler) bool {
	return h.phase == upToDate && m.hasContinuity(h.handshake)
}

// silenceLimit returns how long a link with the given round trip may be silent.
func (n *Node) silenceLimit(roundTrip time.Duration) time.Duration {
	return min(silentBeats*n.options.Heartbeat+silentRoundTrips*roundTrip, n.options.SyncTime)
}

// sendBeats returns when it is next needed. With quick, the learners are to give up on a short silence.
func (m *master) sendBeats(quick bool) time.Duration {
	due, next := m.now >= m.nextBeat, never
	if due {
		m.nextBeat = m.now + m.options.Heartbeat
	}
	for _, h := range m.handlers {
		if !m.getsBeats(h) {
			continue
		}
		next = m.nextBeat
		if !due && !h.owed {
			continue
		}
		h.owed = false
		beat := peer.Beat{Sent: m.now, Lease: noLease}
		if h.echoes > 0 {
			// The learner's lease is no newer than its last echo, nor than our own lease.
			beat.Lease = h.echo.Sent - max(h.echoedAt-min(m.Lease(), m.now), 0)
		}
		if quick {
			beat.Limit = m.silenceLimit(h.roundTrip)
		}
		m.out.send(h.link, beat.Packet())
	}
	return next
}

// takeEcho handles a learner's Heartbeat. One without data only shows that its sender is alive.
func (m *master) takeEcho(h *handler, p peer.Packet) error {
	if len(p.Data) == 0 {
		return nil
	}
	echo, err := p.Echo()
	if err != nil || echo.Beat > m.now {
		return fmt.Errorf("malformed heartbeat of %d bytes", len(p.Data))
	}
	h.echoes++
	h.roundTrip += (m.now - echo.Beat - h.roundTrip) / time.Duration(min(h.echoes, 8))
	h.echo, h.echoedAt = echo, m.now
	h.owed = h.echoes == 1 // Its clients get no answer until it has a lease.
	return nil
}

// isQuick reports whether the members give up on a short silence. They do not while a voter without
// heartbeats follows: it would wait for syncLimit, and those that had given up could not elect without it.
func (l *leader) isQuick() bool {
	for _, h := range l.handlers {
		if !h.observer && !l.hasContinuity(h.handshake) && l.isVoter(h.id) {
			return false
		}
	}
	return l.options.Heartbeat > 0
}

// isAudible is false for a learner that has missed too many heartbeats. Until its first echo, nothing is known of its
// round trip, and it may be busy applying a long DIFF.
func (m *master) isAudible(h *handler) bool {
	return h.echoes == 0 || m.awake-h.heardAwake < m.silenceLimit(h.roundTrip)
}

// renewLease moves the leader's lease up to the last Beat that a quorum has echoed. Each of those
// members still followed after that Beat was sent, and a later leader needs the promise of one of them.
// A follower without heartbeats is taken at its word for as long as it is connected.
func (l *leader) renewLease() {
	echoed := func(id quorum.ServerID) time.Duration {
		switch h := l.learner(id); {
		case id == l.options.ID:
			return never
		case h == nil || h.observer || h.phase < upToDate:
			return noLease
		case !l.getsBeats(h):
			return never
		case h.echoes == 0:
			return noLease
		default:
			return h.echo.Beat
		}
	}
	best := l.lease
	for _, voter := range l.voters() {
		at := echoed(voter)
		if at > best && l.allQuorums(func(id quorum.ServerID) bool { return echoed(id) >= at }) {
			best = at
		}
	}
	l.lease, l.leased = min(best, l.now), best != never
}

// Lease returns when this member's lease was last renewed. Where heartbeats cannot establish one, as under
// an Apache leader or without any, it returns the largest Duration, which never runs out.
func (n *Node) Lease() time.Duration {
	if !n.leased || n.status.Role < Leading {
		return never
	}
	return n.lease
}

// A Contact says how far a master has heard from a learner that has a lease.
type Contact struct {
	Echoed time.Duration // The learner has answered all PINGs up to this time. They are half a tick apart.
	Heard  time.Duration // Its lease is no newer than this.
}

// Contact describes the learner behind a link, if that one has a lease from this server.
func (n *Node) Contact(link Link) (Contact, bool) {
	for _, h := range n.learners() {
		if h.link == link && h.echoes > 0 {
			return Contact{h.echo.Beat, h.echoedAt}, true
		}
	}
	return Contact{}, false
}

// LateObservers returns the links of an observer master's observers whose echoes are overdue, so that their
// reports may be too. It leaves out those that it has returned for a tick since their leases were renewed.
func (n *Node) LateObservers() (links []Link) {
	for _, h := range n.learners() {
		// This must leave time for a PING before a session of two ticks ends, which the limit of silence may not.
		limit := max(n.options.Tick/2, 2*n.options.Heartbeat) + h.roundTrip
		if h.echoes > 0 && n.now > h.echo.Beat+limit && n.now < h.echoedAt+limit+n.options.Tick {
			links = append(links, h.link)
		}
	}
	return links
}

// heartbeats is a learner's side of them.
type heartbeats struct {
	beat       peer.Beat // The last one.
	unechoed   bool
	heardAwake time.Duration // When the master's last packet came, by Node.awake.
	checkAt    time.Duration
}

func (l *learner) takeBeat(p peer.Packet) (err error) {
	if len(p.Data) == 0 || l.phase != upToDate || !l.hasContinuity(l.theirs) {
		return nil
	}
	if l.beat, err = p.Beat(); err != nil {
		return fmt.Errorf("malformed heartbeat: %w", err)
	}
	l.unechoed, l.lease = true, max(l.lease, min(l.beat.Lease, l.now))
	return nil
}

// watchMaster echoes the last Beat, and gives up on a master that has been silent for too long. It returns
// when it is next needed. The echo waits for the end of the batch, so that it follows the answers to all
// earlier PINGs.
func (l *learner) watchMaster() time.Duration {
	if l.unechoed {
		l.unechoed = false
		l.out.send(l.link, peer.Echo{Beat: l.beat.Sent, Sent: l.now}.Packet())
	}
	if l.beat.Limit <= 0 {
		return never
	}
	left := l.heardAwake + l.beat.Limit - l.awake
	if left <= 0 {
		l.voter.silent, l.voter.deaf = l.status.Master, true
		l.failFor(LeaderSilent, fmt.Errorf("it has been silent for %v", l.beat.Limit.Round(time.Millisecond)))
		return never
	}
	if l.now >= l.checkAt { // Node.awake advances only with batches.
		l.checkAt = l.now + l.options.Heartbeat
	}
	return min(l.checkAt, l.now+left)
}
