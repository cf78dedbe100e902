package sim

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
	"github.com/zabkeeper/zabkeeper/server/replicated"
	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// A wire is a script's end of a quorum connection to its subject. The script sends packets with
// say, and checks the subject's packets with expect.
//
// A packet is written as its type and zxid, as in "ACK 2:1". ACKEPOCH is followed by the
// currentEpoch too, and COMMITANDACTIVATE and INFORMANDACTIVATE by the id of the next leader.
type wire struct {
	m          *subject
	link       zab.Link
	dialed     string // The address that the subject dialed, if the subject opened the connection.
	membership string // The text that the script sends in NEWLEADER.

	unread   []peer.Packet // What the subject has sent since the last expect.
	snapshot zab.Snapshot  // The contents of the last SNAP that the subject sent.
	closed   bool
}

func (m *subject) newWire() *wire {
	c := &wire{m: m, link: zab.Link(len(m.wires) + 1), membership: m.node().Membership().String()}
	m.wires = append(m.wires, c)
	return c
}

func (c *wire) parse(text string) peer.Packet {
	words := strings.Fields(text)
	p := peer.Packet{Zxid: -1}
	for packetName(p.Type) != words[0] {
		p.Type++
		if p.Type > peer.InformAndActivate {
			c.m.t.Fatalf("no such packet: %s", text)
		}
	}
	if len(words) > 1 {
		p.Zxid = zxidOf(words[1])
	}
	number, _ := strconv.ParseInt(words[len(words)-1], 10, 64)
	switch p.Type {
	case peer.LeaderInfo:
		p.Data = jute.AppendInt(nil, peer.ProtocolVersion)
	case peer.AckEpoch:
		p.Data = jute.AppendInt(nil, int32(number))
	case peer.NewLeader:
		p.Data = []byte(c.membership)
	case peer.Proposal, peer.Inform:
		p.Data = c.m.txn(p.Zxid).Bytes
	case peer.CommitAndActivate:
		p.Data = jute.AppendLong(nil, number)
	case peer.InformAndActivate:
		p.Data = append(jute.AppendLong(nil, number), c.m.txn(p.Zxid).Bytes...)
	}
	return p
}

func packetText(p peer.Packet) string {
	text, r := packetName(p.Type)+" "+zxidText(p.Zxid), jute.NewReader(p.Data)
	switch p.Type {
	case peer.AckEpoch:
		return fmt.Sprint(text, " ", r.Int())
	case peer.CommitAndActivate, peer.InformAndActivate:
		return fmt.Sprint(text, " ", r.Long())
	}
	return strings.TrimSuffix(text, " -1")
}

// say delivers a comma-separated list of packets to the subject, each in a step of its own.
func (c *wire) say(packets string) *wire {
	for text := range strings.SplitSeq(packets, ",") {
		c.deliver(c.parse(text))
	}
	return c
}

func (c *wire) deliver(p peer.Packet) {
	if !c.closed {
		c.m.step(func() { c.m.node().Packet(c.link, p) })
	}
}

// saySnap sends a SNAP with the given zxid. Its tree is the result of the txns that holding lists.
func (c *wire) saySnap(zxid, holding string) *wire {
	m, state := c.m, replicated.New(c.m.stateOptions())
	for _, z := range strings.Fields(holding) {
		m.check(state.Apply(m.txn(zxidOf(z))))
	}
	var stream bytes.Buffer
	m.check(state.Snapshot().Encode(&stream))
	state, err := replicated.Decode(m.stateOptions(), &stream)
	m.check(err)
	m.step(func() { m.node().SnapBegins(c.link) })
	m.step(func() { m.node().Snap(c.link, zxidOf(zxid), state) })
	return c
}

// request forwards a client's request, as a learner does.
func (c *wire) request(session proto.SessionID, cxid int32, k *call) *wire {
	f := peer.Forwarded{Session: session, Cxid: cxid, Op: k.op, Body: k.body}
	c.deliver(f.Packet())
	return c
}

func createSession() *call {
	return &call{op: proto.OpCreateSession, body: jute.AppendInt(nil, int32(sessionTimeout.Milliseconds()))}
}

// hangUp closes the connection from the script's side.
func (c *wire) hangUp() {
	c.closed = true
	c.m.step(func() { c.m.node().Closed(c.link, errClosed) })
}

// expect checks that the subject has sent exactly these packets since the last call, and returns
// them. If the connection is closed, the list ends in "close".
func (c *wire) expect(want string) []peer.Packet {
	c.m.t.Helper()
	packets := c.unread
	c.unread = nil
	var got []string
	for _, p := range packets {
		got = append(got, packetText(p))
	}
	if c.closed {
		got = append(got, "close")
	}
	if text := strings.Join(got, ", "); text != want {
		c.m.t.Fatalf("the subject sent %q, want %q (disk error: %v)", text, want, c.m.stopped)
	}
	return packets
}

func (m *subject) txnIn(p peer.Packet) *txn.Txn {
	m.t.Helper()
	x := &txn.Txn{}
	m.check(x.Decode(p.Data))
	return x
}

// The methods below make a subject a replica.Network.

func (m *subject) Configure(_, _ *quorum.Membership) {}
func (m *subject) Unlink(quorum.ServerID)            {}
func (m *subject) ServeObservers(bool)               {}
func (m *subject) Flush()                            {}
func (m *subject) Close(link zab.Link)               { m.wire(link).closed = true }

func (m *subject) Notify(to quorum.ServerID, n peer.Notification) {
	n.Handshake = peer.Handshake{} // Apache ignores the handshake, and so do the scripts.
	m.votes = append(m.votes, sentVote{n, to, m.now})
}

func (m *subject) Dial(link zab.Link, addresses []string) {
	c := m.newWire()
	c.link, c.dialed = link, addresses[0]
}

// wire returns the newest wire with a link, since a subject that has restarted numbers its links again.
func (m *subject) wire(link zab.Link) *wire {
	for _, c := range slices.Backward(m.wires) {
		if c.link == link {
			return c
		}
	}
	m.t.Fatalf("there is no link %d", link)
	return nil
}

func (m *subject) Send(link zab.Link, p peer.Packet) {
	if c := m.wire(link); !c.closed {
		c.unread = append(c.unread, p)
	}
}

func (m *subject) SendSnapshot(link zab.Link, s zab.Snapshot) {
	m.wire(link).snapshot = s
	m.Send(link, peer.Packet{Type: peer.Snap, Zxid: s.Zxid})
}
