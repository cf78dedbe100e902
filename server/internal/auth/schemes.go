package auth

import (
	"crypto/x509"
	"regexp"
	"slices"
	"strings"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/internal/kerberos"
	"github.com/zabkeeper/zabkeeper/server/internal/keystore"
)

// SchemeEnsemble gives no identity. A client uses it to name the ensemble that it means to reach.
const SchemeEnsemble = "ensemble"

// distinguishedName matches the names that Java's X500Principal accepts.
var distinguishedName = func() *regexp.Regexp {
	const (
		keyword = `(?i:CN|C|L|ST?|O|OU|T|IP|STREET|DC|DNQ|DNQUALIFIER|SURNAME|GIVENNAME|INITIALS|GENERATION|EMAIL|EMAILADDRESS|UID|SERIALNUMBER|` +
			`(?:OID\.)?\d+(?:\.\d+)+)`
		attribute = `\s*` + keyword + `\s*=\s*(?:"(?:[^"\\]|\\.)*"\s*|(?:[^,;+<>"\\]|\\.)*)`
	)
	return regexp.MustCompile(`^(?:` + attribute + `(?:[,;+]` + attribute + `)*)?$`)
}()

// proves reports whether a scheme is on and authenticates a client, which world and ip do not.
func (p *Policy) proves(scheme string) bool {
	return scheme == schemeDigest && p.DigestHash != nil || scheme == schemeSASL && p.SASL || scheme == schemeX509 && p.X509
}

// isValid reports whether an ACL may contain pattern, given that its scheme is on.
func isValid(pattern proto.ID) bool {
	switch pattern.Scheme {
	case schemeIP:
		_, valid := parseIPPattern(pattern.ID)
		return valid
	case schemeDigest:
		return strings.Count(strings.TrimRight(pattern.ID, ":"), ":") == 1
	case schemeSASL:
		return kerberos.IsName(pattern.ID)
	case schemeX509:
		return distinguishedName.MatchString(pattern.ID)
	}
	return pattern == anyone
}

// matches reports whether an ACL's pattern covers id. The SASL user named "super" matches every SASL
// pattern, as in Apache's SASLAuthenticationProvider.
func (p *Policy) matches(id, pattern proto.ID) bool {
	switch {
	case id.Scheme != pattern.Scheme:
		return false
	case id.Scheme == schemeIP:
		return matchesIP(id.ID, pattern.ID)
	case id.Scheme == schemeSASL:
		return p.SASL && (id.ID == pattern.ID || id.ID == "super" || pattern.ID == p.AnySASLUser && p.AnySASLUser != "")
	}
	return equalSecrets(id.ID, pattern.ID)
}

// WithCertificate returns ids with the identity of a verified certificate.
func (p *Policy) WithCertificate(ids []proto.ID, cert *x509.Certificate) []proto.ID {
	subject := keystore.Subject(cert)
	if !p.X509 || subject == "" {
		return ids
	}
	if subject == p.X509SuperUser {
		ids = with(ids, proto.ID{Scheme: schemeSuper, ID: subject})
	}
	return with(ids, proto.ID{Scheme: schemeX509, ID: subject})
}

func hasCertificate(ids []proto.ID) bool {
	return slices.ContainsFunc(ids, func(id proto.ID) bool { return id.Scheme == schemeX509 })
}

// WithSASLUser returns ids plus the identity of a principal that has finished a SASL exchange.
func (p *Policy) WithSASLUser(ids []proto.ID, principal string) []proto.ID {
	name := p.SASLNames.Of(principal)
	ids = with(ids, proto.ID{Scheme: schemeSASL, ID: name})
	if slices.Contains(p.SASLSuperUsers, name) {
		ids = with(ids, proto.ID{Scheme: schemeSuper})
	}
	return ids
}

// SASLFailure returns the result of a failed exchange. With OK the connection goes on.
func (p *Policy) SASLFailure() proto.Code {
	switch {
	case slices.Contains(p.Required, schemeSASL):
		return proto.SessionClosedRequireAuth
	case p.AllowFailedSASL:
		return proto.OK
	}
	return proto.AuthFailed
}
