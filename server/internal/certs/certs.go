// Package certs adds TLS to connections, using Apache's stores and settings.
package certs

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"os"
	"slices"
	"sync"

	"github.com/rs/zerolog"

	"github.com/zabkeeper/zabkeeper/server/internal/config"
	"github.com/zabkeeper/zabkeeper/server/internal/keystore"
)

// Stores are a key store and a trust store, with the rules for their use.
type Stores struct {
	settings config.TLS
	log      zerolog.Logger

	mu      sync.Mutex
	files   files // They take the place of those in settings.
	current *loaded
	stamp   string // The sizes and times of the files when they were last read.
}

type files struct{ keyStore, trustStore config.Store }

func filesOf(settings *config.TLS) files { return files{settings.KeyStore, settings.TrustStore} }

type loaded struct {
	keys    []tls.Certificate
	trusted []*x509.Certificate
	pool    *x509.CertPool // It is never nil, since nil would make Go trust the system's CAs.
}

// Open reads the stores.
func Open(settings config.TLS, log zerolog.Logger) (s *Stores, err error) {
	s = &Stores{settings: settings, log: log, files: filesOf(&settings)}
	s.stamp = s.files.stamp()
	s.current, err = s.files.read()
	return s, err
}

func (f files) read() (l *loaded, err error) {
	l = &loaded{pool: x509.NewCertPool()}
	if f.keyStore.Location != "" { // A server always has a key store, but a command such as status may not.
		l.keys, err = keystore.File(f.keyStore).Keys()
	}
	if err == nil && f.trustStore.Location != "" {
		l.trusted, err = keystore.File(f.trustStore).Trusted()
	}
	for _, cert := range l.trusted {
		l.pool.AddCert(cert)
	}
	return l, err
}

// stamp returns a text that changes when any of the files does. It follows symbolic links,
// because Kubernetes renews a secret by pointing a link elsewhere.
func (f files) stamp() (stamp string) {
	for _, store := range []config.Store{f.keyStore, f.trustStore} {
		for _, name := range []string{store.Location, store.PasswordPath, keystore.File(store).KeyFile()} {
			if info, err := os.Stat(name); err == nil {
				stamp += fmt.Sprintln(name, info.Size(), info.ModTime().UnixNano())
			}
		}
	}
	return stamp
}

// fresh returns the stores to use for a new connection. If the settings ask for reloading and a
// file has changed, it reads the files again first. If that fails, the old stores stay.
func (s *Stores) fresh() *loaded {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.settings.Reload {
		return s.current
	}
	if stamp := s.files.stamp(); stamp != s.stamp {
		s.stamp = stamp
		if l, err := s.files.read(); err != nil {
			s.log.Error().Err(err).Msg("cannot reload the certificates; the old ones stay in use")
		} else {
			s.current = l
			s.log.Info().Str("keyStore", s.files.keyStore.Location).Msg("reloaded the certificates")
		}
	}
	return s.current
}

// Certificates returns the certificates of the key store and those of the trust store.
func (s *Stores) Certificates() (own, trusted []*x509.Certificate) {
	l := s.fresh()
	for _, key := range l.keys {
		chain, _ := x509.ParseCertificates(slices.Concat(key.Certificate...)) // They parsed without error when the store was read.
		own = append(own, chain...)
	}
	return own, l.trusted
}

func (s *Stores) config(l *loaded, verify func(chain []*x509.Certificate) error) *tls.Config {
	return &tls.Config{
		Certificates: l.keys, MinVersion: s.settings.MinVersion, MaxVersion: s.settings.MaxVersion, CipherSuites: s.settings.CipherSuites,
		SessionTicketsDisabled: true, // A resumed session would not be checked against a trust store that has changed.
		VerifyConnection: func(state tls.ConnectionState) error {
			// Go applies CipherSuites only to TLS 1.2, so TLS 1.3 is checked here.
			if suites := s.settings.CipherSuites; suites != nil && !slices.Contains(suites, state.CipherSuite) {
				return fmt.Errorf("%s is not among the ciphersuites", tls.CipherSuiteName(state.CipherSuite))
			}
			return verify(state.PeerCertificates)
		},
	}
}

// Server returns the accepting side of TLS on conn, before its handshake.
func (s *Stores) Server(ctx context.Context, conn net.Conn, clientAuth tls.ClientAuthType) *tls.Conn {
	return tls.Server(conn, &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		l := s.fresh()
		c := s.config(l, func(chain []*x509.Certificate) error {
			if len(chain) == 0 || !s.settings.VerifyClientHost {
				return nil
			}
			return s.verifyHost(ctx, chain[0], conn.RemoteAddr(), "")
		})
		c.ClientAuth, c.ClientCAs = clientAuth, l.pool
		return c, nil
	}})
}

// Client returns the dialing side of TLS on conn, which was dialed to host.
func (s *Stores) Client(ctx context.Context, conn net.Conn, host string) *tls.Conn {
	l := s.fresh()
	c := s.config(l, func(chain []*x509.Certificate) error {
		o := x509.VerifyOptions{Roots: l.pool, Intermediates: x509.NewCertPool()}
		for _, cert := range chain[1:] {
			o.Intermediates.AddCert(cert)
		}
		if _, err := chain[0].Verify(o); err != nil || !s.settings.VerifyServerHost {
			return err
		}
		return s.verifyHost(ctx, chain[0], conn.RemoteAddr(), host)
	})
	c.ServerName, c.InsecureSkipVerify = host, true // The function above verifies the chain, and the name by Apache's rules.
	return tls.Client(conn, c)
}
