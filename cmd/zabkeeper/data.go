package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/history"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/progress"
)

func dataCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "data",
		Short:   "Check, read, repair and purge a data directory, ZabKeeper's or Apache's",
		Example: "  zabkeeper data verify /var/lib/zookeeper",
		// Without these two, a misspelt command would print the help and succeed.
		Args: cobra.MatchAll(cobra.NoArgs, func(*cobra.Command, []string) error { return errors.New("name a command") }),
		Run:  func(*cobra.Command, []string) {},
	}
	cmd.AddCommand(verifyCommand(), dumpCommand(), duCommand(), repairCommand(), purgeCommand())
	return cmd
}

// openData opens a directory whose logs must be at hand.
func openData(path string, files fileFlags, bar *progress.Bar) (*history.Dir, error) {
	d, err := history.Open(path, files.options(bar))
	if err != nil {
		return nil, err
	}
	return d, d.CheckLogs()
}
