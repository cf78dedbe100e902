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

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/survey"
)

// answerTimeout is how long a member has to answer each question about its state.
const answerTimeout = 3 * time.Second

func statusCommand() *cobra.Command {
	var asker survey.Asker
	var addrs []string
	var servers, authFile string
	cmd := &cobra.Command{
		Use:   "status [HOST:PORT[,HOST:PORT...]]",
		Short: "Show the members of an ensemble, and whether one may be stopped",
		Long: `Find the members of an ensemble, ZabKeeper or Apache, from the client port of
one, and show how each is doing. Name several in case one is down. Without an
argument it asks the servers of --server or $ZABKEEPER_SERVER, as the client does.
It also says whether elections are hidden from clients, and what the last one was.

The exit status is 1 if the ensemble does not serve.`,
		Example: `  zabkeeper status zk1:2181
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
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if asker.Login, err = client.ReadLogin(authFile); err != nil {
			return err
		}
		if asker.Dial, err = dialer(asker.Secure); err != nil {
			return err
		}
		found := asker.Survey(cmd.Context(), addrs)
		if err = report(cmd, found, func(out io.Writer) { printSurvey(out, found) }); err == nil && !found.Serving {
			return errors.New("the ensemble was not seen to serve")
		}
		return err
	}
	return cmd
}

func printSurvey(out io.Writer, found survey.Report) {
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
			orDash(m.ID), cmp.Or(plain(m.Address), "-"), m.Role, cmp.Or(strings.TrimSpace(m.Implementation+" "+m.Version), "-"),
			cmp.Or(m.Zxid, "-"), orDash(m.Lag), sessions, latency, mayStop,
		}, "\t"))
		if note := cmp.Or(m.Waiting, m.Error); note != "" {
			notes += plain(strings.TrimPrefix(m.Address+": "+note, ": ")) + "\n"
		}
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
	fmt.Fprintf(table, "\n%s%s\n", notes, plain(found.Summary))
	table.Flush()
}

func orDash[T any](v *T) string {
	if v == nil {
		return "-"
	}
	return fmt.Sprint(*v)
}
