package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/spf13/cobra"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/subtree"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/znode"
)

// The causes that give "diff" the exit statuses of diff(1), in which 1 is an answer and no failure.
const (
	different   client.Cause = "different"
	notCompared client.Cause = "not_compared"
)

func diffCommand() *cobra.Command {
	var pair pairFlags
	var how subtree.Comparison
	var brief bool
	cmd := &cobra.Command{
		Use:   "diff FIRST_PATH SECOND_PATH",
		Short: "Compare two subtrees, within an ensemble or between two",
		Long: `Compare the names, data and ACLs of two subtrees, but not their versions or times.
The exit status is 0 if they are the same, 1 if they differ, and higher if they
could not be compared in full.`,
		Example: `  zabkeeper diff -s zk1:2181 /app-before-upgrade /app
  zabkeeper diff -s old:2181 --to-server new:2181 --same-auth --brief / /`,
		Args: pair.twoPaths,
		RunE: func(cmd *cobra.Command, args []string) error {
			found := 0
			err := pair.places(cmd, args, func(ctx context.Context, first, second subtree.Place) error {
				return withListing(cmd, func(l *listing) error {
					return subtree.Compare(ctx, first, second, how, l.bar, func(d subtree.Difference) (err error) {
						if d.Differs() {
							found++
							err = printDifference(l, d, wantsJSON(cmd), brief)
						}
						return cmp.Or(err, l.flushIfDue())
					})
				})
			})
			switch {
			case err != nil:
				return client.Because(cmp.Or(client.CauseOf(err), notCompared), err)
			case found > 0:
				cmd.SilenceErrors = true
				return client.Because(different, fmt.Errorf("the subtrees differ in %s", counted(found, "znode")))
			}
			return nil
		},
	}
	pair.add(cmd)
	cmd.Flags().BoolVar(&how.IgnoreACLs, "ignore-acl", false, "do not compare ACLs")
	cmd.Flags().BoolVar(&how.Ephemerals, "ephemerals", false, "compare ephemerals too, though not their owners")
	cmd.Flags().BoolVarP(&brief, "brief", "q", false, "only name the znodes that differ")
	cmd.Flags().Bool("json", false, "print a line of JSON for each znode that differs")
	return cmd
}

func printDifference(w io.Writer, d subtree.Difference, asJSON, brief bool) error {
	if asJSON {
		side := func(n *znode.Node) *listed {
			switch {
			case n == nil:
				return nil
			case brief:
				return &listed{Path: n.Path}
			}
			return new(listedOf(client.Entry{Node: *n}))
		}
		return encodeLine(w, struct {
			In     []string `json:"differs"`
			First  *listed  `json:"first,omitempty"`
			Second *listed  `json:"second,omitempty"`
		}{d.In, side(d.First), side(d.Second)})
	}
	switch {
	case d.Second == nil:
		fmt.Fprintln(w, "Only in the first: ", plain(d.First.Path))
		return nil
	case d.First == nil:
		fmt.Fprintln(w, "Only in the second:", plain(d.Second.Path))
		return nil
	}
	for _, what := range d.In {
		fmt.Fprintf(w, "%-19s %s\n", "Differs in "+what+":", plain(d.First.Path))
		switch {
		case brief:
		case what == subtree.InData:
			printDataChange(w, d.First.Data, d.Second.Data)
		case what == subtree.InACL:
			fmt.Fprintf(w, "  -%s\n  +%s\n", znode.Join(d.First.ACL), znode.Join(d.Second.ACL))
		}
	}
	return nil
}

// printDataChange prints the lines that differ between two texts, or the sizes of other data.
func printDataChange(w io.Writer, before, after []byte) {
	if bytes.Equal(before, after) && (before == nil) == (after == nil) {
		fmt.Fprintln(w, "  The data is the same.")
		return
	}
	if !isLines(before) || !isLines(after) || !slices.Contains(before, '\n') && !slices.Contains(after, '\n') {
		fmt.Fprintf(w, "  -%s\n  +%s\n", describeData(before), describeData(after))
		return
	}
	lines := strings.Split(udiff.Unified("", "", string(before), string(after)), "\n")
	for i := 2; i < len(lines)-1; i++ { // The first two would name the files.
		fmt.Fprintf(w, "  %s%s\n", lines[i][:1], plain(strings.ReplaceAll(lines[i][1:], "\t", "    ")))
	}
}

func describeData(data []byte) string {
	switch {
	case data == nil:
		return "(null)"
	case len(data) == 0:
		return "(empty)"
	case isLines(data):
		return plain(string(data))
	}
	return fmt.Sprintf("(%s, not text) %s", counted(len(data), "byte"), startOf(data))
}
