package main

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"time"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

// A group is a list of rows that share servers and their data. Each row prepares whatever it needs
// and does not find there, so that any selection of rows can run.
type group struct {
	layout  layout
	servers int
	rows    []row
}

// A row measures some figures. goals[i] is the goal of figure i, and the remaining figures have no
// goal.
type row struct {
	name    string
	measure measure
	goals   []goal
}

type measure func(*cluster) ([]figure, error)

func newRow(name string, m measure, goals ...goal) row { return row{name, m, goals} }

// A layout says what a group compares.
type layout int

const (
	versus layout = iota + 1
	tenfold
	alone
)

// A side is one of the things that a group compares: a kind of server at a size. It starts with no
// data and runs all the rows.
type side struct {
	kind harness.Kind
	size int
}

func (l layout) sides() []side {
	switch l {
	case versus:
		return []side{{harness.Apache39, 1}, {harness.ZabKeeper, 1}}
	case tenfold:
		return []side{{harness.ZabKeeper, 1}, {harness.ZabKeeper, 10}}
	default:
		return []side{{harness.ZabKeeper, 1}}
	}
}

// A result is one row's figures for each side. A side that did not run has none.
type result struct {
	sides  [2][]series
	failed bool
}

func (r *result) add(column int, figures []figure) {
	for n, f := range figures {
		if n == len(r.sides[column]) {
			r.sides[column] = append(r.sides[column], nil)
		}
		r.sides[column][n] = append(r.sides[column][n], f)
	}
}

func choose(groups []group, filter *regexp.Regexp) (chosen []group) {
	for _, g := range groups {
		g.rows = slices.DeleteFunc(g.rows, func(r row) bool { return !filter.MatchString(r.name) })
		if len(g.rows) > 0 {
			chosen = append(chosen, g)
		}
	}
	return chosen
}

func (o options) runs(kind harness.Kind) bool {
	return o.only == "" || (o.only == "zabkeeper") == (kind == harness.ZabKeeper)
}

func (g group) run(o options) ([]result, error) {
	results := make([]result, len(g.rows))
	c, err := newCluster(o, g.servers)
	if err != nil {
		return results, err
	}
	var failures []error
	sides := g.layout.sides()
	// The sides alternate, so that a slow period of the machine affects both.
	for turn := range o.rounds * len(sides) {
		column := turn % len(sides)
		s := sides[column]
		if !o.runs(s.kind) {
			continue
		}
		c.side = s
		for i, r := range g.rows {
			c.row = r.name
			began := time.Now()
			figures, err := r.measure(c)
			fmt.Fprintf(os.Stderr, "%s on %s took %.1f s\n", r.name, s.kind, time.Since(began).Seconds())
			if err != nil {
				results[i].failed = true
				failures = append(failures, fmt.Errorf("%s on %s: %w", r.name, s.kind, err), c.reset())
				continue
			}
			results[i].add(column, figures)
		}
		failures = append(failures, c.reset())
	}
	return results, errors.Join(append(failures, c.close())...)
}
