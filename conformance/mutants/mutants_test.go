package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

const root = "../.."

func TestEveryMutantStillApplies(t *testing.T) {
	for _, m := range everyMutant {
		if _, err := m.mutated(root); err != nil {
			t.Errorf("%s: %v", m.name, err)
		}
		for _, c := range m.caughtBy {
			files, _ := filepath.Glob(filepath.Join(root, c.dir, "*_test.go"))
			if !slices.ContainsFunc(files, func(f string) bool { return strings.Contains(harness.ReadFile(t, f), "func "+c.name+"(") }) {
				t.Errorf("%s: %s has no %s", m.name, c.dir, c.name)
			}
		}
	}
}

func TestTheManualListsEveryMutantWithItsTests(t *testing.T) {
	manual := harness.ReadFile(t, filepath.Join(root, "docs/internals/testing.md"))
	for _, m := range everyMutant {
		var names []string
		for _, c := range m.caughtBy {
			names = append(names, "`"+c.name+"`")
		}
		_, rest, _ := strings.Cut(manual, "\n| `"+m.name+"` |")
		row, _, _ := strings.Cut(rest, "\n")
		if want := "| " + strings.Join(names, ", ") + " |"; !strings.HasSuffix(row, want) {
			t.Errorf("docs/internals/testing.md needs a row for %s that ends in %s", m.name, want)
		}
	}
}

func TestOnlyAFailureThatTheMutantCausesIsACatch(t *testing.T) {
	module := t.TempDir()
	const tests = `package toy
import "testing"
func TestSharp(t *testing.T) { t.Run("part", func(t *testing.T) { if n != 1 { t.Error("n is", n) } }) }
func TestBlunt(t *testing.T) {}
func TestBroken(t *testing.T) { t.Error("always") }
func TestSkipped(t *testing.T) { t.Skip() }`
	for name, content := range map[string]string{"go.mod": "module toy", "toy.go": "package toy\nconst n = 1", "toy_test.go": tests} {
		if err := os.WriteFile(filepath.Join(module, name), []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct {
		wrong, test, want string
		caught            bool
	}{
		{"2", "TestSharp", "n is 2", true},
		{"2", "TestBlunt", "not caught", false},
		{"two", "TestSharp", "does not compile", false},
		{"2", "TestBroken", "fails without the mutant", false},
		{"2", "TestSkipped", "neither passed nor failed", false},
	} {
		var out strings.Builder
		m := mutant{name: "toy", file: "toy.go", right: "1", wrong: c.wrong, caughtBy: []test{{name: c.test}}}
		if err := run(module, []mutant{m}, nil, &out); (err == nil) != c.caught || !strings.Contains(out.String(), c.want) {
			t.Errorf("%+v: got %v after\n%s", c, err, &out)
		}
	}
}

func TestAFailureWithoutTheExpectedComplaintIsNoCatch(t *testing.T) {
	events := []byte(`{"Action":"output","Test":"TestX","Output":" round 1\n"} {"Action":"output","Test":"TestX","Output":" a is lost\n"}
		{"Action":"fail","Test":"TestX"}`)
	complaint, err := verdict(events, test{name: "TestX", says: "lost"})
	harness.Check(t, err)
	harness.Equal(t, "the complaint", complaint, "a is lost")
	if complaint, err := verdict(events, test{name: "TestX", says: "twice"}); err == nil {
		t.Errorf("taken for the complaint %q", complaint)
	}
}

func TestATimeoutIsNoCatch(t *testing.T) {
	events := fmt.Sprintln(`{"Action":"output","Test":"TestX","Output":"panic: test timed out after 5m0s\n"}`, `{"Action":"fail","Test":"TestX"}`)
	if complaint, err := verdict([]byte(events), test{name: "TestX"}); err == nil {
		t.Errorf("taken for the complaint %q", complaint)
	}
}
