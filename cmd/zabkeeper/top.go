package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/packets"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/survey"
	"github.com/zabkeeper/zabkeeper/server/control"
)

// firstReadings is how far apart the first two readings of Apache's counts are, unless the interval is shorter.
const firstReadings = time.Second

// A loadReport is one sample of top.
type loadReport struct {
	Time time.Time `json:"time"`
	// Load is nil if there is no ZabKeeper member to ask.
	*control.Load
	// Apache is what the words of the members that take no control connections tell. It is nil if there are none.
	Apache *packets.Load `json:"apache,omitempty"`
}

// A loadSampler takes one sample after another.
type loadSampler struct {
	control  *client.Control
	interval time.Duration

	apacheOnly bool
	lacking    []int64 // The members for which meter was made.
	meter      *packets.Meter
}

func topCommand() *cobra.Command {
	var server serverFlags
	var q control.TopQuery
	var window, interval time.Duration
	var count uint
	cmd := &cobra.Command{
		Use:   "top [PATH]",
		Short: "Show which paths, clients and sessions make the load",
		Long: `Show the reads, writes, refused requests, bytes, watch events and new sessions per
second of the whole ensemble: by member, by path, by client and by session. With PATH
only the load on that subtree counts. A client is all sessions of one host and identity.

A path that has little load counts for its parent, and so does a sequential znode, or
one that you may not list. Under heavy load the rates are estimated from a sample.

On a terminal it refreshes until q or Ctrl-C, and the keys a, r, w, f, b and e sort by
all requests, reads, writes, refused requests, bytes and events. Otherwise, or with
--json or --count, it prints its samples one after another, and by default only one.

Of an Apache member's clients it sees the writes, and the packets that srvr and cons count.`,
		Example: `  zabkeeper top
  zabkeeper top /clickhouse --sort writes --window 5m
  zabkeeper top --json --count 0 --interval 10s >> load.jsonl`,
		Args: func(cmd *cobra.Command, args []string) error {
			q.WindowMs = window.Milliseconds()
			if q.WindowMs < 1000 || q.WindowMs > control.MaxWindowMs {
				return errors.New("--window must be from 1s to 5m")
			}
			if interval < 100*time.Millisecond {
				return errors.New("--interval must be at least 100ms")
			}
			return cmp.Or(optionalPath(cmd, args), checkRanking(q.Order, control.LoadOrders(), q.Depth, q.Limit))
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			q.Path = pathOrRoot(args)
			return server.control(cmd, func(ctx context.Context, c *client.Control) error {
				s := &loadSampler{control: c, interval: interval}
				if out := cmd.OutOrStdout(); isTerminal(out) && !wantsJSON(cmd) && !cmd.Flags().Changed("count") && os.Getenv("TERM") != "dumb" {
					return showLoad(ctx, s, q, out.(*os.File), !cmd.Flags().Changed("limit"))
				}
				return printSamples(ctx, cmd, s, q, count)
			})
		},
	}
	cmd.Flags().DurationVar(&window, "window", control.DefaultWindowMs*time.Millisecond, "the time over which the rates are averaged, up to 5m")
	cmd.Flags().DurationVar(&interval, "interval", 2*time.Second, "the time between samples")
	cmd.Flags().UintVar(&count, "count", 1, "the `number` of samples to print; 0 goes on until Ctrl-C")
	cmd.Flags().IntVar(&q.Depth, "depth", 0, "count a path that is more `levels` down for its ancestor (default: no bound)")
	rankingFlags(cmd, &q.Order, control.LoadOrders(), &q.Limit, control.DefaultRows)
	server.add(cmd)
	jsonFlag(cmd)
	return cmd
}

func printSamples(ctx context.Context, cmd *cobra.Command, s *loadSampler, q control.TopQuery, count uint) error {
	ticks := time.NewTicker(s.interval)
	defer ticks.Stop()
	for printed := uint(0); ; {
		sample, err := s.take(ctx, q)
		if ctx.Err() != nil && printed > 0 {
			return nil
		} else if err != nil {
			return err
		}
		err = report(cmd, sample, func(w io.Writer) {
			if printed > 0 {
				fmt.Fprintln(w)
			}
			sample.print(w, q.Order)
		})
		if printed++; err != nil || printed == count {
			return err
		}
		select {
		case <-ticks.C:
		case <-ctx.Done():
			return nil
		}
	}
}

func (s *loadSampler) take(ctx context.Context, q control.TopQuery) (sample loadReport, err error) {
	if !s.apacheOnly {
		sample.Load, err = s.askLoad(ctx, q)
		if s.apacheOnly = errors.Is(err, control.ErrNotOffered); err != nil && !s.apacheOnly {
			return sample, s.control.ExplainMissing(q.Path, err)
		}
	}
	var lacking []int64
	if sample.Load != nil {
		for _, u := range sample.Unseen {
			if u.Lacks {
				lacking = append(lacking, u.ID)
			}
		}
	}
	if s.apacheOnly && q.Path != "/" {
		return sample, errors.New("only ZabKeeper tells the load on a subtree, and no member was found that is ZabKeeper")
	}
	if s.apacheOnly || len(lacking) > 0 && q.Path == "/" {
		if s.meter == nil || !slices.Equal(lacking, s.lacking) {
			s.meter, s.lacking = s.newMeter(ctx, lacking), lacking
		}
		if sample.Apache, err = s.meter.Measure(ctx, min(s.interval, firstReadings), q.Limit); err != nil {
			return sample, err
		}
		if sample.Load != nil && !sample.Administrator {
			sample.Apache.HideAddresses()
		}
	}
	sample.Time = time.Now().UTC().Truncate(time.Millisecond)
	return sample, nil
}

func (s *loadSampler) askLoad(ctx context.Context, q control.TopQuery) (*control.Load, error) {
	var l control.Load
	q.Path = s.control.ServerPath(q.Path)
	if err := s.control.Call(ctx, control.Top, q, &l); err != nil {
		return nil, err
	}
	for i := range l.Paths {
		l.Paths[i].Path, _ = s.control.UserPath(l.Paths[i].Path)
	}
	return &l, nil
}

// newMeter finds the client addresses of the members with these ids, or of all if there are none.
func (s *loadSampler) newMeter(ctx context.Context, ids []int64) *packets.Meter {
	t := s.control.Target
	meter := &packets.Meter{Dial: t.Dial, Timeout: min(t.Timeout, answerTimeout)}
	for _, m := range (survey.Asker{Dial: t.Dial, Secure: t.Secure, Timeout: meter.Timeout, Login: t.Login}).Survey(ctx, t.Servers).Members {
		if m.Address != "" && (ids == nil || m.ID != nil && slices.Contains(ids, int64(*m.ID))) {
			meter.Servers = append(meter.Servers, m.Address)
		}
	}
	return meter
}
