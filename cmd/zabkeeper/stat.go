package main

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/znode"
)

func statCommand() *cobra.Command {
	var server serverFlags
	cmd := &cobra.Command{
		Use:     "stat PATH",
		Short:   "Print a znode's Stat and ACL",
		Example: "  zabkeeper stat -s zk1:2181 --json /app/config | jq .version",
		Args:    pathFirst(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return server.session(cmd, func(_ context.Context, c *client.Client) error {
				found, err := c.Stat(args[0])
				if err != nil {
					return err
				}
				acl, err := c.ACL(args[0])
				if err != nil && client.CauseOf(err) != client.NoAuth { // Some servers show the Stat to a user who may not read the ACL.
					return err
				}
				stat := znode.StatOf(found)
				return report(cmd, struct {
					znode.Stat
					ACL []znode.ACL `json:"acl,omitempty"`
				}{stat, acl}, func(w io.Writer) {
					if fmt.Fprintln(w, stat); len(acl) > 0 {
						fmt.Fprintln(w, "acl:", znode.Join(acl))
					}
				})
			})
		},
	}
	server.add(cmd)
	jsonFlag(cmd)
	return cmd
}
