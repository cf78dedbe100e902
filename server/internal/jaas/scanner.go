package jaas

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// The kinds of token beside punctuation, which stands for itself.
const (
	word rune = -1 - iota // quoted or not
	end
)

// A scanner cuts tokens as Java's StreamTokenizer does. Its error sticks.
type scanner struct {
	rest  string
	line  int
	kind  rune
	value string
	err   error
}

var (
	blank    = regexp.MustCompile(`^(?:[\x00- \x{a0}\x{feff}]|/\*(?s:.*?)\*/|//[^\r\n]*)*`)
	lineEnd  = regexp.MustCompile(`\r\n?|\n`)
	quoted   = regexp.MustCompile(`^(?:"(?:[^"\\\r\n]|\\.)*"|'(?:[^'\\\r\n]|\\.)*')`)
	unquoted = regexp.MustCompile(`^[\pL\pN$_*.-]+`)
	escape   = regexp.MustCompile(`\\(?:[0-3][0-7]{0,2}|[4-7][0-7]?|.)`)
)

func (s *scanner) fail(cause string) {
	if s.err == nil {
		s.err = &Error{s.line, cause}
	}
}

func (s *scanner) take(pattern *regexp.Regexp) string {
	found := pattern.FindString(s.rest)
	s.rest = s.rest[len(found):]
	return found
}

func (s *scanner) advance() {
	skipped := s.take(blank)
	if s.kind, s.value = end, ""; s.rest == "" || s.err != nil {
		return
	}
	s.line += len(lineEnd.FindAllStringIndex(skipped, -1))
	if text := s.take(quoted); text != "" {
		s.kind, s.value = word, escape.ReplaceAllStringFunc(text[1:len(text)-1], unescape)
	} else if s.value = s.take(unquoted); s.value != "" {
		s.kind = word
	} else {
		s.single()
	}
}

func (s *scanner) single() {
	c, size := utf8.DecodeRuneInString(s.rest)
	switch {
	case c == '"' || c == '\'':
		s.fail("a quotation mark is not closed on its line")
	case strings.HasPrefix(s.rest, "/*"):
		s.fail("a comment is not closed")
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
