//go:build conformance

package conformance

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

// longSessions lets a session, which never pings, last through any test.
const longSessions = "maxSessionTimeout=600000"

// session is a raw client that outlives its connections. Unlike a client library it retries nothing, so a test
// knows exactly which writes were acknowledged.
type session struct {
	conn  *wire.Conn
	hello wire.Hello
}

func dial(connect string) (*session, error) {
	s := &session{hello: wire.Hello{Timeout: 600000, Password: make([]byte, 16)}}
	return s, s.handshake(connect)
}

// handshake connects to the first server that answers.
func (s *session) handshake(connect string) (err error) {
	for addr := range strings.SplitSeq(connect, ",") {
		conn, answer, dialErr := wire.Connect(addr, s.hello)
		if dialErr == nil {
			answer.LastZxid = s.hello.LastZxid
			s.conn, s.hello = conn, answer
			return nil
		}
		err = errors.Join(err, dialErr)
	}
	return err
}

func open(t *testing.T, connect string) *session {
	t.Helper()
	s, err := dial(connect)
	harness.Check(t, err)
	t.Cleanup(func() { _ = s.conn.Close() })
	return s
}

// resume moves the session to a new connection, and reports whether it is still alive.
func (s *session) resume(t *testing.T, connect string) bool {
	t.Helper()
	_ = s.conn.Close()
	id := s.hello.Session
	harness.Check(t, harness.Poll(func() error { return s.handshake(connect) }))
	return s.hello.Session == id
}

// try sends the requests together and returns the replies that came, which on an error are fewer.
func (s *session) try(reqs ...wire.Request) ([]wire.Reply, error) {
	replies, err := s.conn.Do(reqs...)
	for _, r := range replies {
		s.hello.LastZxid = max(s.hello.LastZxid, r.Zxid)
	}
	return replies, err
}

// do is try for requests that all have to succeed.
func (s *session) do(t *testing.T, reqs ...wire.Request) []wire.Reply {
	t.Helper()
	replies, err := s.try(reqs...)
	harness.Check(t, err)
	for i, r := range replies {
		if r.Refused() {
			t.Fatalf("%v: %v", reqs[i], r)
		}
	}
	return replies
}

// node is all that a client can learn about a znode.
type node struct {
	wire.Stat
	data string // quoted, or null
	acl  string
}

// tree reads the nodes at and under root, by path. It leaves out any that is removed meanwhile.
func (s *session) tree(t *testing.T, root string) map[string]node {
	t.Helper()
	s.do(t, wire.Req(wire.OpSync, root))
	nodes := map[string]node{}
	for queue := []string{root}; len(queue) > 0; {
		batch := queue[:min(len(queue), 100)]
		queue = queue[len(batch):]
		var reqs []wire.Request
		for _, p := range batch {
			reqs = append(reqs, wire.GetData(p, false), wire.Req(wire.OpGetACL, p), wire.GetChildren(p, false))
		}
		replies, err := s.try(reqs...)
		harness.Check(t, err)
		for i, p := range batch {
			data, acl, children := replies[3*i], replies[3*i+1], replies[3*i+2]
			if children.Err == wire.NoNode {
				continue
			}
			if data.Refused() || acl.Refused() || children.Refused() {
				t.Fatalf("reading %s: %v, %v, %v", p, data, acl, children)
			}
			n := node{Stat: *data.Stat, data: "null", acl: fmt.Sprint(acl.ACL)}
			if data.Data != nil {
				n.data = fmt.Sprintf("%q", data.Data)
			}
			nodes[p] = n
			for _, name := range children.Names {
				queue = append(queue, path.Join(p, name))
			}
		}
	}
	return nodes
}

func (n node) String() string { return fmt.Sprintf("%+v data %.80s acl %s", n.Stat, n.data, n.acl) }

func expectTree(t *testing.T, when string, got, want map[string]node) {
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
