package main

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/progress"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/subtree"
)

func importCommand() *cobra.Command {
	var server serverFlags
	var to pathValue
	var overwrite, dryRun bool
	cmd := &cobra.Command{
		Use:   "import FILE",
		Short: "Create the znodes of an export",
		Long: `Create the znodes that "zabkeeper export" printed; - is the standard input. All of
the file is checked before the first write. Znodes that exist are kept as they
are, so an import that broke off can be run again.`,
		Example: `  zabkeeper import -s zk1:2181 app.jsonl
  zabkeeper export -s old:2181 /app | zabkeeper import -s new:2181 --to /apps/shop -`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			in, err := openInput(cmd, args[0])
			if err != nil {
				return err
			}
			defer in.Close()
			lines, err := subtree.Read(in, string(to))
			if err != nil {
				return fmt.Errorf("the export is refused, and nothing was imported: %w", err)
			}
			// The import may add an identity to its session, which the shell's later commands must not have.
			return server.ownSession(cmd, func(ctx context.Context, c *client.Client) error {
				done, err := withBar(cmd, func(bar *progress.Bar) (subtree.Imported, error) {
					return subtree.Apply(ctx, c, lines, overwrite, dryRun, bar)
				})
				if err != nil {
					return err
				}
				return reportImported(cmd, done)
			})
		},
	}
	server.add(cmd)
	cmd.Flags().Var(&to, "to", "put the top of the subtree here")
	cmd.Flags().BoolVar(&overwrite, "overwrite", false, "set the data and ACL of znodes that exist")
	dryRunFlag(cmd, &dryRun)
	jsonFlag(cmd)
	return cmd
}

func reportImported(cmd *cobra.Command, done subtree.Imported) error {
	return report(cmd, done, func(w io.Writer) {
		summary := "Created %s, overwrote %d, and kept %d that existed.\n"
		if done.DryRun {
			summary = "Would create %s, overwrite %d, and keep %d that exist.\n"
		}
		printWrites(w, done.Writes)
		fmt.Fprintf(w, summary, counted(done.Created, "znode"), done.Overwritten, done.Kept)
		if done.Ephemerals > 0 {
			fmt.Fprintf(w, "Left out %s.\n", counted(done.Ephemerals, "ephemeral"))
		}
		for _, warning := range done.Warnings {
			fmt.Fprintln(w, "Warning:", plain(warning))
		}
	})
}
