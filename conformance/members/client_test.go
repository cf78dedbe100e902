package members

import (
	"errors"
	"fmt"
	"path"
	"reflect"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

// longTimeout is a session timeout that no test waits for.
const longTimeout = 600_000

// The results that only a member of an ensemble sends.
const (
	newConfigNoQuorum       wire.Code = -13
	reconfigInProgress      wire.Code = -14
	notReadOnly             wire.Code = -119
	ephemeralOnLocalSession wire.Code = -120
)

var (
	ping         = wire.Req(wire.OpPing)
	catchUp      = wire.Req(wire.OpSync, "/")
	closeSession = wire.Req(wire.OpCloseSession)
)

func node(path string) wire.Request { return wire.Create(path, nil, wire.Persistent) }

func ephemeral(path string) wire.Request { return wire.Create(path, nil, wire.Ephemeral) }

func exists(path string) wire.Request { return wire.Exists(path, false) }

// client is a connection whose methods end the test on anything unexpected.
type client struct {
	*wire.Conn
	t       *testing.T
	session wire.Hello
}

// greet shakes hands, and accepts any answer.
func (m *member) greet(h wire.Hello) *client {
	m.t.Helper()
	conn, session, err := wire.Connect(m.addr(), h)
	if err != nil {
		m.t.Fatalf("a handshake with %v: %v", m, err)
	}
	m.t.Cleanup(func() { _ = conn.Close() })
	return &client{conn, m.t, session}
}

func (m *member) connect() *client {
	m.t.Helper()
	return m.greet(wire.Hello{Timeout: longTimeout})
}

func (m *member) resume(session wire.Hello) *client {
	m.t.Helper()
	c := m.greet(session)
	equal(m.t, "the session resumed on "+m.String(), c.session, session)
	return c
}

func (m *member) wantExpired(session wire.Hello) {
	m.t.Helper()
	c := m.greet(session)
	equal(m.t, "the answer of "+m.String(), c.session, wire.Hello{Password: make([]byte, 16)})
	c.wantClosed()
}

// wantTurnedAway demands a close in place of an answer to the handshake.
func (m *member) wantTurnedAway(h wire.Hello) {
	m.t.Helper()
	if _, answer, err := wire.Connect(m.addr(), h); !errors.Is(err, wire.ErrClosed) {
		m.t.Fatalf("%v answers with %+v and the error %v, want a close", m, answer, err)
	}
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

func (c *client) send(reqs ...wire.Request) {
	c.t.Helper()
	harness.Check(c.t, c.Send(reqs...))
}

func (c *client) next() wire.Reply {
	c.t.Helper()
	r, err := c.Recv()
	harness.Check(c.t, err)
	return r
}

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
		if r.Event != 0 || r.Err != wire.OK || len(r.Items) > 0 && r.Items[0].Op == wire.OpError {
			c.t.Fatalf("%v: got %v", reqs[i], r)
		}
	}
	return replies[len(replies)-1]
}

// zxid returns that of the last txn that the leader has proposed.
func (c *client) zxid() int64 {
	c.t.Helper()
	return c.ok(catchUp, ping).Zxid
}

func (c *client) wantEvent(event wire.EventType, path string) {
	c.t.Helper()
	if r := c.next(); r.Event != event || r.Path != path {
		c.t.Fatalf("got %v, want the event %v of %s", r, event, path)
	}
}

// wantClosed demands a close with nothing before it.
func (c *client) wantClosed() {
	c.t.Helper()
	if frame, err := c.RecvFrame(); !errors.Is(err, wire.ErrClosed) {
		c.t.Fatalf("got the frame %.100x and the error %v, want a close", frame, err)
	}
}

// tree describes every znode outside /zookeeper, whose times differ between servers.
func (c *client) tree() map[string]string {
	c.t.Helper()
	c.ok(catchUp)
	tree := map[string]string{}
	for todo := []string{"/"}; len(todo) > 0; todo = todo[1:] {
		replies := c.do(wire.GetData(todo[0], false), wire.GetChildren(todo[0], false))
		tree[todo[0]], _, _ = strings.Cut(replies[0].String(), " xid=")
		for _, name := range replies[1].Names {
			if child := path.Join(todo[0], name); child != "/zookeeper" {
				todo = append(todo, child)
			}
		}
	}
	return tree
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

func eventually[T any](t *testing.T, what string, get func() T, want T) {
	t.Helper()
	harness.Check(t, harness.Poll(func() error {
		if got := get(); !reflect.DeepEqual(got, want) {
			return fmt.Errorf("%s: got %+v, want %+v", what, got, want)
		}
		return nil
	}))
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got the error %v, want one with %q", err, part)
		}
	}
}
