// Package kerberos maps principals to user names, and says what the server needs of a Kerberos
// library. Package gss provides that. The two are separate because the library brings eight
// modules with it, which a test that imports servertest should not have to build.
package kerberos

import "net/netip"

// AnyPrincipal makes a server take tickets for every principal of its keytab. A client cannot log in as it.
const AnyPrincipal = "*"

// A Library reads Kerberos's files and speaks GSSAPI.
type Library interface {
	// DefaultRealm reads a krb5.conf.
	DefaultRealm(krb5Conf string) (string, error)
	// Principals returns the owner of each key in a keytab.
	Principals(keyTab string) ([]string, error)

	NewServer(keyTab, principal string) Server
	NewClient(keyTab, principal, krb5Conf string) Client
}

// A Server checks the tickets that others present to it.
type Server interface {
	// Accept begins an exchange. Call step with each token, until it returns an error or names the user.
	Accept(from netip.Addr) (step func(token []byte) (reply []byte, user string, err error))
}

// A Client gets tickets and presents them to other servers.
type Client interface {
	// Initiate begins an exchange. Call step with each token, until it returns an error or is done.
	Initiate(principal string) (step func(token []byte) (reply []byte, done bool, err error))
	// Close stops renewing tickets.
	Close()
}
