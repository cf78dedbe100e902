package config

import (
	"errors"
	"strings"
)

// CallerTLS returns the settings with which Apache's zkServer.sh calls a secure
// port: the -Dzookeeper.ssl.* flags of CLIENT_JVMFLAGS and then of JVMFLAGS. The
// key store may be missing.
func CallerTLS(getenv func(string) string) (TLS, error) {
	const variable = "CLIENT_JVMFLAGS"
	l := newLoader(variable)
	for _, name := range []string{variable, "JVMFLAGS"} {
		flags, _, err := parseFlags(name, strings.Fields(getenv(name)))
		if err != nil {
			return TLS{}, err
		}
		for _, e := range flags {
			if rest, ok := strings.CutPrefix(e.key, "-Dzookeeper.ssl."); ok && l.find("ssl."+rest) != nil {
				l.given["ssl."+rest] = e
			}
		}
	}
	if l.apply(); len(l.errs) == 0 {
		l.resolveVersions(&l.clientTLS)
	}
	if l.clientTLS.TrustStore.Location == "" {
		l.fail(entry{origin: variable}, "TLS needs -Dzookeeper.ssl.trustStore.location and, if the server asks for a certificate, -Dzookeeper.ssl.keyStore.location")
	}
	return l.clientTLS.TLS, errors.Join(l.errs...)
}
