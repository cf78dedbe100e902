package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/word"
	"github.com/zabkeeper/zabkeeper/server/config"
)

// zkServerCommand does the parts of zkServer.sh that have to understand zoo.cfg. It prints the
// messages of Apache's script on standard output, because other scripts match them, and the cause
// of a failure on standard error.
func zkServerCommand() *cobra.Command {
	root := &cobra.Command{
		Use: "zkserver", Short: "The parts of zkServer.sh that read zoo.cfg", Example: "  zkServer.sh status", Hidden: true,
	}
	add := func(verb, short string, do func(*cobra.Command, config.Location) error) {
		root.AddCommand(&cobra.Command{
			Use: verb + " zoo.cfg", Short: short, Example: "  zabkeeper zkserver " + verb + " /conf/zoo.cfg", Args: cobra.ExactArgs(1),
			RunE: func(cmd *cobra.Command, args []string) error {
				at, err := config.Locate(args[0], os.Getenv)
				if err != nil {
					return err
				}
				return do(cmd, at)
			},
		})
	}
	add("status", "Print the server's mode", printMode)
	add("initialized", "Fail unless the data directories exist", requireDirectories)
	add("data-dir", "Print dataDir", func(cmd *cobra.Command, at config.Location) error {
		_, err := fmt.Fprintln(cmd.OutOrStdout(), at.DataDir)
		return err
	})
	return root
}

func requireDirectories(cmd *cobra.Command, at config.Location) error {
	for _, dir := range [][2]string{{"data", at.DataDir}, {"txnlog", at.DataLogDir}} {
		if _, err := os.Stat(filepath.Join(dir[1], "version-2")); err != nil {
			fmt.Fprintf(cmd.OutOrStdout(), "ZooKeeper %s directory is missing at %s fix the path or run initialize\n", dir[0], dir[1])
			return err
		}
	}
	return nil
}

func printMode(cmd *cobra.Command, at config.Location) error {
	out, addr, secure := cmd.OutOrStdout(), at.ClientAddr, at.ClientAddr == ""
	if secure {
		addr = at.SecureAddr
	}
	if addr == "" {
		fmt.Fprintln(out, "Unable to find either secure or unsecure client port in any configs. Terminating.")
		return errors.New("no client port; zkServer.sh check shows the faults of the configuration")
	}
	addr = word.Local(addr)
	host, port, _ := net.SplitHostPort(addr)
	fmt.Fprintf(out, "Client port found: %s. Client address: %s. Client SSL: %t.\n", port, host, secure)
	err := askMode(cmd.Context(), out, addr, secure)
	if err != nil {
		fmt.Fprintln(out, "Error contacting service. It is probably not running.")
	}
	return err
}

func askMode(ctx context.Context, out io.Writer, addr string, secure bool) error {
	dial, err := dialer(secure)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second) // Apache's script waits this long too.
	defer cancel()
	answer, err := dial.Ask(ctx, addr, "srvr")
	if err != nil {
		return err
	}
	s, err := word.ParseSrvr(answer)
	if err == nil {
		_, err = fmt.Fprintln(out, "Mode:", s.Mode)
	}
	return err
}
