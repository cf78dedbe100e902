package protocol

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

// specimens has a valid request for each opcode that has a body, except auth and sasl.
func specimens() []wire.Request {
	data, acl, paths := []byte("data"), wire.World(wire.PermAll), []string{"/a"}
	return []wire.Request{
		wire.Req(wire.OpCreate, "/new", data, acl, wire.Persistent),
		wire.Req(wire.OpCreate2, "/new", data, acl, wire.Persistent),
		container("/new"),
		ttlNode("/new", longTimeout),
		wire.Delete("/a"),
		wire.SetData("/a", data),
		wire.Req(wire.OpSetACL, "/a", acl, -1),
		wire.Req(wire.OpReconfig, "joining", "leaving", "members", int64(-1)),
		wire.Multi(node("/new"), container("/c"), ttlNode("/t", longTimeout), wire.Req(wire.OpCheck, "/a", -1), wire.SetData("/a", data), wire.Delete("/a")),
		wire.Req(wire.OpMultiRead, []wire.Request{wire.GetData("/a", false), wire.Req(wire.OpGetChildren, "/a", false)}),
		wire.Exists("/a", true),
		wire.GetData("/a", true),
		wire.GetChildren("/a", true),
		wire.Req(wire.OpGetChildren, "/a", true),
		wire.Req(wire.OpGetACL, "/a"),
		wire.Req(wire.OpSync, "/a"),
		wire.Req(wire.OpGetEphemerals, "/a"),
		wire.Req(wire.OpGetAllChildrenNumber, "/a"),
		wire.Req(wire.OpAddWatch, "/a", wire.ModeRecursive),
		wire.Req(wire.OpCheckWatches, "/a", wire.WatchAny),
		wire.Req(wire.OpRemoveWatches, "/a", wire.WatchAny),
		wire.Req(wire.OpSetWatches, int64(0), paths, paths, paths),
		wire.Req(wire.OpSetWatches2, int64(0), paths, paths, paths, paths, paths),
	}
}

// wantUndecodable demands that each request is refused and leaves no trace.
func wantUndecodable(c *client, reqs []wire.Request) {
	c.T.Helper()
	before := c.OK(node("/a"), wire.GetChildren("/", false))
	for i, r := range c.Ask(reqs...) {
		if r.Err != wire.MarshallingError {
			c.T.Fatalf("%v: got %v, want MarshallingError", reqs[i], r)
		}
	}
	harness.Equal(c.T, "the root", c.OK(wire.GetChildren("/", false)).Stat, before.Stat)
	// A watch that had been set would send its event before this reply.
	c.OK(wire.Req(wire.OpDelete, "/a", 0))
}

func TestEveryOpcodeTruncatedAtEveryByte(t *testing.T) {
	t.Parallel()
	var reqs []wire.Request
	for _, req := range specimens() {
		body := req.Body()
		for n := range body {
			reqs = append(reqs, wire.Req(req.Op, wire.Raw(body[:n])))
		}
	}
	wantUndecodable(connect(t, start(t, extendedTypes)), reqs)
}

// falseLengths returns copies of req in which one string, buffer or vector has an impossible
// length. There is a copy for each such field and each such length.
func falseLengths(req wire.Request) []wire.Request {
	var reqs []wire.Request
	for i, field := range req.Fields {
		var variants []any
		lengths := []int{1 << 20, math.MaxInt32}
		switch v := field.(type) {
		case string, []byte:
			lengths = append(lengths, -2, math.MinInt32)
		case []string, []wire.ACL:
		case []wire.Request:
			lengths = nil
			for k, op := range v {
				for _, variant := range falseLengths(op) {
					variants = append(variants, slices.Replace(slices.Clone(v), k, k+1, variant))
				}
			}
		default:
			continue
		}
		for _, n := range lengths {
			variants = append(variants, wire.Raw(wire.Append(nil, n, wire.Raw(wire.Append(nil, field)[4:]))))
		}
		for _, variant := range variants {
			reqs = append(reqs, wire.Req(req.Op, slices.Replace(slices.Clone(req.Fields), i, i+1, variant)...))
		}
	}
	return reqs
}

// This test measures the allocations of the whole process, so it does not run in parallel.
func TestEveryOpcodeWithFalseLengths(t *testing.T) {
	var reqs []wire.Request
	for _, req := range specimens() {
		reqs = append(reqs, falseLengths(req)...)
	}
	c := connect(t, start(t, extendedTypes))
	wantAllocatedBelow(t, 16<<20, func() { wantUndecodable(c, reqs) })
}

func TestNegativeCountIsAnEmptyVector(t *testing.T) {
	t.Parallel()
	c := connect(t, start(t))
	for _, n := range []int{-2, math.MinInt32} {
		c.Want(wire.InvalidACL, wire.Req(wire.OpCreate, "/a", []byte{}, n, wire.Persistent))
		c.Want(wire.OK, wire.Req(wire.OpSetWatches2, int64(0), n, n, n, n, n))
	}
}

func TestAnyFourBytesOverwrittenAreAnswered(t *testing.T) {
	t.Parallel()
	var reqs []wire.Request
	for _, req := range specimens() {
		body := req.Body()
		for at := range len(body) - 3 {
			for _, n := range []int{-1, 0, math.MaxInt32} {
				reqs = append(reqs, wire.Req(req.Op, wire.Raw(body[:at]), n, wire.Raw(body[at+4:])))
			}
		}
	}
	s := start(t, extendedTypes)
	c := connect(t, s)
	c.OK(node("/a"))
	c.Ask(reqs...) // Ask fails unless each request gets a well-formed reply, in order.

	// Whatever the server has accepted must replay after a restart.
	before := connect(t, s).OK(wire.Exists("/", false)).Stat
	s.Restart()
	harness.Equal(t, "the root after a restart", connect(t, s).OK(wire.Exists("/", false)).Stat, before)
}

func TestBadFrameEndsOnlyItsConnection(t *testing.T) {
	t.Parallel()
	s := start(t)
	type badFrame struct {
		bytes []byte
		cause string
	}
	frames := []badFrame{
		{wire.Append(nil, -1), "-1"},
		{wire.Append(nil, math.MinInt32), "-2147483648"},
		{wire.Append(nil, 1<<20), "1048576.*jute.maxbuffer"},
		{wire.Append(nil, math.MaxInt32), "2147483647.*jute.maxbuffer"},
		{[]byte("ruok"), "1920298859.*jute.maxbuffer"}, // After the handshake, a four-letter word is read as a length.
	}
	for n := range 8 {
		frames = append(frames, badFrame{wire.Frame(make(wire.Raw, n)), "(?i)header"})
	}
	auth := wire.Auth("digest", "a:b")
	for n := range auth.Body() {
		frames = append(frames, badFrame{wire.Req(wire.OpAuth, wire.Raw(auth.Body()[:n])).Frame(1), "auth|type 100"})
	}
	for _, req := range falseLengths(auth) {
		frames = append(frames, badFrame{req.Frame(1), "auth|type 100"})
	}

	c, other := connect(t, s), connect(t, s)
	for i, frame := range frames {
		c.OK(ephemeral(fmt.Sprint("/", i)))
		c.raw(slices.Concat(frame.bytes, wire.Delete("/0").Frame(2)))
		c.WantClosed()
		c.wantLogged(s, frame.cause)
		c = resume(t, s, c.Session)
		harness.Equal(t, fmt.Sprintf("the root's children after %x", frame.bytes), other.OK(wire.SetData("/", nil)).Stat.NumChildren, int32(i+2))
	}
}

func TestOtherProtocolsAreClosed(t *testing.T) {
	t.Parallel()
	s := start(t)
	other := connect(t, s)
	for _, opening := range []string{"GET / HTTP/1.1\r\n\r\n", "\x16\x03\x01\x02\x00\x01", "SSH-2.0-client\r\n", "RUOK", "what\n"} {
		c := dial(t, s)
		c.raw([]byte(opening))
		c.WantClosed()
		c.wantLogged(s, "jute.maxbuffer|word")
		other.OK(ping)
	}
}
