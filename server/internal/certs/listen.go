package certs

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"sync"
)

// Listen puts TLS on a listener for package http. If onPlain is not nil, plain
// connections are taken too, and reported to it.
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
		if begins, err := BeginsTLS(socket.(*net.TCPConn)); begins || err != nil { // The error comes again.
			return secure
		}
		l.onPlain()
		return socket
	})}, nil
}

// A unified connection finds out what it is at its first use, so that Accept never waits.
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

// WithConn is an http.Server's ConnContext, for Presented.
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
