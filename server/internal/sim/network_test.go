package sim

import (
	"errors"
	"time"

	"github.com/zabkeeper/zabkeeper/jute/peer"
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

// A route is one direction between two servers.
type route struct{ from, to quorum.ServerID }

// A network holds the partitions between servers. A client is cut off by clientConn.cut.
type network struct {
	blocked  map[route]bool
	stalled  []*pipe // Pipes whose data waits for a partition to end.
	lastLink zab.Link

	snapDelay time.Duration // The next SNAP takes this much longer.

	// onSend, if it is set, is called with each quorum packet as the packet is sent.
	onSend func(r route, p peer.Packet)
}

func (n *network) init() { n.blocked = map[route]bool{} }

// block holds up everything that one server sends to another, until heal is called. The opposite
// direction is not affected.
func (w *world) block(from, to quorum.ServerID) { w.net.blocked[route{from, to}] = true }

// heal ends all partitions. The data that they held up is then delivered, as TCP would deliver it.
func (w *world) heal() {
	w.tracef("the network heals")
	clear(w.net.blocked)
	w.retryStalled()
}

// blockFor blocks some routes, and opens them again after d.
func (w *world) blockFor(d time.Duration, routes ...route) {
	w.tracef("%v are blocked for %v", routes, d)
	for _, r := range routes {
		w.net.blocked[r] = true
	}
	w.after(d, func() {
		for _, r := range routes {
			delete(w.net.blocked, r)
		}
		w.retryStalled()
	})
}

func (w *world) retryStalled() {
	stalled := w.net.stalled
	w.net.stalled = nil
	for _, p := range stalled {
		p.schedule()
	}
}

// A pipe is one direction of a connection. As with TCP, messages arrive in order and after a delay,
// and a message is lost only together with all that follow it.
type pipe struct {
	world *world
	route
	queue     []func()
	notBefore time.Duration // Nothing arrives before this time, as while a SNAP is being transferred.
	busy      bool          // A delivery is scheduled, or waits for a partition to end.
	cut       bool          // The connection is broken, and messages are dropped.
}

func (p *pipe) send(deliver func()) {
	if p.world.distance > 0 && p.from != p.to { // A client's pipe has no route.
		p.world.after(p.world.distance, func() { p.enqueue(deliver) })
	} else {
		p.enqueue(deliver)
	}
}

func (p *pipe) enqueue(deliver func()) {
	if p.cut {
		return
	}
	p.queue = append(p.queue, deliver)
	if !p.busy {
		p.busy = true
		p.schedule()
	}
}

func (p *pipe) schedule() { p.world.after(p.world.upTo(p.world.maxDelay), p.deliver) }

// deliver hands over the queued messages. Sometimes it hands over only the first few, as a short
// read would.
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
	for ; n > 0 && len(p.queue) > 0 && w.now >= p.notBefore; n-- {
		deliver := p.queue[0]
		p.queue = p.queue[1:]
		deliver()
	}
	p.busy = len(p.queue) > 0
	if p.busy {
		p.schedule()
	}
}

// An endpoint is one side of a connection between servers.
type endpoint struct {
	owner         *process // It is nil until the dial arrives.
	other         *endpoint
	out           pipe
	link          zab.Link          // It is 0 on an election connection.
	onFirstPacket func(peer.Packet) // On an accepted link, it handles the first packet.
	closed        bool
	reset         bool // The owner has lost power. Once its machine is back, whatever arrives is answered with a reset.

	catchUpProgress
}

func (w *world) connection(from, to quorum.ServerID) (near, far *endpoint) {
	near, far = &endpoint{out: pipe{world: w, route: route{from, to}}}, &endpoint{out: pipe{world: w, route: route{to, from}}}
	near.other, far.other = far, near
	return near, far
}

// send has the replica on the other side run deliver, if that side is still open when the message
// arrives.
func (e *endpoint) send(deliver func(to *endpoint)) {
	if e.closed {
		return
	}
	e.out.send(func() {
		switch to := e.other; {
		case to.reset && !e.out.world.server(e.out.to).poweredOff:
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

// close closes this side. The other side finds out after it has received what was sent before.
func (e *endpoint) close() {
	if !e.closed {
		e.out.send(func() { e.other.hangUp(errClosed) })
		e.forget()
	}
}

func (e *endpoint) forget() {
	e.closed = true
	if e.owner != nil {
		e.owner.sockets.forget(e)
	}
}

// hangUp tells the owner of this side that the connection has ended. An election connection is then
// dialed again.
func (e *endpoint) hangUp(cause error) {
	if e.closed || e.owner == nil {
		e.closed = true
		return
	}
	p := e.owner
	p.post(func() {
		if e.closed {
			return
		}
		e.forget()
		if e.link != 0 {
			p.replica.Node().Closed(e.link, cause)
		} else {
			p.dialVoter(e.out.to)
		}
	})
}

// sever breaks the connection and loses the messages in flight. Each side finds out after a random
// delay of its own.
func (e *endpoint) sever() {
	w := e.out.world
	for _, side := range []*endpoint{e, e.other} {
		side.out.queue, side.out.cut = nil, true
		w.after(w.upTo(pick(w, []time.Duration{w.maxDelay, syncTime})), func() { side.hangUp(errClosed) })
	}
}
