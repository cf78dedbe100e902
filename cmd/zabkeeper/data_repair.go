package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/history"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/progress"
)

// errMemberWouldForget refuses a repair that can lose an acknowledged write. Suppose that A
// and B stored a write, A is down, and a repair cuts the write from B's log. B would vote
// with what is left, and B and C would elect a leader without the write. A member that is
// started on its damaged files has no vote until it has healed. The files cannot show
// whether there is a leader to heal from, so the operator has to say that there is none.
var errMemberWouldForget = errors.New("nothing was changed, because this member would vote as if it had never acknowledged the lost txns; " +
	"start ZabKeeper on the directory as it is, and it heals from the leader; if no other member can lead, give --no-leader")

func repairCommand() *cobra.Command {
	var files fileFlags
	var yes, dryRun, noLeader bool
	refuses := func(r *history.Repair) bool { return r.Member && r.Loses() && !noLeader && !dryRun }
	cmd := &cobra.Command{
		Use:   "repair DIR",
		Short: "Keep what a damaged directory still has",
		Long: `Keep the longest history that has no gap. It lists every txn that this loses, asks,
and moves the old files unchanged to a directory zabkeeper.aside.N. Stop the server
first.

A repair that loses txns is refused for a member of an ensemble, which could then
help to elect a leader that lacks acknowledged writes. Start the member instead,
and it heals from the leader. If no other member can lead, give --no-leader.`,
		Example: "  zabkeeper data repair /var/lib/zookeeper\n  zabkeeper data repair /data --log-dir /datalog --dry-run --json",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			r, err := withBar(cmd, func(bar *progress.Bar) (*history.Repair, error) {
				d, err := openData(args[0], files, bar)
				if err != nil {
					return nil, err
				}
				return d.Repair(func(plan *history.Repair) bool {
					bar.Clear()
					asks := !yes && !dryRun && !refuses(plan)
					if !wantsJSON(cmd) {
						printPlan(cmd.OutOrStdout(), plan)
					} else if asks {
						printPlan(cmd.ErrOrStderr(), plan)
					}
					return yes && !refuses(plan) || asks && confirm(cmd)
				})
			})
			if err != nil {
				return err
			}
			err = report(cmd, r, func(w io.Writer) {
				if len(r.Problems) == 0 {
					fmt.Fprintf(w, "Nothing to repair: the history is intact up to %v.\n", r.Keeps)
				} else if r.Done {
					fmt.Fprintln(w, "Repaired.")
					printQuarantined(w, r.Quarantined)
				}
			})
			if err == nil && refuses(r) {
				return errMemberWouldForget
			}
			if err == nil && len(r.Problems) > 0 && !r.Done && !dryRun {
				return errors.New("nothing was changed; answer yes, or give --yes")
			}
			return err
		},
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "only say what would be lost")
	cmd.Flags().BoolVar(&noLeader, "no-leader", false, "let a member lose txns, because there is no leader that it could heal from")
	cmd.MarkFlagsMutuallyExclusive("yes", "dry-run")
	files.add(cmd)
	jsonFlag(cmd)
	return cmd
}

func confirm(cmd *cobra.Command) bool {
	cmd.PrintErr("Repair? [yes/no] ")
	line, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n') // The end of the input counts as no.
	answer := strings.ToLower(strings.TrimSpace(line))
	return answer == "yes" || answer == "y"
}

func printPlan(w io.Writer, r *history.Repair) {
	for _, t := range r.Lost {
		fmt.Fprintln(w, "Lost:", t)
	}
	for _, gap := range r.Unreadable {
		switch {
		case gap.Last == 0:
			fmt.Fprintf(w, "Lost: any txns from %v on, which cannot be read\n", gap.First)
		case gap.Last>>32 != gap.First>>32: // The gap spans epochs, and nothing tells where the first ended.
			fmt.Fprintf(w, "Lost: any txns from %v to %v, which cannot be read\n", gap.First, gap.Last)
		default:
			fmt.Fprintf(w, "Lost: %v to %v, which cannot be read\n", gap.First, gap.Last)
		}
	}
	printProblems(w, r.Problems)
	if !r.Loses() {
		fmt.Fprintf(w, "A repair keeps the state as of %v, and loses no txn.\n", r.Keeps)
		return
	}
	fmt.Fprintf(w, "A repair keeps the state as of %v, and loses all that is listed above (%d readable txns).\n", r.Keeps, len(r.Lost))
	if r.Member {
		fmt.Fprintln(w, "This is a member of an ensemble. Unrepaired, it heals from a leader and loses nothing.\n"+
			"If no other member can lead, repair only the member that has the most, with --no-leader.")
	} else {
		fmt.Fprintf(w, "It begins epoch %d, and drops %d sessions and %d ephemerals, so that no zxid or lock comes back.\n", r.Epoch, r.Sessions, r.Ephemerals)
	}
}
