package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/progress"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/survey"
	"github.com/zabkeeper/zabkeeper/server/control"
)

// answerTimeout is how long a member has to answer each question about its state.
const answerTimeout = 3 * time.Second

func statusCommand() *cobra.Command {
	var asker survey.Asker
	var addrs []string
	var servers, authFile string
	var verify bool
	var elections uint
	cmd := &cobra.Command{
		Use:   "status [HOST:PORT[,HOST:PORT...]]",
		Short: "Show the members of an ensemble, and whether one may be stopped",
		Long: `Find the members of an ensemble, ZabKeeper or Apache, from the client port of
one, and show how each is doing. Name several in case one is down. Without an
argument it asks the servers of --server or $ZABKEEPER_SERVER, as the client does.
It also says whether elections are hidden from clients, why the last ones came
about and how long they took, who is joining, and whether a disk has been slow.

--verify has every member hash its whole tree at one zxid, while writes go on. It
needs the read permission on every znode, unless the word hash is whitelisted.

The exit status is 1 if the ensemble does not serve. With --verify it is also 1
if the trees differ, or if no two could be compared.`,
		Example: `  zabkeeper status zk1:2181
  zabkeeper status --latency
  ZABKEEPER_AUTH=digest:super:password zabkeeper status --verify
  zabkeeper status --json zk1:2181,zk2:2181 | jq -e .may_stop_one`,
		Args: func(_ *cobra.Command, args []string) (err error) {
			if asker.Timeout <= 0 {
				return errors.New("--timeout must be above 0")
			}
			addrs, err = statusAddresses(args, servers)
			return err
		},
	}
	jsonFlag(cmd)
	serverFlag(cmd, &servers)
	authFlag(cmd, &authFile)
	tlsFlag(cmd, &asker.Secure)
	cmd.Flags().DurationVar(&asker.Timeout, "timeout", answerTimeout, "how long to wait for each answer")
	cmd.Flags().BoolVar(&asker.Fsyncs, "latency", false, "also show the times of fsyncs, requests and round trips")
	cmd.Flags().BoolVar(&verify, "verify", false, "also compare the members' trees")
	cmd.Flags().UintVar(&elections, "elections", 5, "how many of the recent elections to list; the JSON has all")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if asker.Login, err = loginOf(cmd, authFile); err != nil {
			return err
		}
		if asker.Dial, err = dialer(asker.Secure); err != nil {
			return err
		}
		found := asker.Survey(cmd.Context(), addrs)
		var failed error
		if !found.Serving {
			failed = errors.New("the ensemble was not seen to serve")
		} else if verify {
			found.Verification, failed = verifyTrees(cmd, asker, &found)
		}
		return cmp.Or(report(cmd, found, func(out io.Writer) {
			printSurvey(out, found, elections)
			if asker.Fsyncs {
				printLatency(out, found)
			}
			if found.Verification != nil {
				printVerification(out, found.Verification)
			}
		}), failed)
	}
	return cmd
}

// verifyTrees also returns an error with its result, unless the trees are equal.
func verifyTrees(cmd *cobra.Command, asker survey.Asker, found *survey.Report) (*survey.Verification, error) {
	ctx, stop := interruptible(cmd)
	defer stop()
	v, err := withBar(cmd, func(bar *progress.Bar) (*survey.Verification, error) {
		var last control.Progress
		return asker.Verify(ctx, found, func(p control.Progress) {
			if last.Stage == "" || p.Done < last.Done {
				bar.Items(plain(p.Stage), int(p.Total))
				last.Done = 0
			}
			bar.Add(int(p.Done - last.Done))
			last = p
		})
	})
	switch {
	case err != nil:
		return nil, err
	case v.Equal == nil:
		return v, errors.New("the trees could not be compared")
	case !*v.Equal:
		return v, errors.New("the trees differ")
	}
	return v, nil
}

func printSurvey(out io.Writer, found survey.Report, elections uint) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ID\tADDRESS\tROLE\tIMPLEMENTATION\tZXID\tLAG\tSESSIONS\tLATENCY AVG/MAX\tMAY STOP")
	var notes string
	for _, m := range found.Members {
		sessions, latency, mayStop := orDash(m.Sessions), "-", "-"
		if m.Sessions == nil && m.Connections != nil {
			sessions = fmt.Sprint("~", *m.Connections)
		}
		if m.Latency != nil {
			latency = fmt.Sprintf("%.1f/%.0f ms", m.Latency.Avg, m.Latency.Max)
		}
		if m.MayStop != nil {
			mayStop = map[bool]string{true: "yes", false: "no"}[*m.MayStop]
		}
		fmt.Fprintln(table, strings.Join([]string{
			orDash(m.ID), cmp.Or(plain(m.Address), "-"), plain(m.Role), cmp.Or(plain(strings.TrimSpace(m.Implementation+" "+m.Version)), "-"),
			cmp.Or(m.Zxid, "-"), orDash(m.Lag), sessions, latency, mayStop,
		}, "\t"))
		if note := cmp.Or(m.Waiting, m.Error); note != "" {
			notes += plain(strings.TrimPrefix(m.Address+": "+note, ": ")) + "\n"
		}
		if m.Joining != "" {
			notes += plain(m.Joining) + "\n"
		}
	}
	table.Flush()
	if shown := found.Elections[:min(uint(len(found.Elections)), elections)]; len(shown) > 0 {
		printElections(out, shown)
	}
	for _, warning := range found.Warnings {
		notes += plain(warning) + "\n"
	}
	if found.Continuity != "" {
		notes += found.Continuity + "\n"
	}
	if found.LastElection != nil {
		notes += plain(found.LastElection.String()) + "\n"
	}
	if found.WayBack != "" {
		notes += found.WayBack + "\n"
	}
	fmt.Fprintf(out, "\n%s%s\n", notes, plain(found.Summary))
}

func orDash[T any](v *T) string {
	if v == nil {
		return "-"
	}
	return fmt.Sprint(*v)
}
