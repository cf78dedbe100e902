package main

import (
	"context"
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/znode"
)

func setCommand() *cobra.Command {
	var server serverFlags
	var file string
	var version int32
	var dryRun bool
	cmd := &cobra.Command{
		Use:     "set PATH {DATA | --file FILE}",
		Short:   "Replace a znode's data",
		Example: "  zabkeeper set -s zk1:2181 /app/mode active\n  zabkeeper set --version 7 --file config.bin /app/config",
		Args: cobra.MatchAll(pathFirst(2), func(_ *cobra.Command, args []string) error {
			if len(args) == 1 && file == "" {
				return errors.New(`give the data, or --file; "" empties the znode`)
			}
			return nil
		}),
		RunE: func(cmd *cobra.Command, args []string) error {
			data, err := dataArgument(cmd, args, file)
			if err != nil {
				return err
			}
			return server.session(cmd, func(_ context.Context, c *client.Client) error {
				if dryRun {
					return previewSet(cmd, c, args[0], data, version)
				}
				stat, err := c.Set(args[0], data, version)
				if err != nil {
					return err
				}
				return report(cmd, znode.StatOf(stat), func(io.Writer) {})
			})
		},
	}
	server.add(cmd)
	fileFlag(cmd, &file)
	cmd.Flags().Int32Var(&version, "version", -1, "fail unless the znode has this `version`")
	dryRunFlag(cmd, &dryRun)
	jsonFlag(cmd)
	return cmd
}

func previewSet(cmd *cobra.Command, c *client.Client, path string, data []byte, version int32) error {
	before, stat, err := c.Get(path)
	if err == nil {
		err = checkVersion(path, stat, version)
	}
	if err != nil {
		return err
	}
	return reportOverwrite(cmd, path, before, data, "")
}
