package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"
)

const onlyAdministratorsSee = "Only an administrator sees addresses and identities; `zabkeeper whoami` tells if you are one.\n"

// figures is a table whose first columns are numbers, and are aligned to the right. Package tabwriter can align only all
// columns alike.
type figures struct {
	numbers int
	least   int // The width of each number at least, so that the tables of a screen line up, and stay in place.
	header  []string
	rows    [][]string
}

// add adds a row. An empty cell shows as a dash.
func (t *figures) add(cells ...any) {
	row := make([]string, len(cells))
	for i, cell := range cells {
		row[i] = cmp.Or(plain(fmt.Sprint(cell)), "-")
	}
	t.rows = append(t.rows, row)
}

func (t *figures) print(w io.Writer) {
	rows, widths := append([][]string{t.header}, t.rows...), make([]int, len(t.header))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}
	for _, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			if i < t.numbers {
				fmt.Fprintf(&line, "%*s  ", max(widths[i], t.least), cell)
			} else {
				fmt.Fprintf(&line, "%-*s  ", widths[i], cell)
			}
		}
		fmt.Fprintln(w, strings.TrimRight(line.String(), " "))
	}
}
