package config

import (
	"errors"
	"slices"
	"strings"
)

// This file handles wrong values with which Apache starts all the same. ZabKeeper then does what
// Apache does, and warns. The exception is a value that may be asking for a protection which
// Apache would leave off. Such a value stops the start.

const (
	// For these settings Apache silently uses the default in place of a wrong value, as Java's
	// Integer.getInteger does.
	haveDefaults = `maxCnxns nio.sessionlessCnxnTimeout globalOutstandingLimit jute.maxbuffer jute.maxbuffer.extrasize
		forceSync fsync.warningthresholdms preAllocSize txnLogSizeLimitInKb snapCount snapSizeLimitInKb snapshot.compression.method
		znode.container.checkIntervalMs znode.container.maxPerMinute znode.container.maxNeverUsedIntervalMs
		skipACL DigestAuthenticationProvider.superDigest ssl.quorum.handshakeDetectionTimeoutMillis
		leaderServes quorumCnxnTimeoutMs electionPortBindRetry admin.idleTimeout metricsProvider.className`

	// These settings protect the server when they are true.
	protections = `sessionRequireClientSASLAuth enforce.auth.enabled audit.enable fips-mode admin.forceHttps admin.needClientAuth
		ssl.hostnameVerification ssl.clientHostnameVerification ssl.quorum.hostnameVerification ssl.quorum.clientHostnameVerification
		java.net.preferIPv4Stack`
)

func isAmong(names, name string) bool { return slices.Contains(strings.Fields(names), name) }

// substitute reports whether a wrong value is tolerated, and returns the value that Apache uses in
// its place. An empty result means that the setting stays unset.
func substitute(s *setting, value string, fault error) (instead string, ok bool) {
	value = strings.ToLower(value)
	_, notNumber := decoded(value)
	switch {
	case isAmong(haveDefaults, s.name), s.name == "admin.serverPort" && notNumber != nil:
		return s.byDefault, true
	case s.name == "clientPortAddress", s.name == "secureClientPortAddress":
		return "127.0.0.1", value == ""
	case !errors.Is(fault, errNotBoolean), s.scope == fileOnly, strings.HasPrefix(s.name, "zabkeeper."), s.name == "admin.page.treeBrowser":
		return "", false
	case s.name == "admin.enableServer": // Apache's AdminServerFactory turns it off only for the word false.
		return "true", value == "" || isAmong("yes on 1", value)
	case isAmong(protections, s.name):
		return "false", value == "" && s.byDefault != "true" || isAmong("no off 0", value)
	}
	return "false", true
}

// A feature is a part of the server that can be off. While it is off, a wrong value in one of its
// settings only draws a warning.
type feature string

const (
	adminServer feature = "the admin server"
	metricsPort feature = "the metrics port"
	tlsToClient feature = "TLS for clients"
	tlsToPeers  feature = "TLS between servers"
	anyTLS      feature = "TLS"
	kerberized  feature = "Kerberos"
)

// featureOf returns the feature that a setting belongs to, or "" if the setting always matters.
func featureOf(s *setting) feature {
	switch name := s.name; {
	case name == "com.sun.net.ssl.checkRevocation": // JAVA_TOOL_OPTIONS may set this for other programs on the machine.
		return anyTLS
	case s.class == refused && s.scope == propertyOnly:
		return kerberized
	case s.class == refused:
	case strings.HasPrefix(name, "ssl.quorum."):
		return tlsToPeers
	case strings.HasPrefix(name, "ssl."):
		return tlsToClient
	case strings.HasPrefix(name, "metricsProvider.http"):
		return metricsPort
	case strings.HasPrefix(name, "admin.") && name != "admin.enableServer":
		return adminServer
	}
	return ""
}

// A dormantFault is a wrong value of a setting whose feature may turn out to be off.
type dormantFault struct {
	entry
	feature feature
	fault   error
}

// handleWrongValue decides whether a value that a setting does not take stops the start. If
// it does not, the setting gets another value.
func (l *loader) handleWrongValue(s *setting, e entry, fault error) {
	instead, isTolerated := substitute(s, e.value, fault)
	switch f := featureOf(s); {
	case e.source.isOurs(), !isTolerated && f == "":
		l.fail(e, "%w", fault)
		return
	case !isTolerated:
		l.dormant = append(l.dormant, dormantFault{e, f, fault})
		instead = s.byDefault
	case instead == "":
		l.ignore(e, "ignored: %w", fault)
	default:
		l.ignore(e, "ignored: %w; %s is used, as in Apache ZooKeeper", fault, instead)
	}
	if instead != "" {
		_ = s.set(instead) // A default or a substitute is always valid.
	}
	l.replaced[s.name] = instead
}

// turnOn says that features are in use, which turns the dormant faults in their settings into
// errors.
func (l *loader) turnOn(features ...feature) {
	l.dormant = slices.DeleteFunc(l.dormant, func(d dormantFault) bool {
		if !slices.Contains(features, d.feature) {
			return false
		}
		l.fail(d.entry, "%w", d.fault)
		return true
	})
}

func (l *loader) warnOfDormant() {
	for _, d := range l.dormant {
		l.ignore(d.entry, "has no effect while %s is off, and would stop the start with it on: %w", d.feature, d.fault)
	}
}
