package main

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/progress"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/subtree"
)

func deleteCommand() *cobra.Command {
	var server serverFlags
	var recursive, dryRun bool
	var version int32
	cmd := &cobra.Command{
		Use:     "delete PATH",
		Short:   "Delete a znode, or a subtree",
		Example: "  zabkeeper delete -s zk1:2181 /app/mode\n  zabkeeper delete -r --dry-run /app/old",
		Args:    pathFirst(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return server.session(cmd, func(ctx context.Context, c *client.Client) error {
				if dryRun {
					return previewDelete(ctx, cmd, c, args[0], recursive, version)
				}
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
	dryRunFlag(cmd, &dryRun)
	cmd.Flags().Bool("json", false, "print an error or a dry run as JSON")
	return cmd
}

func previewDelete(ctx context.Context, cmd *cobra.Command, c *client.Client, path string, recursive bool, version int32) error {
	levels, err := withBar(cmd, func(bar *progress.Bar) ([][]string, error) {
		if recursive {
			return c.LevelsToDelete(ctx, path, bar)
		}
		return [][]string{{path}}, checkDelete(c, path, version)
	})
	if err != nil {
		return err
	}
	would := dryRun{DryRun: true}
	for _, path := range slices.Sorted(slices.Values(slices.Concat(levels...))) {
		would.Writes = append(would.Writes, subtree.Write{Action: "delete", Path: path})
	}
	return report(cmd, would, func(w io.Writer) {
		printWrites(w, would.Writes)
		fmt.Fprintf(w, "Would delete %s.\n", counted(len(would.Writes), "znode"))
	})
}

// checkDelete fails as deleting one znode would.
func checkDelete(c *client.Client, path string, version int32) error {
	stat, err := c.Stat(path)
	if err == nil {
		err = checkVersion(path, stat, version)
	}
	if err == nil && stat.NumChildren > 0 {
		err = client.Because(client.NotEmpty, fmt.Errorf("%s: node has children", plain(path)))
	}
	return err
}
