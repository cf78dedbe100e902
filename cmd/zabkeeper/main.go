// Command zabkeeper is a drop-in replacement for the Apache ZooKeeper server.
package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/zabkeeper/zabkeeper/server"
)

const (
	statusFailure = 1
	statusUsage   = 2 // Apache's, for wrong arguments or settings
)

func main() { os.Exit(run(os.Args[1:], func(*cobra.Command) {})) }

// run returns the exit status. Tests give the commands other streams in prepare.
func run(args []string, prepare func(root *cobra.Command)) (status int) {
	failure := statusUsage
	root := &cobra.Command{
		Use:     "zabkeeper",
		Short:   "A drop-in replacement for the Apache ZooKeeper server",
		Version: server.Version,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			if err := cmd.ValidateFlagGroups(); err != nil { // Cobra would do it only after this.
				return err
			}
			// From here on an error is the work's, not the command line's.
			failure, cmd.SilenceUsage = statusFailure, true
			return nil
		},
	}
	root.AddCommand(
		serveCommand(&status), checkCommand(), statusCommand(), containerCommand(), zkServerCommand(),
		dataCommand(), backupCommand(), restoreCommand(),
		lsCommand(), getCommand(), setCommand(), createCommand(), deleteCommand(), statCommand(), watchCommand(),
		exportCommand(), importCommand(),
	)
	root.SetArgs(args)
	prepare(root)
	if root.Execute() != nil {
		return failure
	}
	return status
}
