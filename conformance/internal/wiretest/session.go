package wiretest

import (
	"errors"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

// LongSessions is a line of zoo.cfg that lets a Session last through any test, although a Session never pings.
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

// Try pipelines the requests and returns their replies. On an error, it returns the replies that had arrived.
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
	return MustDo(t, s.Try, reqs...)
}

// A Sender pipelines requests and returns their replies.
type Sender func(...wire.Request) ([]wire.Reply, error)

// MustDo sends the requests and returns their replies. It ends the test unless they all succeed.
func MustDo(t *testing.T, send Sender, reqs ...wire.Request) []wire.Reply {
	t.Helper()
	replies, err := send(reqs...)
	harness.Check(t, err)
	for i, r := range replies {
		if r.Refused() {
			t.Fatalf("%v: %v", reqs[i], r)
		}
	}
	return replies
}
