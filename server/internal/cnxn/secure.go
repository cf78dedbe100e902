package cnxn

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"

	"github.com/zabkeeper/zabkeeper/server/internal/certs"
)

// ListenSecurely also binds secureClientPort. It must be called before Serve.
func (p *Port) ListenSecurely(address string) (err error) {
	p.secure, err = p.bind(address)
	return err
}

// SecureAddr returns the address of secureClientPort, or "".
func (p *Port) SecureAddr() string {
	if p.secure == nil {
		return ""
	}
	return p.secure.Addr().String()
}

// attach decides how the connection is read and written, and does any TLS handshake.
func (c *conn) attach() error {
	p, stats, secure := c.port, c.port.Stats, c.onSecurePort
	if !secure && p.Secure.ClientUnified {
		var err error
		secure, err = certs.BeginsTLS(c.socket)
		switch {
		case err != nil:
			return err
		case secure:
		case c.address.Addr().IsLoopback():
			stats.PlainLocal.Add(1)
		default:
			stats.PlainRemote.Add(1)
		}
	}
	if !secure {
		return c.input.attach(c.socket)
	}
	stats.TLSHandshakes.Add(1)
	defer stats.TLSHandshakes.Add(-1)
	stream := p.Stores.Server(p.stopped, c.socket, p.Secure.ClientTLS.ClientAuth)
	if err := stream.Handshake(); err != nil {
		if !isHangUp(err) && !errors.Is(err, os.ErrDeadlineExceeded) {
			stats.FailedHandshakes.Add(1)
			stats.AuthFailed.Add(1)
		}
		return fmt.Errorf("TLS: %w", err)
	}
	if chains := stream.ConnectionState().VerifiedChains; len(chains) > 0 {
		c.client.Present(chains[0][0])
	}
	c.stream = stream
	c.input.attachStream(stream)
	return nil
}

// isHangUp reports whether err means that the connection has broken, as opposed to the client having
// sent something wrong.
func isHangUp(err error) bool {
	_, bySystem := errors.AsType[syscall.Errno](err)
	return bySystem || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, net.ErrClosed)
}

func (c *conn) closeWrite() {
	if stream, secure := c.stream.(*tls.Conn); secure {
		_ = stream.CloseWrite()
	}
	_ = c.socket.CloseWrite()
}
