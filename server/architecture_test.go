package server_test

import (
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"
)

// The manual follows a write and an election through the code by name, so a rename must reach it.
func TestTheArchitectureNamesWhatExists(t *testing.T) {
	repository := os.DirFS("..")
	method := regexp.MustCompile(`(?m)^func \(\w* ?\*?(\w+)\) (\w+)\(`)
	exists := map[string]bool{}
	for _, dir := range []string{"datatree", "jute", "server", "zab"} {
		err := fs.WalkDir(repository, dir, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
				return err
			}
			source, err := fs.ReadFile(repository, path)
			for _, m := range method.FindAllSubmatch(source, -1) {
				exists[string(m[1])+"."+string(m[2])] = true
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	page, err := fs.ReadFile(repository, "docs/internals/architecture.md")
	names := regexp.MustCompile("`(\\w+\\.\\w+|\\w+/[\\w/.]+)`").FindAllSubmatch(page, -1)
	if err != nil || len(names) == 0 {
		t.Fatalf("the page names nothing (%v)", err)
	}
	for _, m := range names {
		name := string(m[1])
		qualifier, _, _ := strings.Cut(name, ".")
		if qualifier == "zab" || qualifier == "txn" { // These name types, and only methods are collected.
			continue
		}
		if _, err := fs.Stat(repository, name); err != nil && !exists[name] {
			t.Errorf("%s is neither a method nor a file", name)
		}
	}
}
