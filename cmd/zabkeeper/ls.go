package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/progress"
)

func lsCommand() *cobra.Command {
	var server serverFlags
	var recursive bool
	cmd := &cobra.Command{
		Use:     "ls PATH",
		Short:   "List a znode's children",
		Example: "  zabkeeper ls -s zk1:2181 /brokers/ids\n  zabkeeper ls -R /app",
		Args:    pathFirst(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return server.session(cmd, func(ctx context.Context, c *client.Client) error {
				names, err := withBar(cmd, func(bar *progress.Bar) ([]string, error) {
					if !recursive {
						return c.List(args[0])
					}
					levels, err := c.Levels(ctx, args[0], bar)
					return slices.Sorted(slices.Values(slices.Concat(levels...))), err
				})
				if err != nil && !client.IsPartial(err) {
					return err
				}
				return cmp.Or(report(cmd, names, func(w io.Writer) {
					for _, name := range names {
						fmt.Fprintln(w, name)
					}
				}), err)
			})
		},
	}
	server.add(cmd)
	cmd.Flags().BoolVarP(&recursive, "recursive", "R", false, "list the paths of the whole subtree")
	jsonFlag(cmd)
	return cmd
}
