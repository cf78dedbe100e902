package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/backup"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/history"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/progress"
)

func backupCommand() *cobra.Command {
	var r backup.Request
	var files fileFlags
	var admins []string
	var authFile string
	var timeout time.Duration
	var secure bool
	cmd := &cobra.Command{
		Use:   "backup HOST:ADMINPORT[,HOST:ADMINPORT...] FILE",
		Short: "Take a verified snapshot from a running server",
		Long: `Take a snapshot through the admin server of ZabKeeper or Apache 3.9. FILE appears
only once its checksums are right and its tree matches its digest. A URL such as
https://zk1:8443/commands may stand for an address. Several servers are tried in
turn, until one gives a backup.

If FILE is -, the backup is verified in TMPDIR and then written to the standard
output, and the report goes to standard error.`,
		Example: `  zabkeeper backup zk1:8080,zk2:8080 /backups/zookeeper-$(date +%F).snapshot
  zabkeeper backup zk1:8080 - | gzip > zookeeper.snapshot.gz`,
		Args: cobra.MatchAll(cobra.ExactArgs(2), func(cmd *cobra.Command, args []string) (err error) {
			if args[1] == dash && isTerminal(cmd.OutOrStdout()) {
				return errors.New("a backup is not text: send the standard output to a file or a pipe")
			}
			admins, err = adminAddresses(args[0])
			return err
		}),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if r.Caller, err = adminCaller(authFile, secure); err != nil {
				return err
			}
			ctx, stop := interruptible(cmd)
			defer stop()
			var taken backedUp
			take := func(file string) (err error) {
				r.File = file
				taken, err = withBar(cmd, func(bar *progress.Bar) (backedUp, error) {
					return takeFromAny(ctx, admins, r, timeout, files.options(bar))
				})
				return err
			}
			out, name := cmd.OutOrStdout(), args[1]
			if name == dash {
				err = throughFile(out, take, stop)
				out, name = cmd.ErrOrStderr(), "The backup"
			} else {
				err = take(name)
			}
			if err != nil {
				return err
			}
			taken.File = args[1]
			return reportTo(out, cmd, taken, func(w io.Writer) {
				for _, failed := range taken.Failed {
					fmt.Fprintln(w, "Passed over", failed)
				}
				checked := "checksums and digest verified"
				if !taken.Verified {
					checked = "checksums verified, but no digest"
				}
				fmt.Fprintf(w, "%s has %d znodes as of %v in %d bytes; %s.\n", name, taken.Znodes, taken.Zxid, taken.Bytes, checked)
			})
		},
	}
	authFlag(cmd, &authFile)
	tlsFlag(cmd, &secure)
	cmd.Flags().BoolVar(&r.Replace, "replace", false, "overwrite FILE")
	cmd.Flags().DurationVar(&timeout, "timeout", 30*time.Minute, "how long each server may take")
	files.addLimits(cmd)
	jsonFlag(cmd)
	return cmd
}

// backedUp describes a backup, and says which server it came from.
type backedUp struct {
	*backup.Taken
	Server string   `json:"server"`
	Failed []string `json:"failed,omitempty"` // The servers that were tried before, each with its error.
}

func takeFromAny(ctx context.Context, admins []string, r backup.Request, timeout time.Duration, o history.Options) (done backedUp, err error) {
	var answered, unreached []error
	for _, r.Admin = range admins {
		limited, cancel := context.WithTimeout(ctx, timeout)
		done.Taken, err = backup.Take(limited, r, o)
		cancel()
		done.Server = r.Admin
		if err == nil {
			return done, nil
		} else if ctx.Err() != nil {
			return done, context.Cause(ctx)
		}
		socket, isSocket := errors.AsType[*net.OpError](err)
		late := errors.Is(err, context.DeadlineExceeded)
		if late && !isSocket {
			err = fmt.Errorf("no backup within the --timeout of %v", timeout)
		}
		err = fmt.Errorf("%s: %w", r.Admin, err)
		done.Failed = append(done.Failed, err.Error())
		if late || isSocket && socket.Op == "dial" {
			unreached = append(unreached, err)
		} else {
			answered = append(answered, err)
		}
	}
	err = errors.Join(append(answered, unreached...)...)
	if answered == nil {
		err = client.Because(client.Unreachable, err)
	}
	return done, err
}

// throughFile has take write a temporary file, and then copies that file, so that no byte
// is sent before all are verified. It calls tidied once the file has no name any more,
// after which an interrupt leaves nothing behind.
func throughFile(to io.Writer, take func(file string) error, tidied func()) error {
	dir, err := os.MkdirTemp("", "zabkeeper-backup-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	file := filepath.Join(dir, "backup")
	if err := take(file); err != nil {
		return err
	}
	f, err := os.Open(file)
	if err != nil {
		return err
	}
	defer f.Close()
	if err := os.RemoveAll(dir); err != nil { // A closed pipe would end the process without running the deferred call.
		return err
	}
	tidied()
	_, err = io.Copy(to, f)
	return err
}
