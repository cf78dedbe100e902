//go:build conformance

package nemesis

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

// journal is the workload of clients that never reconnect. Each pipelines requests on one connection, and records all
// that the connection carries. Every write that succeeds also creates a sequential znode with a token of its own, so
// the final tree shows which writes took effect, how often, and in which order.
type journal struct {
	root        string
	connections history[*connection]
	opened      atomic.Int64
}

func (w *journal) register() string { return w.root + "/register" }
func (w *journal) log() string      { return w.root + "/log" }

// These bound a client that lasts, and one that is there to have sessions begin and end during elections.
const (
	mostInFlight  = 64
	briefRequests = 20
)

// A connection is all that one client did. Its session begins and ends with it.
type connection struct {
	name  string
	calls []*call
	// drained says that the member was told to stop, so that a request without a reply must not have taken effect.
	drained bool
}

// A call is one request of a connection.
type call struct {
	exchange
	span
	xid     int32
	token   string // what it adds to the log if it succeeds
	expects int32  // the version of the register, if it is a multi
}

// A slot is the place of one client on one member. When that client has ended, a new client takes the slot.
type slot struct {
	*member
	served atomic.Pointer[time.Time] // when the latest of its answered writes was sent
}

func (w *journal) start(r *round, root string) {
	w.root, r.slots = root, nil
	r.write([]wire.Request{create(w.register()), create(w.log())}, wire.NodeExists)
	for _, m := range r.members {
		for _, brief := range []bool{false, true} {
			s := &slot{member: m}
			s.served.Store(&time.Time{})
			r.slots = append(r.slots, s)
			r.spawn(0, func(c *client) error {
				p := &pipeline{journal: w, round: r, slot: s, rng: c.rng, brief: brief}
				if err := p.run(); err != nil {
					return fmt.Errorf("%s: %s on member %v: %w", root, p.name, m, err)
				}
				return nil
			})
		}
	}
}

// A pipeline is a client at work. One goroutine sends, and another receives.
type pipeline struct {
	connection
	journal *journal
	round   *round
	slot    *slot
	rng     *rand.Rand
	brief   bool

	conn       *wire.Conn
	unanswered chan *call
	pings      atomic.Int32 // how many are unanswered
	version    atomic.Int32 // of the register, when it was last read
	events     []wire.Reply // those since the last reply
}

func (p *pipeline) run() (err error) {
	p.name = fmt.Sprint("connection-", p.journal.opened.Add(1))
	if p.conn, _, err = wire.Connect(p.slot.Addr, wire.Hello{Timeout: 10_000}); err != nil {
		return p.excuse(err)
	}
	p.unanswered = make(chan *call, mostInFlight)
	ended := make(chan struct{})
	go p.send(ended)
	err = p.receive()
	close(ended)
	_ = p.conn.Close()
	for c := range p.unanswered {
		c.events, p.events = p.events, nil
		p.calls = append(p.calls, c)
	}
	p.calls = append(p.calls, &call{exchange: exchange{events: p.events}})
	p.drained = p.slot.exposure.Load() == stopping
	p.journal.connections.add(&p.connection)
	if errors.Is(err, errLost) {
		p.round.tally.add(replacedClients, 1)
		return p.excuse(err)
	}
	return err
}

// excuse accepts the loss of a connection only on a member that the fault has struck.
func (p *pipeline) excuse(lost error) error {
	if p.slot.exposure.Load() != spared {
		return nil
	}
	// The error must not be a transient one, or the round would go on.
	return errors.New("lost although no fault has struck this member: " + lost.Error())
}

func (p *pipeline) send(ended <-chan struct{}) {
	defer close(p.unanswered)
	for xid := int32(1); ; xid++ {
		c := p.next(xid)
		c.xid, c.call = xid, p.round.now()
		select {
		case p.unanswered <- c:
		case <-ended:
			return
		}
		if p.conn.SendRaw(c.req.Frame(xid)) != nil || c.req.Op == wire.OpCloseSession {
			return // The receiver learns of an error too, after the replies that have arrived.
		}
		if p.rng.IntN(4) == 0 {
			time.Sleep(time.Duration(5+p.rng.IntN(40)) * time.Millisecond)
		}
		if p.rng.IntN(16) == 0 {
			p.pings.Add(1)
			_ = p.conn.SendRaw(wire.Req(wire.OpPing).Frame(wire.XidPing)) // The next request meets the same error.
		}
	}
}

func (p *pipeline) next(xid int32) *call {
	w, c := p.journal, &call{}
	token := fmt.Sprint(p.name, "/", xid)
	add := wire.Create(w.log()+"/entry-", []byte(token), wire.Sequential)
	switch choice := p.rng.IntN(8); {
	case p.round.over() || p.brief && xid > briefRequests:
		c.req = closeSession()
	case xid == 1 && !p.brief:
		c.req = wire.Req(wire.OpAddWatch, w.root, wire.ModeRecursive)
	case xid <= 2:
		c.req = wire.Req(wire.OpAddWatch, w.log(), wire.ModePersistent)
	case choice < 2:
		c.req, c.token = add, token
	case choice < 4:
		c.token, c.expects = token, anyVersion
		if choice == 3 {
			c.expects = p.version.Load() + p.rng.Int32N(4) // Others write meanwhile, so this is right now and then.
		}
		c.req = wire.Multi(wire.Req(wire.OpSetData, w.register(), []byte(token), c.expects), add)
	case choice == 4:
		c.req = barrier()
	case choice == 5:
		c.req = wire.Req(wire.OpSync, w.root)
	default:
		c.req = wire.GetData(w.register(), choice == 6)
	}
	return c
}

// receive returns nil once the session is closed.
func (p *pipeline) receive() error {
	for {
		frame, err := p.conn.RecvFrame()
		if err != nil {
			return fmt.Errorf("%w: %w", errLost, err)
		}
		switch xid := int32(binary.BigEndian.Uint32(frame)); xid {
		case wire.XidEvent:
			event, err := wire.Decode(0, frame)
			if err != nil {
				return err
			}
			p.events = append(p.events, event)
		case wire.XidPing: // A ping may overtake the requests that wait for a leader.
			if p.pings.Add(-1) < 0 {
				return errors.New("a ping was answered twice")
			}
		default:
			c, err := p.takeReply(xid, frame)
			if err != nil {
				return err
			}
			if c.req.Op == wire.OpCloseSession {
				if n := p.pings.Load(); n > 0 {
					return fmt.Errorf("%d pings were never answered", n)
				}
				return nil
			}
		}
	}
}

func (p *pipeline) takeReply(xid int32, frame []byte) (*call, error) {
	if len(p.unanswered) == 0 {
		return nil, fmt.Errorf("a reply to xid %d, which nobody waits for", xid)
	}
	c := <-p.unanswered
	p.calls = append(p.calls, c)
	if xid != c.xid {
		return nil, fmt.Errorf("the reply to xid %d came in the turn of xid %d", xid, c.xid)
	}
	reply, err := wire.Decode(c.req.Op, frame)
	if err != nil {
		return nil, err
	}
	c.reply, c.done = &reply, p.round.now()
	c.events, p.events = p.events, nil

	tally := &p.round.tally
	tally.add(watchEvents, len(c.events))
	if c.token != "" {
		sent := p.round.began.Add(c.call)
		p.slot.served.Store(&sent)
		tally.add(journalWrites, 1)
	}
	if reply.Stat != nil {
		p.version.Store(reply.Stat.Version)
	}
	if n := len(p.calls); n > 1 {
		if before := p.calls[n-2]; before.reply.Zxid>>32 < reply.Zxid>>32 && c.call < before.done {
			tally.add(heldPipelines, 1)
		}
	}
	return c, nil
}
