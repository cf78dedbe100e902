package protocol

import (
	"fmt"
	"math"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

// Apache 3.9.5 mishandles the requests in this file, so the differential test leaves them out.

func TestUndecodableWriteTakesAFreshZxidInItsTurn(t *testing.T) {
	t.Parallel()
	s := start(t)
	c := connect(t, s)
	reqs := []wire.Request{wire.Multi(wire.Req(wire.OpCreate, "/a", []byte{}, []wire.ACL(nil), wire.Persistent))}
	for _, op := range []wire.Op{
		wire.OpCreate, wire.OpCreate2, wire.OpCreateContainer, wire.OpCreateTTL,
		wire.OpDelete, wire.OpSetData, wire.OpSetACL, wire.OpReconfig, wire.OpMulti,
	} {
		reqs = append(reqs, wire.Req(op, wire.Raw{0}))
	}
	for _, req := range reqs {
		replies := c.Ask(wire.SetData("/", nil), req, wire.SetData("/", nil))
		zxid := replies[0].Zxid
		harness.Equal(t, "the reply", replies[1], wire.Reply{Op: req.Op, Xid: replies[0].Xid + 1, Zxid: zxid + 1, Err: wire.MarshallingError})
		harness.Equal(t, "the next zxid", replies[2].Zxid, zxid+2)
	}
	before := c.OK(wire.Exists("/", false)).Stat
	s.Restart()
	harness.Equal(t, "the root after a restart", connect(t, s).OK(wire.Exists("/", false)).Stat, before)
}

func TestCreateTTLWithOtherFlagsAndANegativeTTL(t *testing.T) {
	t.Parallel()
	for _, settings := range [][]string{nil, {extendedTypes}} {
		c := connect(t, start(t, settings...))
		for flags := range wire.TTL {
			for _, ttl := range []int64{-1, math.MinInt64} {
				c.Want(wire.BadArguments, wire.Req(wire.OpCreateTTL, "/a", []byte{}, wire.World(wire.PermAll), flags, ttl))
			}
		}
		harness.Equal(t, "the root's children", c.OK(wire.GetChildren("/", false)).Names, []string{"zookeeper"})
	}
}

func TestInternalOpcodesAreUnknown(t *testing.T) {
	t.Parallel()
	s := start(t)
	other := connect(t, s)
	other.OK(container("/a"))
	for _, req := range []wire.Request{
		wire.Req(wire.OpDeleteContainer, wire.Raw("/a")), wire.Req(wire.OpDeleteContainer, "/a"),
		wire.Req(wire.OpCreateSession, 1), wire.Req(wire.OpError, 0),
	} {
		c := connect(t, s)
		zxid := c.OK(ping).Zxid
		harness.Equal(t, fmt.Sprintf("the zxid for %v", req), c.Want(wire.Unimplemented, req).Zxid, -1)
		c.WantClosed()
		harness.Equal(t, "the zxid afterwards", resume(t, s, c.Session).OK(wire.Exists("/a", false)).Zxid, zxid)
	}
	other.Want(wire.MarshallingError, wire.Multi(wire.Req(wire.OpDeleteContainer, "/a")))
	other.OK(wire.Exists("/a", false))
}

func TestUnparsableQuotaStatisticsStopNoWrite(t *testing.T) {
	t.Parallel()
	s := start(t)
	c := connect(t, s)
	const stats = "/zookeeper/quota/q/zookeeper_stats"
	c.OK(node("/q"), node("/zookeeper/quota/q"), wire.Create("/zookeeper/quota/q/zookeeper_limits", []byte("count=5,bytes=-1"), 0), node(stats))
	for _, text := range [][]byte{nil, {}, []byte("nonsense"), []byte("count="), []byte("count=x,bytes=99999999999999999999"), []byte("=;,=\xff")} {
		for _, write := range []wire.Request{node("/q/a"), wire.SetData("/q/a", []byte("value")), wire.Delete("/q/a")} {
			c.OK(wire.SetData(stats, text), write)
		}
	}
	before := c.OK(wire.Exists("/q", false)).Stat
	s.Restart()
	harness.Equal(t, "the node after a restart", connect(t, s).OK(wire.Exists("/q", false)).Stat, before)
}

// The client's decoder refuses the stray bytes that Apache sends here.
func TestRefusedMultiReadHasNoBody(t *testing.T) {
	t.Parallel()
	c := connect(t, start(t))
	read := wire.GetData("/", false)
	for _, ops := range [][]wire.Request{{node("/a")}, {read, node("/a")}, {wire.Exists("/", false)}, {read, wire.GetData(wire.Null, false)}} {
		c.Want(wire.MarshallingError, wire.Req(wire.OpMultiRead, ops))
	}
	c.Want(wire.NoNode, wire.Exists("/a", false))
}

// kazoo sends each empty string as null, and Apache throws an exception when it compares two of them
// (PrepRequestProcessor.removeDuplicates).
func TestDuplicateACLEntriesWithNullIDs(t *testing.T) {
	t.Parallel()
	c := connect(t, start(t))
	mine := wire.ACL{Perms: wire.PermAll, ID: wire.ID{Scheme: "auth", Name: wire.Null}}
	r := c.OK(wire.Auth("digest", "alice:secret"), wire.Req(wire.OpCreate, "/a", []byte{}, []wire.ACL{mine, mine}, 0), wire.Req(wire.OpGetACL, "/a"))
	harness.Equal(t, "the ACL", r.ACL, []wire.ACL{{Perms: wire.PermAll, ID: wire.ID{Scheme: "digest", Name: "alice:aYXlLOpEooaV1cRAvUL1fp9Qt7E="}}})
}

// Apache echoes a character above U+FFFF as two surrogates (BinaryOutputArchive.stringToByteBuffer).
func TestRepliesAreUTF8(t *testing.T) {
	t.Parallel()
	c := connect(t, start(t))
	harness.Equal(t, "the echo", c.OK(wire.Req(wire.OpSync, "/\U0001f600/\xff")).Path, "/\U0001f600/\ufffd")
}

// Apache checks writes against the old ACL until the setACL has been applied, because PrepRequestProcessor does not put
// the new ACL into its change record.
func TestSetACLHoldsForTheWritesPipelinedBehindIt(t *testing.T) {
	t.Parallel()
	c := connect(t, start(t))
	setACL := func(perms int32) wire.Request { return wire.Req(wire.OpSetACL, "/a", wire.World(perms), -1) }
	var results []wire.Code
	for _, r := range c.Ask(node("/a"), setACL(wire.PermAdmin), wire.SetData("/a", nil), node("/a/b"), setACL(wire.PermAll), node("/a/b")) {
		results = append(results, r.Err)
	}
	harness.Equal(t, "the results", results, []wire.Code{wire.OK, wire.OK, wire.NoAuth, wire.NoAuth, wire.OK, wire.OK})
}

func TestSetWatchesTellsNothingOfAZnodeThatMayNotBeRead(t *testing.T) {
	t.Parallel()
	s := start(t)
	owner, stranger := connect(t, s), connect(t, s)
	owner.Want(wire.OK, wire.Auth("digest", "ann:secret"))
	owner.Want(wire.OK, wire.Req(wire.OpCreate, "/a", []byte{}, []wire.ACL{{Perms: 31, ID: wire.ID{Scheme: "auth"}}}, wire.Persistent))
	since := wire.Req(wire.OpSetWatches, int64(0), []string{"/a"}, []string{}, []string{"/a"})
	harness.Equal(t, "the owner's events and reply", len(owner.Ask(since)), 3)
	stranger.Want(wire.OK, since)

	stranger.Want(wire.OK, wire.Auth("digest", "ann:secret"))
	owner.Want(wire.OK, wire.SetData("/a", nil))
	harness.Equal(t, "the event once it may read", stranger.Next().Event, wire.DataChanged)
}
