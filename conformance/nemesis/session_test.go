//go:build conformance

package nemesis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"time"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

const (
	// shortTimeout is for sessions that may expire. longTimeout is longer than every wait, so a session that has it
	// must never expire.
	shortTimeout = 10 * tick
	longTimeout  = 2 * harness.Patience
	// replyTimeout is how long a client stays with a server that says nothing.
	replyTimeout = 2 * time.Second
)

var (
	errUnsent  = errors.New("no connection")   // The request has no effect.
	errLost    = errors.New("connection lost") // The request may have taken effect.
	errExpired = errors.New("the session has expired")
)

func transient(err error) bool { return errors.Is(err, errUnsent) || errors.Is(err, errLost) }

func closeSession() wire.Request { return wire.Req(wire.OpCloseSession) }

// barrier is a write that always fails. A read that is sent behind it sees everything that was committed before, under
// any leader.
func barrier() wire.Request { return wire.Delete("/never-created") }

// A session moves from server to server as a client library does. Unlike a library it hides no failure, and repeats a
// request only when asked to.
type session struct {
	ctx     context.Context
	servers []*member
	hello   wire.Hello
	conn    *wire.Conn
	server  *member // the server at the other end of conn
	loyal   bool    // It goes on using a shunned server.
	// known is false until a reply has shown a zxid. If the session resumed without a zxid, a deposed leader that has
	// not heard of it would answer that it has expired.
	known bool
}

func newSession(ctx context.Context, timeout time.Duration, servers ...*member) *session {
	return &session{ctx: ctx, servers: servers, hello: wire.Hello{Timeout: int32(timeout.Milliseconds())}}
}

// another returns a new session with the same servers.
func (s *session) another(timeout time.Duration) *session {
	return newSession(s.ctx, timeout, s.servers...)
}

func (s *session) disconnect() {
	if s.conn != nil {
		_ = s.conn.Close()
		s.conn = nil
	}
}

// forget abandons the session, so that it expires. The next request opens a new session.
func (s *session) forget() {
	s.disconnect()
	s.hello.Session, s.known = 0, false
}

// connect tries one server, unless there is a connection.
func (s *session) connect() error {
	if s.conn == nil {
		s.server = s.servers[rand.IntN(len(s.servers))]
	}
	if s.server.shunned.Load() && !s.loyal {
		s.disconnect()
		return errUnsent
	}
	if s.conn != nil {
		return nil
	}
	conn, err := wire.Dial(s.server.Addr)
	if err != nil {
		return fmt.Errorf("%w: %w", errUnsent, err)
	}
	s.conn = conn
	defer time.AfterFunc(replyTimeout, func() { _ = conn.Close() }).Stop()
	var answer wire.Hello
	if err = conn.SendRaw(s.hello.Frame()); err == nil {
		answer, err = conn.RecvHello()
	}
	switch {
	case err != nil:
		s.disconnect()
		return fmt.Errorf("%w: %w", errUnsent, err)
	case answer.Session == 0 && !s.known:
		s.forget()
		return errUnsent
	case answer.Session == 0:
		s.disconnect()
		return fmt.Errorf("%#x at %v: %w", s.hello.Session, conn.RemoteAddr(), errExpired)
	}
	s.hello.Session, s.hello.Password = answer.Session, answer.Password
	if !s.known {
		if _, err := s.try(wire.Exists("/", false)); transient(err) {
			return errUnsent
		} else if err != nil {
			return err
		}
	}
	return nil
}

// try pipelines the requests. It returns the replies and events that have arrived, even if it also returns an error.
func (s *session) try(reqs ...wire.Request) ([]wire.Reply, error) {
	if err := s.connect(); err != nil {
		return nil, err
	}
	conn := s.conn
	defer time.AfterFunc(replyTimeout, func() { _ = conn.Close() }).Stop()
	frames, err := conn.Do(reqs...)
	var broken *net.OpError
	if errors.Is(err, wire.ErrClosed) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.As(err, &broken) {
		err = errLost
	}
	for i, r := range frames {
		if refusal := s.record(r); refusal != nil {
			frames, err = frames[:i], refusal
			break
		}
	}
	if err != nil {
		s.disconnect()
		return frames, fmt.Errorf("session %#x at %v: %w", s.hello.Session, conn.RemoteAddr(), err)
	}
	return frames, nil
}

func (s *session) record(r wire.Reply) error {
	switch {
	case r.Event != 0 || r.Op == wire.OpAuth:
		return nil
	case result(r) == wire.SessionExpired:
		return errExpired
	case result(r) == wire.SessionMoved:
		return errLost
	case r.Zxid < s.hello.LastZxid:
		return fmt.Errorf("gone back in time: %v after zxid %#x", r, s.hello.LastZxid)
	}
	s.hello.LastZxid, s.known = r.Zxid, true
	return nil
}

// retry calls try again as long as it fails because there is no connection.
func (s *session) retry(try func() error) (err error) {
	gaveUp := harness.Poll(func() error {
		if err = try(); transient(err) && s.ctx.Err() == nil {
			time.Sleep(tick / 4)
			return err
		}
		return nil
	})
	return cmp.Or(gaveUp, err)
}

// insist is like try, but repeats the requests until they are answered. They must be safe to repeat.
func (s *session) insist(reqs ...wire.Request) (replies []wire.Reply, err error) {
	err = s.retry(func() error {
		replies, err = s.try(reqs...)
		return err
	})
	return replies, err
}

// end closes the session, if one was opened.
func (s *session) end() error {
	defer s.forget()
	if s.hello.Session == 0 {
		return nil
	}
	if _, err := s.insist(closeSession()); !errors.Is(err, errExpired) {
		return err
	}
	return nil
}

// result is the code of a reply, or of the item that failed its multi.
func result(r wire.Reply) wire.Code {
	for _, item := range r.Items {
		if item.Err != wire.OK {
			return item.Err
		}
	}
	return r.Err
}

func expect(r wire.Reply, codes ...wire.Code) error {
	if !slices.Contains(codes, result(r)) {
		return fmt.Errorf("got %v, want one of %v", r, codes)
	}
	return nil
}
