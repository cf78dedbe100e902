package zab

import (
	"fmt"
	"io"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// A cluster is a few Nodes without a network, a disk or a clock. It carries out their actions and
// prints them, for a script to compare with what it expects. A message waits until the script
// delivers it, and a sync waits until the script completes it.
type cluster struct {
	members  map[quorum.ServerID]*member
	now      time.Duration
	messages []message           // Messages that have been sent and not yet delivered.
	links    map[linkEnd]linkEnd // For each end of a connection, the other end.
	accepted Link                // The last link number that was given to an accepted connection.
	printed  strings.Builder

	// These are for the members that start from now on.
	heartbeat time.Duration
	keepBytes int
}

type member struct {
	id    quorum.ServerID
	node  *Node
	state *summedState
	log   []Txn
	disk  []func()      // Each function tells the Node that one Sync, Truncate or ReadLog has completed.
	due   time.Duration // When the Node's next timer is due.
}

type linkEnd struct {
	server quorum.ServerID
	link   Link
}

type message struct {
	from, to quorum.ServerID
	deliver  func(*Node)
}

// A summedState stands in for the tree. Its digest is the sum of the zxids applied.
type summedState struct {
	sum     uint64
	outline bool
}

func (s *summedState) Apply(t Txn) error       { s.sum += uint64(t.Zxid); return nil }
func (*summedState) Complete(proto.Zxid) error { return nil }
func (s *summedState) Digest() (uint64, bool)  { return s.sum, true }
func (*summedState) Size() Size                { return Size{Bytes: 1000} }
func (*summedState) LoadedSize() Size          { return Size{} }
func (*summedState) Diverged() bool            { return false }
func (s *summedState) Unwritten() bool         { return s.sum == 0 }
func (s *summedState) Outline() State          { return &summedState{s.sum, true} }
func (*summedState) Resembles(State) bool      { return true }

func txnAt(zxid proto.Zxid) Txn { return Txn{zxid, jute.AppendLong(nil, zxid)} }

// start starts one of three voters with the given log. Both of its stored epochs are the epoch of
// the log's last txn.
func (c *cluster) start(id quorum.ServerID, log []proto.Zxid) {
	membership, err := quorum.Parse("server.1=s1:1:2\nserver.2=s2:1:2\nserver.3=s3:1:2")
	if err != nil {
		panic(err)
	}
	m, history := &member{id: id, state: &summedState{}}, NewHistory(0, c.keepBytes)
	for _, zxid := range log {
		history.Replayed(txnAt(zxid))
		m.state.sum += uint64(zxid)
	}
	epoch := history.Last().Epoch()
	m.node = NewNode(Options{
		ID: id, Membership: membership, NewIdentity: peer.Identity{Ensemble: [16]byte{byte(id), 1}},
		Tick: time.Second, InitTime: 10 * time.Second, SyncTime: 5 * time.Second, ConnectTime: 10 * time.Second,
		Heartbeat: c.heartbeat, WindowBytes: 1 << 20, BacklogBytes: 1 << 20, CatchUpBytes: 16,
		LastCounter: 1 << 20, SnapCount: 1 << 20, Log: zerolog.Nop(),
		Inspect: func(Txn) (TxnInfo, error) { return TxnInfo{Writes: true}, nil },
	}, Recovered{History: history, AcceptedEpoch: epoch, CurrentEpoch: epoch}, m.state)
	c.members[id] = m
	c.step(m, (*Node).Start)
}

// step runs one batch of inputs in the order that a Node requires of its caller: Advance, the
// inputs, and then Flush.
func (c *cluster) step(m *member, inputs ...func(*Node)) {
	m.node.Advance(c.now)
	for _, input := range inputs {
		input(m.node)
		c.carryOut(m)
	}
	for {
		m.due = m.node.Flush()
		c.carryOut(m)
		if !m.node.NeedsFlush() {
			return
		}
	}
}

func (c *cluster) print(m *member, format string, args ...any) {
	fmt.Fprintf(&c.printed, "%d %s\n", m.id, fmt.Sprintf(format, args...))
}

// carryOut carries out all the actions that the Node has queued.
func (c *cluster) carryOut(m *member) {
	for action := m.node.Next(); action != nil; action = m.node.Next() {
		handled := c.transmit(m, action)
		if !handled {
			handled = c.store(m, action)
		}
		if !handled {
			c.serve(m, action)
		}
	}
}

// transmit carries out an action for the network. It returns false for any other action.
func (c *cluster) transmit(m *member, action Action) bool {
	switch a := action.(type) {
	case *Configure, *Unlink:
	case *Notify:
		n := a.Notification
		if c.members[a.To] != nil {
			candidate := fmt.Sprint(n.Leader)
			if n.Leader == int64(noVote.leader) {
				candidate = "nobody"
			}
			c.print(m, "-> %d %s for %s at %s", a.To, [...]string{"LOOKING", "FOLLOWING", "LEADING"}[n.State], candidate, zxidText(n.Zxid))
			c.messages = append(c.messages, message{m.id, a.To, func(to *Node) { to.Notified(m.id, n) }})
		}
	case *Dial:
		id, _ := strconv.Atoi(a.Addresses[0][1:2])
		c.accepted++
		near, far := linkEnd{m.id, a.Link}, linkEnd{quorum.ServerID(id), c.accepted}
		c.links[near], c.links[far] = far, near
	case *Send:
		p := a.Packet
		c.send(m, a.Link, packetText(p), func(to *Node, link Link) {
			if p.Type == peer.FollowerInfo {
				to.Accepted(link, false, p)
			} else {
				to.Packet(link, p)
			}
		})
	case *SendSnapshot:
		zxid, state := m.node.Status().Applied, *m.state
		c.send(m, a.Link, "SNAP "+zxidText(zxid), func(to *Node, link Link) { to.Snap(link, zxid, &state) })
	case *Close:
		c.send(m, a.Link, "close", func(to *Node, link Link) { to.Closed(link, io.EOF) })
	default:
		return false
	}
	return true
}

func (c *cluster) send(m *member, link Link, text string, deliver func(*Node, Link)) {
	far := c.links[linkEnd{m.id, link}]
	c.print(m, "-> %d %s", far.server, text)
	c.messages = append(c.messages, message{m.id, far.server, func(to *Node) { deliver(to, far.link) }})
}

// store carries out an action for the disk. It returns false for any other action.
func (c *cluster) store(m *member, action Action) bool {
	switch a := action.(type) {
	case *Append:
		c.print(m, "disk: append %s", zxidText(a.Txn.Zxid))
		m.log = append(m.log, a.Txn)
	case *ReadLog:
		c.readLog(m, *a)
	case *Sync:
		ticket := a.Ticket
		c.print(m, "disk: sync")
		m.disk = append(m.disk, func() { m.node.Durable(ticket) })
	case *Truncate:
		after := a.After
		c.print(m, "disk: truncate after %s", zxidText(after))
		m.disk = append(m.disk, func() {
			history, state := NewHistory(0, 1<<20), &summedState{}
			for _, t := range m.node.history.txns[:m.node.history.indexAfter(after)] {
				history.Replayed(t)
				state.sum += uint64(t.Zxid)
			}
			m.node.Truncated(true, state, history)
		})
	case *StoreAcceptedEpoch:
		c.print(m, "disk: acceptedEpoch=%d", a.Epoch)
	case *StoreCurrentEpoch:
		c.print(m, "disk: currentEpoch=%d", a.Epoch)
	case *StoreIdentity:
		c.print(m, "disk: identity, confirmed=%t", a.Identity.Confirmed)
	case *MarkDamaged:
		c.print(m, "disk: mark as damaged, quarantine=%t", a.Quarantine)
	case *InstallSnapshot, *MarkHealed:
		c.print(m, "disk: %s", reflect.TypeOf(a).Elem().Name())
	default:
		return false
	}
	return true
}

func (c *cluster) readLog(m *member, r ReadLog) {
	c.print(m, "disk: read the log after %s", zxidText(r.After))
	txns := slices.DeleteFunc(slices.Clone(m.log), func(t Txn) bool { return t.Zxid <= r.After || t.Zxid > r.Through })
	txns = txns[:min(len(txns), r.Bytes/len(txns[0].Bytes))]
	m.disk = append(m.disk, func() { m.node.LogRead(r.Link, txns, LogPosition{}, nil) })
}

// disconnect breaks a learner's link. Both ends notice at once.
func (c *cluster) disconnect(id quorum.ServerID) {
	near := linkEnd{id, c.members[id].node.lastDialed}
	for _, end := range []linkEnd{near, c.links[near]} {
		c.step(c.members[end.server], func(n *Node) { n.Closed(end.link, io.EOF) })
	}
}

// serve carries out an action for the replicated state or its clients.
func (c *cluster) serve(m *member, action Action) {
	switch a := action.(type) {
	case *Enter:
		holds := ""
		if a.Holds {
			holds = ", and has kept its clients"
		}
		c.print(m, "is %s%s", roleNames[a.Role], holds)
	case *LetGo:
		c.print(m, "lets its clients go: %s", a.Cause)
	case *LearnerLost:
		c.print(m, "has lost a learner whose lease is no newer than %v", a.Heard)
	case *Apply:
		for _, t := range a.Txns {
			c.print(m, "applies %s", zxidText(t.Zxid))
			m.state.sum += uint64(t.Zxid)
		}
	case *Replace:
		m.state = a.State.(*summedState)
		if m.state.outline {
			c.print(m, "drops its state")
		} else {
			c.print(m, "replaces its state")
		}
	case *FromLearner:
		c.print(m, "gets a request")
	case *FromLeader:
		c.print(m, "gets %s", packetText(a.Packet))
	default:
		panic(fmt.Sprintf("unexpected action %T", action))
	}
}

// deliver hands over, as one batch, the messages that wait to go from one member to another. It
// reports whether there were any.
func (c *cluster) deliver(from, to quorum.ServerID) bool {
	var inputs []func(*Node)
	c.messages = slices.DeleteFunc(c.messages, func(m message) bool {
		if m.from == from && m.to == to {
			inputs = append(inputs, m.deliver)
		}
		return m.from == from && m.to == to
	})
	if len(inputs) > 0 {
		c.step(c.members[to], inputs...)
	}
	return len(inputs) > 0
}

// completeDisk completes a member's waiting syncs and truncations, and reports whether there were
// any.
func (c *cluster) completeDisk(id quorum.ServerID) bool {
	m := c.members[id]
	jobs := m.disk
	m.disk = nil
	for _, job := range jobs {
		c.step(m, func(*Node) { job() })
	}
	return len(jobs) > 0
}

// settle delivers messages and completes disk work among the given members until nothing is left.
func (c *cluster) settle(ids []quorum.ServerID) {
	for busy := true; busy; {
		busy = false
		for _, to := range ids {
			for _, from := range ids {
				busy = c.deliver(from, to) || busy
			}
			busy = c.completeDisk(to) || busy
		}
	}
}

// wait advances the clock, and runs a step on each member whose timer is due.
func (c *cluster) wait(d time.Duration) {
	c.now += d
	for id := range quorum.ServerID(4) {
		if m := c.members[id]; m != nil && m.due <= c.now {
			c.step(m)
		}
	}
}

var roleNames = [...]string{"looking", "syncing", "leading", "following"}

func zxidText(z proto.Zxid) string {
	if z < 0 {
		return fmt.Sprint(int64(z))
	}
	return fmt.Sprintf("%d:%d", z.Epoch(), z.Counter())
}

func packetText(p peer.Packet) string {
	names := strings.Fields(`0 REQUEST PROPOSAL ACK COMMIT PING REVALIDATE SYNC INFORM COMMITANDACTIVATE NEWLEADER FOLLOWERINFO
		UPTODATE DIFF TRUNC SNAP OBSERVERINFO LEADERINFO ACKEPOCH`)
	switch p.Type {
	case peer.NewIdentity:
		return "NEWIDENTITY"
	case peer.CatchUp:
		return "CATCHUP " + zxidText(p.Zxid)
	case peer.Heartbeat:
		return heartbeatText(p)
	case peer.HandOver:
		s, _ := p.Succession()
		return fmt.Sprintf("HANDOVER to %d at %s for %s", s.Leader, zxidText(s.Last), s.Cause)
	case peer.UpToDate, peer.Sync, peer.Request:
		return names[p.Type]
	}
	return names[p.Type] + " " + zxidText(p.Zxid)
}

// heartbeatText tells a master's heartbeat from its echo, which is shorter.
func heartbeatText(p peer.Packet) string {
	beat, err := p.Beat()
	switch echo, _ := p.Echo(); {
	case err != nil:
		return fmt.Sprint("HEARTBEAT echo of ", echo.Beat)
	case beat.Lease == noLease:
		return fmt.Sprintf("HEARTBEAT %v, no lease, limit %v", beat.Sent, beat.Limit)
	}
	return fmt.Sprintf("HEARTBEAT %v, lease from %v, limit %v", beat.Sent, beat.Lease, beat.Limit)
}
