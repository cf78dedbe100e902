package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/spf13/cobra"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/backup"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/history"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/progress"
	"github.com/zabkeeper/zabkeeper/server/control"
)

// A backupJob is one run of the command.
type backupJob struct {
	cmd     *cobra.Command
	servers serverFlags
	files   fileFlags
	admins  []string // They are nil unless admin ports are named.
	to      string
	timeout time.Duration
	keep    int

	replace, dryRun, forget bool

	sources []backup.Request
}

func backupCommand() *cobra.Command {
	j := backupJob{servers: serverFlags{timeout: 10 * time.Second}}
	j.cmd = &cobra.Command{
		Use:   "backup [HOST:ADMINPORT[,HOST:ADMINPORT...]] FILE",
		Short: "Take a verified snapshot from a running server",
		Long: `Take a snapshot from a running server. FILE appears only once its checksums are
right and its tree matches its digest. Several servers are tried in turn, until one
gives a backup. For Apache 3.9, name its admin port before FILE, or a URL such as
https://zk1:8443/commands.

If FILE is -, the backup is verified in TMPDIR and then written to the standard
output, and the report goes to standard error.

With --keep, FILE is a directory. The backup gets a dated name there, and then older
ones are deleted. The members are told, so that an alert can watch the backups' age.`,
		Example: `  zabkeeper backup /backups/zookeeper.snapshot
  zabkeeper backup --keep 14 /backups/zookeeper
  zabkeeper backup zk1:8080,zk2:8080 - | gzip > zookeeper.snapshot.gz`,
		Args: j.checkArguments,
		RunE: func(*cobra.Command, []string) error { return j.run() },
	}
	flags := j.cmd.Flags()
	j.servers.cmd = j.cmd
	serverFlag(j.cmd, &j.servers.servers)
	authFlag(j.cmd, &j.servers.authFile)
	tlsFlag(j.cmd, &j.servers.secure)
	flags.BoolVar(&j.replace, "replace", false, "overwrite FILE")
	flags.IntVar(&j.keep, "keep", 0, "write into a directory, and keep the latest `N` backups there")
	flags.BoolVar(&j.dryRun, "dry-run", false, "with --keep, only list what would be deleted")
	flags.BoolVar(&j.forget, "forget", false, "take no backup, but tell the members that the scheduled ones have ended, which ends the alert")
	flags.DurationVar(&j.timeout, "timeout", 30*time.Minute, "how long each server may take")
	j.cmd.MarkFlagsMutuallyExclusive("keep", "replace", "forget")
	j.files.addLimits(j.cmd)
	jsonFlag(j.cmd)
	return j.cmd
}

var looksLikeAddress = regexp.MustCompile(`^([^/]*:\d+|https?://.*)$`)

func (j *backupJob) checkArguments(cmd *cobra.Command, args []string) (err error) {
	keeps := cmd.Flags().Changed("keep")
	if j.dryRun && !keeps {
		return errors.New("--dry-run needs --keep")
	} else if j.forget {
		return cobra.ExactArgs(0)(cmd, args)
	} else if err := cobra.RangeArgs(1, 2)(cmd, args); err != nil {
		return err
	}
	switch j.to = args[len(args)-1]; {
	case keeps && j.keep < 1:
		return errors.New("--keep must be at least 1")
	case keeps && j.to == dash:
		return errDashRefused
	case j.to == dash && isTerminal(cmd.OutOrStdout()):
		return errors.New("a backup is not text: send the standard output to a file or a pipe")
	case len(args) == 1 && looksLikeAddress.MatchString(j.to):
		return fmt.Errorf("%q looks like an address: name the file too, or write ./ before it if that is its name", j.to)
	case len(args) == 2 && j.servers.servers != "":
		return errors.New("name admin ports or --server, not both")
	case len(args) == 2:
		j.admins, err = adminAddresses(args[0])
	}
	return err
}

func (j *backupJob) run() error {
	if j.dryRun {
		return j.showWhatWouldGo()
	}
	if err := j.findSources(); err != nil {
		return err
	}
	ctx, stop := interruptible(j.cmd)
	defer stop()
	if j.forget {
		return j.forgetSchedule(ctx)
	} else if j.keep > 0 {
		return j.takeAndRotate(ctx)
	}
	var taken backedUp
	take := func(file string) (err error) {
		taken, err = j.take(ctx, backup.Request{File: file, Replace: j.replace})
		return err
	}
	out, name := j.cmd.OutOrStdout(), j.to
	if name == dash {
		if err := throughFile(out, take, stop); err != nil {
			return err
		}
		out, name = j.cmd.ErrOrStderr(), "The backup"
	} else if err := take(name); err != nil {
		return err
	}
	taken.File = j.to
	return reportTo(out, j.cmd, taken, func(w io.Writer) { taken.print(w, name) })
}

// findSources reads the credentials, which can be done only once if they come on the standard input.
func (j *backupJob) findSources() error {
	if j.admins != nil {
		caller, err := adminCaller(j.servers.authFile, j.servers.secure)
		for _, caller.Admin = range j.admins {
			j.sources = append(j.sources, backup.Request{Caller: caller})
		}
		return err
	}
	target, err := j.servers.target()
	for _, addr := range target.Servers {
		one := target
		one.Servers = []string{addr}
		j.sources = append(j.sources, backup.Request{Member: &one})
	}
	return err
}

// backedUp describes a backup, and says which server it came from.
type backedUp struct {
	*backup.Taken
	Server string   `json:"server"`
	Failed []string `json:"failed,omitempty"` // The servers that were tried before, each with its error.

	member *client.Target
}

func (b *backedUp) print(w io.Writer, name string) {
	for _, failed := range b.Failed {
		fmt.Fprintln(w, "Passed over", plain(failed))
	}
	checked := "checksums and digest verified"
	if !b.Verified {
		checked = "checksums verified, but no digest"
	}
	fmt.Fprintf(w, "%s has %d znodes as of %v in %d bytes; %s.\n", name, b.Znodes, b.Zxid, b.Bytes, checked)
}

func (j *backupJob) take(ctx context.Context, r backup.Request) (backedUp, error) {
	return withBar(j.cmd, func(bar *progress.Bar) (backedUp, error) { return j.takeFromAny(ctx, r, j.files.options(bar)) })
}

func (j *backupJob) takeFromAny(ctx context.Context, r backup.Request, o history.Options) (done backedUp, err error) {
	var answered, unreached []error
	for _, source := range j.sources {
		r.Caller, r.Member = source.Caller, source.Member
		if done.Server, done.member = r.Admin, r.Member; r.Member != nil {
			done.Server = r.Member.Servers[0]
		}
		limited, cancel := context.WithTimeout(ctx, j.timeout)
		done.Taken, err = backup.Take(limited, r, o)
		cancel()
		if err == nil {
			return done, nil
		} else if ctx.Err() != nil {
			return done, context.Cause(ctx)
		}
		socket, isSocket := errors.AsType[*net.OpError](err)
		late := errors.Is(err, context.DeadlineExceeded)
		if late && !isSocket {
			err = fmt.Errorf("no backup within the --timeout of %v", j.timeout)
		}
		isUnreachable := client.CauseOf(err) == client.Unreachable
		if !isUnreachable && !errors.Is(err, control.ErrNotOffered) { // Those two name the server themselves.
			err = fmt.Errorf("%s: %w", done.Server, err)
		}
		done.Failed = append(done.Failed, err.Error())
		if late || isUnreachable || isSocket && socket.Op == "dial" {
			unreached = append(unreached, err)
		} else {
			answered = append(answered, err)
		}
	}
	if answered == nil {
		return done, client.Because(client.Unreachable, errors.Join(unreached...))
	}
	for _, err := range unreached {
		answered = append(answered, errors.New(err.Error())) // The exit status is that of the servers that have answered.
	}
	return done, errors.Join(answered...)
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
