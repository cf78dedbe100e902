package main

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/znode"
)

func getCommand() *cobra.Command {
	var server serverFlags
	cmd := &cobra.Command{
		Use:     "get PATH",
		Short:   "Print a znode's data",
		Long:    "Print a znode's data, byte for byte. At a terminal it gets a newline, and is quoted unless it is text.",
		Example: "  zabkeeper get -s zk1:2181 /app/config > config.bin",
		Args:    pathFirst(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return server.session(cmd, func(_ context.Context, c *client.Client) error {
				data, stat, err := c.Get(args[0])
				if err != nil {
					return err
				}
				return report(cmd, struct {
					Path string `json:"path"`
					znode.Data
					Stat znode.Stat `json:"stat"`
				}{args[0], znode.DataOf(data), znode.StatOf(stat)}, func(w io.Writer) { printData(w, cmd, data) })
			})
		},
	}
	server.add(cmd)
	jsonFlag(cmd)
	return cmd
}

// printData writes the exact bytes, unless they are on their way to a terminal.
func printData(w io.Writer, cmd *cobra.Command, data []byte) {
	switch {
	case !isTerminal(cmd.OutOrStdout()):
		fmt.Fprintf(w, "%s", data)
	case znode.IsText(data) && !strings.ContainsFunc(string(data), znode.Reorders):
		fmt.Fprintln(w, strings.TrimSuffix(string(data), "\n"))
	default:
		fmt.Fprintf(w, "%q\n", data)
	}
}
