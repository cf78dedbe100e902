package certs

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"sync"
)

// Listen adds TLS to a listener for package http. If onPlain is not nil, plain connections are
// accepted too, and onPlain is called for each.
func (s *Stores) Listen(inner net.Listener, clientAuth tls.ClientAuthType, onPlain func()) net.Listener {
	return &listener{inner, s, clientAuth, onPlain}
}

type listener struct {
	net.Listener
	stores     *Stores
	clientAuth tls.ClientAuthType
	onPlain    func()
}

func (l *listener) Accept() (net.Conn, error) {
	socket, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	secure := l.stores.Server(context.Background(), socket, l.clientAuth)
	if l.onPlain == nil {
		return secure, nil
	}
	return &unified{Conn: socket, secure: secure, stream: sync.OnceValue(func() net.Conn {
		if begins, err := BeginsTLS(socket.(*net.TCPConn)); begins || err != nil { // After an error, the TLS handshake meets it again and reports it.
			return secure
		}
		l.onPlain()
		return socket
	})}, nil
}

// A unified connection may be TLS or plain. It finds out at its first read or write, so that a
// silent client cannot hold up Accept.
type unified struct {
	net.Conn
	secure *tls.Conn
	stream func() net.Conn
}

func (c *unified) Read(b []byte) (int, error)  { return c.stream().Read(b) }
func (c *unified) Write(b []byte) (int, error) { return c.stream().Write(b) }

// ConnectionState has no certificates if the connection is plain.
func (c *unified) ConnectionState() tls.ConnectionState { return c.secure.ConnectionState() }

type connKey struct{}

// WithConn is for an http.Server's ConnContext. It stores the connection where Presented finds it.
func WithConn(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, connKey{}, conn)
}

// Presented returns the verified certificate of a request's client, or nil.
func Presented(ctx context.Context) *x509.Certificate {
	if conn, ok := ctx.Value(connKey{}).(interface{ ConnectionState() tls.ConnectionState }); ok {
		if chains := conn.ConnectionState().VerifiedChains; len(chains) > 0 {
			return chains[0][0]
		}
	}
	return nil
}
