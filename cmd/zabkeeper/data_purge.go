package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/history"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/progress"
)

func purgeCommand() *cobra.Command {
	var files fileFlags
	var keep int
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "purge DIR",
		Short: "Delete old snapshots and logs",
		Long: `Delete all but the newest snapshots and the logs that follow them, as autopurge
does, after a check that a server would start on what remains.`,
		Example: "  zabkeeper data purge /var/lib/zookeeper --keep 5 --dry-run",
		Args: cobra.MatchAll(cobra.ExactArgs(1), func(*cobra.Command, []string) error {
			if keep < 3 {
				return fmt.Errorf("--keep is %d, and must be 3 or more", keep)
			}
			return nil
		}),
		RunE: func(cmd *cobra.Command, args []string) error {
			purged, err := withBar(cmd, func(bar *progress.Bar) (*history.Purged, error) {
				d, err := openData(args[0], files, bar)
				if err != nil {
					return nil, err
				}
				return d.Purge(keep, dryRun)
			})
			if err != nil {
				return err
			}
			return report(cmd, purged, func(w io.Writer) {
				for _, file := range purged.Files {
					fmt.Fprintln(w, file)
				}
				verb := "Deleted"
				if dryRun {
					verb = "Would delete"
				}
				fmt.Fprintf(w, "%s %d files of %d bytes.\n", verb, len(purged.Files), purged.Bytes)
			})
		},
	}
	cmd.Flags().IntVar(&keep, "keep", 3, "the `number` of snapshots to keep")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "only list the files")
	files.add(cmd)
	jsonFlag(cmd)
	return cmd
}
