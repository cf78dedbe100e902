package kerberos

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// Names turns a principal into the name that ACLs know it by.
type Names struct {
	Rules                   Rules
	DefaultRealm            string
	RemoveHost, RemoveRealm bool
}

// Rules are the rules of the setting auth_to_local, which Apache reads in KerberosName. The first
// rule that applies gives the short name.
type Rules []rule

type rule struct {
	isDefault  bool
	components int
	format     string
	only, from *regexp.Regexp // Each is nil if the rule lacks that part.
	to         string
	everywhere bool
}

var (
	ruleSyntax = regexp.MustCompile(`^(?:(DEFAULT)|RULE:\[(\d):([^\]]*)\](?:\(([^)]*)\))?(?:s/([^/]*)/([^/]*)/(g)?)?)\s*`)
	parameter  = regexp.MustCompile(`\$(\d*)`)
	principal  = regexp.MustCompile(`^([^/@]*)(?:/([^/@]*))?@([^/@]*)$`)
)

// ParseRules reads the setting auth_to_local.
func ParseRules(text string) (rules Rules, err error) {
	for text = strings.TrimSpace(text); text != ""; {
		m := ruleSyntax.FindStringSubmatch(text)
		if m == nil {
			return nil, fmt.Errorf("%q is not DEFAULT or RULE:[n:format](pattern)s/from/to/", text)
		}
		// $1 is rewritten as ${1}, because Go would take $1x for a group named 1x.
		r := rule{isDefault: m[1] != "", format: m[3], to: parameter.ReplaceAllString(m[6], "$${$1}"), everywhere: m[7] != ""}
		r.components, _ = strconv.Atoi(m[2]) // The pattern allows only one digit, or none for DEFAULT.
		for _, p := range parameter.FindAllStringSubmatch(r.format, -1) {
			if n, err := strconv.Atoi(p[1]); err != nil || n > r.components {
				return nil, fmt.Errorf("%q has %s, and its principals have only $0 to $%d", m[0], p[0], r.components)
			}
		}
		if m[4] != "" {
			r.only, err = regexp.Compile("^(?:" + m[4] + ")$")
		}
		if m[5] != "" && err == nil {
			r.from, err = regexp.Compile(m[5])
		}
		if err != nil {
			return nil, err
		}
		rules, text = append(rules, r), text[len(m[0]):]
	}
	return rules, nil
}

// IsName reports whether an ACL may name this user.
func IsName(name string) bool { return !strings.Contains(name, "@") || principal.MatchString(name) }

// Of returns the user name. A principal that no rule shortens keeps its whole name.
func (n *Names) Of(name string) string {
	m := principal.FindStringSubmatch(name)
	if m == nil {
		return name
	}
	host, realm, parts := m[2], m[3], []string{m[3], m[1]}
	if host != "" {
		parts = append(parts, host)
	}
	short := ""
	for _, r := range n.Rules {
		short = cmp.Or(short, r.apply(parts, n.DefaultRealm))
	}
	if short == "" || strings.ContainsAny(short, "/@") {
		return name
	}
	if host != "" && !n.RemoveHost {
		short += "/" + host
	}
	if !n.RemoveRealm {
		short += "@" + realm
	}
	return short
}

// apply returns the short name, or "" if the rule does not apply. parts holds the principal's
// realm and then its components.
func (r *rule) apply(parts []string, defaultRealm string) string {
	switch {
	case r.isDefault && parts[0] == defaultRealm:
		return parts[1]
	case r.isDefault || len(parts)-1 != r.components:
		return ""
	}
	name := parameter.ReplaceAllStringFunc(r.format, func(p string) string {
		n, _ := strconv.Atoi(p[1:]) // ParseRules has checked it.
		return parts[n]
	})
	switch {
	case r.only != nil && !r.only.MatchString(name):
		return ""
	case r.from == nil:
		return name
	case r.everywhere:
		return r.from.ReplaceAllString(name, r.to)
	}
	if at := r.from.FindStringSubmatchIndex(name); at != nil {
		return name[:at[0]] + string(r.from.ExpandString(nil, r.to, name, at)) + name[at[1]:]
	}
	return name
}
