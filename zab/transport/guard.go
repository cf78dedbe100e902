package transport

import (
	"context"
	"io"
	"net"
	"slices"
	"time"
)

// A Guard secures the connections between servers with TLS and SASL. Its methods
// block until the peer has answered or the connection's deadline has passed.
type Guard interface {
	// Accept and Dial do the TLS handshake, if there is one, and return the stream
	// to use in place of conn.
	Accept(ctx context.Context, conn *net.TCPConn) (io.ReadWriter, error)
	Dial(ctx context.Context, conn *net.TCPConn, host string) (io.ReadWriter, error)

	// Admit authenticates a peer that has dialed this server. members are the hosts
	// in the server lines. mayBeSilent says that a peer which does not use SASL may
	// send nothing until it is spoken to. If the peer's first bytes turn out not to
	// be SASL, Admit returns them, and the caller reads them before the rest.
	Admit(conn net.Conn, members []string, mayBeSilent bool) (unread []byte, err error)
	// LogIn authenticates this server to a peer that it has dialed.
	LogIn(conn net.Conn, host string) error
}

// A peerConn reads and writes through a Guard's stream. Every other method goes
// straight to the socket, because closing a TLS stream can block on the peer, and
// the Node must never block.
type peerConn struct {
	net.Conn
	stream io.ReadWriter
	unread []byte // what Guard.Admit has handed back
	host   string // the host that was dialed, or empty if the connection was accepted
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

// introduce prepares a connection that this server has dialed. It does the TLS
// handshake, sends hello unless that is nil, and logs in with SASL.
func (t *Transport) introduce(c *peerConn, hello []byte) (err error) {
	_ = c.SetDeadline(time.Now().Add(t.options.GreetingTimeout))
	guard := t.options.Guard
	if guard != nil {
		c.stream, err = guard.Dial(t.ctx, c.socket(), c.host)
	}
	if err == nil && hello != nil {
		// The hello goes out in a single write, because Apache reads the address in it
		// with a single read (QuorumCnxManager.InitialMessage).
		_, err = c.Write(hello)
	}
	if err == nil && guard != nil {
		err = guard.LogIn(c, c.host)
	}
	_ = c.SetDeadline(time.Time{})
	return err
}

// acceptTLS does the TLS handshake, if there is one, on an accepted connection.
func (t *Transport) acceptTLS(c *peerConn) (err error) {
	if t.options.Guard != nil {
		c.stream, err = t.options.Guard.Accept(t.ctx, c.socket())
	}
	return err
}

// admit does the SASL exchange, if there is one, on an accepted connection.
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
