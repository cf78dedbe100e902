package shell

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"net"
	"os"
	"os/user"
	"strconv"
	"time"

	"github.com/zabkeeper/zabkeeper/server/internal/audit"
	"github.com/zabkeeper/zabkeeper/server/internal/auth"
	"github.com/zabkeeper/zabkeeper/server/internal/certs"
	"github.com/zabkeeper/zabkeeper/server/internal/guard"
	"github.com/zabkeeper/zabkeeper/server/internal/kerberos"
	"github.com/zabkeeper/zabkeeper/server/internal/sasl"
)

// security holds the parts that only some settings ask for. Each may be nil.
type security struct {
	clientStores, quorumStores *certs.Stores
	guard                      *guard.Guard
	sasl                       *sasl.Server
	audit                      *audit.Log
}

func (s *Server) openSecurity() (err error) {
	c := s.config
	if c.Auth.Audit {
		if s.audit, err = audit.Open(c.Auth.AuditDir, s.peerLog); err != nil {
			return fmt.Errorf("audit log: %w", err)
		}
	}
	if c.Secure.ClientTLS != nil {
		s.clientStores, err = certs.Open(*c.Secure.ClientTLS, s.log)
	}
	if c.Secure.QuorumTLS != nil && err == nil {
		s.quorumStores, err = certs.Open(*c.Secure.QuorumTLS, s.log)
	}
	if c.SASL.Server != nil {
		s.sasl = sasl.NewServer(sasl.Clients, c.SASL.Server)
	}
	s.guard = guard.New(c, s.quorumStores, s.peerLog)
	return err
}

func (s *Server) closeSecurity() {
	if s.guard != nil {
		s.guard.Close()
	}
	if s.audit != nil {
		s.audit.Close()
	}
}

func (s *Server) authPolicy() *auth.Policy {
	c, k := &s.config.Auth, &s.config.SASL
	rules, _ := kerberos.ParseRules(k.AuthToLocal) // The configuration has checked them.
	p := &auth.Policy{
		SkipACL: c.SkipACL, SuperDigest: c.SuperDigest, Required: c.EnforceSchemes, NeedsCertificate: s.config.NeedsCertificates(),
		SASL: c.SASL, SASLSuperUsers: c.SASLSuperUsers, AnySASLUser: c.AnySASLUser, AllowFailedSASL: k.AllowFailedClients,
		SASLNames: kerberos.Names{Rules: rules, DefaultRealm: k.DefaultRealm, RemoveHost: k.RemoveHost, RemoveRealm: k.RemoveRealm},
		X509:      c.X509, X509SuperUser: c.X509SuperUser, Ensemble: c.Ensemble, EnsembleNames: c.EnsembleNames,
		MaxACLBytes: s.maxRecord(), MaxIdentities: s.config.Limits.Identities,
	}
	if c.DigestEnabled {
		p.DigestHash = c.DigestAlg.New
	}
	return p
}

// auditUser returns the name that the audit log gives for the server's own actions.
func (s *Server) auditUser() (name string) {
	if login := s.config.SASL.Server; login != nil {
		name = login.Principal
	}
	if me, err := user.Current(); err == nil {
		name = cmp.Or(name, me.Username)
	}
	return cmp.Or(name, strconv.Itoa(os.Getuid()))
}

func (s *Server) auditServer(operation, result string) {
	if s.audit != nil {
		e := audit.Event{User: s.auditUser(), Operation: operation, Result: result}
		s.audit.Add(e.Append(nil, time.Now()))
	}
}

func (s *Server) secureAdmin(listener net.Listener) net.Listener {
	c, clientAuth := &s.config.Secure, tls.NoClientCert
	if c.AdminClientAuth {
		clientAuth = tls.RequireAndVerifyClientCert
	}
	switch {
	case c.Admin:
		return s.quorumStores.Listen(listener, clientAuth, nil)
	case c.AdminUnified:
		return s.quorumStores.Listen(listener, clientAuth, func() { s.stats.InsecureAdmin.Add(1) })
	}
	return listener
}
