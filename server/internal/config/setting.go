package config

import (
	"maps"
	"slices"
	"strings"
)

// A scope says where Apache reads a setting from. ZabKeeper reads it from there too, and
// also from a variable or a flag.
type scope int

const (
	fileOrProperty scope = iota // name=... in zoo.cfg, or -Dzookeeper.name=...
	fileOnly                    // name=... in zoo.cfg
	propertyOnly                // -Dname=...
)

// A class says what ZabKeeper does about a setting.
type class int

const (
	honoured class = iota
	refused        // The setting stops the start unless it is off or at its default.
	tuning         // The setting has no effect, and draws a warning.
)

// A setting is one row of the table.
type setting struct {
	name      string // A final * makes it a family, and stands for any ending.
	scope     scope
	byDefault string // Empty if there is no default, or if it depends on other settings.
	set       setter // Nil for the class tuning.
	class     class
}

func (s *setting) matches(name string) bool {
	if prefix, ok := strings.CutSuffix(s.name, "*"); ok {
		return strings.HasPrefix(name, prefix)
	}
	return name == s.name
}

// isBoolean reports whether the setting's flag may stand without a value, to mean true.
func (s *setting) isBoolean() bool {
	return s.byDefault == "true" || s.byDefault == "false" || s.name == "fips-mode"
}

// allSettings returns the table, for looking at. Its setters store into a loader that is discarded.
func allSettings() []setting { return Reader{}.newLoader().settings }

func (l *loader) find(name string) *setting {
	for i := range l.settings {
		if l.settings[i].matches(name) {
			return &l.settings[i]
		}
	}
	return nil
}

// apply gives each setting the value that counts. It goes in the order of the table, so a
// row can override a row above it.
func (l *loader) apply() {
	l.choose()
	entries := map[*setting][]entry{} // A family can have several.
	for _, name := range slices.Sorted(maps.Keys(l.winners)) {
		if e := l.winners[name]; !e.isMember() {
			s := l.find(name)
			entries[s] = append(entries[s], e)
		}
	}
	for i := range l.settings {
		s := &l.settings[i]
		for _, e := range entries[s] {
			l.applyOne(s, e)
		}
	}
}

func (l *loader) applyOne(s *setting, e entry) {
	switch {
	case s.name == "requireClientAuthScheme":
		// Bitnami's image writes this setting when it is asked for authentication.
		l.ignore(e, "has no effect, in Apache ZooKeeper either, so anonymous clients are admitted; "+
			"the settings that keep them out are sessionRequireClientSASLAuth and enforce.auth.enabled")
	case s.class == tuning:
		l.ignore(e, "accepted, but has no effect in ZabKeeper")
	default:
		if err := s.set(e.value); err != nil {
			l.handleWrongValue(s, e, err)
		}
	}
}
