package protocol

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wiretest"
)

func TestXidsAreEchoed(t *testing.T) {
	t.Parallel()
	c := connect(t, start(t))
	for _, xid := range []int32{0, 5, 5, -1, -2, -4, -8, math.MaxInt32, math.MinInt32} {
		for _, req := range []wire.Request{wire.Exists("/", false), wire.SetData("/", nil), wire.Auth("ip", ""), ping} {
			want := xid
			if req.Op == wire.OpPing {
				want = wire.XidPing
			}
			c.raw(req.Frame(xid))
			frame, err := c.RecvFrame()
			harness.Check(t, err)
			harness.Equal(t, fmt.Sprintf("the xid for %v", req), frame[:4], wire.Append(nil, want))
			harness.Equal(t, fmt.Sprintf("the result of %v", req), frame[12:16], wire.Append(nil, 0))
		}
	}
}

func TestCloseSession(t *testing.T) {
	t.Parallel()
	s := start(t)
	c, other := connect(t, s), connect(t, s)
	zxid := c.OK(ephemeral("/mine"), wire.Exists("/mine", true)).Zxid

	c.raw(c.Encode(ephemeral("/in-flight"), wire.Req(wire.OpCloseSession), node("/late")))
	harness.Equal(t, "the write before the close", c.Next().Path, "/in-flight")
	harness.Equal(t, "the event's zxid", c.WantEvent(wire.Deleted, "/mine").Zxid, zxid+2)
	r := c.Next()
	harness.Equal(t, "the reply", r, wire.Reply{Op: wire.OpCloseSession, Xid: r.Xid, Zxid: zxid + 2})
	// A request after the close is either dropped or refused. In Apache too, that depends on
	// timing.
	if late, err := c.Recv(); !errors.Is(err, wire.ErrClosed) {
		harness.Equal(t, "the write behind the close", late.Err, wire.SessionExpired)
		c.WantClosed()
	}

	wiretest.WantExpired(t, s.Addr(), c.Session)
	harness.Equal(t, "what is left", other.OK(wire.SetData("/", nil), wire.GetChildren("/", false)).Names, []string{"zookeeper"})
}

func TestSessionOutlivesItsConnection(t *testing.T) {
	t.Parallel()
	s := start(t)
	c := connect(t, s)
	c.OK(ephemeral("/mine"))
	for name, cut := range map[string]func(){
		"a close":         func() { harness.Check(t, c.Close()) },
		"a reset":         func() { harness.Check(t, errors.Join(c.SetLinger(0), c.Close())) },
		"half a frame":    func() { c.raw(wire.Delete("/mine").Frame(1)[:15]); harness.Check(t, c.CloseWrite()); c.WantClosed() },
		"a failed auth":   func() { c.Want(wire.AuthFailed, wire.Auth("unknown", "")); c.WantClosed() },
		"the server cuts": func() { s.CutConnections(); c.WantClosed() },
	} {
		cut()
		c = resume(t, s, c.Session)
		harness.Equal(t, "the ephemerals after "+name, c.OK(wire.Req(wire.OpGetEphemerals, "/")).Names, []string{"/mine"})
	}
}

func TestExpiry(t *testing.T) {
	t.Parallel()
	s := start(t)
	// Resuming a session sets its timeout anew. So the test sets up under a long timeout, which it
	// cannot run into, and shortens the timeout afterwards.
	shorten := func(c *client) *client {
		c.Session.Timeout = 100
		short := dial(c.T, s)
		short.raw(c.Session.Frame())
		short.awaitHello()
		return short
	}
	for name, expire := range map[string]func(c *client){
		"by order":             func(c *client) { s.ExpireSession(c.Session.Session); c.WantClosed() },
		"by silence":           func(c *client) { shorten(c).WantClosed() },
		"without a connection": func(c *client) { harness.Check(c.T, shorten(c).Close()) },
	} {
		t.Run(name, func(t *testing.T) {
			c, watcher := connect(t, s), connect(t, s)
			// No client may delete the children, but expiry must ignore the ACL.
			dir := "/" + name
			c.OK(wire.Req(wire.OpCreate, dir, []byte{}, wire.World(wire.PermRead|wire.PermCreate), 0), ephemeral(dir+"/a"), ephemeral(dir+"/b"))
			zxid := watcher.OK(wire.Req(wire.OpAddWatch, dir, wire.ModeRecursive)).Zxid

			expire(c)
			gone := map[string]bool{}
			for range 2 {
				r := watcher.Next()
				harness.Equal(t, "the event", r, wire.Reply{Event: wire.Deleted, Xid: wire.XidEvent, Zxid: zxid + 1, Path: r.Path})
				gone[r.Path] = true
			}
			harness.Equal(t, "the deleted nodes", gone, map[string]bool{dir + "/a": true, dir + "/b": true})
			wiretest.WantExpired(t, s.Addr(), c.Session)
		})
	}
}

func TestNoEphemeralOutlivesAnExpiryInMidStream(t *testing.T) {
	t.Parallel()
	s := start(t)
	other := connect(t, s)
	other.OK(node("/dir"))
	for range 5 {
		c := connect(t, s)
		c.raw(c.Encode(slices.Repeat([]wire.Request{wire.Create("/dir/e", nil, wire.EphemeralSequential)}, 400)...))
		c.Next()
		s.ExpireSession(c.Session.Session)
		wiretest.WantExpired(t, s.Addr(), c.Session)
		// The write is ordered behind all that the dead session had in flight.
		harness.Equal(t, "what is left", other.OK(wire.SetData("/dir", nil)).Stat.NumChildren, 0)
	}
}

func TestRequestsRenewASessionAndAuthDoesNot(t *testing.T) {
	t.Parallel()
	s := start(t)
	renewing := map[*client]wire.Request{}
	for _, req := range []wire.Request{ping, wire.Exists("/", false), wire.SetData("/", nil)} {
		renewing[greet(t, s, wire.Hello{Timeout: 1500})] = req
	}
	// The witness is younger and has a longer timeout, so the other sessions would expire before it
	// if they were not renewed.
	witness := greet(t, s, wire.Hello{Timeout: 1600})
	harness.Check(t, harness.Poll(func() error {
		for c, req := range renewing {
			c.OK(req)
		}
		if _, err := witness.Do(wire.Auth("ip", "")); !errors.Is(err, wire.ErrClosed) {
			return errors.Join(errors.New("a session that sends only auth is alive"), err)
		}
		return nil
	}))
	wiretest.WantExpired(t, s.Addr(), witness.Session)
	for c := range renewing {
		c.OK(ping)
	}
}

func TestEnforcedAuthentication(t *testing.T) {
	t.Parallel()
	s := start(t, "-Dzookeeper.enforce.auth.enabled=true", "-Dzookeeper.enforce.auth.schemes=digest")
	for _, req := range []wire.Request{ping, wire.Exists("/", false), node("/a"), wire.Req(wire.OpWhoAmI)} {
		c := connect(t, s)
		c.OK(wire.Auth("ip", ""))
		c.raw(req.Frame(9))
		frame, err := c.RecvFrame()
		harness.Check(t, err)
		harness.Equal(t, fmt.Sprintf("the answer to %v", req), frame, wire.Append(nil, 9, int64(0), int32(wire.SessionClosedRequireAuth)))
		c.WantClosed()
	}

	c := connect(t, s)
	c.OK(wire.Auth("digest", "alice:secret"), node("/a"), ping)
	// The identity belonged to the connection.
	c = resume(t, s, c.Session)
	c.Want(wire.SessionClosedRequireAuth, wire.Exists("/a", false))
	c.WantClosed()
}
