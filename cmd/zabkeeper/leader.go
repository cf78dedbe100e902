package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/transfer"
	"github.com/zabkeeper/zabkeeper/server/control"
)

func leaderCommand() *cobra.Command {
	return parentOf(&cobra.Command{
		Use:     "leader",
		Short:   "Move the leadership of an ensemble",
		Example: "  zabkeeper leader transfer --to 2 zk1:2181",
	}, transferCommand())
}

func transferCommand() *cobra.Command {
	var to int64
	var addrs, admins []string
	var adminList string
	var timeout time.Duration
	flags := serverFlags{timeout: 10 * time.Second}
	cmd := &cobra.Command{
		Use:   "transfer --to ID [HOST:PORT[,HOST:PORT...]]",
		Short: "Make another member the leader, while clients stay connected",
		Long: `Have the leader hand over to the voter with this id, and wait until that one leads.
Name the client port of any member, which passes the request on to the leader. With
--admin, the command calls the leader's admin server instead.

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
				addrs, err = statusAddresses(args, flags.servers)
			case len(args) > 0 || flags.servers != "":
				return errors.New("name client ports or --admin, not both")
			default:
				admins, err = adminAddresses(adminList)
			}
			return err
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, cancel := context.WithTimeoutCause(cmd.Context(), timeout, fmt.Errorf("no outcome within the --timeout of %v", timeout))
			defer cancel()
			through := transferThroughMember
			if admins != nil {
				through, addrs = transferThroughAdminPort, admins
			} else {
				flags.servers = strings.Join(addrs, ",")
			}
			done, err := through(ctx, &flags, addrs, to)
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
	flags.cmd = cmd
	serverFlag(cmd, &flags.servers)
	cmd.Flags().StringVar(&adminList, "admin", "", "`host:port` or URL of the leader's admin server, or of several members' to try in turn")
	cmd.Flags().DurationVar(&timeout, "timeout", time.Minute, "how long to wait for the outcome")
	authFlag(cmd, &flags.authFile)
	tlsFlag(cmd, &flags.secure)
	jsonFlag(cmd)
	return cmd
}

// transferThroughMember goes on to the next server only if one has no leader, and so has done nothing.
func transferThroughMember(ctx context.Context, flags *serverFlags, addrs []string, to int64) (done control.Transferred, err error) {
	target, err := flags.target()
	if err != nil {
		return done, err
	}
	var leaderless error
	for i := range addrs {
		target.Servers = addrs[i:]
		err = (&client.Control{Target: target}).Call(ctx, control.TransferLeader, control.Transfer{To: to}, &done)
		refusal, answered := errors.AsType[*control.Error](err)
		switch {
		case answered && refusal.Code == control.TryAnother:
			leaderless = err
		case leaderless != nil && client.CauseOf(err) == client.Unreachable:
			return done, leaderless
		case err != nil && !answered && (ctx.Err() != nil || errors.Is(err, control.ErrLost)):
			return done, client.Because(client.ConnectionLoss, fmt.Errorf("the transfer may still happen: %w", err))
		default:
			return done, err
		}
	}
	return done, err
}

func transferThroughAdminPort(ctx context.Context, flags *serverFlags, admins []string, to int64) (control.Transferred, error) {
	caller, err := adminCaller(flags.authFile, flags.secure)
	if err != nil {
		return control.Transferred{}, err
	}
	return transfer.AskAny(ctx, admins, caller, to)
}
