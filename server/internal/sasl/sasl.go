// Package sasl runs the SASL exchanges of clients and of other servers. It implements the
// mechanism DIGEST-MD5, and leaves GSSAPI to a kerberos.Library. Both only authenticate.
// Neither protects the traffic that follows.
package sasl

import (
	"errors"
	"net/netip"
	"sync/atomic"

	"github.com/zabkeeper/zabkeeper/server/internal/config"
	"github.com/zabkeeper/zabkeeper/server/internal/kerberos"
)

// A Service is what a user logs in to. DIGEST-MD5 mixes its names into the hashes.
type Service struct{ protocol, realm string }

// A server offers one service to clients and another to the other servers.
var (
	Clients = Service{"zookeeper", "zk-sasl-md5"}
	Quorum  = Service{"zookeeper-quorum", "zk-quorum-sasl-md5"}
)

var errOver = errors.New("the SASL exchange is over")

// An Acceptor is the server's side of one exchange. It takes no more tokens after an error,
// or once it has named the user.
type Acceptor struct {
	step func(token []byte) (reply []byte, user string, err error) // Nil once the exchange is over.
}

// Step answers a token. user is empty until the other side has proved its name.
func (a *Acceptor) Step(token []byte) (reply []byte, user string, err error) {
	if a.step == nil {
		return nil, "", errOver
	}
	reply, user, err = a.step(token)
	if err != nil || user != "" {
		a.step = nil
	}
	if err != nil {
		return nil, "", err
	}
	return reply, user, nil
}

// An Initiator is the dialing side of one exchange.
type Initiator struct {
	step func(token []byte) (reply []byte, done bool, err error) // Nil once the exchange is over.
}

// Step answers a token. The first token is empty. done says that the other side has proved who it is.
func (i *Initiator) Step(token []byte) (reply []byte, done bool, err error) {
	if i.step == nil {
		return nil, false, errOver
	}
	reply, done, err = i.step(token)
	if err != nil || done {
		i.step = nil
	}
	return reply, done && err == nil, err
}

// A Server accepts the users of one JAAS section.
type Server struct {
	service  Service
	users    atomic.Pointer[map[string]string]
	kerberos kerberos.Server // Nil for DIGEST-MD5.
}

// NewServer returns a Server that uses GSSAPI if login has a keytab, and otherwise DIGEST-MD5.
func NewServer(service Service, login *config.Login) *Server {
	s := &Server{service: service}
	s.SetUsers(login)
	if login.KeyTab != "" {
		s.kerberos = login.Kerberos.NewServer(login.KeyTab, login.Principal)
	}
	return s
}

// SetUsers replaces the users of DIGEST-MD5. Any goroutine may call it.
func (s *Server) SetUsers(login *config.Login) { s.users.Store(new(login.Users)) }

// Accept begins an exchange with the client or server at an address.
func (s *Server) Accept(from netip.Addr) *Acceptor {
	if s.kerberos != nil {
		return &Acceptor{s.kerberos.Accept(from)}
	}
	return &Acceptor{(&digestAcceptor{server: s}).step}
}

// A Client logs in to other servers as the user of one JAAS section.
type Client struct {
	login    atomic.Pointer[config.Login] // It has the user and the password.
	kerberos kerberos.Client              // Nil for DIGEST-MD5.
}

// NewClient returns a Client that uses GSSAPI if login has a keytab, and otherwise DIGEST-MD5.
func NewClient(login *config.Login, krb5Conf string) *Client {
	c := new(Client)
	c.SetPassword(login)
	if login.KeyTab != "" {
		c.kerberos = login.Kerberos.NewClient(login.KeyTab, login.Principal, krb5Conf)
	}
	return c
}

// SetPassword replaces the user and the password of DIGEST-MD5. Any goroutine may call it.
func (c *Client) SetPassword(login *config.Login) { c.login.Store(new(*login)) }

// Initiate begins an exchange with a server. Only GSSAPI uses principal, which is that server's name.
func (c *Client) Initiate(service Service, principal string) *Initiator {
	if c.kerberos != nil {
		return &Initiator{c.kerberos.Initiate(principal)}
	}
	login := c.login.Load()
	return InitiateDigest(service, login.User, login.Password)
}

// InitiateDigest begins an exchange of DIGEST-MD5.
func InitiateDigest(service Service, user, password string) *Initiator {
	return &Initiator{(&digestInitiator{service: service, user: user, password: password}).step}
}

// Close stops renewing Kerberos tickets.
func (c *Client) Close() {
	if c.kerberos != nil {
		c.kerberos.Close()
	}
}
