package config

import (
	"crypto/tls"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zabkeeper/zabkeeper/server/internal/keystore"
)

// Secure says which ports speak TLS. A unified port takes plain connections too.
type Secure struct {
	ClientAddr    string // secureClientPort, as host:port; empty if none.
	ClientUnified bool   // client.portUnification
	Quorum        bool   // sslQuorum
	QuorumUnified bool   // portUnification
	Admin         bool   // admin.forceHttps
	AdminUnified  bool   // admin.portUnification

	AdminClientAuth  bool          // admin.needClientAuth
	DetectionTimeout time.Duration // For the first byte on a unified port between servers.

	// ClientTLS and QuorumTLS are nil unless some port uses them. The admin port uses QuorumTLS.
	ClientTLS, QuorumTLS *TLS
}

// TLS holds the settings under ssl. or ssl.quorum.
type TLS struct {
	KeyStore, TrustStore Store
	Reload               bool

	MinVersion, MaxVersion uint16
	CipherSuites           []uint16 // Nil means Go's default.
	ClientAuth             tls.ClientAuthType

	VerifyServerHost, VerifyClientHost, ReverseLookup bool
}

// A Store is a key store or a trust store.
type Store struct {
	Location     string
	Password     string // A secret.
	PasswordPath string
}

// NeedsCertificates reports whether every client must present a certificate.
func (c *Config) NeedsCertificates() bool {
	return c.Client.Addr == "" && c.Secure.ClientTLS != nil && c.Secure.ClientTLS.ClientAuth == tls.RequireAndVerifyClientCert
}

// tlsLoader holds a TLS while it is being built.
type tlsLoader struct {
	TLS
	prefix            string
	protocols, suites []string
}

func (l *loader) tlsSettings() []setting {
	s := &l.Secure
	l.clientTLS.prefix, l.quorumTLS.prefix = "ssl.", "ssl.quorum."
	return slices.Concat([]setting{
		row("secureClientPort", fileOnly, "", port(&l.securePort)),
		row("secureClientPortAddress", fileOnly, "0.0.0.0", host(&l.secureHost)),
		row("client.portUnification", fileOrProperty, "false", boolean(&s.ClientUnified)),
		row("client.certReload", fileOrProperty, "false", boolean(&l.clientTLS.Reload)),
		row("sslQuorum", fileOnly, "false", boolean(&s.Quorum)),
		row("portUnification", fileOnly, "false", boolean(&s.QuorumUnified)),
		row("sslQuorumReloadCertFiles", fileOnly, "false", boolean(&l.quorumTLS.Reload)),
		row("ssl.quorum.handshakeDetectionTimeoutMillis", fileOrProperty, "5000", millis(&s.DetectionTimeout, decimal, 1)),
		row("admin.forceHttps", fileOrProperty, "false", boolean(&s.Admin)),
		row("admin.portUnification", fileOrProperty, "false", boolean(&s.AdminUnified)),
		row("admin.needClientAuth", fileOrProperty, "false", boolean(&s.AdminClientAuth)),
		row("fips-mode", fileOrProperty, "", boolean(&l.fips)),
	}, l.clientTLS.settings("false"), l.quorumTLS.settings("true"))
}

func (t *tlsLoader) settings(betweenServers string) []setting {
	clientAuth := map[string]tls.ClientAuthType{
		"need": tls.RequireAndVerifyClientCert, "": tls.RequireAndVerifyClientCert, "want": tls.VerifyClientCertIfGiven, "none": tls.NoClientCert,
	}
	both := []string{"TLSv1.2", "TLSv1.3"}
	rows := slices.Concat(t.KeyStore.settings("keyStore."), t.TrustStore.settings("trustStore."), []setting{
		row("protocol", fileOrProperty, "TLSv1.3",
			choice(&t.protocols, "TLSv1.2 or TLSv1.3", map[string][]string{"tls": both, "tlsv1.3": both, "tlsv1.2": both[:1]})),
		row("enabledProtocols", fileOrProperty, "", func(value string) error {
			t.protocols = nil
			return list(&t.protocols)(value)
		}),
		row("ciphersuites", fileOrProperty, "", list(&t.suites)),
		row("clientAuth", fileOrProperty, "need", choice(&t.ClientAuth, "need, want or none", clientAuth)),
		row("hostnameVerification", fileOrProperty, "true", boolean(&t.VerifyServerHost)),
		row("clientHostnameVerification", fileOrProperty, betweenServers, boolean(&t.VerifyClientHost)),
		row("allowReverseDnsLookup", fileOrProperty, betweenServers, boolean(&t.ReverseLookup)),
	})
	for i := range rows {
		rows[i].name = t.prefix + rows[i].name
	}
	return rows
}

func (s *Store) settings(prefix string) []setting {
	return []setting{
		row(prefix+"location", fileOrProperty, "", text(&s.Location)),
		row(prefix+"password", fileOrProperty, "", text(&s.Password)),
		row(prefix+"passwordPath", fileOrProperty, "", text(&s.PasswordPath)),
		// The type is checked but not stored, because a store's content shows its type.
		row(prefix+"type", fileOrProperty, "", choice(new(int), "JKS, PKCS12 or PEM", map[string]int{"": 0, "jks": 0, "pkcs12": 0, "pem": 0})),
	}
}

// resolveTLS works out which ports use TLS. It opens the stores that they need now, so that an
// error can name the setting.
func (l *loader) resolveTLS() {
	s := &l.Secure
	if l.has("secureClientPort") {
		s.ClientAddr = net.JoinHostPort(l.secureHost, strconv.Itoa(l.securePort))
	} else if l.has("secureClientPortAddress") {
		l.fail(l.at("secureClientPortAddress"), "needs secureClientPort")
	}
	if s.ClientAddr != "" || s.ClientUnified {
		l.turnOn(anyTLS, tlsToClient)
		l.Auth.X509 = true
		if strings.EqualFold(l.at("ssl.protocol").value, "TLSv1.3") && !l.has("ssl.enabledProtocols") {
			l.clientTLS.protocols = []string{"TLSv1.3"} // Apache takes ssl.protocol for the highest version only between servers.
		}
		s.ClientTLS = l.finishTLS(&l.clientTLS, l.clientTLS.ClientAuth == tls.RequireAndVerifyClientCert)
	}
	if l.Standalone {
		s.Quorum, s.QuorumUnified = false, false
	}
	if l.Admin.Addr == "" {
		s.Admin, s.AdminUnified = false, false
	} else if s.AdminClientAuth && !s.Admin && !s.AdminUnified {
		l.ignore(l.at("admin.needClientAuth"), "has no effect without admin.forceHttps or admin.portUnification")
	}
	if l.fips && !l.has("ssl.quorum.hostnameVerification") { // Apache's X509Util checks no names in FIPS mode.
		l.quorumTLS.VerifyServerHost = false
	}
	if s.Quorum || s.QuorumUnified || s.Admin || s.AdminUnified {
		l.turnOn(anyTLS, tlsToPeers)
		s.QuorumTLS = l.finishTLS(&l.quorumTLS, s.Quorum || s.QuorumUnified || s.AdminClientAuth)
	}
}

func (l *loader) finishTLS(t *tlsLoader, needsTrust bool) *TLS {
	t.VerifyClientHost = t.VerifyClientHost && t.VerifyServerHost
	l.resolveVersions(t)
	keyStore, trustStore := l.at(t.prefix+"keyStore.location"), l.at(t.prefix+"trustStore.location")
	if t.KeyStore.Location == "" {
		l.fail(keyStore, "not set, and TLS is on%s", l.misspelt("keyStore"))
	} else if keys, err := keystore.File(t.KeyStore).Keys(); err != nil {
		l.fail(keyStore, "%w", err)
	} else if leaf := keys[0].Leaf; time.Now().After(leaf.NotAfter) {
		l.warn(keyStore, "the certificate of %q expired on %s", leaf.Subject, leaf.NotAfter.Format(time.DateOnly))
	} else if t == &l.quorumTLS && l.Secure.Quorum && t.VerifyServerHost {
		for _, a := range l.own.Addresses {
			if !net.ParseIP(a.Host).IsUnspecified() && !keystore.IsFor(leaf, a.Host) {
				l.warn(keyStore, "the certificate is not for %s, so other servers may turn this one away: see ssl.quorum.hostnameVerification", a.Host)
			}
		}
	}
	if t.TrustStore.Location != "" {
		if _, err := keystore.File(t.TrustStore).Trusted(); err != nil {
			l.fail(trustStore, "%w", err)
		}
	} else if needsTrust {
		l.fail(trustStore, "not set, so no certificate could be accepted%s", l.misspelt("trustStore"))
	}
	return &t.TLS
}

// resolveVersions sets the range of TLS versions to those that are enabled and have a cipher
// suite.
func (l *loader) resolveVersions(t *tlsLoader) {
	usable := map[uint16]bool{tls.VersionTLS12: t.suites == nil, tls.VersionTLS13: t.suites == nil}
	known := slices.Concat(tls.CipherSuites(), tls.InsecureCipherSuites()) // Apache's default list has some that Go calls insecure.
	for _, name := range t.suites {
		at := slices.IndexFunc(known, func(s *tls.CipherSuite) bool { return s.Name == name })
		if at < 0 {
			l.warn(l.at(t.prefix+"ciphersuites"), "%q is not supported, and is left out", name)
			continue
		}
		t.CipherSuites = append(t.CipherSuites, known[at].ID)
		usable[tls.VersionTLS12] = usable[tls.VersionTLS12] || slices.Contains(known[at].SupportedVersions, tls.VersionTLS12)
		usable[tls.VersionTLS13] = usable[tls.VersionTLS13] || known[at].ID == tls.TLS_AES_128_GCM_SHA256
	}
	var versions []uint16
	var leftOut []*problem
	for _, name := range t.protocols {
		switch version := map[string]uint16{"tlsv1.2": tls.VersionTLS12, "tlsv1.3": tls.VersionTLS13}[strings.ToLower(name)]; {
		case usable[version]:
			versions = append(versions, version)
		case version == 0:
			leftOut = append(leftOut, l.at(t.prefix+"enabledProtocols").problemf("%q is not TLSv1.2 or TLSv1.3", name))
		case version == tls.VersionTLS13:
			leftOut = append(leftOut, l.at(t.prefix+"ciphersuites").problemf("TLSv1.3 is off, as it cannot be had without TLS_AES_128_GCM_SHA256"))
		}
	}
	if len(versions) == 0 {
		for _, p := range leftOut {
			l.errs = append(l.errs, p)
		}
		l.fail(entry{origin: l.File}, "the settings under %s leave no version of TLS", t.prefix)
		return
	}
	l.warnings = append(l.warnings, leftOut...)
	t.MinVersion, t.MaxVersion = slices.Min(versions), slices.Max(versions)
}
