package admin

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestTheManualListsEveryWordAndCommand(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/reference/admin.md")
	if err != nil {
		t.Fatal(err)
	}
	rows := func(heading string) (names []string) {
		_, table, _ := strings.Cut(string(manual), "\n| "+heading+" |")
		table, _, _ = strings.Cut(table, "\n\n")
		for _, row := range regexp.MustCompile("(?m)^\\| (`[^|]+) \\|").FindAllStringSubmatch(table, -1) {
			names = append(names, strings.NewReplacer("`", "", ",", "").Replace(row[1]))
		}
		return slices.Sorted(slices.Values(names))
	}
	rowName := func(name string, n needs) string {
		if n&needsQuorum == 0 {
			return name + " °"
		}
		return name
	}
	var wantWords, wantCommands []string
	for _, name := range slices.Sorted(maps.Keys(words)) {
		wantWords = append(wantWords, rowName(name, words[name].needs))
	}
	for _, c := range commands {
		wantCommands = append(wantCommands, rowName(c.names, c.needs))
	}
	for heading, want := range map[string][]string{"Word": wantWords, "Command": wantCommands} {
		if got := rows(heading); !slices.Equal(got, want) {
			t.Errorf("docs/reference/admin.md has\n%q\nand the code\n%q", got, want)
		}
	}
}
