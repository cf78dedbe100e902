package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/history"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/progress"
	"github.com/zabkeeper/zabkeeper/zab/store"
)

func dataCommand() *cobra.Command {
	return parentOf(&cobra.Command{
		Use:     "data",
		Short:   "Check, read, repair and purge a data directory, ZabKeeper's or Apache's",
		Example: "  zabkeeper data verify /var/lib/zookeeper",
	}, verifyCommand(), dumpCommand(), duCommand(), repairCommand(), purgeCommand(), acceptLossCommand())
}

// openData opens a directory, and fails if its logs seem to be elsewhere.
func openData(path string, files fileFlags, bar *progress.Bar) (*history.Dir, error) {
	d, err := history.Open(path, files.options(bar))
	if err != nil {
		return nil, err
	}
	return d, d.CheckLogs()
}

// fileFlags say how logs and snapshots are read.
type fileFlags struct {
	logDir       string
	maxBuffer    uint32
	ignoreDigest bool
}

func (f *fileFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.logDir, "log-dir", "", "the dataLogDir `directory` of the data that is read, if it differs from dataDir, or the logs that follow a backup")
	f.addLimits(cmd)
}

func (f *fileFlags) addLimits(cmd *cobra.Command) {
	cmd.Flags().Uint32Var(&f.maxBuffer, "jute-maxbuffer", history.DefaultMaxBuffer, "the server's jute.maxbuffer, in `bytes`")
	cmd.Flags().BoolVar(&f.ignoreDigest, "ignore-digest", false, "accept a tree that does not match its recorded digest")
	// The store's errors name the server's setting. A tool has a flag in its place.
	work := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		err := work(cmd, args)
		if errors.Is(err, store.ErrMaxBuffer) {
			return fmt.Errorf("%w; give this command the server's value with --jute-maxbuffer", err)
		}
		return err
	}
}

func (f *fileFlags) options(bar *progress.Bar) history.Options {
	return history.Options{LogDir: f.logDir, MaxBuffer: int(f.maxBuffer), IgnoreDigest: f.ignoreDigest, Progress: bar}
}

func asOfFlag(cmd *cobra.Command, p *history.Point) {
	cmd.Flags().Var(p, "as-of", "take the state after this zxid (0x...), or at this time (2026-03-01T14:30:00Z)")
}
