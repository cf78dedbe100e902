package frontend

import (
	"bytes"
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/zabkeeper/zabkeeper/datatree"
	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
	"github.com/zabkeeper/zabkeeper/server/internal/auth"
	"github.com/zabkeeper/zabkeeper/server/internal/clock"
	"github.com/zabkeeper/zabkeeper/server/internal/config"
	"github.com/zabkeeper/zabkeeper/server/internal/metrics"
	"github.com/zabkeeper/zabkeeper/server/internal/session"
	"github.com/zabkeeper/zabkeeper/server/internal/view"
	"github.com/zabkeeper/zabkeeper/server/replicated"
	"github.com/zabkeeper/zabkeeper/zab"
)

// A rig is a follower's Frontend. The rig is its Leader too, and commits only when it is told to.
type rig struct {
	*Frontend
	t        *testing.T
	preparer *datatree.Preparer
	last     proto.Zxid
	proposed []zab.Txn
	asked    []string // The syncs and revalidations.
}

func (*rig) IsHere() bool               { return false }
func (g *rig) LastProposed() proto.Zxid { return g.last }
func (*rig) Identity() *peer.Identity   { return &peer.Identity{} }
func (g *rig) Sync(peer.Forwarded)      { g.asked = append(g.asked, "sync") }
func (g *rig) Revalidate(peer.Session)  { g.asked = append(g.asked, "revalidate") }

func (g *rig) Claim(_, _ []peer.Session) { g.asked = append(g.asked, "claim") }

func (g *rig) OpenSession(id proto.SessionID, timeout time.Duration) {
	g.propose(id, 0, func(h txn.Header) []byte { return g.preparer.CreateSession(h, int32(timeout.Milliseconds())) })
}

func (g *rig) Write(f peer.Forwarded, q *proto.Request) {
	g.propose(f.Session, f.Cxid, func(h txn.Header) []byte { return g.preparer.Prepare(h, q, datatree.Caller{}) })
}

func (g *rig) propose(id proto.SessionID, cxid int32, encode func(txn.Header) []byte) {
	g.last++
	g.proposed = append(g.proposed, zab.Txn{Zxid: g.last, Bytes: encode(txn.Header{Session: id, Cxid: cxid, Zxid: g.last})})
}

// commit applies the oldest proposal.
func (g *rig) commit() {
	var x txn.Txn
	if err := replicated.DecodeTxn(g.proposed[0], &x); err != nil {
		g.t.Fatal(err)
	}
	state := g.view.State()
	state.ApplyDecoded(&x)
	g.proposed = g.proposed[1:]
	g.Applied(&x, state.Outcome())
}

func newRig(t *testing.T) *rig {
	const plenty = 1 << 20
	policy, c := &auth.Policy{SkipACL: true}, &clock.Clock{Time: clock.Time{UnixMs: 1}}
	v := view.New(replicated.New(replicated.Options{Log: zerolog.Nop()}))
	v.SetMode(view.Follower, 0)
	g := &rig{t: t, preparer: datatree.NewPreparer(v.Tree(), datatree.Policy{Authorizer: policy, MaxTxnBytes: plenty})}
	g.Frontend = New(Options{
		ServerID: 1, Auth: policy, MaxSessionTimeout: time.Minute, Log: zerolog.Nop(), Stats: &metrics.Stats{},
		MaxBuffer: plenty,
		Limits:    config.Limits{QueuedBytesPerClient: plenty, ReplyBytes: plenty, Watches: plenty, WatchesPerClient: plenty, PathDepth: plenty},
	}, c, v, session.NewTable(c, time.Second), g)
	return g
}

// send passes frames on as if they had come in one read.
func (g *rig) send(c *Client, frames ...[]byte) {
	for _, frame := range frames {
		if err := c.Receive(frame, 0); err != nil {
			g.t.Fatal(err)
		}
	}
	if batch, ok := c.TakeBatch(); ok {
		g.Submit(batch)
	}
}

func (g *rig) dial(id proto.SessionID, password [16]byte, seen proto.Zxid) *Client {
	c := g.NewClient(netip.MustParseAddrPort("127.0.0.1:1"), func(bool) {})
	hello := jute.AppendInt(jute.AppendLong(jute.AppendInt(nil, int32(0)), seen), int32(4000))
	g.send(c, jute.AppendBuffer(jute.AppendLong(hello, id), password[:]))
	return c
}

func (g *rig) join() *Client {
	c := g.dial(0, [16]byte{}, 0)
	g.commit()
	written(c)
	return c
}

func written(c *Client) (frames [][]byte) {
	var all bytes.Buffer
	if c.Outbox.Claim() {
		c.Outbox.Drain(&all)
	}
	for r := jute.NewReader(all.Bytes()); len(r.Rest()) > 0; {
		frames = append(frames, r.Buffer())
	}
	return frames
}

// expect demands these replies since the last call, each written as xid@zxid, and then "closed" if that is so.
func (g *rig) expect(c *Client, want string) {
	g.t.Helper()
	var got []string
	for _, frame := range written(c) {
		r := jute.NewReader(frame)
		if xid, zxid := r.Int(), r.Long(); xid == -1 {
			got = append(got, "event")
		} else {
			got = append(got, fmt.Sprintf("%d@%d", xid, zxid))
		}
	}
	if c.Outbox.Closed() {
		got = append(got, "closed")
	}
	if strings.Join(got, " ") != want {
		g.t.Errorf("the client got %q, want %q", got, want)
	}
}

func onRoot(xid int32, op proto.OpCode, rest ...byte) []byte {
	return append(jute.AppendString(jute.AppendInt(jute.AppendInt(nil, xid), op), "/"), rest...)
}

func get(xid int32) []byte         { return onRoot(xid, proto.OpGetData, 0) }
func getAndWatch(xid int32) []byte { return onRoot(xid, proto.OpGetData, 1) }
func set(xid int32) []byte {
	return onRoot(xid, proto.OpSetData, jute.AppendInt(jute.AppendString(nil, "value"), int32(-1))...)
}

func TestAReadSeesTheWritesBeforeItAndNoneAfterIt(t *testing.T) {
	g := newRig(t)
	c := g.join()
	g.send(c, get(1), set(2), get(3), set(4), get(5))
	if g.expect(c, "1@1"); len(g.proposed) != 2 {
		t.Fatalf("%d writes have gone to the leader, want both", len(g.proposed))
	}
	g.commit()
	g.expect(c, "2@2 3@2")
	g.commit()
	g.expect(c, "4@3 5@3")
}

func TestAnEventComesBeforeTheReplyToItsWrite(t *testing.T) {
	g := newRig(t)
	c := g.join()
	g.send(c, getAndWatch(1), set(2))
	g.commit()
	g.expect(c, "1@1 event 2@2")
}

func TestAReadAfterASyncWaitsForTheLeader(t *testing.T) {
	g := newRig(t)
	c, other := g.join(), g.join()
	g.send(other, set(1))
	g.send(c, onRoot(1, proto.OpSync), get(2))
	g.commit()
	g.expect(c, "")
	g.Synced()
	g.expect(c, "1@3 2@3")
}

func TestTheWriteOfALostConnectionDoesNotAnswerTheNextOnes(t *testing.T) {
	g := newRig(t)
	old := g.join()
	g.send(old, set(1))
	c := g.dial(old.session, old.session.Password(), 0)
	g.expect(old, "closed")
	g.Revalidated(true)
	written(c)
	g.send(c, set(1))
	g.commit()
	g.expect(c, "")
	g.commit()
	g.expect(c, "1@3")
}

func TestAWrongPasswordNeitherReachesTheLeaderNorDisturbsTheSession(t *testing.T) {
	g := newRig(t)
	owner := g.join()
	g.expect(g.dial(owner.session, [16]byte{1}, 0), "0@0 closed")
	if g.expect(owner, ""); len(g.asked) > 0 {
		t.Errorf("the leader was asked to %v", g.asked)
	}
}

func TestAClientThatHasSeenMoreIsSentOnWithoutAResponse(t *testing.T) {
	g := newRig(t)
	g.expect(g.dial(0, [16]byte{}, 1), "closed")
}

func TestLosingTheLeaderAnswersNothingAndLeavesNothingOutstanding(t *testing.T) {
	g := newRig(t)
	writer, moved := g.join(), g.join()
	g.send(writer, set(1), get(2), onRoot(3, proto.OpSync))
	resuming, opening := g.dial(moved.session, moved.session.Password(), 0), g.dial(0, [16]byte{}, 0)
	g.LetGo()
	g.commit() // The next leader may commit the write after all.
	for _, c := range []*Client{writer, resuming, opening} {
		g.expect(c, "closed")
	}
	if _, outstanding := g.Counts(); outstanding != 0 || g.waiting != 0 {
		t.Errorf("%d requests of %d clients are outstanding", outstanding, g.waiting)
	}
}
