package main

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/znode"
	"github.com/zabkeeper/zabkeeper/server/control"
)

func whoAmICommand() *cobra.Command {
	var flags serverFlags
	cmd := &cobra.Command{
		Use:     "whoami",
		Short:   "Show the identities with which the commands log in, and whether they are an administrator's",
		Example: "  ZABKEEPER_AUTH=digest:super:password zabkeeper whoami",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return flags.control(cmd, func(ctx context.Context, c *client.Control) error {
				var me control.Standing
				if err := c.Call(ctx, control.WhoAmI, nil, &me); err != nil {
					return err
				}
				return report(cmd, me, func(w io.Writer) {
					verdict := map[bool]string{true: "an administrator", false: "no administrator"}[me.Administrator]
					who := "a stranger"
					if len(me.Identities) > 0 {
						who = znode.Identities(me.Identities)
					}
					fmt.Fprintf(w, "You are %s at %s, and %s.\n", who, plain(me.Host), verdict)
				})
			})
		},
	}
	flags.add(cmd)
	jsonFlag(cmd)
	return cmd
}
