package main

import (
	"context"
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/server/control"
)

func reloadCommand() *cobra.Command {
	var flags serverFlags
	cmd := &cobra.Command{
		Use:   "reload",
		Short: "Have every member read its certificates, passwords and log level again",
		Long: `Have every member do what SIGHUP does: read its settings again, and apply the key
stores and trust stores, the JAAS file's DIGEST-MD5 passwords, the superDigest and
zabkeeper.logLevel. What does not load stays as it was. Other settings that have
changed are listed, and wait for a restart. Only an administrator may.

The exit status is 1 if something has failed, or a member was not reached.`,
		Example: `  zabkeeper reload
  zabkeeper reload --member 2`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			member := chosenMember(cmd)
			return flags.control(cmd, func(ctx context.Context, c *client.Control) error {
				var got control.Reloads
				if err := c.Call(ctx, control.Reload, control.Choice{All: member == nil, Member: member}, &got); err != nil {
					return err
				}
				if err := report(cmd, got, func(w io.Writer) { printReloads(w, got) }); err != nil {
					return err
				}
				for _, m := range got.Members {
					if len(m.Failed) > 0 {
						return fmt.Errorf("server %d could not reload %s, and goes on with what it had", m.ID, plain(m.Failed[0].What))
					}
				}
				return notReached(len(got.Members), got.Unseen)
			})
		},
	}
	cmd.Flags().Int64("member", 0, "only the member with this `id`")
	flags.add(cmd)
	jsonFlag(cmd)
	return cmd
}

func printReloads(w io.Writer, got control.Reloads) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	if len(got.Members) > 0 {
		fmt.Fprintln(table, "ID\tOUTCOME\tWHAT")
	}
	for _, m := range got.Members {
		row := func(outcome, what string) { fmt.Fprintf(table, "%d\t%s\t%s\n", m.ID, outcome, plain(what)) }
		for _, what := range m.Reloaded {
			row("reloaded", what)
		}
		for _, f := range m.Failed {
			row("failed", f.What+": "+f.Error)
		}
		for _, what := range m.NeedRestart {
			row("needs a restart", what)
		}
		if len(m.Reloaded)+len(m.Failed)+len(m.NeedRestart) == 0 {
			row("unchanged", "-")
		}
	}
	_ = table.Flush() // The caller's own flush reports an error.
	printUnseen(w, got.Unseen)
}
