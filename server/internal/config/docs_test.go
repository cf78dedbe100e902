package config

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// documented returns the settings that a section of the manual names. For an honoured setting it
// adds the scope and the default, if the row has a default in backticks.
func documented(t *testing.T, heading string, c class) []string {
	t.Helper()
	text, err := os.ReadFile("../../../docs/reference/configuration.md")
	must(t, err)
	_, section, _ := strings.Cut(string(text), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	pattern := "`([^`]+)`"
	if c == honoured {
		pattern = `(?m)^\| ` + pattern + ` \| (\w+) \|(?: ` + pattern + ")?"
	}
	var out []string
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(section, -1) {
		out = append(out, strings.Join(match[1:], " "))
	}
	return out
}

func TestManualMatchesTheTable(t *testing.T) {
	sources := map[scope]string{fileOrProperty: "both", fileOnly: "file", propertyOnly: "property"}
	table := map[class][]string{}
	for _, s := range allSettings() {
		row := s.name
		if s.class == honoured {
			row += " " + sources[s.scope] + " " + s.byDefault
		}
		table[s.class] = append(table[s.class], row)
	}
	for c, heading := range map[class]string{
		honoured: "Settings", refused: "Refused settings", tuning: "Settings without effect",
	} {
		manual := documented(t, heading, c)
		for _, row := range table[c] {
			if !slices.Contains(manual, row) {
				t.Errorf("%q is missing under %q", row, heading)
			}
		}
		for _, row := range manual {
			if !slices.Contains(table[c], row) {
				t.Errorf("%q is under %q, but not so in the table", row, heading)
			}
		}
	}
}

func TestManualSpellsVariablesAndFlagsByTheRule(t *testing.T) {
	text, err := os.ReadFile("../../../docs/reference/configuration.md")
	must(t, err)
	rows := regexp.MustCompile("(?m)^\\| `(.+)` \\| `(ZABKEEPER_.+)` \\| `(--.+)` \\|$").FindAllStringSubmatch(string(text), -1)
	if len(rows) == 0 {
		t.Fatal("the manual has no examples")
	}
	for _, row := range rows {
		if variableOf(row[1]) != row[2] || flagOf(row[1]) != row[3] {
			t.Errorf("%s: the rule gives %s and %s", row[0], variableOf(row[1]), flagOf(row[1]))
		}
	}
}

func TestNoSettingHidesAnother(t *testing.T) {
	l := reader.newLoader()
	for i, s := range l.settings {
		if first := l.find(s.name); first != &l.settings[i] {
			t.Errorf("%s is hidden by %s", s.name, first.name)
		}
	}
}

func TestSampleLoadsWithoutWarnings(t *testing.T) {
	text, err := os.ReadFile("../../../configs/zoo.cfg")
	must(t, err)
	files{"data/myid": "2"}.enter(t)
	if c := parse(t, string(text)); !c.Standalone || len(c.Warnings) > 0 {
		t.Errorf("as it is: %+v", c)
	}
	uncommented := regexp.MustCompile(`(?m)^#(\w)`).ReplaceAllString(string(text), "$1")
	if c := parse(t, uncommented); len(c.Membership.Voters()) != 3 || len(c.Warnings) > 0 {
		t.Errorf("with every setting on: %+v", c)
	}
}
