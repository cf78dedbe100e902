// Package login is the zabkeeper command's side of SASL. The command cannot import an internal package of the server, so
// these names are exported, but they may change in any release.
package login

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/zabkeeper/zabkeeper/server/config"
	"github.com/zabkeeper/zabkeeper/server/internal/gss"
	"github.com/zabkeeper/zabkeeper/server/internal/kerberos"
	"github.com/zabkeeper/zabkeeper/server/internal/sasl"
)

// A User logs in to the client ports of ZabKeeper and Apache.
type User struct {
	settings config.CallerSASL
	kerberos kerberos.Client // Nil for DIGEST-MD5.
}

// NewUser checks the user's files. It does not call a KDC yet.
func NewUser(settings config.CallerSASL) (*User, error) {
	u := &User{settings: settings}
	if !settings.UsesKerberos() {
		return u, nil
	}
	var err error
	u.kerberos, u.settings.Principal, err = gss.NewUser(settings.Principal, settings.TicketCache, settings.KeyTab, settings.Krb5Conf)
	if err != nil {
		return nil, fmt.Errorf("cannot log in with Kerberos: %w", err)
	}
	return u, nil
}

// String names the mechanism, and a principal. It leaves out the name of a user of DIGEST-MD5, which may be a
// password in the wrong field.
func (u *User) String() string {
	if u.kerberos == nil {
		return "SASL's DIGEST-MD5"
	}
	return fmt.Sprintf("Kerberos as %q", u.settings.Principal)
}

// Initiate begins an exchange with the server on a host. Call step with each token, of which the first is nil.
func (u *User) Initiate(host string) (step func(token []byte) (reply []byte, done bool, err error)) {
	if u.kerberos == nil {
		return sasl.InitiateDigest(sasl.Clients, u.settings.User, u.settings.Password).Step
	}
	var chosen func([]byte) ([]byte, bool, error)
	return func(token []byte) ([]byte, bool, error) {
		if chosen != nil {
			return chosen(token)
		}
		var first error
		for _, principal := range u.serverPrincipals(host) {
			chosen = u.kerberos.Initiate(principal)
			reply, done, err := chosen(token)
			if err == nil {
				return reply, done, nil
			}
			first = cmp.Or(first, err)
		}
		if strings.Contains(first.Error(), "KDC_ERR_S_PRINCIPAL_UNKNOWN") { // The library keeps the code only in the text.
			first = fmt.Errorf("%w; -Dzookeeper.server.principal or -Dzookeeper.sasl.client.username in CLIENT_JVMFLAGS names the server", first)
		}
		return nil, false, first
	}
}

// serverPrincipals returns the names to ask the KDC for, in turn. The first is the one that Apache's SaslServerPrincipal
// takes. The second has the host as it was given, for sites whose reverse DNS is of no use.
func (u *User) serverPrincipals(host string) []string {
	s := u.settings
	names := []string{s.ServerPrincipal}
	if s.ServerPrincipal == "" {
		names = []string{s.Service + "/" + strings.ToLower(host)}
		if s.Canonicalize {
			names = slices.Compact(append([]string{s.Service + "/" + strings.ToLower(canonicalName(host))}, names...))
		}
	}
	for i, name := range names {
		if s.ServerRealm != "" && !strings.Contains(name, "@") {
			names[i] += "@" + s.ServerRealm
		}
	}
	return names
}

// canonicalName returns the name of a host's address, or host itself if there is none.
func canonicalName(host string) string {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	if ips, _ := net.DefaultResolver.LookupHost(ctx, host); len(ips) > 0 {
		if names, _ := net.DefaultResolver.LookupAddr(ctx, ips[0]); len(names) > 0 {
			return strings.TrimSuffix(names[0], ".")
		}
	}
	return host
}
