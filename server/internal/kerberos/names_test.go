package kerberos

import (
	"strings"
	"testing"
)

func TestUserNames(t *testing.T) {
	const rules = `RULE:[1:$1@$0](.*@TRUSTED)s/@.*// RULE:[2:$2.$1](db.*)s/[.]/_/g
		RULE:[2:$1@$0](.*@ODD) DEFAULT`
	for _, c := range []struct {
		principal, want         string
		removeHost, removeRealm bool
	}{
		{"alice", "alice", true, true},
		{"alice@HOME", "alice@HOME", true, false},
		{"alice/h@HOME", "alice/h", false, true},
		{"alice/h@HOME", "alice", true, true},
		{"alice@TRUSTED", "alice", true, true},
		{"hbase/db.x.y@ANY", "db_x_y_hbase", true, true},
		// None of these may pass for alice.
		{"alice@OTHER", "alice@OTHER", true, true},
		{"alice@TRUSTED.NOT", "alice@TRUSTED.NOT", true, true},
		{"alice/h@ODD", "alice/h@ODD", true, true},
		{"alice/a/b@HOME", "alice/a/b@HOME", true, true},
	} {
		parsed, err := ParseRules(rules)
		n := Names{parsed, "HOME", c.removeHost, c.removeRealm}
		if got := n.Of(c.principal); got != c.want || err != nil {
			t.Errorf("%+v: got %q (%v)", c, got, err)
		}
	}
}

func TestRulesThatCannotWorkAreRefused(t *testing.T) {
	for _, rules := range []string{"default", "RULE:[1:$2]", "RULE:[1:$]", "RULE:[1:$1]([)", "RULE:[1:$1]s/(?=a)/b/", "RULE:[1:$1]s/a/b//L"} {
		if _, err := ParseRules(rules); err == nil {
			t.Errorf("%q is taken", rules)
		}
	}
}

func FuzzRules(f *testing.F) {
	f.Add(`RULE:[2:$1@$0](.*@R)s/(.)@.*/$1x/g DEFAULT`, "a/b@R")
	f.Fuzz(func(t *testing.T, text, principal string) {
		rules, _ := ParseRules(text)
		n := Names{Rules: rules, DefaultRealm: "R", RemoveHost: true, RemoveRealm: true}
		if got := n.Of(principal); got != principal && (got == "" || strings.ContainsAny(got, "/@")) {
			t.Errorf("%q becomes %q", principal, got)
		}
	})
}
