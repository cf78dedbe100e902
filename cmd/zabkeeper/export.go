package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/changes"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/history"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/progress"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/subtree"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/znode"
)

func exportCommand() *cobra.Command {
	var server serverFlags
	var files fileFlags
	var source string
	var asOf history.Point
	cmd := &cobra.Command{
		Use:   "export PATH",
		Short: "Print a subtree, with data and ACLs, as JSON lines",
		Long: `Print a subtree as JSON lines for "zabkeeper import", from a running server, a
backup, or a data directory. A directory is only read, and its server may be
running. With --as-of it is the subtree at that zxid or time, which a running
server gives only to the super user. Ephemerals are left out, and so is /zookeeper
unless PATH is in it. It goes on past znodes that it may not read, names them, and
fails.`,
		Example: `  zabkeeper export -s zk1:2181 /app > app.jsonl
  zabkeeper export --as-of 0x500000a2f /app | zabkeeper import -
  zabkeeper export --from /var/lib/zookeeper --as-of 2026-03-01T14:30:00Z /app > app.jsonl`,
		Args: cobra.MatchAll(pathFirst(1), func(*cobra.Command, []string) error {
			if source == "" && files.logDir != "" {
				return errors.New("--log-dir needs --from")
			}
			return nil
		}),
		RunE: func(cmd *cobra.Command, args []string) error {
			var done subtree.Exported
			var state string
			export := func(walk func(func(znode.Node) error) error) (err error) {
				done, err = subtree.Export(cmd.OutOrStdout(), walk)
				return err
			}
			err := withBarBeside(cmd, func(bar *progress.Bar) error {
				if source == "" && asOf.IsSet() {
					return server.control(cmd, func(ctx context.Context, c *client.Control) error {
						return export(func(visit func(znode.Node) error) error {
							zxid, err := changes.Walk(ctx, c, args[0], asOf.Control(), bar, visit)
							state = " as of " + plain(zxid)
							return err
						})
					})
				}
				if source == "" {
					return server.session(cmd, func(ctx context.Context, c *client.Client) error {
						return export(func(visit func(znode.Node) error) error { return c.Walk(ctx, args[0], bar, visit) })
					})
				}
				s, _, err := history.Load(source, asOf, files.options(bar))
				if err != nil {
					return err
				}
				state = fmt.Sprintf(" as of %v", s.Zxid())
				return export(func(visit func(znode.Node) error) error {
					return s.Walk(args[0], func(n znode.Node) error {
						if args[0] == "/" && znode.Within(n.Path, znode.System) { // A client's Walk leaves it out too.
							return nil
						}
						return visit(n)
					})
				})
			})
			switch {
			case client.IsPartial(err):
				return fmt.Errorf("exported %d znodes, but %w", done.Znodes, err)
			case err != nil:
				return err
			case wantsJSON(cmd):
				return encodeLine(cmd.ErrOrStderr(), done)
			}
			cmd.PrintErrf("Exported %d znodes%s; left out %d ephemerals.\n", done.Znodes, state, done.Ephemerals)
			return nil
		},
	}
	server.add(cmd)
	cmd.Flags().StringVar(&source, "from", "", "read this backup or data `directory`, and no server")
	asOfFlag(cmd, &asOf)
	files.add(cmd)
	cmd.MarkFlagsMutuallyExclusive("server", "from")
	cmd.Flags().Bool("json", false, "print the counts or the error, on standard error, as JSON too")
	return cmd
}
