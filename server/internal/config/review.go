package config

import (
	"regexp"
	"slices"
	"strings"
)

// A Finding says what a start would do about a setting. It holds no secret.
type Finding struct {
	// Verdict is "honoured", "no effect", "overridden", "typo", "unknown" or
	// "refused", which stops the start. With no Setting it is "refused" or "warning".
	Verdict string `json:"verdict"`
	Setting string `json:"setting"`
	Place   string `json:"place"` // file:line, a variable or the command line.
	Note    string `json:"note"`
}

// Review is Load with a Finding for each flag, for each line of the file, and for
// whatever else Load has to say. The Config is nil if one of them is refused.
// Like Load, it may find further faults once those are mended.
func Review(file string, flags []string, getenv func(string) string) (*Config, []Finding) {
	c, err := Load(append(slices.Clip(flags), file), getenv)
	r := review{loader: newLoader(file)}
	r.read(flags, getenv)
	if c != nil {
		r.warnings = slices.Clone(c.Warnings)
		if listed, _ := parseMembership(r.members); c.kept != nil && listed != nil && !sameLines(listed, c.Membership) {
			r.overriddenBy = c.keptFile()
		}
	}
	if err != nil {
		r.faults = strings.Split(err.Error(), "\n")
	}
	var findings []Finding
	for _, e := range r.written {
		findings = append(findings, r.judge(e))
	}
	for _, fault := range r.faults {
		findings = append(findings, Finding{Verdict: "refused", Note: fault})
	}
	for _, warning := range r.warnings {
		findings = append(findings, Finding{Verdict: "warning", Note: warning})
	}
	return c, findings
}

// A review holds the messages that no finding has claimed yet.
type review struct {
	*loader
	written          []entry // Flags and lines, repeats included.
	faults, warnings []string
	overriddenBy     string // The file that counts in the place of the membership lines, if any.
}

// read passes over what it cannot parse, of which Load has told.
func (r *review) read(args []string, getenv func(string) string) {
	r.written, _, _ = readFlags(serverVariable, args, getenv)
	r.takeFlags(r.written)
	text, _ := readFile(r.File)
	if entries, err := parseEntries(r.File, text); err == nil {
		r.takeFile(entries)
		for _, line := range splitLines(text) {
			if e, _ := line.parse(r.File); e.key != "" {
				r.written = append(r.written, e)
			}
		}
	}
	r.apply()
	r.warnings = r.Warnings // A Load that fails gives none.
}

func (r *review) judge(e entry) Finding {
	faults, warnings := claim(&r.faults, e), claim(&r.warnings, e)
	f := Finding{Verdict: "honoured", Setting: e.shownKey(), Place: e.place(), Note: strings.Join(append(faults, warnings...), "; ")}
	name, isFlag := e.key, e.line == 0
	if isFlag {
		name = strings.TrimPrefix(strings.TrimPrefix(name, "-D"), "zookeeper.")
	}
	s := r.find(name)
	switch winner := r.winner(name, e); {
	case len(faults) > 0:
		f.Verdict = "refused"
	case s != nil && s.class == tuning && name != "requireClientAuthScheme":
		f.Verdict, f.Note = "no effect", ""
	case saysNoEffect.MatchString(f.Note):
		f.Verdict = "no effect"
	case !isFlag && isMemberKey(name) && r.overriddenBy != "":
		f.Verdict, f.Note = "overridden", "by "+r.overriddenBy
	case winner.trimmed() != e.trimmed():
		f.Verdict, f.Note = "overridden", "by "+winner.place()
	case s != nil, !isFlag && isMemberKey(name):
	case r.meant(name) != "":
		f.Verdict, f.Note = "typo", "ignored"+r.suggest(name)
	case isFlag && !strings.HasPrefix(e.key, "-Dzookeeper."): // The JVM's, or a library's.
		f.Verdict = "no effect"
	default:
		f.Verdict, f.Note = "unknown", "ignored"+r.suggest(name)
	}
	return f
}

var saysNoEffect = regexp.MustCompile(`^(has no effect|ignored)`)

// winner returns the entry that counts in the place of e, which may be e.
func (r *review) winner(name string, e entry) entry {
	if given, ok := r.given[name]; ok {
		return given
	}
	for _, other := range slices.Backward(r.written) {
		if other.key == e.key {
			return other
		}
	}
	return e
}

// claim takes out the messages about an entry, and returns what they say of it.
func claim(messages *[]string, e entry) (said []string) {
	e.value = ""
	prefix := e.errorf("").Error()
	*messages = slices.DeleteFunc(*messages, func(message string) bool {
		rest, about := strings.CutPrefix(message, prefix)
		if about {
			said = append(said, rest)
		}
		return about
	})
	return said
}
