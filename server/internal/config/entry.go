package config

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// An entry is a key, its value, and the place where they were found.
type entry struct {
	source source
	origin string // A file, a variable, a flag or the command line.
	line   int    // 0 outside a properties file.
	key    string // For a JVM property it includes the -D.
	value  string
	latin1 bool // Its line has bytes beyond ASCII.
	alone  bool // Its line is a single word.
}

// name returns the name of the setting that the entry is meant for.
func (e entry) name() string {
	if e.source == fromProperty {
		return strings.TrimPrefix(strings.TrimPrefix(e.key, "-D"), "zookeeper.")
	}
	return e.key
}

// isMember reports whether the entry is a line of the membership. Apache takes server.realm
// in zoo.cfg for one, too. As a variable or a flag, that name is the setting in the table.
func (e entry) isMember() bool {
	return e.source == fromFile && isMemberKey(e.key) || e.source.isOurs() && numberedMember.MatchString(e.key)
}

var numberedMember = regexp.MustCompile(`^(server|group|weight)\.\d+$`)

func (e entry) place() string {
	if e.line > 0 {
		return e.origin + ":" + strconv.Itoa(e.line)
	}
	return e.origin
}

// normalized removes the blanks around the value, unless they may be part of a password.
func (e entry) normalized() entry {
	if !strings.HasSuffix(strings.ToLower(e.key), "password") {
		e.value = trim(e.value)
	}
	return e
}

// shownKey hides an unknown word that stands alone on its line. The word may be a password
// whose line was broken, or that has lost its =.
func (e entry) shownKey() string {
	named := func(s setting) bool { return s.name == e.key }
	if e.alone && !isMemberKey(e.key) && !slices.ContainsFunc(allSettings(), named) {
		return masked
	}
	return e.key
}

// swallowedSecret matches a value that has run on into the next line, which holds a secret.
var swallowedSecret = regexp.MustCompile(`(?i)(password|superDigest)\s*[=:]`)

// A problem is an error or a warning about one entry.
type problem struct {
	at       entry
	cause    error
	noEffect bool // The entry is ignored because of it.
}

func (p *problem) Unwrap() error { return p.cause }

func (p *problem) Error() string {
	place, key := cmp.Or(p.at.place(), "settings"), p.at.shownKey() // There is no place without a zoo.cfg.
	if quoted := strconv.QuoteToASCII(key); quoted != `"`+key+`"` {
		place += ": " + quoted
	} else if key != "" {
		place += ": " + key
	}
	return place + ": " + p.cause.Error()
}

// problemf describes a problem with the entry. If the value has swallowed a secret, the
// description says that instead, since it might otherwise quote the value.
func (e entry) problemf(format string, args ...any) *problem {
	if swallowedSecret.MatchString(e.value) {
		format, args = "the value has another setting in it, and is not shown; each needs a line of its own, with no \\ before it", nil
	}
	return &problem{at: e, cause: fmt.Errorf(format, args...)}
}

func (e entry) errorf(format string, args ...any) error { return e.problemf(format, args...) }

// fail records a fault that stops the start.
func (l *loader) fail(e entry, format string, args ...any) {
	l.errs = append(l.errs, e.errorf(format, args...))
}

// warn records a warning, after which the server still starts.
func (l *loader) warn(e entry, format string, args ...any) {
	l.warnings = append(l.warnings, e.problemf(format, args...))
}

// ignore records a warning that says why an entry has no effect.
func (l *loader) ignore(e entry, format string, args ...any) {
	p := e.problemf(format, args...)
	p.noEffect = true
	l.warnings = append(l.warnings, p)
}
