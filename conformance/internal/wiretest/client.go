// Package wiretest wraps package wire in clients that fail a test when anything unexpected happens.
package wiretest

import (
	"errors"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

// Client is a connection that is closed with the test. Its own methods end the test on anything unexpected.
type Client struct {
	*wire.Conn
	T       *testing.T
	Session wire.Hello // the answer to the handshake
}

// Dial connects and sends nothing.
func Dial(t *testing.T, addr string) Client {
	t.Helper()
	conn, err := wire.Dial(addr)
	harness.Check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return Client{Conn: conn, T: t}
}

// Greet connects and does the handshake. It accepts any answer, even that the session has expired.
func Greet(t *testing.T, addr string, h wire.Hello) Client {
	t.Helper()
	conn, session, err := wire.Connect(addr, h)
	if err != nil {
		t.Fatalf("a handshake with %s: %v", addr, err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return Client{conn, t, session}
}

// Post sends requests and waits for no reply.
func (c Client) Post(reqs ...wire.Request) {
	c.T.Helper()
	harness.Check(c.T, c.Send(reqs...))
}

// Next returns the next reply or event.
func (c Client) Next() wire.Reply {
	c.T.Helper()
	r, err := c.Recv()
	harness.Check(c.T, err)
	return r
}

// Ask pipelines requests, and returns their replies and the events among them.
func (c Client) Ask(reqs ...wire.Request) []wire.Reply {
	c.T.Helper()
	sent := make(chan error, 1)
	go func() { sent <- c.Send(reqs...) }()
	replies, err := c.Await(len(reqs))
	if err = errors.Join(err, <-sent); err != nil {
		c.T.Fatalf("after %d frames in answer to %d requests, the first %v: %v", len(replies), len(reqs), reqs[0], err)
	}
	return replies
}

// Want sends a request, and ends the test unless the next frame is its reply with the given code.
func (c Client) Want(code wire.Code, req wire.Request) wire.Reply {
	c.T.Helper()
	r := c.Ask(req)[0]
	if r.Event != 0 || r.Err != code {
		c.T.Fatalf("%v: got %v, want %v", req, r, code)
	}
	return r
}

// OK sends the requests and returns the last reply. It ends the test if a request fails or a watch event arrives.
func (c Client) OK(reqs ...wire.Request) wire.Reply {
	c.T.Helper()
	replies := c.Ask(reqs...)
	for i, r := range replies {
		if r.Event != 0 || r.Refused() {
			c.T.Fatalf("%v: got %v", reqs[i], r)
		}
	}
	return replies[len(replies)-1]
}

// WantEvent ends the test unless the next frame is the given watch event.
func (c Client) WantEvent(event wire.EventType, path string) wire.Reply {
	c.T.Helper()
	r := c.Next()
	if r.Event != event || r.Path != path {
		c.T.Fatalf("got %v, want the event %v of %s", r, event, path)
	}
	return r
}

// WantClosed ends the test unless the server closes the connection without sending another frame.
func (c Client) WantClosed() {
	c.T.Helper()
	if frame, err := c.RecvFrame(); !errors.Is(err, wire.ErrClosed) {
		c.T.Fatalf("got the frame %.100x and the error %v, want a close", frame, err)
	}
}

// WantExpired tries to resume a session, and ends the test unless the server answers that the session has expired and
// then closes the connection.
func WantExpired(t *testing.T, addr string, session wire.Hello) {
	t.Helper()
	c := Greet(t, addr, session)
	harness.Equal(t, "the answer of "+addr, c.Session, wire.Hello{Password: make([]byte, 16), Short: session.Short})
	c.WantClosed()
}
