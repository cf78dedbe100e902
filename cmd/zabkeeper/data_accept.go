package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/zabkeeper/zabkeeper/server/config"
)

func acceptLossCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "accept-loss DIR",
		Short: "Let a member that waits for data go on without it",
		Long: `Tell the running member whose dataDir this is to stop waiting. ` + "`zabkeeper status`" + `
and the member's log say what it waits for.

If it waits for absent members, the others go on without the writes that only those
have. If it stays out because of its history, it quarantines its files and takes the
leader's. A member that waits for nothing is not changed.`,
		Example: "  zabkeeper data accept-loss /var/lib/zookeeper",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, cancel := context.WithTimeout(cmd.Context(), config.AcceptLossTimeout)
			defer cancel()
			if err := acceptLoss(ctx, args[0]); err != nil {
				return err
			}
			return report(cmd, map[string]bool{"accepted": true}, func(w io.Writer) {
				fmt.Fprintln(w, "The member has accepted the loss, and goes on.")
			})
		},
	}
	jsonFlag(cmd)
	return cmd
}

// acceptLoss creates a file that a waiting member deletes to show that it has acted. If no
// member deletes the file in time, acceptLoss does, because it would otherwise apply to
// some later loss.
func acceptLoss(ctx context.Context, dataDir string) error {
	if _, err := os.Stat(filepath.Join(dataDir, "myid")); err != nil {
		return fmt.Errorf("%s is not the dataDir of an ensemble's member: %w", dataDir, err)
	}
	request := filepath.Join(dataDir, config.AcceptLossFile)
	if err := os.WriteFile(request, nil, 0o600); err != nil {
		return err
	}
	for poll := time.Tick(50 * time.Millisecond); ctx.Err() == nil; <-poll {
		if _, err := os.Stat(request); errors.Is(err, fs.ErrNotExist) {
			return nil
		}
	}
	switch err := os.Remove(request); {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	}
	return fmt.Errorf("nothing was changed: no member runs on %s, or it waits for no data; see `zabkeeper status`", dataDir)
}
