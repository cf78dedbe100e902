// Package client gives the commands a session with a running server, which may be ZabKeeper or
// Apache, or a control connection to ZabKeeper. It speaks the protocol itself, because the libraries
// for Go lack SASL and persistent watches.
package client

import (
	"context"
	"time"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/word"
	"github.com/zabkeeper/zabkeeper/jute/proto"
)

const (
	// MaxData is the most that a command sends for one znode.
	MaxData = 16 << 20
	// inFlight is how many requests wait for their replies at once.
	inFlight = 64
)

// A Target says which ensemble to reach, how, and as whom.
type Target struct {
	Servers []string // host:port of each. They are tried in order.
	Chroot
	Dial    word.Dialer
	Secure  bool // Dial uses TLS.
	Login   Login
	Timeout time.Duration // How long to wait for a server, and the session's timeout.
}

// A Client is one session. It is safe for concurrent use, and concurrent requests are pipelined.
//
// Its methods take and return a user's paths, which are relative to the Chroot. Their errors name the path and
// have a Cause. A request that is under way when the connection breaks fails with ConnectionLoss, and is not sent
// again. Later ones wait for the session to be resumed, or for a new session if it has expired.
type Client struct {
	Chroot
	Authenticated bool // It has logged in with a password or a ticket.

	session *session
	ctx     context.Context
}

// Open connects, waits for a session and logs in. The end of ctx ends any wait for a connection, now or later, but
// not the session, so that an interrupted command can clean up.
func (t Target) Open(ctx context.Context) (*Client, error) {
	s, err := openSession(ctx, t)
	if err != nil {
		return nil, err
	}
	return &Client{Chroot: t.Chroot, Authenticated: !t.Login.IsEmpty(), session: s, ctx: ctx}, nil
}

// Close ends the session.
func (c *Client) Close() { c.session.close() }

// WithContext returns a Client of the same session whose waits for a connection end with ctx.
func (c *Client) WithContext(ctx context.Context) *Client {
	other := *c
	other.ctx = ctx
	return &other
}

// Unrooted returns a Client of the same session that has no chroot, and so reaches /zookeeper.
func (c *Client) Unrooted() *Client {
	other := *c
	other.Chroot = ""
	return &other
}

// SessionID returns the id of the session. Its top byte is that of the server which created it.
func (c *Client) SessionID() proto.SessionID { return c.session.latest().id }

// Connection returns the server of the latest connection, and how many connections the Client has had.
func (c *Client) Connection() (addr string, count int) {
	latest := c.session.latest()
	return latest.addr, latest.number
}

// Digests returns user:password of each digest identity that the Client was opened with.
func (c *Client) Digests() []string { return c.session.target.Login.Digests }
