package sim

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/server/replicated"
	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// This file stands in for the TCP transport. Its exported methods make a process a replica.Network.

// sockets holds a process's connections. They are in slices because the order of iteration over a
// map is random, and a seed would then not replay.
type sockets struct {
	ends            []*endpoint
	dialing         map[quorum.ServerID]bool
	servesObservers bool
	lastVote        map[quorum.ServerID]peer.Notification // The last notification sent to each peer.
	clients         []*clientConn
}

func (s *sockets) init() {
	s.dialing, s.lastVote = map[quorum.ServerID]bool{}, map[quorum.ServerID]peer.Notification{}
}

func (s *sockets) forget(e *endpoint) {
	s.ends = slices.DeleteFunc(slices.Clone(s.ends), func(other *endpoint) bool { return other == e })
}

func (s *sockets) link(link zab.Link) *endpoint {
	for _, e := range s.ends {
		if e.link == link {
			return e
		}
	}
	return nil
}

// voter returns the election connection to a server, or nil if there is none.
func (s *sockets) voter(id quorum.ServerID) *endpoint {
	for _, e := range s.ends {
		if e.link == 0 && e.out.to == id {
			return e
		}
	}
	return nil
}

// closeAll closes the connections of a process that has ended. After a power cut (silently), the
// peers are not told.
func (s *sockets) closeAll(silently bool) {
	for _, e := range s.ends {
		if silently {
			e.closed, e.reset = true, true
		} else {
			e.close()
		}
	}
	for _, a := range s.clients {
		if !silently {
			a.down.send(func() { a.client.lose(a) })
		}
	}
}

func (p *process) Configure(_, _ *quorum.Membership) {}
func (p *process) ServeObservers(on bool)            { p.sockets.servesObservers = on }
func (p *process) Flush()                            {}

func (p *process) Notify(to quorum.ServerID, n peer.Notification) {
	p.world.tracef("%v -> s%d state=%d leader=%d zxid=%v epoch=%d round=%d", p, to, n.State, n.Leader, n.Zxid, n.PeerEpoch, n.Round)
	p.world.ledger.voted(p, n)
	p.sockets.lastVote[to] = n
	if e := p.sockets.voter(to); e != nil {
		e.send(func(to *endpoint) { to.owner.replica.Node().Notified(p.id, n) })
	} else {
		p.dialVoter(to)
	}
}

func (p *process) Unlink(id quorum.ServerID) {
	if e := p.sockets.voter(id); e != nil {
		e.close()
	}
}

// reachable returns the process that a dial to the server would reach. If there is none, it returns
// how long the dial takes to fail.
func (p *process) reachable(id quorum.ServerID) (*process, time.Duration) {
	w, s := p.world, p.world.server(id)
	switch {
	case s.poweredOff || w.net.blocked[route{p.id, id}] || w.net.blocked[route{id, p.id}]:
		return nil, dialTimeout
	case s.process == nil || s.process.replica == nil:
		return nil, w.upTo(w.maxDelay)
	}
	return s.process, 0
}

// dialVoter opens an election connection to a server, or tells the Node that the server is
// unreachable.
func (p *process) dialVoter(id quorum.ServerID) {
	w := p.world
	if p.sockets.dialing[id] {
		return
	}
	p.sockets.dialing[id] = true
	w.after(w.upTo(2*w.maxDelay), func() {
		other, wait := p.reachable(id)
		switch {
		case p.halted:
		case other == nil:
			w.after(wait, func() {
				p.sockets.dialing[id] = false
				if p.sockets.voter(id) == nil {
					p.Report(func(n *zab.Node) { n.Unreachable(id) })
				}
			})
		default:
			p.sockets.dialing[id] = false
			if p.sockets.voter(id) == nil {
				near, far := w.connection(p.id, id)
				p.linkVoter(near)
				other.linkVoter(far)
			}
		}
	})
}

// linkVoter makes e the election connection to its peer, in place of any earlier one.
func (p *process) linkVoter(e *endpoint) {
	id := e.out.to
	p.Unlink(id)
	e.owner, p.sockets.ends = p, append(p.sockets.ends, e)
	p.Report(func(n *zab.Node) { n.Linked(id) })
	// Apache's QuorumCnxManager sends its last message again on a new connection, however old that
	// message is.
	if stale, ok := p.sockets.lastVote[id]; ok && p.world.chance(0.2) {
		e.send(func(to *endpoint) { to.owner.replica.Node().Notified(p.id, stale) })
	}
}

func (p *process) Dial(link zab.Link, addresses []string) {
	w := p.world
	host, port, _ := strings.Cut(addresses[0], ":")
	number, _ := strconv.Atoi(host[1:])
	id, toObserverPort := quorum.ServerID(number), port == strconv.Itoa(observerMasterPort)
	near, far := w.connection(p.id, id)
	w.net.lastLink++
	near.owner, near.link, far.link = p, link, w.net.lastLink
	p.sockets.ends = append(p.sockets.ends, near)

	other, wait := p.reachable(id)
	if other == nil || toObserverPort && !other.sockets.servesObservers {
		far.closed = true
		w.after(wait+w.upTo(w.maxDelay), func() { near.hangUp(errRefused) })
		return
	}
	far.owner, far.onFirstPacket = other, func(first peer.Packet) { other.replica.Node().Accepted(far.link, toObserverPort, first) }
	other.sockets.ends = append(other.sockets.ends, far)
}

func (p *process) Send(link zab.Link, packet peer.Packet) {
	w, e := p.world, p.sockets.link(link)
	if e == nil {
		return
	}
	if w.trace != nil && packet.Type != peer.Ping && packet.Type != peer.Heartbeat {
		w.tracef("%v -> s%d %s %v", p, e.out.to, packetName(packet.Type), packet.Zxid)
	}
	w.ledger.sent(p, packet)
	w.ledger.sentOnLink(e, packet)
	w.ledger.promised(p, e.out.to, packet)
	if w.net.onSend != nil {
		w.net.onSend(e.out.route, packet)
	}
	e.send(func(to *endpoint) {
		if greet := to.onFirstPacket; greet != nil {
			to.onFirstPacket = nil
			greet(packet)
		} else {
			to.owner.replica.Node().Packet(to.link, packet)
		}
	})
}

// SendSnapshot encodes the snapshot only when it arrives. The sender's tree may have changed by
// then, which tests that a snapshot is not affected by later txns.
func (p *process) SendSnapshot(link zab.Link, s zab.Snapshot) {
	w, e := p.world, p.sockets.link(link)
	if e == nil {
		return
	}
	w.tracef("%v -> s%d SNAP %v", p, e.out.to, s.Zxid)
	w.reach("SNAP")
	w.ledger.sentOnLink(e, peer.Packet{Type: peer.Snap})
	if w.net.onSend != nil {
		w.net.onSend(e.out.route, peer.Packet{Type: peer.Snap})
	}
	ends := w.now + w.snapTime + w.net.snapDelay
	w.net.snapDelay = 0
	// The stream begins when the packets before it have arrived, and what follows it has to wait.
	e.send(func(to *endpoint) { to.owner.replica.Node().SnapBegins(to.link) })
	e.out.send(func() { e.out.notBefore = ends })
	for at := tick / 4; at < w.snapTime; at += tick / 4 {
		w.after(at, func() {
			for _, side := range []*endpoint{e, e.other} {
				if !e.closed && !e.other.closed {
					side.owner.Report(func(n *zab.Node) { n.Progressed(side.link) })
				}
			}
		})
	}
	e.send(func(to *endpoint) {
		var stream bytes.Buffer
		err := s.Encode(&stream)
		state, decodeErr := replicated.Decode(to.owner.stateOptions(), &stream)
		err = errors.Join(err, decodeErr)
		if err != nil {
			w.failf("SNAP from %v: %v", p, err)
		}
		to.owner.replica.Node().Snap(to.link, s.Zxid, state)
	})
}

func (p *process) Close(link zab.Link) {
	if e := p.sockets.link(link); e != nil {
		e.close()
	}
}

func packetName(t peer.Type) string {
	names := strings.Fields(`0 REQUEST PROPOSAL ACK COMMIT PING REVALIDATE SYNC INFORM COMMITANDACTIVATE NEWLEADER FOLLOWERINFO
		UPTODATE DIFF TRUNC SNAP OBSERVERINFO LEADERINFO ACKEPOCH INFORMANDACTIVATE`)
	if t >= peer.NewIdentity && t <= peer.CatchUp {
		return strings.Fields("NEWIDENTITY HEARTBEAT HANDOVER CLAIM CATCHUP")[t-peer.NewIdentity]
	}
	if int(t) < len(names) {
		return names[t]
	}
	return fmt.Sprint(int(t))
}
