package main

import (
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
	caughtBy     []test // each of them must fail
}

// A test is a top-level test function.
type test struct {
	dir, name string
	process   bool // it has the conformance tag, and runs the built binary
	// says, if not empty, must be in a line of its output. A test that logs its progress needs that, since its first
	// line is no complaint.
	says string
}

// mutated returns the text of the source file with the bug in it.
func (m mutant) mutated(root string) (string, error) {
	source, err := os.ReadFile(filepath.Join(root, m.file))
	if err != nil {
		return "", err
	}
	if n := strings.Count(string(source), m.right); n != 1 {
		return "", fmt.Errorf("%s has %q %d times, not once: bring its entry in conformance/mutants up to date", m.file, m.right, n)
	}
	return strings.Replace(string(source), m.right, m.wrong, 1), nil
}

// writeOverlay writes a file in dir for the go command's -overlay flag, and returns its path.
func (m mutant) writeOverlay(root, dir string) (string, error) {
	source, err := m.mutated(root)
	if err != nil {
		return "", err
	}
	replacement, overlay := filepath.Join(dir, m.name+".go"), filepath.Join(dir, m.name+".json")
	text, err := json.Marshal(map[string]any{"Replace": map[string]string{filepath.Join(root, m.file): replacement}})
	return overlay, errors.Join(err, os.WriteFile(replacement, []byte(source), 0o644), os.WriteFile(overlay, text, 0o644))
}
