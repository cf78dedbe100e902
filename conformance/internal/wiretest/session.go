package wiretest

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

// LongSessions lets a session, which never pings, last through any test.
const LongSessions = "maxSessionTimeout=600000"

// Session is a raw client that outlives its connections. Unlike a client library it retries nothing, so a test
// knows exactly which writes were acknowledged.
type Session struct {
	Conn  *wire.Conn
	Hello wire.Hello
}

// NewSession opens a session on the first server of a connect string that answers.
func NewSession(connect string) (*Session, error) {
	s := &Session{Hello: wire.Hello{Timeout: 600000, Password: make([]byte, 16)}}
	return s, s.handshake(connect)
}

// handshake connects to the first server that answers.
func (s *Session) handshake(connect string) (err error) {
	for addr := range strings.SplitSeq(connect, ",") {
		conn, answer, dialErr := wire.Connect(addr, s.Hello)
		if dialErr == nil {
			answer.LastZxid = s.Hello.LastZxid
			s.Conn, s.Hello = conn, answer
			return nil
		}
		err = errors.Join(err, dialErr)
	}
	return err
}

// Open is NewSession for a test. The connection is closed when the test ends.
func Open(t *testing.T, connect string) *Session {
	t.Helper()
	s, err := NewSession(connect)
	harness.Check(t, err)
	t.Cleanup(func() { _ = s.Conn.Close() })
	return s
}

// Resume moves the session to a new connection, and reports whether it is still alive.
func (s *Session) Resume(t *testing.T, connect string) bool {
	t.Helper()
	_ = s.Conn.Close()
	id := s.Hello.Session
	harness.Check(t, harness.Poll(func() error { return s.handshake(connect) }))
	return s.Hello.Session == id
}

// Try sends the requests together and returns the replies that came, which on an error are fewer.
func (s *Session) Try(reqs ...wire.Request) ([]wire.Reply, error) {
	replies, err := s.Conn.Do(reqs...)
	for _, r := range replies {
		s.Hello.LastZxid = max(s.Hello.LastZxid, r.Zxid)
	}
	return replies, err
}

// Do is Try for requests that all have to succeed.
func (s *Session) Do(t *testing.T, reqs ...wire.Request) []wire.Reply {
	t.Helper()
	replies, err := s.Try(reqs...)
	harness.Check(t, err)
	for i, r := range replies {
		if r.Refused() {
			t.Fatalf("%v: %v", reqs[i], r)
		}
	}
	return replies
}

// Node is all that a client can learn about a znode.
type Node struct {
	wire.Stat
	Data string // quoted, or null
	ACL  string
}

// Tree reads the nodes at and under root, by path. It leaves out any that is removed meanwhile.
func (s *Session) Tree(t *testing.T, root string) map[string]Node {
	t.Helper()
	s.Do(t, wire.Req(wire.OpSync, root))
	nodes := map[string]Node{}
	for queue := []string{root}; len(queue) > 0; {
		batch := queue[:min(len(queue), 100)]
		queue = queue[len(batch):]
		var reqs []wire.Request
		for _, p := range batch {
			reqs = append(reqs, wire.GetData(p, false), wire.Req(wire.OpGetACL, p), wire.GetChildren(p, false))
		}
		replies, err := s.Try(reqs...)
		harness.Check(t, err)
		for i, p := range batch {
			data, acl, children := replies[3*i], replies[3*i+1], replies[3*i+2]
			if children.Err == wire.NoNode {
				continue
			}
			if data.Refused() || acl.Refused() || children.Refused() {
				t.Fatalf("reading %s: %v, %v, %v", p, data, acl, children)
			}
			n := Node{Stat: *data.Stat, Data: "null", ACL: fmt.Sprint(acl.ACL)}
			if data.Data != nil {
				n.Data = fmt.Sprintf("%q", data.Data)
			}
			nodes[p] = n
			for _, name := range children.Names {
				queue = append(queue, path.Join(p, name))
			}
		}
	}
	return nodes
}

func (n Node) String() string { return fmt.Sprintf("%+v data %.80s acl %s", n.Stat, n.Data, n.ACL) }

// WantTree ends the test unless got and want hold the same znodes.
func WantTree(t *testing.T, when string, got, want map[string]Node) {
	t.Helper()
	var diffs []string
	for p, w := range want {
		if g, ok := got[p]; !ok {
			diffs = append(diffs, p+" is missing")
		} else if g != w {
			diffs = append(diffs, fmt.Sprintf("%s\n\t got %v\n\twant %v", p, g, w))
		}
	}
	for p := range got {
		if _, ok := want[p]; !ok {
			diffs = append(diffs, p+" should not exist")
		}
	}
	if slices.Sort(diffs); len(diffs) > 0 {
		t.Fatalf("%s, %d of %d nodes differ:\n%s", when, len(diffs), len(want), strings.Join(diffs[:min(len(diffs), 8)], "\n"))
	}
}
