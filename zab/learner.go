package zab

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// This file connects a follower or an observer to its leader, and agrees on the
// epoch. learner_sync.go goes on from there.

// A learner dials again at these intervals, because Apache opens its quorum port only some time
// after it has been elected (the constructor of Leader).
const minRedial, maxRedial = 5 * time.Millisecond, 100 * time.Millisecond

type learner struct {
	*Node
	leader   quorum.ServerID
	observer bool
	needed   bool // The leader may have no quorum without this member.

	link    Link  // 0 between two attempts to connect.
	phase   phase // How far the leader will find us to have come.
	heard   time.Duration
	storing bool // The leader is waiting for our disk, so its silence means nothing.

	dialAt, redialAfter, giveUpAt time.Duration
	repeatAt                      time.Duration     // See repeatVote.
	wantsSnap                     bool              // The files could not carry out a TRUNC.
	askAt                         time.Duration     // See followWithoutServing.
	unanswered                    []quorum.ServerID // The observer masters that have been passed over.

	stream
	heartbeats

	observers            master
	syncs, revalidations []Link // Who waits for a SYNC and for a REVALIDATE, oldest first.
}

func (n *Node) learn(leader quorum.ServerID, needed bool) {
	l := &learner{Node: n, leader: leader, observer: n.isObserver(), needed: needed, observers: master{Node: n}, dialAt: never}
	n.become(l, Syncing)
	n.whenDurable(l.startDialing)
}

func (l *learner) startDialing() {
	l.dialAt, l.redialAfter, l.giveUpAt = l.now, minRedial, l.now+l.options.ConnectTime
	l.repeatAt = l.now + resendInterval
}

func (l *learner) dial() {
	l.lastDialed++
	l.link, l.phase, l.heard, l.dialAt, l.stream = l.lastDialed, registered, l.now, never, stream{}
	l.out.add(&Dial{l.link, l.addresses()})
	info := peer.Packet{Type: peer.FollowerInfo, Zxid: proto.NewZxid(l.acceptedEpoch, 0)}
	if l.observer {
		info.Type = peer.ObserverInfo
	}
	info.Data = jute.AppendLong(jute.AppendInt(jute.AppendLong(nil, l.options.ID), peer.ProtocolVersion), l.active.Version())
	ours := l.handshake()
	ours.Last, ours.LastSum = l.history.Last(), l.history.sum(l.history.Last())
	info.Data = ours.Append(info.Data)
	l.out.send(l.link, info)
}

func (l *learner) choosesMaster() bool { return l.observer && l.options.ObserverMasterPort != 0 }

// passOverMaster gives up an observer master that does not answer, while there is still time to keep the clients by
// dialing another. It returns when it is next needed.
func (l *learner) passOverMaster() time.Duration {
	if !l.holding || !l.choosesMaster() || l.phase != registered {
		return never
	}
	if l.now >= l.heard+holdAlone*l.limit {
		l.unanswered = append(l.unanswered, l.status.Master)
		l.out.add(&Close{l.link})
		l.dial()
	}
	return l.heard + holdAlone*l.limit
}

// addresses chooses the leader or a random observer master, and returns where it is.
func (l *learner) addresses() []string {
	if !l.choosesMaster() {
		leader, _ := l.server(l.leader)
		l.status.Master = l.leader
		return leader.QuorumAddresses()
	}
	// A voter that has gone silent may have frozen, and would accept the connection and never answer. The leader
	// would refuse it.
	voters := slices.DeleteFunc(slices.Clone(l.active.Voters()), func(id quorum.ServerID) bool {
		return id == l.voter.silent || id == l.outage.PreviousLeader || id == l.leader || slices.Contains(l.unanswered, id)
	})
	if len(voters) == 0 || !l.holding {
		voters = l.active.Voters()
	}
	master, _ := l.server(voters[l.random.IntN(len(voters))])
	l.status.Master = master.ID
	var addresses []string
	for _, a := range master.Addresses {
		host := a.Host
		if ip, err := netip.ParseAddr(host); err == nil && ip.Is6() {
			host = "[" + host + "]"
		}
		addresses = append(addresses, host+":"+strconv.Itoa(l.options.ObserverMasterPort))
	}
	return addresses
}

func (l *learner) fail(err error) { l.failFor(OtherCause, err) }

func (l *learner) failFor(cause Cause, err error) {
	l.lookFor(cause, fmt.Sprintf("lost leader %d: %v", l.leader, err))
}

func (l *learner) closed(link Link, cause error) {
	switch {
	case link != l.link:
		l.observers.lost(link, cause)
	case l.phase > registered || l.now >= l.giveUpAt || l.isDown(l.leader):
		l.applyCommitted()
		l.failFor(LeaderClosed, cause)
	default:
		// We try again. An Apache leader that has settled on our vote would wait initLimit for us.
		l.link, l.dialAt, l.redialAfter = 0, l.now+l.redialAfter, min(2*l.redialAfter, maxRedial)
		l.repeatVote()
	}
}

// repeatVote asks a nominee that keeps refusing us whether it leads. It may have joined another leader without casting
// another vote, or that vote may have been lost, and a server that has settled answers only those that are looking.
func (l *learner) repeatVote() {
	if cast := l.voter.cast; l.now >= l.repeatAt && cast.vote == l.voter.vote && cast.round == l.voter.round {
		l.repeatAt = l.now + resendInterval
		l.announce(l.leader, cast)
	}
}

func (l *learner) notified(from quorum.ServerID, b ballot) {
	if from == l.leader && l.phase == registered && l.hasLeft(b) {
		l.fail(errors.New("it does not lead"))
	}
}

func (l *learner) progressed(link Link) {
	if link != l.link {
		l.observers.heardFrom(link)
		return
	}
	l.heard, l.heardAwake = l.now, l.awake
}

func (l *learner) leave() {
	if l.link != 0 {
		l.out.add(&Close{l.link})
	}
	l.observers.dropAll()
	if l.observers.epoch != 0 {
		l.out.add(&ServeObservers{false})
	}
}

func (l *learner) flush() time.Duration {
	if l.link == 0 {
		if l.now < l.dialAt {
			return l.dialAt
		}
		l.dial()
	}
	l.healIfWhole()
	l.acknowledge()
	l.checkDigest()
	l.applyCommitted()
	l.serveIfReady()
	next := l.leaveIfDiverged()
	if l.role != role(l) {
		return never
	}
	next = min(next, l.advanceObservers(), l.passOverMaster(), l.watchMaster())
	if l.storing || l.role != role(l) {
		return next
	}
	limit := l.options.InitTime
	if l.phase == upToDate {
		limit = l.options.SyncTime
	}
	if l.now >= l.heard+limit {
		l.failFor(LeaderSilent, l.silence(limit))
	}
	return min(next, l.heard+limit)
}

func (l *learner) packet(link Link, p peer.Packet) {
	if link != l.link {
		l.observerPacket(link, p)
		return
	}
	l.heard, l.heardAwake = l.now, l.awake
	var err error
	if l.phase == registered {
		err = l.acceptEpoch(p)
	} else {
		err = l.receive(p)
	}
	if err != nil {
		l.fail(err)
	}
}

// sendWhenDurable sends a packet that vouches for what the disk has been asked to store.
func (l *learner) sendWhenDurable(p peer.Packet, next phase) {
	l.storing = true
	link := l.link
	l.whenDurable(func() {
		l.storing, l.phase, l.heard = false, next, l.now
		l.out.send(link, p)
	})
}

// acceptEpoch handles LEADERINFO.
func (l *learner) acceptEpoch(p peer.Packet) error {
	l.epoch = p.Zxid.Epoch()
	r := jute.NewReader(p.Data)
	r.Int() // The protocol's version.
	l.theirs = peer.DecodeHandshake(r.Rest())
	l.diverged = l.diverged || l.theirs.Diverged
	current, last := l.claim()
	switch {
	case p.Type != peer.LeaderInfo:
		return fmt.Errorf("its first packet has type %d", p.Type)
	case l.isForeign(l.theirs):
		return errForeign
	case l.epoch < l.acceptedEpoch:
		return fmt.Errorf("its epoch is %d, and this server has accepted %d", l.epoch, l.acceptedEpoch)
	case l.epoch == l.acceptedEpoch:
		// We may have accepted this epoch from another leader, and a promise must count only once.
		current = -1
	default:
		l.setAcceptedEpoch(l.epoch)
	}
	l.phase, l.reportedLast = epochSent, last
	l.setWaiting("", false)
	l.sendWhenDurable(peer.Packet{Type: peer.AckEpoch, Zxid: last, Data: jute.AppendInt(nil, int32(current))}, epochAcked)
	return nil
}

// claim returns the currentEpoch and the last zxid for ACKEPOCH. A ZabKeeper leader
// has the rest from the handshake. Apache knows only that zxid -1 does not count and
// gets a SNAP.
func (l *learner) claim() (current int64, last proto.Zxid) {
	standing, apache := l.standing(), !isZabKeeper(l.theirs)
	switch {
	case standing == peer.Whole && (l.wantsSnap || apache && !l.needed && l.hasDiverged()):
		return l.currentEpoch, -1
	case standing == peer.Whole:
		return l.currentEpoch, l.history.Last()
	case apache && l.needed:
		return 0, 0
	case standing == peer.Damaged:
		return l.currentEpoch, -1
	case apache || l.yields:
		return 0, -1
	}
	return 0, 0
}
