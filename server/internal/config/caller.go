package config

import (
	"errors"
	"slices"
	"strings"
)

// CallerTLS returns the settings with which Apache's zkServer.sh calls a secure port. They
// are the -Dzookeeper.ssl.* properties that Load would find, with CLIENT_JVMFLAGS in the place
// of SERVER_JVMFLAGS. The key store may be missing.
func (r Reader) CallerTLS(getenv func(string) string) (TLS, error) {
	properties, _, err := readProperties(callerVariable, nil, getenv)
	if err != nil {
		return TLS{}, err
	}
	l := r.newLoader()
	l.File = callerVariable // Messages that have no better place name this.
	l.written = slices.DeleteFunc(properties, func(e entry) bool { return !strings.HasPrefix(e.key, "-Dzookeeper.ssl.") })
	l.apply()
	l.turnOn(tlsToClient)
	if len(l.errs) == 0 {
		l.resolveVersions(&l.clientTLS)
	}
	if l.clientTLS.TrustStore.Location == "" {
		l.fail(entry{origin: callerVariable}, "TLS needs -Dzookeeper.ssl.trustStore.location and, if the server asks for a certificate, -Dzookeeper.ssl.keyStore.location")
	}
	return l.clientTLS.TLS, errors.Join(l.errs...)
}
