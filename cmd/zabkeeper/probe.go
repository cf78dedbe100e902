package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/probe"
)

func probeCommand() *cobra.Command {
	var server serverFlags
	var interval, duration time.Duration
	prefix := pathValue("/zabkeeper-probe-")
	cmd := &cobra.Command{
		Use:   "probe",
		Short: "Write in a loop, and show what a client notices of a fault",
		Long: `Write to one ephemeral znode in a loop until Ctrl-C, while you stop, kill or freeze
a member. Each write checks that none before it was lost or applied twice. It prints
the totals every second, and a line for each new leader and each lost connection.
Of several servers, it begins with one that does not lead.

The exit status is 5 if the connection was ever lost, and 1 if a write was.`,
		Example: "  zabkeeper probe -s zk1:2181,zk2:2181,zk3:2181\n  zabkeeper probe --duration 1m --json | jq .longest_wait_ms",
		Args: cobra.MatchAll(cobra.NoArgs, func(*cobra.Command, []string) error {
			if interval < 0 || duration < 0 {
				return errors.New("--interval and --duration must not be negative")
			}
			return nil
		}),
		RunE: func(cmd *cobra.Command, _ []string) error {
			target, err := server.target()
			if err != nil {
				return err
			}
			ctx, stop := interruptible(cmd)
			defer stop()
			target.Servers = probe.Route(ctx, target.Dial, target.Servers)
			c, err := target.Open(ctx)
			if err != nil {
				return err
			}
			defer c.Close()
			p, err := probe.Start(c, string(prefix))
			if err != nil {
				return err
			}
			if duration > 0 {
				ctx, stop = context.WithTimeout(ctx, duration)
				defer stop()
			}
			progress := cmd.OutOrStdout()
			if wantsJSON(cmd) {
				progress = io.Discard
			}
			err = writeInALoop(ctx, progress, p, c, interval)
			return reportProbe(cmd, p.Totals, err)
		},
	}
	server.add(cmd)
	cmd.Flags().Var(&prefix, "prefix", "the znode's `path`, to which a sequence number is added")
	cmd.Flags().DurationVar(&interval, "interval", 5*time.Millisecond, "the pause between two writes")
	cmd.Flags().DurationVar(&duration, "duration", 0, "end after this long, and not only on Ctrl-C")
	jsonFlag(cmd)
	return cmd
}

func writeInALoop(ctx context.Context, out io.Writer, p *probe.Probe, c *client.Client, interval time.Duration) error {
	addr, _ := c.Connection()
	fmt.Fprintf(out, "Writing through one connection to %s. Ctrl-C ends it.\n", addr)
	for second := time.Tick(time.Second); ctx.Err() == nil; {
		w, err := p.Write(ctx)
		if err != nil {
			return err
		}
		waited := float64(w.Waited.Microseconds()) / 1000
		switch addr, _ = c.Connection(); {
		case w.Disconnected:
			fmt.Fprintf(out, "The connection was lost. The session goes on through %s, and the write waited %.1f ms.\n", addr, waited)
		case w.NewLeader:
			fmt.Fprintf(out, "There is a new leader. The connection stayed open, and the write waited %.1f ms.\n", waited)
		}
		select {
		case <-second:
			fmt.Fprintln(out, describeTotals(p.Totals))
		case <-time.After(interval):
		case <-ctx.Done():
		}
	}
	return nil
}

func describeTotals(t probe.Totals) string {
	return fmt.Sprintf("writes: %d, new leaders: %d, disconnects: %d, longest wait: %.1f ms", t.Writes, t.NewLeaders, t.Disconnects, t.LongestWaitMs)
}

// reportProbe prints the totals whether or not the loop has failed.
func reportProbe(cmd *cobra.Command, totals probe.Totals, failure error) error {
	err := report(cmd, totals, func(w io.Writer) {
		fmt.Fprintf(w, "\n%s\n", describeTotals(totals))
		if failure == nil {
			fmt.Fprintln(w, "No write was lost or applied twice.")
		}
	})
	if failure == nil && totals.Disconnects > 0 {
		failure = client.Because(client.ConnectionLoss, errors.New("the client did not keep its connection"))
	}
	return cmp.Or(failure, err)
}
