package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/changes"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/history"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/progress"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/znode"
	"github.com/zabkeeper/zabkeeper/server/control"
)

func historyCommand() *cobra.Command {
	var flags serverFlags
	var q control.HistoryQuery
	var before, after string
	cmd := &cobra.Command{
		Use:   "history PATH",
		Short: "Show who changed or deleted a znode, when, from where, and what it was before",
		Long: `Show the changes to a znode, newest first, from the logs and snapshots of the
member whose files reach furthest back. You see a change only if you could read
the znode then and ever since. Only an administrator sees addresses and
identities. The table shows the start of each value, and --json all of it.`,
		Example: `  zabkeeper history /app/mode
  zabkeeper history -R --deleted --since 2h /app
  zabkeeper history --before 0x500000a30 /app/mode > old-value`,
		Args: cobra.MatchAll(pathFirst(1), func(*cobra.Command, []string) error {
			if q.Limit < 1 || q.Limit > control.MaxChanges {
				return fmt.Errorf("--limit takes a number from 1 to %d", control.MaxChanges)
			}
			return nil
		}),
		RunE: func(cmd *cobra.Command, args []string) error {
			q.Path = args[0]
			return flags.control(cmd, func(ctx context.Context, c *client.Control) error {
				if before != "" || after != "" {
					value, err := withBar(cmd, func(bar *progress.Bar) ([]byte, error) {
						return changes.Value(ctx, c, q.Path, before+after, before != "", bar)
					})
					if err != nil {
						return err
					}
					return report(cmd, nil, func(w io.Writer) { printData(w, cmd, value) })
				}
				return showHistory(ctx, cmd, c, q)
			})
		},
	}
	flags.add(cmd)
	cmd.Flags().BoolVarP(&q.Recursive, "recursive", "R", false, "the znodes below it too")
	cmd.Flags().BoolVar(&q.Deletes, "deleted", false, "only deletions")
	cmd.Flags().IntVarP(&q.Limit, "limit", "n", control.DefaultChanges, "only so many of the newest changes")
	cmd.Flags().Func("since", "only from this `point` on: a zxid (0x...), a time (2026-03-01T14:30:00Z) or an age (90m)", pointInto(&q.Since))
	cmd.Flags().Func("until", "only up to this `point`", pointInto(&q.Until))
	cmd.Flags().Func("before", "print only the value that the txn with this `zxid` replaced or deleted, as get would", zxidInto(&before))
	cmd.Flags().Func("after", "print only the value that the txn with this `zxid` left, as get would", zxidInto(&after))
	jsonFlag(cmd)
	for _, other := range []string{"recursive", "deleted", "limit", "since", "until", "json"} {
		cmd.MarkFlagsMutuallyExclusive("before", "after", other)
	}
	return cmd
}

func zxidInto(zxid *string) func(string) error {
	return func(text string) error {
		parsed, err := znode.ParseHex(text)
		*zxid = parsed.String()
		return err
	}
}

func pointInto(to *control.Point) func(string) error {
	return func(text string) error {
		if age, err := time.ParseDuration(text); err == nil && age >= 0 {
			*to = control.Point{Time: time.Now().Add(-age)}
			return nil
		}
		var p history.Point
		if err := p.Set(text); err != nil {
			return fmt.Errorf("%w, or an age such as 90m", err)
		}
		*to = p.Control()
		return nil
	}
}

func showHistory(ctx context.Context, cmd *cobra.Command, c *client.Control, q control.HistoryQuery) error {
	if !wantsJSON(cmd) {
		q.MaxData = changes.ShownData
	}
	h, err := withBar(cmd, func(bar *progress.Bar) (control.ZnodeHistory, error) { return changes.Ask(ctx, c, q, bar) })
	if err != nil {
		return err
	}
	err = report(cmd, changes.ForJSON(h), func(w io.Writer) {
		changes.Print(w, h, q)
		printUnseen(w, h.Unseen)
	})
	if deletion, found := changes.LastLoss(h); found && err == nil && !wantsJSON(cmd) {
		err = printUndo(ctx, cmd, c, deletion)
	}
	switch {
	case err != nil:
		return err
	case h.Withheld:
		return client.Because(client.NoAuth, errors.New("some changes are left out, since an ACL kept you from reading the znode then or later"))
	case len(h.Changes) == 0 && !h.Exists:
		return client.Because(client.NoNode, fmt.Errorf("%s does not exist, and no change was found that you may see", znode.Quoted(q.Path)))
	}
	return nil
}

// printUndo comes after the table, since it takes another search.
func printUndo(ctx context.Context, cmd *cobra.Command, c *client.Control, deletion control.Change) error {
	var flags []string // Without these, the commands would reach another ensemble.
	for _, name := range []string{"server", "tls"} {
		if flag := cmd.Flag(name); flag.Changed {
			flags = append(flags, "--"+name+"="+flag.Value.String())
		}
	}
	undo, err := withBar(cmd, func(bar *progress.Bar) (string, error) { return changes.Undo(ctx, c, deletion, flags, bar) })
	if err == nil {
		_, err = io.WriteString(cmd.OutOrStdout(), undo)
	}
	return err
}
