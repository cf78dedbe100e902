// Package sasl has the two mechanisms that ZooKeeper uses, DIGEST-MD5 and GSSAPI,
// for clients and between servers. Neither protects the traffic that follows.
package sasl

import (
	"errors"
	"net/netip"

	"github.com/zabkeeper/zabkeeper/server/internal/config"
)

// A Service is what is logged in to. DIGEST-MD5 mixes it into its hashes.
type Service struct{ protocol, realm string }

// The services of a server.
var (
	Clients = Service{"zookeeper", "zk-sasl-md5"}
	Quorum  = Service{"zookeeper-quorum", "zk-quorum-sasl-md5"}
)

var errOver = errors.New("the SASL exchange is over")

// An Acceptor is the server's side of one exchange. After an error, or once it has
// named the user, it takes no more tokens.
type Acceptor struct {
	next func(token []byte) ([]byte, error)
	user string
}

// Step answers a token. user is empty until the other side has proved its name.
func (a *Acceptor) Step(token []byte) (reply []byte, user string, err error) {
	step := a.next
	if a.next = nil; step == nil {
		return nil, "", errOver
	}
	if reply, err = step(token); err != nil {
		return nil, "", err
	}
	return reply, a.user, nil
}

// An Initiator is the dialing side of one exchange.
type Initiator struct {
	next func(token []byte) ([]byte, error)
	done bool
}

// Step answers a token, which the first time is empty. done says that the other
// side has proved itself.
func (i *Initiator) Step(token []byte) (reply []byte, done bool, err error) {
	step := i.next
	if i.next = nil; step == nil {
		return nil, false, errOver
	}
	reply, err = step(token)
	return reply, i.done && err == nil, err
}

// A Server accepts the users of one JAAS section.
type Server struct {
	service Service
	login   *config.Login
	replays replays
}

// NewServer returns a Server that uses GSSAPI if login has a keytab.
func NewServer(service Service, login *config.Login) *Server {
	return &Server{service: service, login: login}
}

// Accept begins an exchange with an address.
func (s *Server) Accept(from netip.Addr) *Acceptor {
	a := &Acceptor{}
	if a.next = (&digestAcceptor{Acceptor: a, server: s}).challenge; s.login.KeyTab != "" {
		a.next = (&gssAcceptor{Acceptor: a, server: s, from: from}).checkTicket
	}
	return a
}
