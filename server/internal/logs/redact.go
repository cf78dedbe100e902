package logs

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/rs/zerolog"
)

// This file makes the recent lines fit to be given to a stranger. It keeps only what it knows to be harmless, so a field that
// is added to the log later is masked until it is listed here.

const masked = "********"

// textFields hold text that the server has written itself, but that may quote a name or give an address.
var textFields = strings.Fields(`address admin backup by cause client clients dataDir dataLogDir detail dir error file from keyStore
	membership metrics port role secure to unit version waiting what zxid`)

var (
	quoted = regexp.MustCompile(`"(?:[^"\\]|\\.)*"?`)
	// What follows one of these words comes from a library, which may name a user or a host without quotes.
	foreign = regexp.MustCompile(`(?s)\b(SASL|TLS|tls|x509|serverRequireSasl|panic serving \S+): .*`)
	// ownError matches the errors about a client that hold only numbers and the server's own words.
	ownError      = regexp.MustCompile(`^(malformed |there are \d+ connections|its address has |request of type |TLS: )|jute\.maxbuffer`)
	sessionInText = regexp.MustCompile(`session 0x[0-9a-f]+`)
	// maybeAddress matches every IP address, and also times and the like.
	maybeAddress = regexp.MustCompile(`\d{1,3}(\.\d{1,3}){3}|[0-9a-fA-F]*(:[0-9a-fA-F]*){2,}((\.\d{1,3}){3})?`)
	numeric      = regexp.MustCompile(`^(true|false|null|[-+.,\d\[\]eE]+)$`)
)

// Redacted returns the recent lines as JSON, without the names of znodes and clients. A session id is hidden too, because
// Apache's kind of password follows from it. Each session and IP address gets a number, so that its lines can still be found.
// Only the addresses of members stay.
func (l *Log) Redacted(members []string) []byte {
	var out bytes.Buffer
	to := zerolog.New(&out)
	r := redactor{members: members, numbers: map[string]map[string]int{"session": {}, "address": {}}}
	for _, e := range l.recent.all() {
		event, fields := to.Log().Str("time", e.at.UTC().Format("2006-01-02T15:04:05.000Z")), parse(e.line)
		isAboutCaller := slices.ContainsFunc(fields, func(f field) bool {
			return f.name == "client" || f.name == zerolog.MessageFieldName && bytes.Contains(f.value, []byte("authenticate"))
		})
		for _, f := range fields {
			if numeric.Match(f.value) && f.name != "session" {
				event.RawJSON(f.name, f.value)
			} else {
				event.Str(f.name, r.redact(f, isAboutCaller))
			}
		}
		event.Send()
	}
	return out.Bytes()
}

type redactor struct {
	members []string
	numbers map[string]map[string]int // For each kind of thing, the number of each that has been met.
}

func (r *redactor) redact(f field, isAboutCaller bool) string {
	var text string
	switch err := json.Unmarshal(f.value, &text); {
	case f.name == "session":
		return r.number("session", strings.Trim(string(f.value), `"`))
	case err != nil, f.name == zerolog.ErrorFieldName && isAboutCaller && !ownError.MatchString(text):
		return masked
	case f.name == "client":
		return r.hideAddresses(text, nil) // A client may run on a member's host.
	case f.name == zerolog.LevelFieldName, f.name == zerolog.MessageFieldName, slices.Contains(textFields, f.name):
		text = foreign.ReplaceAllString(quoted.ReplaceAllString(text, masked), "$1: "+masked)
		text = sessionInText.ReplaceAllStringFunc(text, func(match string) string { return r.number("session", strings.TrimPrefix(match, "session ")) })
		return r.hideAddresses(text, r.members)
	}
	return masked
}

func (r *redactor) hideAddresses(text string, except []string) string {
	return maybeAddress.ReplaceAllStringFunc(text, func(match string) string {
		for _, candidate := range []string{match, strings.TrimSuffix(match, ":")} {
			if a, err := netip.ParseAddr(candidate); err == nil && !a.IsUnspecified() && !slices.Contains(except, candidate) {
				return r.number("address", a.Unmap().String()) + match[len(candidate):]
			}
		}
		return match
	})
}

func (r *redactor) number(kind, value string) string {
	met := r.numbers[kind]
	if met[value] == 0 {
		met[value] = len(met) + 1
	}
	return fmt.Sprintf("%s-%d", kind, met[value])
}
