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
	cmd := &cobra.Command{
		Use:   "watch PATH",
		Short: "Print a line for each change of a znode",
		Long: `Print "exists" or "absent" once the watch is set, and then "created", "deleted",
"changed" or "children" for each change. Quick changes may come as one. It
outlasts a lost connection, and fails if its session expires.`,
		Example: "  zabkeeper watch -s zk1:2181 /app/config\n  zabkeeper watch --count 1 /app/ready",
		Args:    pathFirst(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return server.session(cmd, func(ctx context.Context, c *client.Client) error {
				var printed uint
				var printErr error
				err := c.Watch(ctx, args[0], func(change client.Change) bool {
					printErr = report(cmd, change, func(w io.Writer) { fmt.Fprintln(w, change.Event, change.Path) })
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
	jsonFlag(cmd)
	return cmd
}
