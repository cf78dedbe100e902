// Command mutants shows that the tests can fail. It compiles one deliberate bug
// at a time into the server, through an overlay that leaves the source as it is,
// and runs the tests that have to catch it.
//
// Run it from the root of the repository, with the names of mutants or none for all:
//
//	go run ./conformance/mutants [name ...]
package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
)

var everyMutant = slices.Concat(mutants, catchUpMutants, continuityMutants, keeperMutants, nemesisMutants)

func main() {
	if err := run(".", everyMutant, os.Args[1:], os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(root string, all []mutant, names []string, out io.Writer) error {
	chosen, err := choose(all, names)
	if err != nil {
		return err
	}
	if root, err = filepath.Abs(root); err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "mutants")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	r, caught := &runner{root: root, scratch: scratch, passing: map[test]bool{}}, 0
	for _, m := range chosen {
		if r.report(m, out) {
			caught++
		}
	}
	if caught < len(chosen) {
		return fmt.Errorf("only %d of %d mutants were caught by all their tests", caught, len(chosen))
	}
	_, err = fmt.Fprintf(out, "%d of %d mutants were caught\n", caught, len(chosen))
	return err
}

func choose(all []mutant, names []string) ([]mutant, error) {
	if len(names) == 0 {
		return all, nil
	}
	var chosen []mutant
	for _, name := range names {
		i := slices.IndexFunc(all, func(m mutant) bool { return m.name == name })
		if i < 0 {
			return nil, fmt.Errorf("no mutant is named %q: docs/internals/testing.md lists them", name)
		}
		chosen = append(chosen, all[i])
	}
	return chosen, nil
}

func (r *runner) report(m mutant, out io.Writer) (caught bool) {
	fmt.Fprintf(out, "%s (%s)\n", m.name, m.file)
	caught = len(m.caughtBy) > 0
	for _, t := range m.caughtBy {
		if complaint, err := r.catch(m, t); err != nil {
			caught = false
			fmt.Fprintf(out, "  ERROR in %s: %v\n", t.name, err)
		} else {
			fmt.Fprintf(out, "  caught by %s\n    %.200s\n", t.name, complaint)
		}
	}
	return caught
}
