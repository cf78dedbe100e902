//go:build conformance

package mixed

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wiretest"
)

const (
	// longTimeout lets a session that never pings last through any test.
	longTimeout = 10 * time.Minute
	// handshakeTimeout ends the wait for a server that accepts a connection while it starts, and then never answers.
	handshakeTimeout = 5 * time.Second
)

var (
	errExpired = errors.New("the session has expired")
	errLost    = errors.New("connection lost")
)

// session does what a client library does between connections: it goes on counting xids, remembers the last zxid
// and sets its watches again. It retries no request, so a test knows exactly which writes were acknowledged.
type session struct {
	conn    *wire.Conn
	hello   wire.Hello
	xid     int32
	watches [3][]string // data, exist and child, as in setWatches
	events  []string
	pings   bool // whether to ping while waiting for a reply
}

func unconnected(m *member, timeout time.Duration) *session {
	return &session{hello: wire.Hello{Timeout: int32(timeout.Milliseconds()), Password: make([]byte, 16)}, pings: m.needsPings}
}

func newSession(t *testing.T, m *member, timeout time.Duration) *session {
	t.Helper()
	s := unconnected(m, timeout)
	t.Cleanup(s.disconnect)
	s.moveTo(t, m)
	return s
}

func open(t *testing.T, m *member) *session {
	t.Helper()
	return newSession(t, m, longTimeout)
}

func (s *session) close(t *testing.T) {
	t.Helper()
	s.do(t, wire.Req(wire.OpCloseSession))
	s.disconnect()
}

func (s *session) disconnect() {
	if s.conn != nil {
		_ = s.conn.Close()
	}
}

func (s *session) moveTo(t *testing.T, m *member) {
	t.Helper()
	harness.Check(t, s.reconnect(func() string { return m.Addr }))
}

// reconnect tries one address after another until a server takes the session, or says that it has expired.
func (s *session) reconnect(next func() string) error {
	var last error
	err := harness.Poll(func() error {
		s.disconnect()
		last = s.connect(next())
		if errors.Is(last, errExpired) {
			return nil
		}
		return last
	})
	if err != nil {
		return err
	}
	return last
}

func (s *session) connect(addr string) error {
	conn, err := wire.Dial(addr)
	if err != nil {
		return err
	}
	s.conn = conn
	if err := conn.SendRaw(s.hello.Frame()); err != nil {
		return err
	}
	giveUp := time.AfterFunc(handshakeTimeout, func() { _ = conn.Close() })
	answer, err := conn.RecvHello()
	switch {
	case !giveUp.Stop():
		return errors.New("no answer to the handshake")
	case err != nil:
		return err
	case answer.Session == 0:
		return fmt.Errorf("%#x at %s: %w", s.hello.Session, addr, errExpired)
	}
	s.hello.Session, s.hello.Password = answer.Session, answer.Password
	fields := []any{s.hello.LastZxid}
	for _, paths := range s.watches {
		fields = append(fields, append([]string{}, paths...))
	}
	_, err = s.try(wire.Req(wire.OpSetWatches, fields...))
	return err
}

// try pipelines the requests and returns their replies. On an error, it returns the replies that had arrived.
func (s *session) try(reqs ...wire.Request) ([]wire.Reply, error) {
	if err := s.send(reqs...); err != nil {
		return nil, err
	}
	return s.receive(reqs...)
}

func (s *session) send(reqs ...wire.Request) error {
	var frames []byte
	for _, req := range reqs {
		s.xid++
		frames = append(frames, req.Frame(s.xid)...)
	}
	return lostIfClosed(s.conn.SendRaw(frames))
}

// receive reads the replies to the requests last sent, and records the events among them.
func (s *session) receive(reqs ...wire.Request) ([]wire.Reply, error) {
	first := s.xid + 1 - int32(len(reqs))
	var replies []wire.Reply
	for len(replies) < len(reqs) {
		req := reqs[len(replies)]
		payload, err := s.nextFrame()
		if err != nil {
			return replies, fmt.Errorf("%v at %v: %w", req.Op, s.conn.RemoteAddr(), lostIfClosed(err))
		}
		r, err := wire.Decode(req.Op, payload)
		switch {
		case err != nil:
			return replies, err
		case r.Event != 0:
			s.fired(r)
		case r.Xid != first+int32(len(replies)):
			return replies, fmt.Errorf("%v came in place of the reply to xid %d", r, first+int32(len(replies)))
		default:
			s.hello.LastZxid = max(s.hello.LastZxid, r.Zxid)
			s.recordWatch(req, r)
			replies = append(replies, r)
		}
	}
	return replies, nil
}

// nextFrame returns the next frame that is not the reply to a ping.
func (s *session) nextFrame() ([]byte, error) {
	if conn := s.conn; s.pings {
		ping := time.AfterFunc(time.Second, func() { _ = conn.SendRaw(wire.Req(wire.OpPing).Frame(wire.XidPing)) })
		defer ping.Stop()
	}
	payload, err := s.conn.RecvFrame()
	if bytes.HasPrefix(payload, wire.Append(nil, wire.XidPing)) {
		return s.nextFrame()
	}
	return payload, err
}

// lostIfClosed returns errLost if the server has closed the connection, even in the middle of a frame. The timeout from
// a server that hangs is returned unchanged.
func lostIfClosed(err error) error {
	if errors.Is(err, wire.ErrClosed) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET) {
		return errLost
	}
	return err
}

const dataWatch, existWatch, childWatch = 0, 1, 2

func (s *session) recordWatch(req wire.Request, r wire.Reply) {
	kind, isRead := map[wire.Op]int{wire.OpGetData: dataWatch, wire.OpExists: dataWatch, wire.OpGetChildren2: childWatch}[req.Op]
	if !isRead || !req.Fields[1].(bool) {
		return
	}
	if r.Err == wire.NoNode {
		kind = existWatch
	}
	s.watches[kind] = append(s.watches[kind], req.Fields[0].(string))
}

func (s *session) fired(r wire.Reply) {
	s.events = append(s.events, event(r.Event, r.Path))
	for kind, paths := range s.watches {
		if r.Event == wire.Deleted || (kind == childWatch) == (r.Event == wire.ChildrenChanged) {
			s.watches[kind] = slices.DeleteFunc(paths, func(p string) bool { return p == r.Path })
		}
	}
}

func event(what wire.EventType, path string) string { return what.String() + " " + path }

// takeEvents checks that exactly these events have come since the last call, in any order.
func (s *session) takeEvents(want ...string) error {
	got := s.events
	s.events = nil
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		return fmt.Errorf("session %#x at %v got the events %q, want %q", s.hello.Session, s.conn.RemoteAddr(), got, want)
	}
	return nil
}

// do is try for requests that all have to succeed.
func (s *session) do(t *testing.T, reqs ...wire.Request) []wire.Reply {
	t.Helper()
	return wiretest.MustDo(t, s.try, reqs...)
}

// expect sends one request, and checks its result and then those of its items.
func (s *session) expect(t *testing.T, req wire.Request, want ...wire.Code) {
	t.Helper()
	replies, err := s.try(req)
	harness.Check(t, err)
	if got := results(replies[0]); !slices.Equal(got, want) {
		t.Fatalf("%v: %v, want %v", req, got, want)
	}
}

func results(r wire.Reply) []wire.Code {
	codes := []wire.Code{r.Err}
	for _, item := range r.Items {
		codes = append(codes, item.Err)
	}
	return codes
}

// catchUp returns when the session's server has applied everything that was committed before. It sends a write, because
// an Apache leader answers a sync at once even though a follower may have applied more.
func (s *session) catchUp(t *testing.T) {
	t.Helper()
	s.expect(t, wire.Delete("/never-created"), wire.NoNode)
}
