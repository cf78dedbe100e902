package config

import (
	"maps"
	"slices"
	"strings"
)

// A source is a kind of place that a value can come from.
type source int

const (
	fromFile        source = iota // A line of zoo.cfg or of another properties file.
	fromDefault                   // The table of settings.
	fromBuiltin                   // The list that stands in for a missing zoo.cfg.
	fromProperty                  // A -D flag, wherever a JVM would find it.
	fromEnvironment               // A ZABKEEPER_* or ZOO_* variable.
	fromFlag                      // A flag such as --tick-time.
)

// isOurs reports whether Apache has no such source. Any setting can come from these sources,
// and a wrong value in one is an error, since there is no lenient Apache to agree with.
func (s source) isOurs() bool { return s == fromEnvironment || s == fromFlag }

// builtin replaces some defaults when there is no zoo.cfg.
var builtin = map[string]string{
	"dataDir":                   "./data",
	"tickTime":                  "2000",
	"clientPort":                "2181",
	"clientPortAddress":         "127.0.0.1",
	"metricsProvider.className": prometheusProvider,
	"metricsProvider.httpHost":  "127.0.0.1",
	"admin.serverAddress":       "127.0.0.1",
	"admin.page.treeBrowser":    "true",
	"4lw.commands.whitelist":    "ruok, srvr, mntr, envi, isro",
}

func (l *loader) defaults() map[string]entry {
	defaults := map[string]entry{}
	for _, s := range l.settings {
		if s.byDefault != "" {
			defaults[s.name] = entry{source: fromDefault, origin: "default", key: s.name, value: s.byDefault}
		}
	}
	if l.File == "" {
		for name, value := range builtin {
			defaults[name] = entry{source: fromBuiltin, origin: "built-in configuration", key: name, value: value}
		}
	}
	return defaults
}

// choose has the resolver pick the entry that counts for each setting. Within one source,
// the last entry for a name replaces the earlier ones.
func (l *loader) choose() {
	admitted := map[source]map[string]entry{fromProperty: {}, fromFile: {}, fromEnvironment: {}, fromFlag: {}}
	lastLine := map[string]int{}
	for _, e := range l.written {
		if e.source == fromFile {
			lastLine[e.key] = e.line
		}
	}
	for _, e := range l.written {
		isRepeated := e.source == fromFile && lastLine[e.key] != e.line // Only the last line draws a warning.
		if !isRepeated && l.admit(e) {
			admitted[e.source][e.name()] = e.normalized()
		}
	}
	l.winners = l.resolve(l.defaults(), admitted[fromProperty], admitted[fromFile], admitted[fromEnvironment], admitted[fromFlag])

	l.given = maps.Clone(l.winners)
	maps.DeleteFunc(l.given, func(_ string, e entry) bool { return e.source == fromDefault || e.isMember() })
	for _, e := range l.written {
		e = e.normalized()
		if e.isMember() && l.winners[e.key] == e && !slices.Contains(l.members, e) {
			l.members = append(l.members, e)
		}
	}
}

// admit reports whether an entry names a setting, in its exact spelling, that the entry's
// source may give. If it does not, admit warns of the entry.
func (l *loader) admit(e entry) bool {
	name := e.name()
	s := l.find(name)
	if e.source == fromProperty {
		prefixed := strings.HasPrefix(e.key, "-Dzookeeper.")
		switch {
		case s == nil: // The JVM and its libraries have properties of their own, so this is no mistake.
		case s.scope == fileOnly:
			l.ignore(e, "has no effect as a flag; set %s in zoo.cfg", name)
		case s.scope == propertyOnly && prefixed:
			l.ignore(e, "has no effect; the flag is -D%s", name)
		case s.scope == fileOrProperty && !prefixed:
			l.ignore(e, "has no effect; the flag is -Dzookeeper.%s", name)
		default:
			return true
		}
		return false
	}
	switch {
	case e.isMember():
		return true
	case s == nil:
		l.unknown = append(l.unknown, e)
		l.warn(e, "unknown setting, ignored%s", l.suggest(e))
		return false
	case s.scope == propertyOnly && e.source == fromFile:
		l.ignore(e, "has no effect in zoo.cfg, as in Apache ZooKeeper; pass it as -D%s=...", name)
		return false
	}
	return true
}
