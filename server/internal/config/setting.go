package config

import (
	"maps"
	"slices"
	"strings"
)

// A source says where Apache reads a setting from.
type source int

const (
	fileOrFlag source = iota // name=... in zoo.cfg, or -Dzookeeper.name=...
	fileOnly
	flagOnly // -Dname=...
)

// A class says what ZabKeeper does about a setting.
type class int

const (
	honoured class = iota
	refused        // Stops the start unless it is off or at its default.
	tuning         // Has no effect, and draws a notice.
)

// A setting is one row of the table.
type setting struct {
	name     string // A final * stands for any ending.
	source   source
	fallback string // Applied if no value is given; empty if there is none, or it depends on others.
	set      setter // Nil for tuning.
	class    class
}

func (s *setting) matches(name string) bool {
	if prefix, ok := strings.CutSuffix(s.name, "*"); ok {
		return strings.HasPrefix(name, prefix)
	}
	return name == s.name
}

func (l *loader) find(name string) *setting {
	for i := range l.settings {
		if l.settings[i].matches(name) {
			return &l.settings[i]
		}
	}
	return nil
}

// apply gives each setting its value. It goes in the order of the table, so a
// row can override one above it.
func (l *loader) apply() {
	given := map[*setting][]entry{}
	for _, name := range slices.Sorted(maps.Keys(l.given)) {
		s := l.find(name)
		given[s] = append(given[s], l.given[name])
	}
	for i := range l.settings {
		s := &l.settings[i]
		entries := given[s]
		if len(entries) == 0 && s.fallback != "" {
			entries = []entry{{origin: "default", key: s.name, value: s.fallback}}
		}
		for _, e := range entries {
			l.applyOne(s, e)
		}
	}
}

func (l *loader) applyOne(s *setting, e entry) {
	switch {
	case s.name == "requireClientAuthScheme":
		// Bitnami's image writes it when asked for authentication.
		l.warn(e, "has no effect, in Apache ZooKeeper either, so anonymous clients are admitted; "+
			"the settings that keep them out are sessionRequireClientSASLAuth and enforce.auth.enabled")
	case s.class == tuning:
		l.warn(e, "accepted, but has no effect in ZabKeeper")
	default:
		if err := s.set(e.value); err != nil {
			l.misread(s, e, err)
		}
	}
}
