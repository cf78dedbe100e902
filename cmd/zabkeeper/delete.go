package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/progress"
)

func deleteCommand() *cobra.Command {
	var server serverFlags
	var recursive bool
	var version int32
	cmd := &cobra.Command{
		Use:     "delete PATH",
		Short:   "Delete a znode, or a subtree",
		Example: "  zabkeeper delete -s zk1:2181 /app/mode\n  zabkeeper delete -r /app/old",
		Args:    pathFirst(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return server.session(cmd, func(ctx context.Context, c *client.Client) error {
				if !recursive {
					return c.Delete(args[0], version)
				}
				_, err := withBar(cmd, func(bar *progress.Bar) (any, error) { return nil, c.DeleteAll(ctx, args[0], bar) })
				return err
			})
		},
	}
	server.add(cmd)
	cmd.Flags().BoolVarP(&recursive, "recursive", "r", false, "delete all that is under it too")
	cmd.Flags().Int32Var(&version, "version", -1, "fail unless the znode has this `version`")
	cmd.MarkFlagsMutuallyExclusive("recursive", "version")
	cmd.Flags().Bool("json", false, "print an error as JSON")
	return cmd
}
