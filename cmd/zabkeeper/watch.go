package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
)

func watchCommand() *cobra.Command {
	var server serverFlags
	var count uint
	var recursive bool
	cmd := &cobra.Command{
		Use:   "watch PATH",
		Short: "Print a line for each change of a znode, or in a subtree",
		Long: `Print "exists" or "absent" once the watch is set, and then "created", "deleted",
"changed" or "children" for each change. Quick changes may come as one. It
outlasts a lost connection, and fails if its session expires.

With -R it prints "created", "deleted" or "changed" for each change at or below
PATH, of the znodes that you may read. After a lost connection, or if it could not
print fast enough, it prints "missed": there may have been changes meanwhile. That
counts as one for --count.`,
		Example: "  zabkeeper watch -s zk1:2181 /app/config\n  zabkeeper watch --count 1 /app/ready\n  zabkeeper watch -R /app",
		Args:    pathFirst(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return server.ownSession(cmd, func(ctx context.Context, c *client.Client) error {
				var printed uint
				var printErr error
				watch := c.Watch
				if recursive {
					watch = c.WatchSubtree
				}
				err := watch(ctx, args[0], func(change client.Change) bool {
					printErr = report(cmd, change, func(w io.Writer) { fmt.Fprintln(w, change.Event, plain(change.Path)) })
					printed++
					return printErr == nil && (count == 0 || printed <= count)
				})
				if err == nil && count > 0 && printed <= count {
					err = context.Cause(ctx) // An interrupt is an error, so that a script does not take it for the awaited change.
				}
				return errors.Join(err, printErr)
			})
		},
	}
	server.add(cmd)
	cmd.Flags().UintVarP(&count, "count", "n", 0, "end after this `number` of changes")
	cmd.Flags().BoolVarP(&recursive, "recursive", "R", false, "watch the whole subtree")
	jsonFlag(cmd)
	return cmd
}
