package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/shell"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/znode"
	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// This file reads the shell's lines, and holds its session. shell_commands.go runs each line.

const historyVariable = "ZABKEEPER_HISTORY"

func shellCommand() *cobra.Command {
	var server serverFlags
	cmd := &cobra.Command{
		Use:   "shell",
		Short: "Run commands in one session, typed or from a piped script",
		Long: `Run commands in one session, with cd, pwd and relative paths. "help" lists them.

At a terminal, Tab completes commands, flags and paths, the arrows bring back earlier
lines, Ctrl-C ends a command, and Ctrl-D ends the shell. Lines are kept, without any
data or password, in $` + historyVariable + ` or else ~/.zabkeeper_history.

A piped script stops at the first command that fails, and exits with its status.`,
		Example: `  zabkeeper shell -s zk1:2181
  printf 'cd /app\nset mode active\nls -l\n' | zabkeeper shell`,
		Args: cobra.MatchAll(cobra.NoArgs, func(*cobra.Command, []string) error {
			if server.authFile == dash {
				return errors.New("--auth-file cannot be -, because the shell reads its commands from the standard input")
			}
			return nil
		}),
		RunE: func(cmd *cobra.Command, _ []string) error {
			target, err := server.target()
			if err != nil {
				return err
			}
			sh := &shellState{cmd: cmd, target: target, dir: "/", previous: "/"}
			defer sh.close()
			ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGTERM, syscall.SIGHUP)
			defer stop()
			if in, ok := cmd.InOrStdin().(*os.File); ok && isTerminal(in) {
				return sh.converse(ctx, in)
			}
			return sh.runScript(ctx)
		},
	}
	server.add(cmd)
	cmd.Flags().Bool("json", false, "give --json to every command")
	return cmd
}

// A shellState is what lasts from one line to the next. The commands find it in their context.
type shellState struct {
	cmd           *cobra.Command // The command "shell", with its flags and streams.
	target        client.Target
	dir, previous string
	isTyped       bool
	hasEnded      bool

	client     *client.Client  // It is nil until a command needs the session. Some work without a quorum.
	ephemerals proto.SessionID // The session in which "create" has made an ephemeral, or 0.
}

type shellKey struct{}

// shellOf returns the shell in which a command runs, or nil.
func shellOf(cmd *cobra.Command) *shellState {
	if cmd == nil || cmd.Context() == nil {
		return nil
	}
	sh, _ := cmd.Context().Value(shellKey{}).(*shellState)
	return sh
}

// session returns the shell's session. The client replaces one that has expired. A script that had ephemerals must
// not go on then, since they may have been its lock.
func (sh *shellState) session(ctx context.Context) (c *client.Client, err error) {
	if sh.client == nil {
		if sh.client, err = sh.target.Open(ctx); err != nil {
			return nil, err
		}
	}
	c = sh.client.WithContext(ctx)
	err = syncAfterPause(c)
	if client.CauseOf(err) == client.NoAuth { // The client has given up after a refused login. The next command tries anew.
		sh.close()
	}
	if err != nil {
		return nil, err
	}
	if sh.ephemerals != 0 && sh.ephemerals != c.SessionID() {
		sh.ephemerals = 0
		const lost = "the session has expired, and the ephemerals that it created are gone"
		if !sh.isTyped {
			return nil, client.Because(client.ConnectionLoss, errors.New(lost))
		}
		sh.cmd.PrintErrln("Warning:", lost)
	}
	return c, context.Cause(ctx)
}

func (sh *shellState) createEphemeral(c *client.Client, n znode.Node, sequential bool) (string, error) {
	mode := proto.Ephemeral
	if sequential {
		mode = proto.EphemeralSequential
	}
	session := c.SessionID()
	created, err := c.Create(n.Path, n.Data, n.ACL, mode, 0)
	switch {
	case err == nil:
		sh.ephemerals = session
	case client.CauseOf(err) == client.NoNode:
		err = client.Explain("the parent of "+n.Path, err)
	}
	return created, err
}

// syncAfterPause catches up after a wait for a person. The connection may have died meanwhile without a sign, as on a
// laptop that has slept, and that must fail this request and not the write that follows.
func syncAfterPause(c *client.Client) error {
	if err := c.Sync("/"); client.CauseOf(err) != client.ConnectionLoss {
		return err
	}
	return c.Sync("/")
}

func (sh *shellState) close() {
	if sh.client != nil {
		sh.client.Close()
		sh.client = nil
	}
}

// A lineError is the failure of a script's line.
type lineError struct {
	line int
	err  error
}

func (e lineError) Error() string { return fmt.Sprintf("line %d: %v", e.line, e.err) }
func (e lineError) Unwrap() error { return e.err }

func (sh *shellState) runScript(ctx context.Context) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	context.AfterFunc(ctx, stop) // A second Ctrl-C ends the process.
	for script := shell.NewScript(sh.cmd.InOrStdin()); !sh.hasEnded; {
		line, err := script.ReadLine(ctx)
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil {
			err = cmp.Or(sh.runLine(ctx, line), context.Cause(ctx))
		}
		if err != nil {
			return lineError{script.Line, err}
		}
	}
	return nil
}

func (sh *shellState) converse(ctx context.Context, in *os.File) error {
	sh.isTyped = true
	if err := sh.greet(ctx); err != nil {
		return err
	}
	// While this channel is registered, no Ctrl-C ends the process.
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	defer signal.Stop(interrupts)
	history := sh.openHistory()
	defer history.Close()
	screen := sh.cmd.OutOrStdout()
	if !isTerminal(screen) {
		screen = sh.cmd.ErrOrStderr()
	}
	terminal := shell.NewTerminal(in, screen, history, func(before []string, partial string) []string { return sh.complete(ctx, before, partial) })
	for !sh.hasEnded && ctx.Err() == nil {
		line, err := terminal.ReadLine(ctx, sh.prompt())
		if err != nil && !errors.Is(err, shell.ErrTooLong) {
			fmt.Fprintln(screen)
			if errors.Is(err, io.EOF) {
				return nil
			}
			return err
		}
		if kept := sh.withoutSecrets(line); kept != "" {
			history.Save(kept)
		}
		running, stop := signal.NotifyContext(ctx, os.Interrupt)
		if err == nil {
			err = sh.runLine(running, line)
		}
		if running.Err() != nil {
			fmt.Fprintln(screen) // The terminal has printed ^C.
		}
		stop()
		sh.printFailure(err)
	}
	return context.Cause(ctx)
}

// greet opens the session, so that a wrong password shows at once. It goes on if no server grants one, because
// "status" is wanted most when there is no quorum.
func (sh *shellState) greet(ctx context.Context) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	c, err := sh.session(ctx)
	switch {
	case err == nil:
		addr, _ := c.Connection()
		sh.cmd.PrintErrf("Session %v on %s. \"help\" lists the commands, and Ctrl-D ends the shell.\n", c.SessionID(), addr)
	case client.CauseOf(err) == client.Unreachable:
		sh.cmd.PrintErrf("Warning: %v\nEach command that needs a session will try again.\n", err)
	default:
		return err
	}
	return nil
}

func (sh *shellState) prompt() string {
	server := sh.target.Servers[0]
	if len(sh.target.Servers) > 1 {
		server += ",..."
	}
	return plain(server+string(sh.target.Chroot)) + " " + plain(sh.dir) + "> "
}

func (sh *shellState) printFailure(err error) {
	switch {
	case err == nil:
	case wantsJSON(sh.cmd):
		_ = encodeLine(sh.cmd.ErrOrStderr(), failureOf(err)) // There is nowhere else to tell.
	case client.CauseOf(err) != different:
		sh.cmd.PrintErrln("Error:", strings.TrimSpace(escapedError{err}.Error()))
	}
}

func (sh *shellState) openHistory() *shell.History {
	name := os.Getenv(historyVariable)
	if name == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return &shell.History{} // A container often has no home, and nothing there would last.
		}
		name = filepath.Join(home, ".zabkeeper_history")
	}
	history, err := shell.OpenHistory(name)
	if err != nil {
		sh.cmd.PrintErrln("Warning: the history will not be kept:", err)
		return &shell.History{}
	}
	return history
}
