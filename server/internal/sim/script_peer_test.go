package sim

import (
	"bytes"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
	"github.com/zabkeeper/zabkeeper/server/internal/frontend"
	"github.com/zabkeeper/zabkeeper/server/replicated"
	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// A wire is a script's end of a quorum connection to its subject.
//
// A packet is written as its type and zxid. ACKEPOCH adds the current epoch, and
// the two ACTIVATE forms the next leader.
type wire struct {
	m      *subject
	link   zab.Link
	dialed string // by the subject
	offer  string // the text of the script's NEWLEADER

	unread   []peer.Packet
	snapshot zab.Snapshot // of the last SNAP
	closed   bool         // by the subject
}

func (m *subject) newWire() *wire {
	c := &wire{m: m, link: zab.Link(len(m.wires) + 1), offer: m.node().Membership().String()}
	m.wires = append(m.wires, c)
	return c
}

func (c *wire) parse(text string) peer.Packet {
	words := strings.Fields(text)
	p := peer.Packet{Zxid: -1}
	for packetName(p.Type) != words[0] {
		if p.Type++; p.Type > peer.InformAndActivate {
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
		p.Data = []byte(c.offer)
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

// say delivers a list of packets, each in a step of its own.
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

// saySnap sends a SNAP whose stream is the result of the txns listed.
func (c *wire) saySnap(zxid, holding string) *wire {
	m, state := c.m, replicated.New(c.m.stateOptions())
	for _, z := range strings.Fields(holding) {
		m.check(state.Apply(m.txn(zxidOf(z))))
	}
	var stream bytes.Buffer
	m.check(state.Snapshot().Encode(&stream))
	state, err := replicated.Decode(m.stateOptions(), &stream)
	m.check(err)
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

func (c *wire) hangUp() {
	c.closed = true
	c.m.step(func() { c.m.node().Closed(c.link, errClosed) })
}

// expect demands exactly these packets since the last call, and returns them.
// The end of the connection is written as "close".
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
		c.m.t.Fatalf("it sent %q, want %q (disk error: %v)", text, want, c.m.stopped)
	}
	return packets
}

func (m *subject) txnIn(p peer.Packet) *txn.Txn {
	m.t.Helper()
	x := &txn.Txn{}
	m.check(x.Decode(p.Data))
	return x
}

const voteFormat = "%s for %d at %s epoch %d round %d"

func stateNames() []string { return []string{"LOOKING", "FOLLOWING", "LEADING", "OBSERVING"} }

type sentVote struct {
	peer.Notification
	to quorum.ServerID
	at time.Duration
}

func (m *subject) parseVote(text string) peer.Notification {
	m.t.Helper()
	n := peer.Notification{Config: m.node().Membership().String()}
	var state, zxid string
	_, err := fmt.Sscanf(text, voteFormat, &state, &n.Leader, &zxid, &n.PeerEpoch, &n.Round)
	m.check(err)
	n.State, n.Zxid = peer.State(slices.Index(stateNames(), state)), zxidOf(zxid)
	return n
}

func (m *subject) notify(from quorum.ServerID, n peer.Notification) {
	m.step(func() { m.node().Notified(from, n) })
}

func (m *subject) hear(from quorum.ServerID, vote string) {
	m.t.Helper()
	m.notify(from, m.parseVote(vote))
}

// expectVotes demands exactly these notifications since the last call. Equal
// ones in a row are written as one: "to 2 3: LOOKING ...".
func (m *subject) expectVotes(want ...string) {
	m.t.Helper()
	var got []string
	to := "to"
	for i, v := range m.votes {
		if to += fmt.Sprint(" ", v.to); i+1 == len(m.votes) || m.votes[i+1].Notification != v.Notification {
			got = append(got, fmt.Sprintf("%s: "+voteFormat, to, stateNames()[v.State], v.Leader, zxidText(v.Zxid), v.PeerEpoch, v.Round))
			to = "to"
		}
	}
	if m.votes = nil; !slices.Equal(got, want) {
		m.t.Fatalf("it sent %q, want %q", got, want)
	}
}

// vote waits for the subject to vote in the election that it is in.
func (m *subject) vote() peer.Notification {
	m.t.Helper()
	m.votes = nil
	for end := m.now + time.Minute; len(m.votes) == 0; m.wait(10 * time.Millisecond) {
		if m.now > end {
			m.t.Fatalf("it does not vote: %+v", m.node().Status())
		}
	}
	return m.votes[0].Notification
}

// dial tells the subject that server 3 leads, and returns its connection.
func (m *subject) dial() *wire {
	m.t.Helper()
	m.vote()
	before := len(m.wires)
	for _, id := range m.node().Membership().Voters() {
		if id == 3 {
			m.hear(id, "LEADING for 3 at 1:1 epoch 1 round 9")
		} else if id != m.options.Zab.ID && len(m.wires) == before {
			m.hear(id, "FOLLOWING for 3 at 1:1 epoch 1 round 9")
		}
	}
	if len(m.wires) != before+1 || m.wires[before].dialed != "s3:2888" {
		m.t.Fatalf("it does not dial its leader: %+v", m.node().Status())
	}
	return m.wires[before]
}

// discover takes the subject through discovery, under a leader of that epoch.
func (m *subject) discover(epoch int, ackEpoch string) *wire {
	m.t.Helper()
	leader := m.dial()
	leader.unread = nil
	leader.say(fmt.Sprintf("LEADERINFO %d:0", epoch)).expect(ackEpoch)
	return leader
}

// follow has a subject whose history ends at 1:2 serve under a leader of epoch 2.
func (m *subject) follow() *wire {
	m.t.Helper()
	leader := m.discover(2, "ACKEPOCH 1:2 1")
	leader.say("DIFF 1:2, NEWLEADER 2:0, UPTODATE").expect("ACK 2:0, ACK 2:0")
	return leader
}

// win has every voter agree with the subject's vote for itself.
func (m *subject) win() {
	m.t.Helper()
	vote := m.vote()
	for _, id := range m.node().Membership().Voters() {
		if id != m.options.Zab.ID {
			m.notify(id, vote)
		}
	}
	if s := m.node().Status(); s.Role != zab.Syncing || s.Leader != m.options.Zab.ID {
		m.t.Fatalf("it does not lead: %+v", s)
	}
	m.votes = nil
}

func learnerInfo(id quorum.ServerID, configVersion proto.Zxid) []byte {
	return jute.AppendLong(jute.AppendInt(jute.AppendLong(nil, id), peer.ProtocolVersion), configVersion)
}

// accept connects a learner, whose first packet is given.
func (m *subject) accept(id quorum.ServerID, info string) *wire {
	c := m.newWire()
	first := c.parse(info)
	first.Data = learnerInfo(id, m.node().Membership().Version())
	m.step(func() { m.node().Accepted(c.link, false, first) })
	return c
}

// lead establishes the subject in the next epoch, with these followers.
func (m *subject) lead(ids ...quorum.ServerID) (followers []*wire) {
	m.t.Helper()
	m.win()
	s := m.node().Status()
	last, next := zxidText(s.Logged), fmt.Sprint(s.Epoch+1, ":0")
	for _, id := range ids {
		followers = append(followers, m.accept(id, fmt.Sprint("FOLLOWERINFO ", s.Epoch, ":0")))
	}
	for _, step := range [][2]string{
		{"LEADERINFO " + next, fmt.Sprint("ACKEPOCH ", last, " ", s.Epoch)},
		{"DIFF " + last + ", NEWLEADER " + next, "ACK " + next},
		{"UPTODATE", "ACK " + next},
	} {
		for _, f := range followers {
			f.expect(step[0])
		}
		for _, f := range followers {
			f.say(step[1])
		}
	}
	m.expectRole(zab.Leading, last)
	return followers
}

// A caller is a client of a subject.
type caller struct {
	m      *subject
	remote *frontend.Client
}

// resume connects a client that has a session already.
func (m *subject) resume(session proto.SessionID) caller {
	c := caller{m, m.replica.Frontend().NewClient(netip.MustParseAddrPort("127.0.0.1:1"), func() {})}
	password := session.Password()
	hello := jute.AppendInt(jute.AppendLong(jute.AppendInt(nil, int32(0)), int64(0)), int32(sessionTimeout.Milliseconds()))
	c.send(jute.AppendBuffer(jute.AppendLong(hello, session), password[:]))
	return c
}

func (c caller) send(frame []byte) {
	err := c.remote.Receive(frame, c.m.now)
	c.m.check(err)
	if batch, ok := c.remote.TakeBatch(); ok {
		c.m.step(func() { c.m.replica.Frontend().Submit(batch) })
	}
}

func (c caller) do(xid int32, k *call) {
	c.send(append(jute.AppendInt(jute.AppendInt(nil, xid), k.op), k.body...))
}

func (c caller) frames() (frames [][]byte) {
	var all bytes.Buffer
	if c.remote.Outbox.Claim() {
		c.remote.Outbox.Drain(&all)
	}
	for r := jute.NewReader(all.Bytes()); len(r.Rest()) > 0; {
		frames = append(frames, r.Buffer())
	}
	return frames
}

// expect demands exactly these replies since the last call.
func (c caller) expect(want ...string) {
	c.m.t.Helper()
	var got []string
	for _, frame := range c.frames() {
		r := jute.NewReader(frame)
		got = append(got, fmt.Sprintf("xid %d at %s gives %d", r.Int(), zxidText(proto.Zxid(r.Long())), r.Int()))
	}
	if !slices.Equal(got, want) {
		c.m.t.Fatalf("the client got %q, want %q", got, want)
	}
}

// The rest makes a subject a replica.Network.

func (m *subject) Configure(_, _ *quorum.Membership) {}
func (m *subject) Unlink(quorum.ServerID)            {}
func (m *subject) ServeObservers(bool)               {}
func (m *subject) Flush()                            {}
func (m *subject) Close(link zab.Link)               { m.wire(link).closed = true }

func (m *subject) Notify(to quorum.ServerID, n peer.Notification) {
	n.Handshake = peer.Handshake{} // Apache reads no further.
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
