package manual

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

const (
	readme = "../../README.md"
	docs   = "../../docs/"
	index  = docs + "README.md"
)

var makeTarget = regexp.MustCompile("(?m)(?:`|^    )make ([a-z]+)")

// pages returns every page of the manual, including the index.
func pages(t *testing.T) (all []string) {
	for _, pattern := range []string{"*.md", "*/*.md"} {
		found, err := filepath.Glob(docs + pattern)
		if len(found) == 0 {
			t.Fatalf("no page matches %s: %v", pattern, err)
		}
		all = append(all, found...)
	}
	return all
}

func TestEveryLinkResolves(t *testing.T) {
	harness.Check(t, errors.Join(CheckLinks(readme), CheckLinks(index)))
}

func TestBrokenLinksAreFoundOnLinkedPagesToo(t *testing.T) {
	dir := t.TempDir()
	first, second := filepath.Join(dir, "first.md"), filepath.Join(dir, "second.md")
	harness.Check(t, os.WriteFile(first, []byte("# First\n[a](second.md#the-second)"), 0o644))
	harness.Check(t, os.WriteFile(second, []byte("# The second\n[a](first.md) [b](first.md#absent) [c](gone.yml)"), 0o644))
	err := CheckLinks(first)
	if !errors.Is(err, os.ErrNotExist) {
		t.Fatalf("got %v, want a missing file", err)
	}
	harness.WantIn(t, err.Error(), "gone.yml", "no heading #absent")
}

func TestTheIndexListsEveryPage(t *testing.T) {
	list := harness.ReadFile(t, index)
	for _, page := range pages(t) {
		if page != index && !strings.Contains(list, "]("+strings.TrimPrefix(page, docs)+")") {
			t.Errorf("the index lacks %s", page)
		}
	}
}

func TestEveryMakeTargetThatIsNamedExists(t *testing.T) {
	makefile := harness.ReadFile(t, "../../Makefile")
	for _, page := range append(pages(t), readme) {
		for _, match := range makeTarget.FindAllStringSubmatch(harness.ReadFile(t, page), -1) {
			if !strings.Contains(makefile, "\n"+match[1]+":") {
				t.Errorf("%s: there is no target %s", page, match[1])
			}
		}
	}
}
