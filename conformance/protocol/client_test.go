package protocol

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
	"github.com/zabkeeper/zabkeeper/server/servertest"
)

// longTimeout is a session timeout that no test waits for.
const longTimeout = 600_000

var ping = wire.Req(wire.OpPing)

// start runs a server that grants both very short and very long timeouts.
func start(t *testing.T, settings ...string) *servertest.Server {
	t.Helper()
	return servertest.Start(t, append([]string{"tickTime=20", fmt.Sprint("maxSessionTimeout=", longTimeout)}, settings...)...)
}

// client is a connection whose methods end the test on anything unexpected.
type client struct {
	*wire.Conn
	t       *testing.T
	session wire.Hello
}

func dial(t *testing.T, s *servertest.Server) *client {
	t.Helper()
	conn, err := wire.Dial(s.Addr())
	harness.Check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return &client{Conn: conn, t: t}
}

// greet shakes hands, and accepts any answer.
func greet(t *testing.T, s *servertest.Server, h wire.Hello) *client {
	t.Helper()
	c := dial(t, s)
	c.raw(h.Frame())
	c.awaitHello()
	return c
}

func connect(t *testing.T, s *servertest.Server) *client {
	t.Helper()
	c := greet(t, s, wire.Hello{Timeout: longTimeout})
	if c.session.Session == 0 {
		t.Fatalf("a new session is answered with %+v", c.session)
	}
	return c
}

func resume(t *testing.T, s *servertest.Server, session wire.Hello) *client {
	t.Helper()
	c := greet(t, s, session)
	equal(t, "the resumed session", c.session, session)
	return c
}

func wantExpired(t *testing.T, s *servertest.Server, session wire.Hello) {
	t.Helper()
	c := greet(t, s, session)
	equal(t, "the answer to a handshake", c.session, wire.Hello{Password: make([]byte, 16), Short: session.Short})
	c.wantClosed()
}

func (c *client) awaitHello() {
	c.t.Helper()
	var err error
	c.session, err = c.RecvHello()
	harness.Check(c.t, err)
}

func (c *client) raw(b []byte) {
	c.t.Helper()
	harness.Check(c.t, c.SendRaw(b))
}

// offer sends what the server may close the connection in the middle of.
func (c *client) offer(b []byte) {
	c.t.Helper()
	if err := c.SendRaw(b); !errors.Is(err, wire.ErrClosed) {
		harness.Check(c.t, err)
	}
}

func (c *client) next() wire.Reply {
	c.t.Helper()
	r, err := c.Recv()
	harness.Check(c.t, err)
	return r
}

// do pipelines requests, and returns their replies and the events among them.
func (c *client) do(reqs ...wire.Request) []wire.Reply {
	c.t.Helper()
	sent := make(chan error, 1)
	go func() { sent <- c.Send(reqs...) }()
	replies, err := c.Await(len(reqs))
	if err = errors.Join(err, <-sent); err != nil {
		c.t.Fatalf("after %d frames in answer to %d requests, the first %v: %v", len(replies), len(reqs), reqs[0], err)
	}
	return replies
}

// want demands a result, with no event before it.
func (c *client) want(code wire.Code, req wire.Request) wire.Reply {
	c.t.Helper()
	r := c.do(req)[0]
	if r.Event != 0 || r.Err != code {
		c.t.Fatalf("%v: got %v, want %v", req, r, code)
	}
	return r
}

// ok demands that all succeed, with no event among them, and returns the last reply.
func (c *client) ok(reqs ...wire.Request) wire.Reply {
	c.t.Helper()
	replies := c.do(reqs...)
	for i, r := range replies {
		if !succeeded(r) {
			c.t.Fatalf("%v: got %v", reqs[i], r)
		}
	}
	return replies[len(replies)-1]
}

func succeeded(r wire.Reply) bool {
	return r.Event == 0 && r.Err == wire.OK && (len(r.Items) == 0 || r.Items[0].Op != wire.OpError)
}

func (c *client) wantEvent(event wire.EventType, path string) wire.Reply {
	c.t.Helper()
	r := c.next()
	if r.Event != event || r.Path != path {
		c.t.Fatalf("got %v, want the event %v of %s", r, event, path)
	}
	return r
}

// wantClosed demands a close with nothing before it.
func (c *client) wantClosed() {
	c.t.Helper()
	if frame, err := c.RecvFrame(); !errors.Is(err, wire.ErrClosed) {
		c.t.Fatalf("got the frame %.100x and the error %v, want a close", frame, err)
	}
}

// awaitGone returns once a node is missing.
func (c *client) awaitGone(path string) {
	c.t.Helper()
	if r := c.do(wire.GetData(path, true))[0]; r.Err != wire.NoNode {
		c.wantEvent(wire.Deleted, path)
	}
}

// wantLogged waits for a log line that names the client and matches cause.
func (c *client) wantLogged(s *servertest.Server, cause string) {
	c.t.Helper()
	pattern := regexp.MustCompile(cause)
	harness.Check(c.t, harness.Poll(func() error {
		log := s.Log()
		for line := range strings.Lines(log) {
			if strings.Contains(line, c.LocalAddr().String()) && pattern.MatchString(line) {
				return nil
			}
		}
		return fmt.Errorf("no line with %s and %q in the log:\n%s", c.LocalAddr(), cause, log)
	}))
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

// churn has a session of its own send one batch after another until the test ends.
func churn(t *testing.T, s *servertest.Server, batch func(n int) []wire.Request) {
	c := connect(t, s)
	var running sync.WaitGroup
	running.Go(func() {
		for n := 0; t.Context().Err() == nil; n++ {
			replies, err := c.Do(batch(n)...)
			for _, r := range replies {
				if !succeeded(r) {
					err = fmt.Errorf("got %v", r)
				}
			}
			if err != nil {
				t.Errorf("batch %d in the background: %v", n, err)
				return
			}
		}
	})
	t.Cleanup(running.Wait)
}

func node(path string) wire.Request { return wire.Create(path, nil, wire.Persistent) }

func ephemeral(path string) wire.Request { return wire.Create(path, nil, wire.Ephemeral) }

func container(path string) wire.Request {
	return wire.Req(wire.OpCreateContainer, path, []byte{}, wire.World(wire.PermAll), wire.Container)
}

func ttlNode(path string, ttl int64) wire.Request {
	return wire.Req(wire.OpCreateTTL, path, []byte{}, wire.World(wire.PermAll), wire.TTL, ttl)
}
