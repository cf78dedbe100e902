// Command zabkeeper is a drop-in replacement for the Apache ZooKeeper server.
package main

import (
	"errors"
	"io"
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
func run(args []string, prepare func(root *cobra.Command)) int {
	asJSON := asksForJSON(args)
	var stderr io.Writer
	status, err := execute(args, func(root *cobra.Command) {
		root.SilenceErrors, root.SilenceUsage = asJSON, asJSON
		prepare(root)
		stderr = root.ErrOrStderr()
	})
	if err == nil {
		return status
	}
	f := failureOf(err)
	if asJSON {
		_ = encodeLine(stderr, f) // There is nowhere else to tell.
	}
	return f.Status
}

// execute is the part of run that the shell uses for each of its lines. The status is that of "serve".
func execute(args []string, prepare func(root *cobra.Command)) (status int, err error) {
	isUsage := true
	var input *os.File
	defer func() { _ = input.Close() }()
	root := rootCommand(&status)
	root.PersistentPreRunE = func(cmd *cobra.Command, args []string) error {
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
	}
	root.SetArgs(args)
	prepare(root)
	escapeErrors(root)
	err = root.Execute()
	if shown, ok := errors.AsType[escapedError](err); ok {
		err = shown.error // JSON has escapes of its own.
	}
	if err != nil && isUsage {
		err = usageError{err}
	}
	return status, err
}

// parentOf makes cmd a command that only has others below it.
func parentOf(cmd *cobra.Command, below ...*cobra.Command) *cobra.Command {
	// Without Args and Run, a misspelt command would print the help and succeed.
	cmd.Args = cobra.MatchAll(cobra.NoArgs, func(*cobra.Command, []string) error { return errors.New("name a command") })
	cmd.Run = func(*cobra.Command, []string) {}
	cmd.AddCommand(below...)
	return cmd
}

func rootCommand(status *int) *cobra.Command {
	root := &cobra.Command{
		Use:     "zabkeeper",
		Short:   "A drop-in replacement for the Apache ZooKeeper server",
		Version: server.Version,
	}
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, cmd := range commands {
			cmd.GroupID = title
		}
		root.AddCommand(commands...)
	}
	group("To run a server:", serveCommand(status), checkCommand(), containerCommand(), podCommand(status), zkServerCommand())
	group("To work with znodes:", lsCommand(), getCommand(), setCommand(), createCommand(), deleteCommand(), statCommand(), watchCommand(),
		treeCommand(), findCommand(), cpCommand(), diffCommand(), editCommand(), shellCommand(),
		exportCommand(), importCommand(), aclCommand(), quotaCommand())
	group("To answer an incident:", statusCommand(), ownerCommand(), sessionsCommand(), historyCommand(), topCommand(), usageCommand(), whoAmICommand())
	group("To look after an ensemble:", memberCommand(), leaderCommand(), probeCommand(), logCommand(), reloadCommand(), bundleCommand(),
		digestCommand(), backupCommand(), restoreCommand(), dataCommand())
	root.SetFlagErrorFunc(explainFlag)
	return root
}
