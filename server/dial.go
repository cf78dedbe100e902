package server

import (
	"context"
	"net"

	"github.com/rs/zerolog"

	"github.com/zabkeeper/zabkeeper/server/config"
	"github.com/zabkeeper/zabkeeper/server/internal/certs"
)

// SecureDialer returns a function that connects to the secure client port at
// host:port, and checks its certificate by Apache's rules.
func SecureDialer(settings config.TLS) (func(ctx context.Context, addr string) (net.Conn, error), error) {
	stores, err := certs.Open(settings, zerolog.Nop())
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, addr string) (net.Conn, error) {
		plain, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
		if err != nil {
			return nil, err
		}
		host, _, _ := net.SplitHostPort(addr)
		conn := stores.Client(ctx, plain, host)
		if err := conn.HandshakeContext(ctx); err != nil {
			plain.Close()
			return nil, err
		}
		return conn, nil
	}, nil
}
