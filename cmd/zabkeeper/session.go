package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/word"
	"github.com/zabkeeper/zabkeeper/server"
	"github.com/zabkeeper/zabkeeper/server/config"
)

type serverFlags struct {
	servers, authFile string
	timeout           time.Duration
	secure            bool
	cmd               *cobra.Command
}

func (f *serverFlags) add(cmd *cobra.Command) {
	f.cmd = cmd
	serverFlag(cmd, &f.servers)
	cmd.Flags().DurationVar(&f.timeout, "timeout", 10*time.Second, "how long to wait for a server, and the timeout of any session")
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
	cmd.Flags().StringVar(file, "auth-file", "", "`file` with lines digest:user:password, sasl:user:password, kerberos (after kinit) or\n"+
		"kerberos:principal:keytab; digest-file and sasl-file take a password's file;\n"+
		"- is the standard input (default: such lines in $"+client.AuthVariable+")")
}

// target returns the ensemble and the identities that the flags and the environment name. Every command that
// connects to a client port gets them here.
func (f *serverFlags) target() (t client.Target, err error) {
	if f.timeout <= 0 {
		return t, usageError{errors.New("--timeout must be above 0")}
	}
	if t.Servers, t.Chroot, err = parseServers(f.servers); err != nil {
		return t, err
	}
	if t.Login, err = loginOf(f.cmd, f.authFile); err != nil {
		return t, err
	}
	t.Secure, t.Timeout = f.secure, f.timeout
	t.Dial, err = dialer(f.secure)
	return t, err
}

// loginOf returns a command's identities. The shell's were read as it began, since its --auth-file may be a pipe.
func loginOf(cmd *cobra.Command, authFile string) (client.Login, error) {
	if sh := shellOf(cmd); sh != nil {
		return sh.target.Login, nil
	}
	return client.ReadLogin(authFile)
}

// session calls work with a new session, or in the shell with the shell's. An interrupt cancels work's context.
func (f *serverFlags) session(cmd *cobra.Command, work func(context.Context, *client.Client) error) error {
	sh := shellOf(cmd)
	if sh == nil {
		return f.ownSession(cmd, work)
	}
	c, err := sh.session(cmd.Context())
	if err != nil {
		return err
	}
	return work(cmd.Context(), c)
}

// ownSession is session for work that leaves something behind in its session, such as a watch or an identity.
func (f *serverFlags) ownSession(cmd *cobra.Command, work func(context.Context, *client.Client) error) error {
	target, err := f.target()
	if err != nil {
		return err
	}
	ctx, stop := interruptible(cmd)
	defer stop()
	c, err := target.Open(ctx)
	if err != nil {
		return err
	}
	defer c.Close()
	return work(ctx, c)
}

// interruptible returns a context that the first signal cancels, so that the work can clean up. A
// second signal ends the process.
func interruptible(cmd *cobra.Command) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}
