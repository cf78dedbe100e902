package config

import (
	"errors"
	"maps"
	"slices"
	"strings"
)

// A Verdict says in a word or two what a start would do about a setting.
type Verdict string

// The manual's page on the command check explains the verdicts.
const (
	Honoured   Verdict = "honoured"
	NoEffect   Verdict = "no effect"
	Overridden Verdict = "overridden"
	Typo       Verdict = "typo"
	Unknown    Verdict = "unknown"
	Refused    Verdict = "refused" // The server would not start.
	Warning    Verdict = "warning" // Only for a Finding that is about no single setting.
)

// A Finding says what a start would do about something that the operator wrote. It holds no secret.
type Finding struct {
	Verdict Verdict `json:"verdict"`
	Setting string  `json:"setting"`
	Place   string  `json:"place"` // file:line, a variable, a flag or the command line.
	Note    string  `json:"note"`
}

// A Value is the value that counts for a setting, and where it came from. A secret is masked.
type Value struct {
	Setting string `json:"setting"`
	Value   string `json:"value"`
	Place   string `json:"place"` // As in a Finding, or "default" or "built-in configuration".
}

// Review is Load with a Finding for each property, line, variable and flag, and for whatever
// else Load has to say. If one is refused there is no Config and there are no Values. Like
// Load, Review may find further faults once the first ones are mended.
func (r Reader) Review(args []string, getenv func(string) string) (c *Config, findings []Finding, values []Value) {
	l := r.newLoader()
	err := l.read(args, getenv)
	if err == nil {
		c, err = l.finish()
	} else {
		l.apply() // What could be read still gets its verdicts.
	}
	rv := review{loader: l, faults: flatten(err), pending: l.warnings}
	if c != nil {
		values = l.values()
		rv.membershipFile = l.overridingMembershipFile()
	}
	for _, e := range l.written {
		findings = append(findings, rv.judge(e.normalized()))
	}
	for _, fault := range rv.faults {
		findings = append(findings, Finding{Verdict: Refused, Note: fault.Error()})
	}
	for _, warning := range rv.pending {
		findings = append(findings, Finding{Verdict: Warning, Note: warning.Error()})
	}
	return c, findings, values
}

// flatten undoes errors.Join.
func flatten(err error) (errs []error) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, inner := range joined.Unwrap() {
			errs = append(errs, flatten(inner)...)
		}
	} else if err != nil {
		errs = []error{err}
	}
	return errs
}

// overridingMembershipFile returns the file in dataDir if its membership is used in place of
// the lines that the operator wrote. Otherwise it returns "".
func (l *loader) overridingMembershipFile() string {
	lines := slices.DeleteFunc(slices.Collect(maps.Values(l.winners)), func(e entry) bool { return !e.isMember() })
	if listed, _ := parseMembership(lines); l.kept != nil && listed != nil && !sameLines(listed, l.Membership) {
		return l.keptFile()
	}
	return ""
}

// A review holds the faults and warnings that are not yet part of a Finding.
type review struct {
	*loader
	faults         []error
	pending        []*problem
	membershipFile string // See overridingMembershipFile.
}

func (r *review) judge(e entry) Finding {
	faults, warnings := r.takeProblems(e)
	var notes []string
	for _, p := range slices.Concat(faults, warnings) {
		notes = append(notes, p.cause.Error())
	}
	f := Finding{Verdict: Honoured, Setting: e.shownKey(), Place: e.place(), Note: strings.Join(notes, "; ")}
	s := r.find(e.name())
	switch winner := r.winner(e); {
	case len(faults) > 0:
		f.Verdict = Refused
	case s != nil && s.class == tuning && s.name != "requireClientAuthScheme":
		f.Verdict, f.Note = NoEffect, ""
	case len(warnings) > 0 && warnings[0].noEffect:
		f.Verdict = NoEffect
	case e.isMember() && r.membershipFile != "":
		f.Verdict, f.Note = Overridden, "by "+r.membershipFile
	case winner != e:
		f.Verdict, f.Note = Overridden, "by "+winner.place()
	case s != nil, e.isMember():
	case r.meant(e.name()) != "":
		f.Verdict, f.Note = Typo, "ignored"+r.suggest(e)
	case e.source == fromProperty && !strings.HasPrefix(e.key, "-Dzookeeper."): // It is for the JVM or a library.
		f.Verdict = NoEffect
	default:
		f.Verdict, f.Note = Unknown, "ignored"+r.suggest(e)
	}
	return f
}

// winner returns the entry that counts in the place of e, which may be e itself.
func (r *review) winner(e entry) entry {
	if winner, ok := r.winners[e.name()]; ok && winner.source != fromDefault && winner.source != fromBuiltin && winner.isMember() == e.isMember() {
		return winner
	}
	for _, other := range slices.Backward(r.written) { // An entry that was not admitted can be repeated too.
		if other.key == e.key {
			return other.normalized()
		}
	}
	return e
}

// takeProblems removes the faults and warnings about an entry from the review, and returns them.
func (r *review) takeProblems(e entry) (faults, warnings []*problem) {
	r.faults = slices.DeleteFunc(r.faults, func(err error) bool {
		p, ok := errors.AsType[*problem](err)
		isAbout := ok && p.at.normalized() == e
		if isAbout {
			faults = append(faults, p)
		}
		return isAbout
	})
	r.pending = slices.DeleteFunc(r.pending, func(p *problem) bool {
		isAbout := p.at.normalized() == e
		if isAbout {
			warnings = append(warnings, p)
		}
		return isAbout
	})
	return faults, warnings
}

// values lists the settings that have a value and an effect, by name, and then the membership.
func (l *loader) values() (values []Value) {
	for _, name := range slices.Sorted(maps.Keys(l.winners)) {
		e := l.winners[name]
		_, isGiven := l.given[name]
		if !isGiven && e.source != fromDefault || l.find(name).class != honoured {
			continue
		}
		v := Value{Setting: name, Value: e.value, Place: e.place()}
		if instead, isIgnored := l.replaced[name]; isIgnored {
			v.Value, v.Place = instead, "in place of "+e.place()
		} else if e.source != fromDefault {
			v.Value = l.mask(name, e.value)
		}
		values = append(values, v)
	}
	for _, e := range l.members {
		values = append(values, Value{Setting: e.key, Value: l.mask(e.key, e.value), Place: e.place()})
	}
	return values
}
