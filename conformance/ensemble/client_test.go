package ensemble

import (
	"errors"
	"path"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wiretest"
)

// longTimeout is a session timeout that no test waits for.
const longTimeout = 600_000

var (
	ping         = wire.Req(wire.OpPing)
	catchUp      = wire.Req(wire.OpSync, "/")
	closeSession = wire.Req(wire.OpCloseSession)
)

func node(path string) wire.Request { return wire.Create(path, nil, wire.Persistent) }

func ephemeral(path string) wire.Request { return wire.Create(path, nil, wire.Ephemeral) }

func exists(path string) wire.Request { return wire.Exists(path, false) }

type client struct{ wiretest.Client }

// greet connects and does the handshake. It accepts any answer.
func (m *member) greet(h wire.Hello) *client {
	m.t.Helper()
	return &client{wiretest.Greet(m.t, m.addr(), h)}
}

func (m *member) connect() *client {
	m.t.Helper()
	return m.greet(wire.Hello{Timeout: longTimeout})
}

func (m *member) resume(session wire.Hello) *client {
	m.t.Helper()
	c := m.greet(session)
	harness.Equal(m.t, "the session resumed on "+m.String(), c.Session, session)
	return c
}

// wantTurnedAway checks that the member closes the connection without answering the handshake.
func (m *member) wantTurnedAway(h wire.Hello) {
	m.t.Helper()
	if _, answer, err := wire.Connect(m.addr(), h); !errors.Is(err, wire.ErrClosed) {
		m.t.Fatalf("%v answers with %+v and the error %v, want a close", m, answer, err)
	}
}

// zxid returns the zxid of the last txn that the leader has proposed.
func (c *client) zxid() int64 {
	c.T.Helper()
	return c.OK(catchUp, ping).Zxid
}

// tree describes every znode, by path. It leaves out /zookeeper, where the times differ between
// servers.
func (c *client) tree() map[string]string {
	c.T.Helper()
	c.OK(catchUp)
	tree := map[string]string{}
	for todo := []string{"/"}; len(todo) > 0; todo = todo[1:] {
		replies := c.Ask(wire.GetData(todo[0], false), wire.GetChildren(todo[0], false))
		tree[todo[0]], _, _ = strings.Cut(replies[0].String(), " xid=")
		for _, name := range replies[1].Names {
			if child := path.Join(todo[0], name); child != "/zookeeper" {
				todo = append(todo, child)
			}
		}
	}
	return tree
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got the error %v, want one with %q", err, part)
		}
	}
}
