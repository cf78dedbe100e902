package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/adminport"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/survey"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/transfer"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/word"
)

func leaderCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "leader",
		Short:   "Move the leadership of an ensemble",
		Example: "  zabkeeper leader transfer --to 2 zk1:2181",
		// Without Args and Run, a misspelt command would print the help and succeed.
		Args: cobra.MatchAll(cobra.NoArgs, func(*cobra.Command, []string) error { return errors.New("name a command") }),
		Run:  func(*cobra.Command, []string) {},
	}
	cmd.AddCommand(transferCommand())
	return cmd
}

func transferCommand() *cobra.Command {
	var to int64
	var addrs, admins []string
	var servers, adminList, authFile string
	var timeout time.Duration
	var secure bool
	cmd := &cobra.Command{
		Use:   "transfer --to ID [HOST:PORT[,HOST:PORT...]]",
		Short: "Make another member the leader, while clients stay connected",
		Long: `Have the leader hand over to the voter with this id, and wait until that one leads.
It finds the leader from the client port of any member, as status does, and calls
the leader's admin server. If that is reached at another address than the leader
knows, name it with --admin instead.

The caller must have the write permission on /zookeeper/config. At first only the
super user has it, whom DigestAuthenticationProvider.superDigest names.`,
		Example: `  ZABKEEPER_AUTH=digest:super:password zabkeeper leader transfer --to 2 zk1:2181
  zabkeeper leader transfer --to 2 --auth-file super.txt --admin zk1:8080,zk2:8080,zk3:8080`,
		Args: func(cmd *cobra.Command, args []string) (err error) {
			switch {
			case !cmd.Flags().Changed("to"):
				return errors.New("name the next leader with --to ID; `zabkeeper status` shows the ids")
			case timeout <= 0:
				return errors.New("--timeout must be above 0")
			case !cmd.Flags().Changed("admin"):
				addrs, err = statusAddresses(args, servers)
			case len(args) > 0 || servers != "":
				return errors.New("name client ports or --admin, not both")
			default:
				admins, err = adminAddresses(adminList)
			}
			return err
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			caller, err := adminCaller(authFile, secure)
			if err != nil {
				return err
			}
			ctx, cancel := context.WithTimeoutCause(cmd.Context(), timeout, fmt.Errorf("no outcome within the --timeout of %v", timeout))
			defer cancel()
			if admins == nil {
				if caller, err = findLeader(ctx, addrs, caller); err != nil {
					return err
				}
				admins = []string{caller.Admin}
			}
			done, err := transfer.AskAny(ctx, admins, caller, to)
			if err != nil {
				return err
			}
			return report(cmd, done, func(w io.Writer) {
				if done.Leader == done.Previous {
					fmt.Fprintf(w, "Server %d leads already.\n", done.Leader)
				} else {
					fmt.Fprintf(w, "Server %d leads now. It took over from server %d in %d ms.\n", done.Leader, done.Previous, done.TookMs)
				}
			})
		},
	}
	cmd.Flags().Int64Var(&to, "to", 0, "the `id` of the next leader")
	serverFlag(cmd, &servers)
	cmd.Flags().StringVar(&adminList, "admin", "", "`host:port` or URL of the leader's admin server, or of several members' to try in turn")
	cmd.Flags().DurationVar(&timeout, "timeout", time.Minute, "how long to wait for the outcome")
	authFlag(cmd, &authFile)
	tlsFlag(cmd, &secure)
	jsonFlag(cmd)
	return cmd
}

// findLeader returns caller with the address of the leader's admin server.
func findLeader(ctx context.Context, addrs []string, caller adminport.Caller) (adminport.Caller, error) {
	asker := survey.Asker{Dial: caller.DialTLS, Secure: caller.DialTLS != nil, Timeout: answerTimeout}
	if !asker.Secure {
		asker.Dial = word.Plain
	}
	// The password goes to the client ports only if the members cannot be found without it.
	found := asker.Survey(ctx, addrs)
	if caller.Credential != "" && found.LacksMembership() {
		asker.Login.Digests = []string{caller.Credential}
		found = asker.Survey(ctx, addrs)
	}
	admin, err := found.TransferURL(asker.Secure)
	if err != nil {
		return caller, err
	}
	caller.Admin = admin.String()
	if admin.Scheme == "https" && !asker.Secure {
		if caller.DialTLS, err = dialer(true); err != nil {
			return caller, fmt.Errorf("the leader's admin server takes only TLS: %w", err)
		}
	}
	return caller, nil
}
