package config

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

const masked = "********"

var (
	secretKey = regexp.MustCompile(`(?i)pas+w|passphrase|pwd|secret|superdigest|credential|token$|jaas\.config`)

	// An old secret is often only commented out.
	commentedSecret = regexp.MustCompile(`(?i)((?:pas+w|passphrase|pwd|secret|superdigest|credential|token|jaas\.config)\S*?\s*[=:\s]\s*)[^\r\n]+`)
)

// shown returns what the admin server shows of a configuration that has loaded.
func shown(text []byte, flags []entry) (string, map[string]string) {
	properties := map[string]string{}
	show := func(key, value string) {
		if properties[key] = value; secretKey.MatchString(key) {
			properties[key] = masked
		}
	}
	for _, e := range flags {
		show(strings.TrimPrefix(e.key, "-D"), e.value)
	}
	var b strings.Builder
	known := newLoader("")
	for _, line := range splitLines(text) {
		e, _ := line.parse("")
		switch {
		case e.key == "":
			b.Write(commentedSecret.ReplaceAll(line.raw, []byte("${1}"+masked)))
			continue
		case secretKey.MatchString(e.key), e.key == masked:
			b.WriteString(e.key + "=" + masked + "\n")
		default:
			b.Write(line.raw)
		}
		if s := known.find(e.key); !isMemberKey(e.key) && (s == nil || s.source != fileOnly) {
			show("zookeeper."+e.key, e.value)
		}
	}
	return b.String(), properties
}

// maskPasswords is for those that reach the JAAS file as a ${property} of any name.
func (s *SASL) maskPasswords(properties map[string]string) {
	for _, login := range []*Login{s.Server, s.QuorumServer, s.QuorumLearner} {
		if login == nil {
			continue
		}
		passwords := slices.AppendSeq([]string{login.Password}, maps.Values(login.Users))
		for key, value := range properties {
			if value != "" && slices.Contains(passwords, value) {
				properties[key] = masked
			}
		}
	}
}
