package transport

import (
	"context"
	"io"
	"net"
	"slices"
	"time"
)

// A Guard puts TLS and SASL on the connections between servers. Its methods wait
// for the peer, within the connection's deadline.
type Guard interface {
	// Accept and Dial return what to read and write in place of conn.
	Accept(ctx context.Context, conn *net.TCPConn) (io.ReadWriter, error)
	Dial(ctx context.Context, conn *net.TCPConn, host string) (io.ReadWriter, error)

	// Admit authenticates a peer that has dialed. members are the hosts of the server
	// lines. With mayBeSilent the peer's own protocol need not begin with a message
	// from it. Admit returns what it has read that was not meant for it.
	Admit(conn net.Conn, members []string, mayBeSilent bool) (unread []byte, err error)
	// LogIn is its other side.
	LogIn(conn net.Conn, host string) error
}

// A peerConn reads and writes through a Guard's stream, and does all else to the
// socket itself: closing TLS can wait for the peer, and the Node must not.
type peerConn struct {
	net.Conn
	stream io.ReadWriter
	unread []byte
	host   string // that was dialed
}

func newPeerConn(socket net.Conn, host string) *peerConn {
	return &peerConn{Conn: socket, stream: socket, host: host}
}

func (c *peerConn) socket() *net.TCPConn { return c.Conn.(*net.TCPConn) }

func (c *peerConn) Write(b []byte) (int, error) { return c.stream.Write(b) }

func (c *peerConn) Read(b []byte) (int, error) {
	if len(c.unread) == 0 {
		return c.stream.Read(b)
	}
	n := copy(b, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

// introduce does all that a dialer has to before its own protocol. hello may be nil.
func (t *Transport) introduce(c *peerConn, hello []byte) (err error) {
	_ = c.SetDeadline(time.Now().Add(t.options.GreetingTimeout))
	guard := t.options.Guard
	if guard != nil {
		c.stream, err = guard.Dial(t.ctx, c.socket(), c.host)
	}
	if err == nil && hello != nil {
		_, err = c.Write(hello) // In one write, because Apache reads the address with one read.
	}
	if err == nil && guard != nil {
		err = guard.LogIn(c, c.host)
	}
	_ = c.SetDeadline(time.Time{})
	return err
}

func (t *Transport) unwrap(c *peerConn) (err error) {
	if t.options.Guard != nil {
		c.stream, err = t.options.Guard.Accept(t.ctx, c.socket())
	}
	return err
}

func (t *Transport) admit(c *peerConn, mayBeSilent bool) (err error) {
	if t.options.Guard != nil {
		c.unread, err = t.options.Guard.Admit(c, t.memberHosts(), mayBeSilent)
	}
	return err
}

func (t *Transport) memberHosts() (hosts []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	servers := t.active.Servers()
	if t.proposed != nil {
		servers = slices.Concat(servers, t.proposed.Servers())
	}
	for _, s := range servers {
		for _, a := range s.Addresses {
			hosts = append(hosts, a.Host)
		}
	}
	return hosts
}
