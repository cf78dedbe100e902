package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/backup"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/progress"
)

func backupCommand() *cobra.Command {
	var r backup.Request
	var files fileFlags
	var authFile string
	var timeout time.Duration
	var secure bool
	cmd := &cobra.Command{
		Use:   "backup HOST:ADMINPORT FILE",
		Short: "Take a verified snapshot from a running server",
		Long: `Take a snapshot through the admin server of ZabKeeper or Apache 3.9. FILE appears
only once its seals are right and its tree matches its digest. A URL such as
https://zk1:8443/commands may stand for the address.`,
		Example: "  zabkeeper backup zk1:8080 /backups/zookeeper-$(date +%F).snapshot",
		Args:    cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			r.Admin, r.File = args[0], args[1]
			if secure {
				if r.DialTLS, err = dialer(true); err != nil {
					return err
				}
			}
			switch credentials, err := client.Credentials(authFile); {
			case err != nil:
				return err
			case len(credentials) > 1:
				return errors.New("the admin server takes one identity, and there are several")
			case len(credentials) == 1:
				r.Credential = credentials[0]
			}
			ctx, stop := interruptible(cmd)
			defer stop()
			ctx, cancel := context.WithTimeout(ctx, timeout)
			defer cancel()
			taken, err := withBar(cmd, func(bar *progress.Bar) (*backup.Taken, error) { return backup.Take(ctx, r, files.options(bar)) })
			if err != nil {
				return err
			}
			return report(cmd, taken, func(w io.Writer) {
				checked := "seals and digest verified"
				if !taken.Verified {
					checked = "seals verified, but no digest"
				}
				fmt.Fprintf(w, "%s has %d znodes as of %v in %d bytes; %s.\n", taken.File, taken.Znodes, taken.Zxid, taken.Bytes, checked)
			})
		},
	}
	authFlag(cmd, &authFile)
	tlsFlag(cmd, &secure)
	cmd.Flags().BoolVar(&r.Replace, "replace", false, "overwrite FILE")
	cmd.Flags().DurationVar(&timeout, "timeout", 30*time.Minute, "how long it may take")
	files.addLimits(cmd)
	jsonFlag(cmd)
	return cmd
}
