package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/container"
)

func containerCommand() *cobra.Command {
	var uid uint32
	cmd := &cobra.Command{
		Use:   "container [--uid N] COMMAND [ARG...]",
		Short: "Configure a container from ZOO_* variables, then run a command",
		Long: `The entry point of a container. It writes zoo.cfg and myid, where they are
missing, from the ZOO_* variables of the official ZooKeeper image, and then
replaces itself with COMMAND.`,
		Example: `  ZOO_MY_ID=2 ZOO_SERVERS="server.1=zoo1:2888:3888;2181 server.2=zoo2:2888:3888;2181" \
    zabkeeper container zkServer.sh start-foreground`,
		Args:                  cobra.MinimumNArgs(1),
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			program, err := exec.LookPath(args[0])
			if err != nil {
				return err
			}
			if err := container.RefuseBitnami(os.Environ()); err != nil {
				return err
			}
			if name := filepath.Base(program); uid != 0 && os.Geteuid() == 0 && (name == "zkServer.sh" || name == "zabkeeper") {
				if err := container.Become(int(uid), os.Getenv); err != nil {
					return err
				}
			}
			notices, err := container.WriteFiles(os.Getenv)
			if err != nil {
				return err
			}
			for _, notice := range notices {
				cmd.PrintErrln(notice)
			}
			return &os.PathError{Op: "exec", Path: program, Err: syscall.Exec(program, args, container.Environ(os.Environ(), os.Getenv))}
		},
	}
	cmd.Flags().SetInterspersed(false)
	cmd.Flags().Uint32Var(&uid, "uid", 0, "if root runs zkServer.sh or zabkeeper, give the data and log directories to user `N`, and run as that user and group")
	return cmd
}
