package config

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// This file prepares what the admin server and the command check show of a configuration.

const masked = "********"

var (
	secretKey = regexp.MustCompile(`(?i)pas+w|passphrase|pwd|secret|superdigest|credential|token$|jaas\.config`)

	// An old secret is often not removed from the file, but only commented out.
	commentedSecret = regexp.MustCompile(`(?i)((?:pas+w|passphrase|pwd|secret|superdigest|credential|token|jaas\.config)\S*?\s*[=:\s]\s*)[^\r\n]+`)
)

// shownText returns zoo.cfg with its secrets masked.
func (l *loader) shownText() string {
	var b strings.Builder
	for _, line := range splitLines(l.text) {
		switch e, _ := line.parse(""); { // The file has been parsed before, without an error.
		case e.key == "":
			b.Write(commentedSecret.ReplaceAll(line.raw, []byte("${1}"+masked)))
		case secretKey.MatchString(e.key), e.key == masked:
			b.WriteString(e.key + "=" + masked + "\n")
		default:
			b.Write(line.raw)
		}
	}
	return b.String()
}

// shownProperties returns what would be system properties in Apache, with secrets masked. It
// also masks the value of whatever is not a setting. JAVA_TOOL_OPTIONS and the like often hold
// flags for other programs, and the name of such a flag need not show that it is a secret.
func (l *loader) shownProperties() map[string]string {
	properties := map[string]string{}
	for _, e := range l.written {
		s := l.find(e.key)
		switch {
		case e.source == fromProperty:
		case e.isMember(), e.key == masked, s != nil && s.scope == fileOnly, s == nil && e.source.isOurs():
			continue
		}
		key := l.propertyOf(e)
		properties[key] = masked
		if l.isSettingProperty(key) {
			properties[key] = l.mask(key, e.value)
		}
	}
	return properties
}

// isSettingProperty reports whether a system property of this name gives a setting.
func (l *loader) isSettingProperty(key string) bool {
	name, isPrefixed := strings.CutPrefix(key, "zookeeper.")
	s := l.find(name)
	return s != nil && (s.scope == fileOrProperty && isPrefixed || s.scope == propertyOnly && !isPrefixed)
}

// propertyOf returns the system property that would hold an entry's value in Apache.
func (l *loader) propertyOf(e entry) string {
	if e.source == fromProperty {
		return strings.TrimPrefix(e.key, "-D")
	}
	if s := l.find(e.key); s != nil && s.scope == propertyOnly && e.source.isOurs() {
		return e.key
	}
	return "zookeeper." + e.key
}

// mask hides a value whose key suggests a secret. It also hides a password of the JAAS file,
// which can get there as a ${property} of any name.
func (l *loader) mask(key, value string) string {
	if secretKey.MatchString(key) || swallowedSecret.MatchString(value) {
		return masked
	}
	for _, login := range []*Login{l.SASL.Server, l.SASL.QuorumServer, l.SASL.QuorumLearner} {
		if login != nil && value != "" && (value == login.Password || slices.Contains(slices.Collect(maps.Values(login.Users)), value)) {
			return masked
		}
	}
	return value
}
