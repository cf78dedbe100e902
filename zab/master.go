package zab

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// This file is what a leader has in common with a follower that serves observers: the
// connections to learners. Either is called their master here.

// A phase is how far a learner has come. Each is named after the packet that begins it.
type phase int

const (
	registered   phase = iota // FOLLOWERINFO or OBSERVERINFO
	epochSent                 // LEADERINFO
	epochAcked                // ACKEPOCH
	fromLog                   // Only at the master, and only if the history begins with txns from the log
	historySent               // NEWLEADER, which ends the history
	historyAcked              // the ACK of NEWLEADER
	upToDate                  // UPTODATE
)

// A handler is one learner as its master sees it, like Apache's LearnerHandler.
type handler struct {
	link     Link
	id       quorum.ServerID
	observer bool
	phase    phase
	heard    time.Duration // When its last packet came.

	acceptedEpoch, currentEpoch int64 // As it reported them. A currentEpoch of -1 means that it had accepted this epoch before.
	configVersion               proto.Zxid
	last                        proto.Zxid // The end of its log when it joined.
	handshake                   peer.Handshake
	counted                     bool      // Its promise on this link was counted in discovery.
	awaited                     pingRound // See leader.mustWait.

	sentBy      peer.Type     // DIFF, TRUNC or SNAP.
	sentAt      time.Duration // When NEWLEADER was queued.
	sentThrough proto.Zxid    // The end of the history that it was sent.
	digest      []byte        // That of our state at sentThrough, to be sent in UPTODATE.
	log         logCatchUp

	// A learner can answer every PING and still fall ever further behind. So it has
	// until dueBy to store, or as an observer to receive, what had been sent up to due.
	due, received proto.Zxid
	dueBy         time.Duration

	// acked is how far it has the log on disk. That is forgotten with the link: a learner that
	// reconnects may be told to truncate what it had acknowledged, or may have lost its disk.
	acked proto.Zxid

	asked, echoed pingRound
	pulse

	// held is the live stream between NEWLEADER and UPTODATE. An Apache learner that gets a
	// commit there drops the connection (ZOOKEEPER-4394), so it is sent afterwards.
	held      []peer.Packet
	heldBytes int
	overtaken bool // It grew too long and was dropped, so the learner must be synchronized again.
}

// A master serves learners.
type master struct {
	*Node
	epoch    int64
	handlers []*handler

	nextPing, nextBeat time.Duration
}

// asMaster returns nil unless this server leads or follows.
func (n *Node) asMaster() *master {
	switch r := n.role.(type) {
	case *leader:
		return &r.master
	case *learner:
		return &r.observers
	}
	return nil
}

// learners returns those of a leader, or the observers of a follower.
func (n *Node) learners() []*handler {
	if m := n.asMaster(); m != nil {
		return m.handlers
	}
	return nil
}

func (m *master) handler(link Link) *handler {
	for _, h := range m.handlers {
		if h.link == link {
			return h
		}
	}
	return nil
}

func (m *master) learner(id quorum.ServerID) *handler {
	for _, h := range m.handlers {
		if h.id == id {
			return h
		}
	}
	return nil
}

// drop copies the list of handlers, so it may be called while that is being ranged over.
func (m *master) drop(h *handler, cause error) {
	m.log.Warn().Int64("learner", int64(h.id)).Err(cause).Msg("lost a learner")
	m.out.add(&Close{h.link})
	if h.echoes > 0 {
		m.out.add(&LearnerLost{h.link, h.echoedAt})
	}
	m.handlers = slices.DeleteFunc(slices.Clone(m.handlers), func(other *handler) bool { return other == h })
}

func (m *master) dropAll() {
	for _, h := range m.handlers {
		m.out.add(&Close{h.link})
	}
	m.handlers = nil
}

func (m *master) lost(link Link, cause error) {
	if h := m.handler(link); h != nil {
		m.drop(h, cause)
	}
}

func (m *master) heardFrom(link Link) *handler {
	h := m.handler(link)
	if h != nil {
		h.heard, h.heardAwake = m.now, m.awake
	}
	return h
}

// maxEpochLead is how far a learner's acceptedEpoch may be above ours. The next epoch is chosen
// above it, so without a bound one damaged file or packet could use up all the epochs.
const maxEpochLead = 1 << 20

var errNewerMembership = errors.New("it has activated a newer membership")

// register reads a learner's first packet. Even with an error it returns a
// handler, for the caller to drop.
func (m *master) register(link Link, first peer.Packet) (*handler, error) {
	r := jute.NewReader(first.Data)
	h := &handler{
		link: link, id: quorum.ServerID(r.Long()), observer: first.Type == peer.ObserverInfo,
		heard: m.now, acceptedEpoch: first.Zxid.Epoch(),
	}
	version := r.Int()
	if len(r.Rest()) >= 8 {
		h.configVersion = proto.Zxid(r.Long())
		h.handshake = peer.DecodeHandshake(r.Rest())
	}
	switch {
	case r.Err() != nil || version < peer.ProtocolVersion || first.Zxid < 0:
		return h, errors.New("its first packet is malformed")
	case m.isForeign(h.handshake):
		return h, errForeign
	case h.acceptedEpoch >= min(m.acceptedEpoch+maxEpochLead, math.MaxInt32):
		return h, fmt.Errorf("its acceptedEpoch, %d, cannot be right beside %d here", h.acceptedEpoch, m.acceptedEpoch)
	case h.id == m.options.ID:
		return h, errors.New("it has the same myid as this server")
	// Without reconfig each member keeps the version that it was given, and adopts no other.
	case h.configVersion > m.active.Version() && m.options.ReconfigEnabled:
		return h, errNewerMembership
	}
	if _, known := m.server(h.id); !known {
		m.log.Warn().Int64("learner", int64(h.id)).Msg("a learner is in no server line here, and so has no vote")
	} else {
		m.recordFeatures(h.id, h.handshake.Features)
	}
	for _, old := range m.handlers {
		if old.id == h.id {
			m.drop(old, errors.New("it has connected again, or another server has its myid"))
		}
	}
	m.handlers = append(m.handlers, h)
	return h, nil
}

func (m *master) sendEpoch(h *handler) {
	h.phase = epochSent
	data := jute.AppendInt(nil, peer.ProtocolVersion)
	if isZabKeeper(h.handshake) {
		ours := m.publicHandshake()
		ours.Diverged = h.handshake.Diverged
		if !m.leaderHasKeeperWrites() { // An observer master only passes writes on.
			ours.Features &^= peer.KeeperWrites
		}
		data = ours.Append(data)
	}
	m.out.send(h.link, peer.Packet{Type: peer.LeaderInfo, Zxid: proto.NewZxid(m.epoch, 0), Data: data})
}

// receive handles a packet from a learner. An error means that the learner is to be dropped.
func (m *master) receive(h *handler, p peer.Packet) error {
	switch {
	case p.Type == peer.AckEpoch && h.phase == epochSent:
		r := jute.NewReader(p.Data)
		h.phase, h.currentEpoch, h.last = epochAcked, int64(r.Int()), p.Zxid
		return r.Err()
	case p.Type == peer.Ack && h.phase >= historySent:
		// The ACK of NEWLEADER is told by its zxid, since Apache 3.8 may acknowledge txns of its
		// DIFF first (ZOOKEEPER-4685).
		if h.phase == historySent && p.Zxid == proto.NewZxid(m.epoch, 0) {
			h.phase = historyAcked
		} else if h.phase == upToDate && p.Zxid > proto.NewZxid(m.epoch, 0) && p.Zxid <= m.history.Last() {
			// The ACK of UPTODATE is left out. It names no txn, so nothing can commit up to it.
			h.acked = max(h.acked, p.Zxid)
		}
		return nil
	case p.Type == peer.CatchUp && m.hasLogCatchUp(h.handshake):
		return m.takeStored(h, p.Zxid)
	case h.phase < upToDate:
		return fmt.Errorf("packet of type %d before it is synchronized", p.Type)
	case p.Type == peer.Request, p.Type == peer.Revalidate, p.Type == peer.Claim && m.getsBeats(h):
		m.out.add(m.out.requests.add(FromLearner{h.link, p, h.handshake.Features}))
	case p.Type == peer.Heartbeat && m.getsBeats(h):
		return m.takeEcho(h, p)
	case p.Type == peer.Ping:
		if pingRound(-p.Zxid) == h.asked {
			h.echoed = h.asked
		}
		h.received = max(h.received, p.Zxid)
		if len(p.Data) > 0 {
			m.out.add(m.out.requests.add(FromLearner{h.link, p, h.handshake.Features}))
		}
	}
	return nil // Unknown packets are ignored, as in Apache's LearnerHandler.
}

// send adds a packet to a learner's live stream. One that has not been sent its history yet gets
// nothing, since that history will include the packet's effect.
func (m *master) send(h *handler, p peer.Packet) {
	switch {
	case h.phase == upToDate:
		m.out.send(h.link, p)
	case h.phase >= historySent && !h.overtaken:
		h.held = append(h.held, p)
		h.heldBytes += len(p.Data) + txnOverhead
	}
}

// release ends a learner's synchronization, unless the writes have overtaken it.
func (m *master) release(h *handler) {
	if h.overtaken {
		m.repeatFromLog(h)
		return
	}
	m.out.send(h.link, peer.Packet{Type: peer.UpToDate, Zxid: -1, Data: h.digest})
	for _, p := range h.held {
		m.out.send(h.link, p)
	}
	h.phase, h.heard, h.held, h.heldBytes = upToDate, m.now, nil, 0
	h.due, h.dueBy = h.sentThrough, m.now
	h.heardAwake, h.owed = m.awake, true
	if _, member := m.server(h.id); member {
		m.synchronized[h.id] = true
	}
}

// announce tells every learner that a txn is committed. Observers get the txn itself, as they
// have seen no proposal. nextLeader is nil unless the txn is a reconfig.
func (m *master) announce(t Txn, nextLeader *quorum.ServerID) {
	commit := peer.Packet{Type: peer.Commit, Zxid: t.Zxid}
	inform := peer.Packet{Type: peer.Inform, Zxid: t.Zxid, Data: t.Bytes}
	if nextLeader != nil {
		commit.Type, commit.Data = peer.CommitAndActivate, jute.AppendLong(nil, *nextLeader)
		inform.Type, inform.Data = peer.InformAndActivate, slices.Concat(commit.Data, t.Bytes)
	}
	for _, h := range m.handlers {
		if h.observer {
			m.send(h, inform)
		} else {
			m.send(h, commit)
		}
	}
}

// answer sends a SYNC or the result of a REVALIDATE to whoever asked, if that one is still there.
func (m *master) answer(to Link, p peer.Packet) {
	if to == Self {
		m.out.add(&FromLeader{p})
	} else if h := m.handler(to); h != nil {
		m.send(h, p)
	}
}

// checkLearners pings the learners, drops those that are silent or too far behind, and
// returns when to do so again.
func (m *master) checkLearners() time.Duration {
	if len(m.handlers) == 0 {
		return never
	}
	due := m.now >= m.nextPing
	if due {
		m.nextPing = m.now + m.options.Tick/2
	}
	for _, h := range m.handlers {
		switch limit := m.patienceFor(h); {
		case m.now > h.heard+limit:
			m.drop(h, m.silence(limit))
		case h.heldBytes > min(m.history.keepBytes, m.options.BacklogBytes) && m.mayRepeat(h):
			h.held, h.heldBytes, h.overtaken = nil, 0, true
		case h.heldBytes > m.options.BacklogBytes:
			m.drop(h, errors.New("too much was written while it synchronized"))
		case due && h.phase == upToDate && !m.keepsUp(h):
			m.drop(h, fmt.Errorf("it has not caught up with %v in time", h.due))
		case due && h.phase == upToDate:
			m.out.send(h.link, peer.Packet{Type: peer.Ping, Zxid: m.history.Last()})
		}
	}
	return m.nextPing
}

// patienceFor returns how long a learner may be silent.
func (m *master) patienceFor(h *handler) time.Duration {
	switch {
	case h.phase == upToDate:
		return m.options.SyncTime
	case h.phase == historySent && h.sentBy == peer.Snap && m.mayRepeat(h):
		// It says nothing while it stores the SNAP, which can take as long as the transfer did, or longer.
		return m.options.InitTime + 2*(h.heard-h.sentAt)
	}
	return m.options.InitTime
}

// keepsUp sets a learner its next goal once it has reached the last. The first has
// initLimit, since all that was written while it synchronized comes before it.
func (m *master) keepsUp(h *handler) bool {
	reached := h.acked
	if h.observer {
		reached = h.received
	}
	if max(reached, h.sentThrough) < h.due {
		return m.now <= h.dueBy
	}
	limit := m.options.SyncTime
	if h.due == h.sentThrough {
		limit = m.options.InitTime
	}
	h.due, h.dueBy = m.history.Last(), m.now+limit
	return true
}
