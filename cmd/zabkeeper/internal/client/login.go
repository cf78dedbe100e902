package client

import (
	"errors"
	"fmt"
	"net"
)

// A Login is the identities that a command presents on each connection. A certificate is a matter of the Dialer.
type Login struct {
	Digests []string // user:password of each.
	SASL    SASL     // Nil if there is none.
}

// SASL is a user's side of SASL.
type SASL interface {
	// Initiate begins an exchange with the server on a host. Call step with each token, of which the first is nil.
	Initiate(host string) (step func(token []byte) (reply []byte, done bool, err error))
	// String names the mechanism, and has no secret.
	String() string
}

// IsEmpty reports whether there is no identity.
func (l Login) IsEmpty() bool { return l.Digests == nil && l.SASL == nil }

// An authenticator is a session's connection or a control connection.
type authenticator interface {
	addDigest(secret string) error
	stepSASL(token []byte) ([]byte, error)
}

const whyRefused = "the user or the password may be wrong, or it may use the other mechanism; its log says why"

// present logs in to the server at addr. An error has the cause NoAuth, unless the connection has broken.
func (l Login) present(to authenticator, addr string) error {
	if l.SASL != nil {
		host, _, _ := net.SplitHostPort(addr)
		if err := exchange(to, l.SASL.Initiate(host)); CauseOf(err) == ConnectionLoss {
			return Because(Unreachable, fmt.Errorf("the connection was lost during the login with %v", l.SASL))
		} else if err != nil {
			return Because(NoAuth, fmt.Errorf("cannot log in to %s with %v: %w", addr, l.SASL, err))
		}
	}
	for _, secret := range l.Digests {
		if err := to.addDigest(secret); err != nil {
			return Explain("authenticating", err)
		}
	}
	return nil
}

func exchange(with authenticator, step func([]byte) ([]byte, bool, error)) error {
	var token []byte
	for {
		reply, done, err := step(token)
		if err != nil || done && reply == nil {
			return err
		}
		if token, err = with.stepSASL(reply); err != nil || done {
			return err
		}
		if len(token) == 0 { // Apache answers so if it has no SASL, and also to a failure if allowSaslFailedClients is set.
			return errors.New("the server has no SASL, or refuses the login (" + whyRefused + ")")
		}
	}
}
