package main

import (
	"cmp"
	"fmt"
	"io"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/reconfig"
)

func memberCommand() *cobra.Command {
	return parentOf(&cobra.Command{
		Use:   "member",
		Short: "List or change the members of an ensemble, refusing what would lose the quorum",
		Long: `List or change the members of an ensemble, ZabKeeper or Apache. A change needs
reconfigEnabled=true on every member, and an administrator. It is made only if the
membership is still the one that was checked, and ends once it is in force.`,
		Example: "  zabkeeper member list\n  zabkeeper member add 'server.4=zk4:2888:3888;2181'",
	},
		memberListCommand(),
		memberChangeCommand(reconfig.Add, &cobra.Command{
			Use:   "add server.N=HOST:PORT:PORT[:observer];[HOST:]PORT",
			Short: "Add a voter that is running and has caught up, or an observer",
			Long: `Add a server to the membership. Start it first, with its myid, the present server
lines and its own: a voter is refused until it has caught up with the leader.`,
			Example: "  zabkeeper member add --dry-run 'server.4=zk4:2888:3888;2181'\n  zabkeeper member add 'server.5=zk5:2888:3888:observer;2181'",
		}),
		memberChangeCommand(reconfig.Remove, &cobra.Command{
			Use:   "remove ID",
			Short: "Remove a member, unless the others that serve are no quorum",
			Long: `Remove a server from the membership. It follows without a vote until you stop it.
A leader that is removed names its successor, so there is no election.`,
			Example: "  zabkeeper member remove 4",
		}),
		memberChangeCommand(reconfig.Promote, &cobra.Command{
			Use: "promote ID", Short: "Make an observer a voter", Example: "  zabkeeper member promote 5",
		}),
		memberChangeCommand(reconfig.Demote, &cobra.Command{
			Use: "demote ID", Short: "Make a voter an observer", Example: "  zabkeeper member demote 5",
		}),
	)
}

func memberListCommand() *cobra.Command {
	var flags serverFlags
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "Show the server lines in force, and the servers that follow without being in them",
		Example: "  zabkeeper member list --json | jq -r '.members[].line'",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			target, err := flags.target()
			if err != nil {
				return err
			}
			listing, err := reconfig.List(cmd.Context(), target)
			if err != nil {
				return err
			}
			return report(cmd, listing, func(out io.Writer) { printMembers(out, listing) })
		},
	}
	flags.add(cmd)
	jsonFlag(cmd)
	return cmd
}

func memberChangeCommand(kind reconfig.Kind, cmd *cobra.Command) *cobra.Command {
	var flags serverFlags
	var change reconfig.Change
	flags.add(cmd)
	jsonFlag(cmd)
	dryRun := cmd.Flags().Bool("dry-run", false, "only check the change, and show what it would lead to")
	wait := cmd.Flags().Duration("wait", time.Minute, "how long to wait for the members to take up their new roles")
	cmd.Args = cobra.MatchAll(cobra.ExactArgs(1), func(_ *cobra.Command, args []string) (err error) {
		change, err = reconfig.Parse(kind, args[0])
		return err
	})
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		target, err := flags.target()
		if err != nil {
			return err
		}
		ctx, stop := interruptible(cmd)
		defer stop()
		listing, err := reconfig.Apply(ctx, target, change, *dryRun, *wait)
		if err != nil {
			return err
		}
		return report(cmd, listing, func(out io.Writer) {
			printMembers(out, listing)
			if kind == reconfig.Remove && !*dryRun {
				fmt.Fprintf(out, "Take server %d out of the clients' lists, and stop it if it still runs.\n", change.ID)
			}
		})
	}
	return cmd
}

func printMembers(out io.Writer, l reconfig.Listing) {
	if len(l.Members) > 0 {
		table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "ID\tROLE\tLINE")
		for _, m := range l.Members {
			fmt.Fprintf(table, "%d\t%s\t%s\n", m.ID, plain(m.Role), cmp.Or(plain(m.Line), "(not in the membership)"))
		}
		table.Flush()
		fmt.Fprintln(out)
	}
	for _, warning := range l.Warnings {
		fmt.Fprintln(out, "Warning:", plain(warning))
	}
	if l.Version != "" && !l.DryRun {
		fmt.Fprintf(out, "The membership has the version %s.\n", l.Version)
	}
	fmt.Fprintln(out, plain(l.Summary))
}
