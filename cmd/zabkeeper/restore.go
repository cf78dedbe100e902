package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/history"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/progress"
)

func restoreCommand() *cobra.Command {
	var r history.Restoration
	var files fileFlags
	cmd := &cobra.Command{
		Use:   "restore SOURCE DIR",
		Short: "Make a data directory from a backup, or from another as of a zxid or time",
		Long: `Make the data directory DIR from a backup or from a data directory, which may be
DIR itself. With --log-dir, a backup goes on through the logs there. The result
begins a new epoch and has no sessions or ephemerals, so no zxid is used twice
and no lock comes back.

Stop every member of an ensemble first, and give each a copy of the result. The
result is another history, so a member that is restored alone stays out of its
ensemble. Among Apache members it would replace their data.`,
		Example: `  zabkeeper restore /backups/zookeeper.snapshot /var/lib/zookeeper
  zabkeeper restore /backups/zookeeper.snapshot --log-dir /backups/logs --as-of 2026-03-01T14:30:00Z /tmp/restored
  zabkeeper restore --as-of 0x500000a2f --replace /var/lib/zookeeper /var/lib/zookeeper`,
		Args: cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			r.Source, r.DataDir = args[0], args[1]
			done, err := withBar(cmd, func(bar *progress.Bar) (*history.Restored, error) { return history.Restore(r, files.options(bar)) })
			if err != nil {
				return err
			}
			return report(cmd, done, func(w io.Writer) {
				summary := "%s has %d znodes as of %v, and goes on from %v in epoch %d.\nDropped %d sessions and %d ephemerals.\n"
				if r.DryRun {
					summary = "%s would have %d znodes as of %v, and go on from %v in epoch %d.\nWould drop %d sessions and %d ephemerals.\n"
				}
				fmt.Fprintf(w, summary, r.DataDir, done.Znodes, done.AsOf, done.Zxid, done.Epoch, done.Sessions, done.Ephemerals)
				printQuarantined(w, done.Quarantined)
				if done.Replaces != 0 {
					fmt.Fprintf(w, "Would move aside the data that is there, which goes up to %v.\n", done.Replaces)
				}
			})
		},
	}
	asOfFlag(cmd, &r.AsOf)
	files.add(cmd)
	cmd.Flags().StringVar(&r.LogDir, "new-log-dir", "", "the dataLogDir `directory` that goes with DIR (default DIR, or --log-dir if SOURCE is DIR)")
	cmd.Flags().BoolVar(&r.Replace, "replace", false, "move the data that DIR has to a directory zabkeeper.aside.N")
	cmd.Flags().Int64Var(&r.Epoch, "epoch", 0, "begin this `epoch`, which must be above all that any member has used")
	cmd.Flags().BoolVar(&r.DryRun, "dry-run", false, "read the source and say what DIR would have, and change nothing")
	jsonFlag(cmd)
	return cmd
}

func printQuarantined(w io.Writer, dirs []string) {
	for _, dir := range dirs {
		fmt.Fprintf(w, "The old files are in %s.\n", dir)
	}
}
