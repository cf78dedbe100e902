package jaas

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// These are the kinds of token other than punctuation. The kind of a punctuation mark is the
// character itself.
const (
	word rune = -1 - iota // A word may be quoted or not.
	end
)

// A scanner splits text into tokens as Java's StreamTokenizer does. It keeps its first error, and
// returns no more tokens after that.
type scanner struct {
	rest  string
	line  int
	kind  rune
	value string
	err   error

	// doubt describes the first thing that Java accepts but is probably a mistake. If parsing fails
	// later, this is reported as the cause.
	doubt *Error
}

var (
	// In Java's reader a single slash begins a comment, as two slashes do.
	blank    = regexp.MustCompile(`^(?:[\x00- \x{a0}\x{feff}]|/\*(?s:.*?)\*/|/(?:[^*\r\n][^\r\n]*|[\r\n]|$))*`)
	slashed  = regexp.MustCompile(`^\s*/[^/*]`)
	lineEnd  = regexp.MustCompile(`\r\n?|\n`)
	quoted   = regexp.MustCompile(`^(?s:"((?:[^"\\\r\n]|\\.)*)("?)|'((?:[^'\\\r\n]|\\.)*)('?))`)
	unquoted = regexp.MustCompile(`^(?:[\w$*.-]|[^\x00-\x{a0}\x{feff}\x{fffd}\p{Pi}\p{Pf}])+`)
	escape   = regexp.MustCompile(`\\(?s:[0-3][0-7]{0,2}|[4-7][0-7]?|.)`)
)

func (s *scanner) fail(cause string) {
	if s.err == nil {
		s.err = cmp.Or(s.doubt, &Error{s.line, cause})
	}
}

func (s *scanner) suspect(cause string) { s.doubt = cmp.Or(s.doubt, &Error{s.line, cause}) }

func (s *scanner) take(pattern *regexp.Regexp) string {
	found := pattern.FindString(s.rest)
	s.rest = s.rest[len(found):]
	return found
}

func (s *scanner) advance() {
	skipped := s.take(blank)
	if s.kind == '=' && slashed.MatchString(skipped) {
		s.suspect("a slash begins a comment, so a value with one needs quotes")
	}
	s.kind, s.value = end, ""
	if s.rest == "" || s.err != nil {
		return
	}
	s.line += len(lineEnd.FindAllStringIndex(skipped, -1))
	if parts := quoted.FindStringSubmatch(s.rest); parts != nil {
		s.kind, s.value, s.rest = word, escape.ReplaceAllStringFunc(parts[1]+parts[3], unescape), s.rest[len(parts[0]):]
		if parts[2]+parts[4] == "" {
			s.suspect("a quotation mark is not closed on its line")
		}
	} else if unquoted.MatchString(s.rest) {
		s.kind, s.value = word, s.take(unquoted)
	} else if strings.HasPrefix(s.rest, "/*") {
		s.suspect("a comment is not closed")
		s.rest = ""
	} else {
		s.single()
	}
}

func (s *scanner) single() {
	c, size := utf8.DecodeRuneInString(s.rest)
	switch {
	case c == '#':
		s.fail("a comment begins with //, and a value with # needs quotes")
	case c == utf8.RuneError:
		s.fail("the file is not UTF-8")
	case unicode.In(c, unicode.Pi, unicode.Pf):
		s.fail(`a typographic quotation mark stands for "`)
	}
	s.kind, s.rest = c, s.rest[size:]
}

func unescape(sequence string) string {
	if code, err := strconv.ParseUint(sequence[1:], 8, 8); err == nil {
		return string(rune(code))
	}
	if i := strings.Index("abfnrtv", sequence[1:]); i >= 0 {
		return "\a\b\f\n\r\t\v"[i : i+1]
	}
	return sequence[1:]
}
