package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/history"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/progress"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/word"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/znode"
	"github.com/zabkeeper/zabkeeper/server"
	"github.com/zabkeeper/zabkeeper/server/config"
)

// This file has the flags and arguments that several commands share.

const serverVariable = "ZABKEEPER_SERVER"

type serverFlags struct {
	servers, authFile string
	timeout           time.Duration
	secure            bool
}

func (f *serverFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&f.servers, "server", "s", "",
		"`host:port` of one or more servers, with commas between (default $"+serverVariable+", or 127.0.0.1:2181)")
	cmd.Flags().DurationVar(&f.timeout, "timeout", 10*time.Second, "how long to wait for a session, and its timeout")
	authFlag(cmd, &f.authFile)
	tlsFlag(cmd, &f.secure)
}

func tlsFlag(cmd *cobra.Command, secure *bool) {
	cmd.Flags().BoolVar(secure, "tls", false, "connect with TLS; the -Dzookeeper.ssl.* flags in CLIENT_JVMFLAGS name the stores")
}

func dialer(secure bool) (word.Dialer, error) {
	if !secure {
		return word.Plain, nil
	}
	settings, err := config.CallerTLS(os.Getenv)
	if err != nil {
		return nil, err
	}
	return server.SecureDialer(settings)
}

func authFlag(cmd *cobra.Command, file *string) {
	cmd.Flags().StringVar(file, "auth-file", "", "`file` with a line digest:user:password (default: that line in $"+client.AuthVariable+")")
}

// session runs work in a session, with a context that an interrupt ends.
func (f *serverFlags) session(cmd *cobra.Command, work func(context.Context, *client.Client) error) error {
	credentials, err := client.Credentials(f.authFile)
	if err != nil {
		return err
	}
	dial, err := dialer(f.secure)
	if err != nil {
		return err
	}
	ctx, stop := interruptible(cmd)
	defer stop()
	c, err := client.Dial(ctx, dial, cmp.Or(f.servers, os.Getenv(serverVariable), "127.0.0.1:2181"), credentials, f.timeout)
	if err != nil {
		return err
	}
	defer c.Close()
	return work(ctx, c)
}

// interruptible lets work tidy up after one signal. A second ends the process.
func interruptible(cmd *cobra.Command) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

// pathFirst accepts from one to most arguments, and cleans the first as a znode's path.
func pathFirst(most int) cobra.PositionalArgs {
	return cobra.MatchAll(cobra.RangeArgs(1, most), func(_ *cobra.Command, args []string) (err error) {
		args[0], err = znode.CleanPath(args[0])
		return err
	})
}

// A pathValue is a flag that holds a znode's path.
type pathValue string

func (p *pathValue) String() string { return string(*p) }
func (*pathValue) Type() string     { return "path" }

func (p *pathValue) Set(text string) error {
	path, err := znode.CleanPath(text)
	*p = pathValue(path)
	return err
}

// openInput opens a file, or the standard input for "-".
func openInput(cmd *cobra.Command, name string) (io.ReadCloser, error) {
	if name == "-" {
		return io.NopCloser(cmd.InOrStdin()), nil
	}
	return os.Open(name)
}

func fileFlag(cmd *cobra.Command, file *string) {
	cmd.Flags().StringVarP(file, "file", "f", "", "take the data from this `file`; - is the standard input")
}

// dataArgument returns the second argument, or the content of the file.
func dataArgument(cmd *cobra.Command, args []string, file string) ([]byte, error) {
	switch {
	case len(args) > 1 && file != "":
		return nil, errors.New("give the data as an argument or in --file, not both")
	case len(args) > 1:
		return append([]byte{}, args[1]...), nil
	case file == "":
		return []byte{}, nil
	}
	in, err := openInput(cmd, file)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	data, err := io.ReadAll(io.LimitReader(in, client.MaxData+1))
	if len(data) > client.MaxData {
		return nil, fmt.Errorf("the data is longer than %d bytes", client.MaxData)
	}
	return data, err
}

// fileFlags say how logs and snapshots are read.
type fileFlags struct {
	logDir       string
	maxBuffer    uint32
	ignoreDigest bool
}

func (f *fileFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.logDir, "log-dir", "", "the dataLogDir `directory` of the data that is read, if it is apart")
	f.addLimits(cmd)
}

func (f *fileFlags) addLimits(cmd *cobra.Command) {
	cmd.Flags().Uint32Var(&f.maxBuffer, "jute-maxbuffer", history.DefaultMaxBuffer, "the server's jute.maxbuffer, in `bytes`")
	cmd.Flags().BoolVar(&f.ignoreDigest, "ignore-digest", false, "accept a tree that does not match its recorded digest")
}

func (f *fileFlags) options(bar *progress.Bar) history.Options {
	return history.Options{LogDir: f.logDir, MaxBuffer: int(f.maxBuffer), IgnoreDigest: f.ignoreDigest, Progress: bar}
}

func asOfFlag(cmd *cobra.Command, p *history.Point) {
	cmd.Flags().Var(p, "as-of", "take a directory's state after this zxid (0x...), or at this time (2026-03-01T14:30:00Z)")
}
