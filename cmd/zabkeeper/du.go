package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/progress"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/usage"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/znode"
	"github.com/zabkeeper/zabkeeper/server/control"
)

// A usageReport is what du prints.
type usageReport struct {
	control.Usage
	WatchesKnown bool `json:"watches_known"` // It is false if there is no ZabKeeper member to ask.
}

func usageCommand() *cobra.Command {
	var server serverFlags
	var q control.UsageQuery
	cmd := &cobra.Command{
		Use:   "du [PATH]",
		Short: "List the subtrees and sessions that hold the most bytes, znodes, ephemerals or watches",
		Long: `List the largest subtrees of a running ensemble, and the sessions that have the most
watches and ephemerals in PATH. Bytes are those of paths and data, as in "data du".
Watches are those on all members. A subtree that you may not list has no row, and
counts for its ancestors.

If no member is ZabKeeper, it reads every znode through a session, and sees no watches.`,
		Example: `  zabkeeper du
  zabkeeper du /clickhouse --depth 4 --sort znodes
  zabkeeper du --sort watches --json | jq '.sessions[0]'`,
		Args: func(cmd *cobra.Command, args []string) error {
			return cmp.Or(optionalPath(cmd, args), checkRanking(q.Order, control.UsageOrders(), q.Depth, q.Limit))
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			q.Path = pathOrRoot(args)
			return server.control(cmd, func(ctx context.Context, c *client.Control) error {
				found, err := withBar(cmd, func(bar *progress.Bar) (usageReport, error) { return askUsage(ctx, c, q, bar) })
				if err != nil && !client.IsPartial(err) {
					return c.ExplainMissing(q.Path, err)
				}
				for i := range found.Subtrees {
					found.Subtrees[i].Path, _ = c.UserPath(found.Subtrees[i].Path)
				}
				return cmp.Or(report(cmd, found, found.print), err)
			})
		},
	}
	cmd.Flags().IntVar(&q.Depth, "depth", 3, "how many `levels` to go down")
	rankingFlags(cmd, &q.Order, control.UsageOrders(), &q.Limit, 20)
	server.add(cmd)
	jsonFlag(cmd)
	return cmd
}

func rankingFlags(cmd *cobra.Command, order *string, orders []string, limit *int, rows int) {
	cmd.Flags().StringVar(order, "sort", orders[0], "the `order`: "+strings.Join(orders, ", "))
	cmd.Flags().IntVarP(limit, "limit", "n", rows, "the most `rows` in each list")
}

func checkRanking(order string, orders []string, depth, limit int) error {
	switch {
	case !slices.Contains(orders, order):
		return fmt.Errorf("--sort takes one of %s", strings.Join(orders, ", "))
	case depth < 0:
		return errors.New("--depth must not be negative")
	case limit < 1 || limit > control.MaxRows:
		return fmt.Errorf("--limit must be from 1 to %d", control.MaxRows)
	}
	return nil
}

func askUsage(ctx context.Context, c *client.Control, q control.UsageQuery, bar *progress.Bar) (found usageReport, err error) {
	q.Path = c.ServerPath(q.Path)
	var shown control.Progress
	c.Progress = func(p control.Progress) {
		if p.Stage != shown.Stage {
			shown.Done = 0
			bar.Items(plain(p.Stage), int(cmp.Or(p.Total, -1)))
		}
		bar.Add(int(p.Done - shown.Done))
		shown = p
	}
	found.WatchesKnown = true
	if err = c.Call(ctx, control.DiskUsage, q, &found.Usage); !errors.Is(err, control.ErrNotOffered) {
		return found, err
	}
	if q.Order == control.ByWatches {
		return found, errors.New("only ZabKeeper tells its watches by subtree, and no member was found that is ZabKeeper")
	}
	session, err := c.Open(ctx)
	if err != nil {
		return found, err
	}
	defer session.Close()
	found.WatchesKnown = false
	found.Usage, err = usage.Walk(ctx, session, q, bar)
	return found, err
}

func (u usageReport) print(w io.Writer) {
	watches := func(n int64) string {
		if !u.WatchesKnown {
			return "-"
		}
		return strconv.FormatInt(n, 10)
	}
	subtrees := figures{numbers: 4, header: []string{"BYTES", "ZNODES", "EPHEMERALS", "WATCHES", "PATH"}}
	for _, s := range u.Subtrees {
		subtrees.add(s.Bytes, s.Znodes, s.Ephemerals, watches(s.Watches), znode.Quoted(s.Path))
	}
	subtrees.print(w)
	if len(u.Sessions) > 0 {
		sessions := figures{numbers: 2, header: []string{"EPHEMERALS", "WATCHES", "SESSION", "MEMBER", "ADDRESS", "IDENTITY"}}
		for _, s := range u.Sessions {
			sessions.add(s.Ephemerals, watches(s.Watches), s.Session, s.Member, s.Address, znode.Identities(s.Identities))
		}
		fmt.Fprintln(w)
		sessions.print(w)
	}
	var notes strings.Builder
	printStale(&notes, u.Stale)
	if !u.WatchesKnown {
		notes.WriteString("Not seen: watches, addresses and identities, since no member is ZabKeeper.\n")
	} else if !u.Administrator && len(u.Sessions) > 0 {
		notes.WriteString(onlyAdministratorsSee)
	}
	if printUnseen(&notes, u.Unseen); len(u.Unseen) > 0 {
		notes.WriteString("The watches there are not counted.\n")
	}
	if notes.Len() > 0 {
		fmt.Fprint(w, "\n", notes.String())
	}
}
