// Package guard secures the connections between servers, with TLS and SASL as
// Apache speaks them there.
package guard

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/server/internal/certs"
	"github.com/zabkeeper/zabkeeper/server/internal/config"
	"github.com/zabkeeper/zabkeeper/server/internal/sasl"
)

// silenceLimit is how long to wait for a peer to begin authenticating, when it does not have to. A
// peer that does not authenticate may send nothing until it is spoken to. The limit must be
// shorter than the time between our own connection attempts, because each of those makes the peer
// connect anew, and the wait would never end.
const silenceLimit = 300 * time.Millisecond

// A Guard is a transport.Guard.
type Guard struct {
	config *config.Config
	stores *certs.Stores
	log    zerolog.Logger
	server *sasl.Server // Nil without quorum.auth.enableSasl.
	client *sasl.Client // Nil without quorum.auth.learnerRequireSasl.
}

// New returns a Guard. stores may be nil if TLS is off.
func New(c *config.Config, stores *certs.Stores, log zerolog.Logger) *Guard {
	g := &Guard{config: c, stores: stores, log: log}
	if login := c.SASL.QuorumServer; login != nil {
		g.server = sasl.NewServer(sasl.Quorum, login)
	}
	if login := c.SASL.QuorumLearner; login != nil {
		g.client = sasl.NewClient(login, c.SASL.Krb5Conf)
	}
	return g
}

// SASL returns the parts that accept other servers and log in to them. Either may be nil.
func (g *Guard) SASL() (*sasl.Server, *sasl.Client) { return g.server, g.client }

// Close stops renewing this server's Kerberos tickets.
func (g *Guard) Close() {
	if g.client != nil {
		g.client.Close()
	}
}

// Accept implements transport.Guard.
func (g *Guard) Accept(ctx context.Context, conn *net.TCPConn) (io.ReadWriter, error) {
	secure, err := g.config.Secure.Quorum, error(nil)
	if g.config.Secure.QuorumUnified {
		timeout := time.AfterFunc(g.config.Secure.DetectionTimeout, func() { _ = conn.SetReadDeadline(time.Now()) })
		secure, err = certs.BeginsTLS(conn)
		timeout.Stop()
	}
	if err != nil || !secure {
		return conn, err
	}
	stream := g.stores.Server(ctx, conn, g.config.Secure.QuorumTLS.ClientAuth)
	return stream, stream.Handshake()
}

// Dial implements transport.Guard.
func (g *Guard) Dial(ctx context.Context, conn *net.TCPConn, host string) (io.ReadWriter, error) {
	if !g.config.Secure.Quorum {
		return conn, nil
	}
	stream := g.stores.Client(ctx, conn, host)
	return stream, stream.Handshake()
}

// Admit implements transport.Guard.
func (g *Guard) Admit(conn net.Conn, members []string, mayBeSilent bool) (unread []byte, err error) {
	if g.server == nil {
		return nil, nil
	}
	if g.config.SASL.PeersMust {
		if err := g.authenticate(conn, conn, members); err != nil {
			return nil, fmt.Errorf("quorum.auth.serverRequireSasl: %w", err)
		}
		return nil, nil
	}
	first := make([]byte, len(peer.AuthMagic))
	if mayBeSilent {
		_ = conn.SetReadDeadline(time.Now().Add(silenceLimit))
	}
	n, _ := io.ReadFull(conn, first) // If an error lasts, the caller's next read reports it.
	_ = conn.SetReadDeadline(time.Now().Add(g.config.Ensemble.QuorumCnxnTimeout))
	if string(first) != peer.AuthMagic {
		return first[:n], nil
	}
	if err := g.authenticate(io.MultiReader(bytes.NewReader(first), conn), conn, members); err != nil {
		g.log.Warn().Stringer("from", conn.RemoteAddr()).Err(err).Msg("a peer fails to authenticate, which is not required")
	}
	return nil, nil
}

func (g *Guard) authenticate(r io.Reader, conn net.Conn, members []string) error {
	exchange := g.server.Accept(conn.RemoteAddr().(*net.TCPAddr).AddrPort().Addr().Unmap())
	for {
		p, err := peer.ReadAuthPacket(r)
		if err != nil {
			return err
		}
		token, user, err := exchange.Step(p.Token)
		if user != "" && g.config.SASL.QuorumServer.KeyTab != "" {
			err = requireMember(user, members)
		}
		reply := peer.AuthPacket{Token: token}
		if err != nil {
			reply = peer.AuthPacket{Status: peer.AuthError, Token: []byte{}}
		} else if user != "" {
			reply.Status = peer.AuthSuccess
		}
		if _, writeErr := conn.Write(reply.Append(nil)); writeErr != nil || reply.Status != peer.AuthInProgress {
			return errors.Join(err, writeErr)
		}
	}
}

// requireMember checks that the host in a principal is a member's. Any user of the realm can get a
// ticket to this server, so a valid ticket alone would let a stranger vote. Apache checks this in
// SaslQuorumServerCallbackHandler.
func requireMember(principal string, members []string) error {
	parts := strings.FieldsFunc(principal, func(c rune) bool { return c == '/' || c == '@' })
	if len(parts) != 3 || !slices.ContainsFunc(members, func(host string) bool { return strings.EqualFold(host, parts[1]) }) {
		return fmt.Errorf("the host of %q is in no server line", principal)
	}
	return nil
}

// LogIn implements transport.Guard.
func (g *Guard) LogIn(conn net.Conn, host string) error {
	if g.client == nil {
		return nil
	}
	principal, _, _ := strings.Cut(g.config.SASL.ServicePrincipal, "@")
	exchange := g.client.Initiate(sasl.Quorum, strings.Replace(principal, "/_HOST", "/"+strings.ToLower(host), 1))
	if err := logIn(conn, exchange); err != nil {
		return fmt.Errorf("quorum.auth.learnerRequireSasl: %w", err)
	}
	return nil
}

func logIn(conn net.Conn, exchange *sasl.Initiator) (err error) {
	var p peer.AuthPacket
	for proved := false; ; {
		var token []byte
		if !proved { // GSSAPI sends the verdict in a packet after the server's proof. DIGEST-MD5 sends both in one.
			if token, proved, err = exchange.Step(p.Token); err != nil {
				return err
			}
		}
		if p.Status == peer.AuthSuccess && proved {
			return nil
		}
		if p.Status != peer.AuthInProgress || token == nil {
			return errors.New("it breaks off the exchange")
		}
		if _, err = conn.Write(peer.AuthPacket{Token: token}.Append(nil)); err != nil {
			return err
		}
		if p, err = peer.ReadAuthPacket(conn); err != nil {
			return fmt.Errorf("no answer, as if quorum.auth.enableSasl were off there: %w", err)
		}
		if p.Status == peer.AuthError {
			return errors.New("it does not accept this server's credentials")
		}
	}
}
