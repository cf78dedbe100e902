package config

import (
	"crypto"
	"fmt"
	"slices"
	"strings"
)

// Auth holds the settings of authentication and ACLs.
type Auth struct {
	SkipACL       bool
	OpenReconfig  bool // zabkeeper.openReconfig
	EagerACLCheck bool // enableEagerACLCheck

	DigestEnabled bool        // DigestAuthenticationProvider.enabled
	DigestAlg     crypto.Hash // Its implementation is linked in.
	SuperDigest   string      // A secret; empty if there is no super user.

	SASL, X509, Ensemble bool // Whether those schemes are on.

	SASLSuperUsers []string // superUser, superUser.*
	AnySASLUser    string   // letAnySaslUserDoX
	X509SuperUser  string
	EnsembleNames  []string // ensembleAuthName

	// If EnforceSchemes is not empty, a client must authenticate with one of these schemes.
	EnforceSchemes []string

	Audit    bool   // audit.enable
	AuditDir string // log.dir; empty for standard output.
}

func (l *loader) authSettings() []setting {
	a := &l.Auth
	return []setting{
		row("skipACL", fileOrProperty, "no", onlyWord(&a.SkipACL, "yes")),
		row("zabkeeper.openReconfig", fileOrProperty, "false", boolean(&a.OpenReconfig)),
		row("enableEagerACLCheck", fileOrProperty, "false", boolean(&a.EagerACLCheck)),
		row("DigestAuthenticationProvider.enabled", fileOrProperty, "true", boolean(&a.DigestEnabled)),
		row("DigestAuthenticationProvider.digestAlg", fileOrProperty, "SHA1", digestAlg(&a.DigestAlg)),
		row("DigestAuthenticationProvider.superDigest", fileOrProperty, "", superDigest(&a.SuperDigest)),
		row("X509AuthenticationProvider.superUser", fileOrProperty, "", text(&a.X509SuperUser)),
		row("ensembleAuthName", fileOrProperty, "", list(&a.EnsembleNames)),
		row("authProvider.*", fileOrProperty, "", a.setProvider),
		row("enforce.auth.enabled", fileOrProperty, "false", boolean(&l.enforceAuth)),
		row("enforce.auth.schemes", fileOrProperty, "", list(&a.EnforceSchemes)),
		row("audit.enable", fileOrProperty, "false", boolean(&a.Audit)),
		row("log.dir", fileOrProperty, "", text(&a.AuditDir)),
	}
}

// providers maps the short name of each of Apache's provider classes to the field that says
// whether its scheme is on.
func (a *Auth) providers() map[string]*bool {
	return map[string]*bool{"IP": new(true), "Digest": &a.DigestEnabled, "SASL": &a.SASL, "X509": &a.X509, "Ensemble": &a.Ensemble}
}

func providerClass(name string) string { return authPackage + name + "AuthenticationProvider" }

// setProvider turns a scheme on. As in Apache's ProviderRegistry, it does so even if another
// setting has disabled the scheme.
func (a *Auth) setProvider(class string) error {
	for name, on := range a.providers() {
		if class == providerClass(name) {
			*on = true
			return nil
		}
	}
	return unsupported(fmt.Sprintf("the provider %q", class))(class)
}

func (l *loader) resolveAuth() {
	a, culprit := &l.Auth, l.at("enforce.auth.schemes")
	switch {
	case l.sasl.required:
		a.EnforceSchemes, culprit = []string{"sasl"}, l.at("sessionRequireClientSASLAuth")
	case l.enforceAuth && len(a.EnforceSchemes) == 0:
		l.fail(l.at("enforce.auth.enabled"), "needs enforce.auth.schemes: some of digest, ip, sasl and x509")
	case !l.enforceAuth && len(a.EnforceSchemes) > 0:
		l.ignore(culprit, "has no effect without enforce.auth.enabled=true")
		a.EnforceSchemes = nil
	}
	for name, on := range a.providers() {
		if scheme := strings.ToLower(name); !*on && slices.Contains(a.EnforceSchemes, scheme) {
			l.fail(culprit, "the scheme %s is off; authProvider.%[1]s=%s turns it on", scheme, providerClass(name))
		}
	}
	for _, scheme := range a.EnforceSchemes {
		if !slices.Contains([]string{"digest", "ip", "sasl", "x509"}, scheme) {
			l.fail(culprit, "ZabKeeper does not support the scheme %q; it has digest, ip, sasl and x509", scheme)
		}
	}
	if a.SkipACL && l.Ensemble.ReconfigEnabled && !a.OpenReconfig {
		l.warn(l.at("skipACL"), "only the super user may reconfig; zabkeeper.openReconfig=true lets every client do so, as Apache does")
	}
	if len(a.EnsembleNames) > 0 && !a.Ensemble {
		l.ignore(l.at("ensembleAuthName"), "has no effect without authProvider.ensemble=%s", providerClass("Ensemble"))
	}
}
