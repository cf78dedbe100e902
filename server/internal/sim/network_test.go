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

const (
	observerMasterPort = 2191
	dialTimeout        = 2 * time.Second
)

var (
	errRefused = errors.New("connection refused")
	errClosed  = errors.New("connection closed")
)

type route struct{ from, to quorum.ServerID }

type network struct {
	blocked  map[route]bool
	stalled  []*pipe
	lastLink zab.Link

	// onSend sees each quorum packet as it leaves, for schedules written by hand.
	onSend func(r route, p peer.Packet)
}

func (n *network) init() { n.blocked = map[route]bool{} }

func (w *world) block(from, to quorum.ServerID) { w.net.blocked[route{from, to}] = true }

// heal lets through what the partitions held up, as TCP does.
func (w *world) heal() {
	w.tracef("the network heals")
	clear(w.net.blocked)
	stalled := w.net.stalled
	w.net.stalled = nil
	for _, p := range stalled {
		p.schedule()
	}
}

// A pipe is one direction of a connection: in order, late, and whole or cut short.
type pipe struct {
	world *world
	route
	queue     []func()
	notBefore time.Duration // a long stream is in the way
	busy      bool
	cut       bool
}

func (p *pipe) send(deliver func()) {
	if p.cut {
		return
	}
	if p.queue = append(p.queue, deliver); !p.busy {
		p.busy = true
		p.schedule()
	}
}

func (p *pipe) schedule() { p.world.after(p.world.upTo(p.world.maxDelay), p.deliver) }

func (p *pipe) deliver() {
	w := p.world
	if w.net.blocked[p.route] {
		w.net.stalled = append(w.net.stalled, p)
		return
	}
	if w.now < p.notBefore {
		w.after(p.notBefore-w.now, p.deliver)
		return
	}
	n := len(p.queue)
	if n > 1 && w.chance(0.3) {
		n = 1 + w.random.IntN(n)
	}
	now := p.queue[:n:n]
	p.queue = p.queue[n:]
	for _, deliver := range now {
		deliver()
	}
	if p.busy = len(p.queue) > 0; p.busy {
		p.schedule()
	}
}

// An end is one side of a connection between servers.
type end struct {
	owner    *process // nil until the dial arrives
	other    *end
	out      pipe
	link     zab.Link          // 0 on an election connection
	greeting func(peer.Packet) // takes the first packet of an accepted link
	closed   bool
	reset    bool // the owner has died and told nobody; what arrives is refused
}

func (w *world) connection(from, to quorum.ServerID) (near, far *end) {
	near, far = &end{out: pipe{world: w, route: route{from, to}}}, &end{out: pipe{world: w, route: route{to, from}}}
	near.other, far.other = far, near
	return near, far
}

// send has the other side's replica run deliver, if that side is still open.
func (e *end) send(deliver func(to *end)) {
	if e.closed {
		return
	}
	e.out.send(func() {
		switch to := e.other; {
		case to.reset && !e.out.world.server(e.out.to).powerless:
			to.reset = false
			to.out.send(func() { e.hangUp(errClosed) })
		case !to.closed && to.owner != nil:
			to.owner.post(func() {
				if !to.closed {
					deliver(to)
				}
			})
		}
	})
}

func (e *end) close() {
	if !e.closed {
		e.out.send(func() { e.other.hangUp(errClosed) })
		e.forget()
	}
}

func (e *end) forget() {
	e.closed = true
	if e.owner != nil {
		e.owner.sockets.forget(e)
	}
}

// hangUp tells this side that the connection is over.
func (e *end) hangUp(cause error) {
	if e.closed || e.owner == nil {
		e.closed = true
		return
	}
	p := e.owner
	p.post(func() {
		if e.closed {
			return
		}
		if e.forget(); e.link != 0 {
			p.replica.Node().Closed(e.link, cause)
		} else {
			p.dialVoter(e.out.to)
		}
	})
}

// sever loses what is on its way. Each side finds out in its own time.
func (e *end) sever() {
	w := e.out.world
	for _, side := range []*end{e, e.other} {
		side.out.queue, side.out.cut = nil, true
		w.after(w.upTo(pick(w, []time.Duration{w.maxDelay, syncTime})), func() { side.hangUp(errClosed) })
	}
}

// sockets are a process's connections. Slices, since map order would spoil replay.
type sockets struct {
	ends            []*end
	dialing         map[quorum.ServerID]bool
	servesObservers bool
	lastVote        map[quorum.ServerID]peer.Notification
	clients         []*attachment
}

func (s *sockets) init() {
	s.dialing, s.lastVote = map[quorum.ServerID]bool{}, map[quorum.ServerID]peer.Notification{}
}

func (s *sockets) forget(e *end) {
	s.ends = slices.DeleteFunc(slices.Clone(s.ends), func(other *end) bool { return other == e })
}

func (s *sockets) link(link zab.Link) *end {
	for _, e := range s.ends {
		if e.link == link {
			return e
		}
	}
	return nil
}

func (s *sockets) voter(id quorum.ServerID) *end {
	for _, e := range s.ends {
		if e.link == 0 && e.out.to == id {
			return e
		}
	}
	return nil
}

func (s *sockets) closeAll(silently bool) {
	for _, e := range s.ends {
		if silently {
			e.closed, e.reset = true, true
		} else {
			e.close()
		}
	}
	for _, a := range s.clients {
		a.serverDied(silently)
	}
}

// The rest makes a process a replica.Network.

func (p *process) Configure(_, _ *quorum.Membership) {}
func (p *process) ServeObservers(on bool)            { p.sockets.servesObservers = on }
func (p *process) Flush()                            {}

func (p *process) Notify(to quorum.ServerID, n peer.Notification) {
	p.world.tracef("%v -> s%d state=%d leader=%d zxid=%v epoch=%d round=%d", p, to, n.State, n.Leader, n.Zxid, n.PeerEpoch, n.Round)
	p.world.ledger.voted(p, n)
	p.sockets.lastVote[to] = n
	if e := p.sockets.voter(to); e != nil {
		e.send(func(to *end) { to.owner.replica.Node().Notified(p.id, n) })
	} else {
		p.dialVoter(to)
	}
}

func (p *process) Unlink(id quorum.ServerID) {
	if e := p.sockets.voter(id); e != nil {
		e.close()
	}
}

// reachable returns the process that a dial finds, or how long it takes to fail.
func (p *process) reachable(id quorum.ServerID) (*process, time.Duration) {
	w, s := p.world, p.world.server(id)
	switch {
	case s.powerless || w.net.blocked[route{p.id, id}] || w.net.blocked[route{id, p.id}]:
		return nil, dialTimeout
	case s.process == nil || s.process.replica == nil:
		return nil, w.upTo(w.maxDelay)
	}
	return s.process, 0
}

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
				if p.sockets.dialing[id] = false; p.sockets.voter(id) == nil {
					p.Report(func(n *zab.Node) { n.Unreachable(id) })
				}
			})
		default:
			if p.sockets.dialing[id] = false; p.sockets.voter(id) == nil {
				near, far := w.connection(p.id, id)
				p.linkVoter(near)
				other.linkVoter(far)
			}
		}
	})
}

func (p *process) linkVoter(e *end) {
	id := e.out.to
	p.Unlink(id)
	e.owner, p.sockets.ends = p, append(p.sockets.ends, e)
	p.Report(func(n *zab.Node) { n.Linked(id) })
	// Apache repeats its last message on a new connection, however stale.
	if stale, ok := p.sockets.lastVote[id]; ok && p.world.chance(0.2) {
		e.send(func(to *end) { to.owner.replica.Node().Notified(p.id, stale) })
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
	far.owner, far.greeting = other, func(first peer.Packet) { other.replica.Node().Accepted(far.link, toObserverPort, first) }
	other.sockets.ends = append(other.sockets.ends, far)
}

func (p *process) Send(link zab.Link, packet peer.Packet) {
	w, e := p.world, p.sockets.link(link)
	if e == nil {
		return
	}
	if w.trace != nil && packet.Type != peer.Ping {
		w.tracef("%v -> s%d %s %v", p, e.out.to, packetName(packet.Type), packet.Zxid)
	}
	w.ledger.sent(p, packet)
	w.ledger.promised(p, e.out.to, packet)
	if w.net.onSend != nil {
		w.net.onSend(e.out.route, packet)
	}
	e.send(func(to *end) {
		if greet := to.greeting; greet != nil {
			to.greeting = nil
			greet(packet)
		} else {
			to.owner.replica.Node().Packet(to.link, packet)
		}
	})
}

// SendSnapshot encodes only on arrival, while the sender's tree has moved on.
func (p *process) SendSnapshot(link zab.Link, s zab.Snapshot) {
	w, e := p.world, p.sockets.link(link)
	if e == nil {
		return
	}
	w.tracef("%v -> s%d SNAP %v", p, e.out.to, s.Zxid)
	w.reach("SNAP")
	e.out.notBefore = w.now + w.snapTime
	for at := tick / 4; at < w.snapTime; at += tick / 4 {
		w.after(at, func() {
			for _, side := range []*end{e, e.other} {
				if !e.closed && !e.other.closed {
					side.owner.Report(func(n *zab.Node) { n.Progressed(side.link) })
				}
			}
		})
	}
	e.send(func(to *end) {
		var stream bytes.Buffer
		err := s.Encode(&stream)
		state, decodeErr := replicated.Decode(to.owner.stateOptions(), &stream)
		if err = errors.Join(err, decodeErr); err != nil {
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
	if t == peer.NewIdentity {
		return "NEWIDENTITY"
	}
	if int(t) < len(names) {
		return names[t]
	}
	return fmt.Sprint(int(t))
}
