package config

import "strings"

// This file has the one rule that turns a setting's name into its variable and its flag.

const variablePrefix = "ZABKEEPER_"

// words spells a name in capitals, with underscores between its words, as in ADMIN_SERVER_PORT.
// It leaves out a leading "zabkeeper.", which the variable would otherwise have twice.
//
// A word begins after a dot or a hyphen, and at a capital after a small letter or a digit. It
// also begins at the last of several capitals if two small letters follow, as in ACLCheck.
func words(name string) string {
	name = strings.TrimPrefix(name, "zabkeeper.")
	is := func(i int, first, last byte) bool {
		return i >= 0 && i < len(name) && first <= name[i] && name[i] <= last
	}
	spelled := make([]byte, 0, 2*len(name))
	for i, c := range []byte(name) {
		afterWord := is(i-1, 'a', 'z') || is(i-1, '0', '9')
		afterAcronym := is(i-1, 'A', 'Z') && is(i+1, 'a', 'z') && is(i+2, 'a', 'z')
		if is(i, 'A', 'Z') && (afterWord || afterAcronym) {
			spelled = append(spelled, '_')
		}
		if c == '.' || c == '-' {
			c = '_'
		}
		spelled = append(spelled, c)
	}
	return strings.ToUpper(string(spelled))
}

func variableOf(name string) string { return variablePrefix + words(name) }

func flagOf(name string) string {
	return "--" + strings.ToLower(strings.ReplaceAll(words(name), "_", "-"))
}

// A spelling finds a setting's name from its variable, or from its flag.
type spelling struct {
	spell     func(name string) string
	separator string
	names     map[string]string // The names of single settings, by their spelling.
	families  map[string]string // The same for families, whose names end in *.
}

func (l *loader) spelling(spell func(string) string, separator string) spelling {
	sp := spelling{spell, separator, map[string]string{}, map[string]string{}}
	for _, s := range l.settings {
		stem, isFamily := strings.CutSuffix(s.name, "*")
		if isFamily {
			sp.families[strings.TrimSuffix(spell(stem), separator)] = stem
		} else {
			sp.names[spell(s.name)] = s.name
		}
	}
	return sp
}

// nameOf returns the name of the setting that is spelled exactly so, or "" if there is none.
// The ending of a family's member is in small letters, with dots between its words.
func (sp spelling) nameOf(spelled string) string {
	if name, ok := sp.names[spelled]; ok {
		return name
	}
	dotted := func(text string) string { return strings.ToLower(strings.ReplaceAll(text, sp.separator, ".")) }
	name := dotted(strings.TrimPrefix(spelled, sp.spell("")))
	if !numberedMember.MatchString(name) {
		name = ""
	}
	for prefix, stem := range sp.families {
		if ending, ok := strings.CutPrefix(spelled, prefix+sp.separator); ok && ending != "" {
			if !strings.HasSuffix(stem, ".") && !strings.HasSuffix(stem, "_") {
				stem += "."
			}
			name = stem + dotted(ending)
		} else if spelled == prefix && !strings.HasSuffix(stem, ".") {
			name = stem
		}
	}
	if sp.spell(name) != spelled {
		return ""
	}
	return name
}
