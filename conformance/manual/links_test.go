package manual

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

const (
	readme = "../../README.md"
	docs   = "../../docs/"
	index  = docs + "README.md"
)

var (
	fenced     = regexp.MustCompile("(?s)```.*?```")
	link       = regexp.MustCompile(`\]\(([^)#]*)(?:#([^)]*))?\)`)
	heading    = regexp.MustCompile(`(?m)^#+ (.*)`)
	notInSlug  = regexp.MustCompile(`[^\w -]`)
	makeTarget = regexp.MustCompile("(?m)(?:`|^    )make ([a-z]+)")
)

// pages returns every page of the manual but its index.
func pages(t *testing.T) []string {
	all, err := filepath.Glob(docs + "*/*.md")
	if len(all) == 0 {
		t.Fatalf("no pages: %v", err)
	}
	return append(all, docs+"changelog.md")
}

// prose is a file without its fenced code, in which a comment looks like a heading.
func prose(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	harness.Check(t, err)
	return fenced.ReplaceAllString(string(text), "")
}

// anchors are the names that GitHub gives to the headings.
func anchors(text string) (all []string) {
	for _, match := range heading.FindAllStringSubmatch(text, -1) {
		all = append(all, strings.ReplaceAll(notInSlug.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return all
}

func TestEveryLinkResolves(t *testing.T) {
	for _, page := range append(pages(t), readme, index) {
		for _, match := range link.FindAllStringSubmatch(prose(t, page), -1) {
			if strings.Contains(match[1], "://") {
				continue
			}
			target, anchor := filepath.Join(filepath.Dir(page), cmp.Or(match[1], filepath.Base(page))), match[2]
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if anchor != "" && !slices.Contains(anchors(prose(t, target)), anchor) {
				t.Errorf("%s: %s has no heading #%s", page, target, anchor)
			}
		}
	}
}

func TestTheIndexListsEveryPage(t *testing.T) {
	for _, page := range pages(t) {
		if !strings.Contains(prose(t, index), "]("+strings.TrimPrefix(page, docs)+")") {
			t.Errorf("the index lacks %s", page)
		}
	}
}

func TestEveryMakeTargetThatIsNamedExists(t *testing.T) {
	makefile := prose(t, "../../Makefile")
	for _, page := range append(pages(t), readme, index) {
		for _, match := range makeTarget.FindAllStringSubmatch(prose(t, page), -1) {
			if !strings.Contains(makefile, "\n"+match[1]+":") {
				t.Errorf("%s: there is no target %s", page, match[1])
			}
		}
	}
}
