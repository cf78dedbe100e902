// Package gss is the SASL mechanism GSSAPI (RFC 4752) on the library gokrb5. It also reads
// keytabs and krb5.conf.
//
// An exchange goes like this. The client presents a ticket. If the client asks for it, the server
// replies to the ticket. The server then sends a signed offer of security layers, and the client
// sends its signed choice. The only layer that ZooKeeper offers or chooses is none.
package gss

import "github.com/zabkeeper/zabkeeper/server/internal/kerberos"

// Library is a kerberos.Library.
type Library struct{}

// DefaultRealm implements kerberos.Library.
func (Library) DefaultRealm(krb5Conf string) (string, error) {
	conf, err := readConf(krb5Conf)
	if err != nil {
		return "", err
	}
	return conf.LibDefaults.DefaultRealm, nil
}

// Principals implements kerberos.Library.
func (Library) Principals(keyTab string) ([]string, error) {
	keys, err := readKeyTab(keyTab)
	if err != nil {
		return nil, err
	}
	return owners(keys), nil
}

// NewServer implements kerberos.Library.
func (Library) NewServer(keyTab, principal string) kerberos.Server {
	return &server{keyTab: keyTab, principal: principal}
}

// NewClient implements kerberos.Library.
func (Library) NewClient(keyTab, principal, krb5Conf string) kerberos.Client {
	return &ticketHolder{keyTab: keyTab, principal: principal, krb5Conf: krb5Conf}
}
