package protocol

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wiretest"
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

type client struct{ wiretest.Client }

func dial(t *testing.T, s *servertest.Server) *client {
	t.Helper()
	return &client{wiretest.Dial(t, s.Addr())}
}

// greet connects and does the handshake. It accepts any answer.
func greet(t *testing.T, s *servertest.Server, h wire.Hello) *client {
	t.Helper()
	return &client{wiretest.Greet(t, s.Addr(), h)}
}

func connect(t *testing.T, s *servertest.Server) *client {
	t.Helper()
	c := greet(t, s, wire.Hello{Timeout: longTimeout})
	if c.Session.Session == 0 {
		t.Fatalf("a new session is answered with %+v", c.Session)
	}
	return c
}

func resume(t *testing.T, s *servertest.Server, session wire.Hello) *client {
	t.Helper()
	c := greet(t, s, session)
	harness.Equal(t, "the resumed session", c.Session, session)
	return c
}

func (c *client) awaitHello() {
	c.T.Helper()
	var err error
	c.Session, err = c.RecvHello()
	harness.Check(c.T, err)
}

func (c *client) raw(b []byte) {
	c.T.Helper()
	harness.Check(c.T, c.SendRaw(b))
}

// offer sends b, and tolerates that the server closes the connection before all of b is sent.
func (c *client) offer(b []byte) {
	c.T.Helper()
	if err := c.SendRaw(b); !errors.Is(err, wire.ErrClosed) {
		harness.Check(c.T, err)
	}
}

// awaitGone returns once a node is missing.
func (c *client) awaitGone(path string) {
	c.T.Helper()
	if r := c.Ask(wire.GetData(path, true))[0]; r.Err != wire.NoNode {
		c.WantEvent(wire.Deleted, path)
	}
}

// wantLogged waits for a log line that names the client and matches cause.
func (c *client) wantLogged(s *servertest.Server, cause string) {
	c.T.Helper()
	pattern := regexp.MustCompile(cause)
	harness.Check(c.T, harness.Poll(func() error {
		log := s.Log()
		for line := range strings.Lines(log) {
			if strings.Contains(line, c.LocalAddr().String()) && pattern.MatchString(line) {
				return nil
			}
		}
		return fmt.Errorf("no line with %s and %q in the log:\n%s", c.LocalAddr(), cause, log)
	}))
}

// churn has a session of its own send one batch after another until the test ends.
func churn(t *testing.T, s *servertest.Server, batch func(n int) []wire.Request) {
	c := connect(t, s)
	var running sync.WaitGroup
	running.Go(func() {
		for n := 0; t.Context().Err() == nil; n++ {
			replies, err := c.Do(batch(n)...)
			for _, r := range replies {
				if r.Event != 0 || r.Refused() {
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
