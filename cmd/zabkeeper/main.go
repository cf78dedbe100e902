// Command zabkeeper is a drop-in replacement for the Apache ZooKeeper server.
package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/process"
	"github.com/zabkeeper/zabkeeper/server"
)

func main() {
	process.AbortOnCrash()
	os.Exit(run(os.Args[1:], func(*cobra.Command) {}))
}

// run executes a command line and returns the exit status. Tests use prepare to give the commands
// other streams.
func run(args []string, prepare func(root *cobra.Command)) (status int) {
	isUsage, asJSON := true, asksForJSON(args)
	var input *os.File
	defer func() { _ = input.Close() }()
	root := &cobra.Command{
		Use:     "zabkeeper",
		Short:   "A drop-in replacement for the Apache ZooKeeper server",
		Version: server.Version,

		SilenceErrors: asJSON,
		SilenceUsage:  asJSON,
		PersistentPreRunE: func(cmd *cobra.Command, args []string) error {
			if err := cmd.ValidateFlagGroups(); err != nil { // Cobra would check this only after this function has returned.
				return err
			}
			replaceDash, err := checkDashes(cmd, args)
			if err != nil {
				return err
			}
			// The command line is valid. Any later error is a failure of the work, and not a usage error.
			isUsage, cmd.SilenceUsage = false, true
			if replaceDash != nil {
				input, err = keepInput(cmd, replaceDash)
			}
			return err
		},
	}
	root.AddCommand(
		serveCommand(&status), checkCommand(), statusCommand(), leaderCommand(), containerCommand(), zkServerCommand(),
		dataCommand(), backupCommand(), restoreCommand(),
		lsCommand(), getCommand(), setCommand(), createCommand(), deleteCommand(), statCommand(), watchCommand(), probeCommand(),
		exportCommand(), importCommand(),
		whoAmICommand(),
	)
	root.SetFlagErrorFunc(explainFlag)
	root.SetArgs(args)
	prepare(root)
	err := root.Execute()
	if err == nil {
		return status
	}
	f := failureOf(err, isUsage)
	if asJSON {
		_ = encodeLine(root.ErrOrStderr(), f) // There is nowhere else to tell.
	}
	return f.Status
}
