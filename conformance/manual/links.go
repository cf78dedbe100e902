package manual

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var (
	fenced    = regexp.MustCompile("(?s)```.*?```")
	link      = regexp.MustCompile(`\]\(([^)#]*)(?:#([^)]*))?\)`)
	heading   = regexp.MustCompile(`(?m)^#+ (.*)`)
	notInSlug = regexp.MustCompile(`[^\w -]`)
)

// CheckLinks returns an error for each link to a missing file or heading. It starts at the page start, and follows the
// links to other pages. Links to the web are not checked.
func CheckLinks(start string) error {
	var broken []error
	pages := []string{filepath.Clean(start)}
	for i := 0; i < len(pages); i++ {
		page := pages[i]
		text, err := prose(page)
		if err != nil {
			return err
		}
		for _, match := range link.FindAllStringSubmatch(text, -1) {
			if strings.Contains(match[1], "://") {
				continue
			}
			target := filepath.Join(filepath.Dir(page), cmp.Or(match[1], filepath.Base(page)))
			if err := checkTarget(target, match[2]); err != nil {
				broken = append(broken, fmt.Errorf("%s: %w", page, err))
			} else if filepath.Ext(target) == ".md" && !slices.Contains(pages, target) {
				pages = append(pages, target)
			}
		}
	}
	return errors.Join(broken...)
}

// checkTarget checks that a file exists and, unless anchor is empty, that it has that heading.
func checkTarget(path, anchor string) error {
	if anchor == "" {
		_, err := os.Stat(path)
		return err
	}
	text, err := prose(path)
	if err != nil {
		return err
	}
	for _, match := range heading.FindAllStringSubmatch(text, -1) {
		if slug(match[1]) == anchor {
			return nil
		}
	}
	return fmt.Errorf("%s has no heading #%s", path, anchor)
}

// slug returns the anchor that GitHub gives to a heading.
func slug(heading string) string {
	return strings.ReplaceAll(notInSlug.ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
}

// prose reads a page without its fenced code, because a shell comment in such code looks like a heading.
func prose(path string) (string, error) {
	text, err := os.ReadFile(path)
	return fenced.ReplaceAllString(string(text), ""), err
}
