package config

import (
	"fmt"
	"slices"
	"strings"
)

// suggest returns the end of a message about an unknown key. It names the setting that was
// probably meant, if there is one.
func (l *loader) suggest(e entry) string {
	key := e.name()
	switch {
	case e.origin == unknownVariable:
		return l.suggestSpelled(key, variableOf)
	case noBreakSpaces().Replace(key) != key:
		return "; it has a no-break space"
	case strings.HasPrefix(key, ";") || strings.HasPrefix(key, "//"):
		return "; a comment begins with #"
	}
	return l.suggestSpelled(key, func(name string) string { return name })
}

// suggestSpelled is suggest for a key, a variable or a flag. spell writes a name in the same form.
func (l *loader) suggestSpelled(typed string, spell func(name string) string) string {
	if name := l.meant(typed); name != "" {
		return "; did you mean " + spell(name) + "?"
	}
	return ""
}

// misspelt returns the end of a message about a missing setting. It names the unknown key that
// was probably meant as that setting, because a start that fails logs no warnings.
func (l *loader) misspelt(name string) string {
	for _, e := range l.unknown {
		switch {
		case !strings.Contains(strings.ToLower(e.key+" "+l.meant(e.key)), strings.ToLower(name)):
		case e.line > 0:
			return fmt.Sprintf("; line %d has %+q", e.line, e.shownKey())
		default:
			return fmt.Sprintf("; the environment has %+q", e.key)
		}
	}
	return ""
}

// meant returns the setting's name that is nearest to an unknown key, variable or flag, or "" if
// none is near. It ignores case and punctuation. It also finds a name whose first part was left
// out, such as autopurge.purgeInterval for purgeInterval.
func (l *loader) meant(key string) (name string) {
	key = strings.TrimPrefix(strings.TrimPrefix(key, "-D"), "zookeeper.")
	if l.find(key) != nil {
		return key
	}
	isVariable := strings.HasPrefix(strings.ToUpper(key), variablePrefix)
	isSpelled := isVariable || strings.HasPrefix(key, "--")
	if isVariable {
		key = key[len(variablePrefix):]
	}
	var known, endings []string
	for _, s := range l.settings {
		known = append(known, s.name)
	}
	if id := key[len(strings.TrimRight(key, "0123456789")):]; id != "" {
		known = append(known, "server."+id, "group."+id, "weight."+id)
	}
	typed, least := letters(key), 3
	for _, k := range known {
		compared, target := typed, letters(k)
		if isSpelled {
			target = letters(words(k))
		}
		if strings.HasSuffix(k, "*") {
			compared = typed[:min(len(typed), len(target))]
		}
		limit := min(least, len(compared)/4+1) // A short key would be near too many names.
		if d := distance(compared, target, limit); d < limit {
			name, least = k, d
		}
		if _, ending, _ := strings.Cut(k, "."); typed != "" && strings.HasSuffix(target, typed) && letters(ending) == typed {
			endings = append(endings, k)
		}
	}
	if name == "" && len(endings) == 1 {
		return endings[0]
	}
	return name
}

// letters keeps the ASCII letters and digits of a key, in lower case.
func letters(key string) string {
	return strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || '0' <= r && r <= '9' {
			return r
		}
		return -1
	}, strings.ToLower(key))
}

// distance counts the letters that must be added, dropped, changed or swapped with a neighbour to
// turn a into b. It stops counting at limit.
func distance(a, b string, limit int) int {
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	if a == "" || b == "" || limit == 0 {
		return min(len(a)+len(b), limit)
	}
	rests := []int{distance(a[1:], b, limit-1), distance(a, b[1:], limit-1), distance(a[1:], b[1:], limit-1)}
	if len(a) > 1 && len(b) > 1 && a[0] == b[1] && a[1] == b[0] {
		rests = append(rests, distance(a[2:], b[2:], limit-1))
	}
	return 1 + slices.Min(rests)
}
