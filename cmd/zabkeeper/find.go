package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/subtree"
)

func findCommand() *cobra.Command {
	var server serverFlags
	var scope client.Scope
	var tests []subtree.Test
	var minDepth uint
	var long bool
	cmd := &cobra.Command{
		Use:   "find [PATH]",
		Short: "List the znodes of a subtree that pass every given test",
		Long: `List the znodes of a subtree that pass every given test. A test may be given twice,
as for a range. Finding nothing is no failure. It goes on past znodes that it may
not read, names them, and fails.`,
		Example: `  zabkeeper find -s zk1:2181 --name 'lock-*' --kind ephemeral --created +1h -l
  zabkeeper find /app --data 'db[0-9]+\.example' --modified -10m
  zabkeeper find --size +512K --json | jq .stat.data_length`,
		Args: optionalPath,
		RunE: func(cmd *cobra.Command, args []string) error {
			scope.Data, scope.ACL = cmd.Flags().Changed("data"), long
			return server.session(cmd, func(ctx context.Context, c *client.Client) error {
				return withListing(cmd, func(l *listing) error {
					return l.walk(ctx, c, pathOrRoot(args), scope, func(e client.Entry) error {
						if long && e.Depth == 0 && !wantsJSON(cmd) {
							printLongHeader(l)
						}
						switch {
						case uint(e.Depth) < minDepth || slices.ContainsFunc(tests, func(passes subtree.Test) bool { return !passes(e) }):
						case wantsJSON(cmd):
							return encodeLine(l, listedOf(e))
						case long:
							printLongRow(l, e, e.Path)
						default:
							fmt.Fprintln(l, plain(e.Path))
						}
						return nil
					})
				})
			})
		},
	}
	server.add(cmd)
	test := func(name string, parse func(string) (subtree.Test, error), usage string) {
		cmd.Flags().Func(name, usage, func(text string) error {
			test, err := parse(text)
			tests = append(tests, test)
			return err
		})
	}
	test("name", subtree.ByName, "its whole name matches this `pattern`, with *, ? and [a-z]")
	test("regex", subtree.ByPath, "its path contains this regular `expression`")
	test("data", subtree.ByData, "its data contains this regular `expression`")
	test("kind", subtree.ByKind, "it is of this `kind`: persistent, ephemeral or sequential")
	test("owner", subtree.ByOwner, "it is an ephemeral of this `session`, such as 0x1000a2f0001")
	test("size", subtree.BySize, "its data has so many `bytes`: 0, +10K for more, -1M for less")
	test("modified", subtree.ByModified, "its data has this `age`: +30d for older, -10m for newer")
	test("created", subtree.ByCreated, "it has this `age` itself")
	cmd.Flags().Var((*depthValue)(&scope.Levels), "max-depth", "go at most so many levels below PATH")
	cmd.Flags().UintVar(&minDepth, "min-depth", 0, "it is at least this `number` of levels below PATH")
	longFlag(cmd, &long)
	cmd.Flags().Bool("json", false, "print a line of JSON for each znode")
	return cmd
}

func longFlag(cmd *cobra.Command, long *bool) {
	cmd.Flags().BoolVarP(long, "long", "l", false, "show each znode's owner, version, children, size, time and ACL")
}
