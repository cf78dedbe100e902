package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// A mutant is one deliberate bug: a replacement of text in one file.
type mutant struct {
	name         string
	file         string // from the root of the module
	right, wrong string
	also         edit   // a second replacement, where the code has two guards or something is moved
	caughtBy     []test // each of them must fail
}

type edit struct{ file, right, wrong string }

// A test is a top-level test function.
type test struct {
	dir, name string
	process   bool // it has the conformance tag, and runs the built binary
	// says, if not empty, must be in a line of its output. A test that logs its progress needs that, since its first
	// line is no complaint.
	says string
	flag string // If it is not empty, it is passed to the test.
}

// mutated returns the texts of the source files with the bug in them, by their paths.
func (m mutant) mutated(root string) (map[string]string, error) {
	sources := map[string]string{}
	for _, e := range []edit{{m.file, m.right, m.wrong}, m.also} {
		if e == (edit{}) {
			continue
		}
		path := filepath.Join(root, e.file)
		original, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		source := cmp.Or(sources[path], string(original))
		if n := strings.Count(source, e.right); n != 1 {
			return nil, fmt.Errorf("%s has %q %d times, not once: bring its entry in conformance/mutants up to date", e.file, e.right, n)
		}
		sources[path] = strings.Replace(source, e.right, e.wrong, 1)
	}
	return sources, nil
}

// writeOverlay writes a file in dir for the go command's -overlay flag, and returns its path.
func (m mutant) writeOverlay(root, dir string) (string, error) {
	sources, err := m.mutated(root)
	if err != nil {
		return "", err
	}
	replacements := map[string]string{}
	for path, source := range sources {
		replacements[path] = filepath.Join(dir, fmt.Sprintf("%s.%d.go", m.name, len(replacements)))
		if err := os.WriteFile(replacements[path], []byte(source), 0o644); err != nil {
			return "", err
		}
	}
	overlay := filepath.Join(dir, m.name+".json")
	text, err := json.Marshal(map[string]any{"Replace": replacements})
	return overlay, errors.Join(err, os.WriteFile(overlay, text, 0o644))
}
