package frontend

import (
	"bytes"
	"fmt"
	"math"
	"net/netip"
	"slices"
	"testing"

	"github.com/zabkeeper/zabkeeper/datatree"
	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
)

func frameOf(op proto.OpCode, path string, rest ...byte) []byte {
	return append(jute.AppendString(jute.AppendInt(jute.AppendInt(nil, int32(1)), op), path), rest...)
}

func multiOf(op proto.OpCode, frames ...[]byte) []byte {
	b := jute.AppendInt(jute.AppendInt(nil, int32(1)), op)
	for _, frame := range frames {
		b = append(append(append(b, frame[4:8]...), 0, 0xff, 0xff, 0xff, 0xff), frame[8:]...)
	}
	return proto.AppendMultiEnd(b)
}

func creationOf(path string, perms proto.Perms) []byte {
	acl := []proto.ACL{{Perms: perms, ID: proto.ID{Scheme: "world", ID: "anyone"}}}
	return frameOf(proto.OpCreate, path, jute.AppendInt(proto.AppendACLs(jute.AppendString(nil, "secret"), acl), proto.Persistent)...)
}

// withChildren returns a Keeper connection to a server that checks ACLs, and whose /a has so many children.
func withChildren(t *testing.T, count int) (*rig, *Client) {
	g := newRig(t)
	g.options.Auth.SkipACL, g.options.Auth.MaxACLBytes = false, 1024
	c, creations := g.join(), [][]byte{creationOf("/a", proto.PermAll)}
	for i := range count {
		creations = append(creations, creationOf(fmt.Sprint("/a/", i), proto.PermAll))
	}
	g.send(c, frameOf(proto.OpGetData, featureFlagsPath, 0), multiOf(proto.OpMulti, creations...))
	g.commit()
	written(c)
	return g, c
}

var (
	listWithData  = frameOf(proto.OpListWithStatAndData, "/a", 0, 0, 1, 1)
	listRecursive = frameOf(proto.OpListRecursive, "/a", 0xff, 0xff, 0xff, 0xff)
	shortAndLong  = []int{3, maxStepsUnderLock + 1}

	largeMultiRead = multiOf(proto.OpMultiRead, slices.Repeat([][]byte{
		frameOf(proto.OpGetChildren, "/a/1", 0), frameOf(proto.OpGetData, "/a/2", 0),
	}, largeReadBytes/32)...)
)

func resultOf(frame []byte) (proto.Code, []byte) {
	r := jute.NewReader(frame[12:])
	return proto.Code(r.Int()), r.Rest()
}

func TestAListShowsNoChildThatMayNotBeRead(t *testing.T) {
	for _, count := range shortAndLong {
		g, c := withChildren(t, count)
		g.send(c, creationOf("/a/hidden", proto.PermCreate), creationOf("/a/hidden/below", proto.PermAll))
		g.commit()
		g.commit()
		written(c)
		g.send(c, listWithData, frameOf(proto.OpFilteredList, "/a", 0, byte(proto.EphemeralOnly)), multiOf(proto.OpMultiRead, listWithData), listRecursive)
		replies := written(c)
		for _, reply := range replies[:2] {
			if code, body := resultOf(reply); code != proto.NoAuth || len(body) > 0 {
				t.Errorf("among %d children: got %d with %d bytes", count, code, len(body))
			}
		}
		want := proto.AppendMultiEnd(proto.AppendKeeperReadResult(nil, proto.OpListWithStatAndData, proto.NoAuth))
		if code, body := resultOf(replies[2]); code != proto.OK || !bytes.Equal(body, want) {
			t.Errorf("a multiRead among %d children: got %d with %d bytes", count, code, len(body))
		}
		_, body := resultOf(replies[3])
		if r := jute.NewReader(body); len(proto.ReadTexts(&r)) != count || bytes.Contains(body, []byte("hidden")) {
			t.Errorf("a recursive list among %d children: got %.200q", count, body)
		}
	}
}

// Each read has a server of its own, or what one has frozen would cover for the others.
func TestAListShowsTheTreeOfItsTurnHoweverLateItIsWritten(t *testing.T) {
	mixed := multiOf(proto.OpMultiRead, listRecursive, frameOf(proto.OpGetData, "/a/1", 0), listWithData)
	for _, count := range shortAndLong {
		for i, read := range [][]byte{listWithData, listRecursive, mixed, largeMultiRead} {
			g, c := withChildren(t, count)
			g.send(c, read)
			want := written(c)[0]
			g.send(c, read, creationOf("/a/1/new", proto.PermAll), frameOf(proto.OpDelete, "/a/2", 0, 0, 0, 0))
			g.commit()
			g.commit()
			if got := written(c); len(got) != 3 || !bytes.Equal(got[0], want) {
				t.Errorf("read %d among %d children shows later writes, in the first of %d replies", i, count, len(got))
			}
		}
	}
}

func TestALargeMultiReadKeepsTheACLsOfItsTurn(t *testing.T) {
	g, c := withChildren(t, 2)
	g.send(c, creationOf("/a/2", proto.PermCreate))
	g.commit()
	// The second ACL takes the id of the first.
	g.send(c, largeMultiRead, frameOf(proto.OpDelete, "/a/2", 0, 0, 0, 0), creationOf("/a/3", proto.PermRead))
	g.commit()
	g.commit()
	if reply := written(c)[1]; len(reply) < largeReadBytes/2 || bytes.Contains(reply, []byte("secret")) {
		t.Errorf("got %.200q", reply)
	}
}

func TestAReplyOverTheLimitFailsAloneOnAKeeperConnection(t *testing.T) {
	for _, count := range shortAndLong {
		g, c := withChildren(t, count)
		for i, read := range [][]byte{
			listWithData, listRecursive, frameOf(proto.OpFilteredList, "/a", 0, 0), multiOf(proto.OpMultiRead, listRecursive, listWithData),
			largeMultiRead,
		} {
			g.options.Limits.ReplyBytes = math.MaxInt32
			g.send(c, read)
			whole := written(c)[0]
			g.options.Limits.ReplyBytes = int64(len(whole))
			if g.send(c, read); !bytes.Equal(written(c)[0], whole) {
				t.Errorf("read %d among %d children is refused at the limit", i, count)
			}
			g.options.Limits.ReplyBytes--
			g.send(c, read)
			code, body := resultOf(written(c)[0])
			if refusals := g.stats.OverReplyBytes.Swap(0); code != proto.BadArguments || len(body) > 0 || refusals != 1 || c.Outbox.Closed() {
				t.Errorf("read %d among %d children, over the limit: got %d with %d bytes, and %d refusals", i, count, code, len(body), refusals)
			}
		}
	}
}

func TestLongXidsSurviveAnElection(t *testing.T) {
	g := newRig(t)
	c := g.NewClient(netip.MustParseAddrPort("127.0.0.1:1"), func(bool) {})
	hello := jute.AppendInt(jute.AppendLong(jute.AppendBool(jute.AppendInt(nil, int32(11)), false), int64(0)), int32(4000))
	g.send(c, jute.AppendBool(jute.AppendBuffer(jute.AppendLong(hello, int64(0)), make([]byte, 16)), true))
	g.commit()
	written(c)
	send := func(xid int64, frame []byte) { g.send(c, append(jute.AppendLong(nil, xid), frame[4:]...)) }

	send(math.MaxInt32, getAndWatch(0))
	send(1<<31, set(0))
	send(1<<32, set(0)) // This one and the next share the first one's cxid.
	send(1<<32+1<<31, set(0))
	for _, p := range g.proposed {
		var x txn.Txn
		if err := x.Decode(p.Bytes); err != nil || x.Cxid < 0 {
			t.Fatalf("a txn has the cxid %d, and only a move's may be negative: %v", x.Cxid, err)
		}
	}
	g.Hold()
	send(-2, onRoot(0, proto.OpPing))
	send(math.MaxInt64, onRoot(0, proto.OpCloseSession))
	g.commit()
	g.proposed, g.last = nil, g.view.Tree().Zxid() // The other proposals are lost with their leader.
	g.preparer = datatree.NewPreparer(g.view.Tree(), datatree.Policy{Authorizer: g.options.Auth, MaxTxnBytes: 1 << 20})
	g.Settle(false)
	g.Synced()
	for len(g.proposed) > 0 {
		g.commit()
	}
	var got []int64
	for _, frame := range written(c) {
		r := jute.NewReader(frame)
		got = append(got, r.Long())
	}
	if want := []int64{math.MaxInt32, -2, -1, 1 << 31, 1 << 32, 1<<32 + 1<<31, math.MaxInt64}; !slices.Equal(got, want) {
		t.Errorf("the client got the xids %v, want %v", got, want)
	}
}
