package main

import (
	"context"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/process"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/tuning"
	"github.com/zabkeeper/zabkeeper/server"
	"github.com/zabkeeper/zabkeeper/server/config"
)

func serveCommand(status *int) *cobra.Command {
	return &cobra.Command{
		Use:   "serve [--setting=value ...] [-Dkey=value ...] [zoo.cfg]",
		Short: "Run a server in the foreground",
		Long: `Run a server in the foreground, until SIGTERM or SIGINT. SIGQUIT prints the stacks
of all goroutines, and SIGHUP does what "zabkeeper reload" does.

Every setting has a flag and a variable, spelled from the words of its name:
admin.serverPort is --admin-server-port and ZABKEEPER_ADMIN_SERVER_PORT. A flag
beats a variable, a variable beats zoo.cfg, and zoo.cfg beats a -D flag.
"zabkeeper check --all" lists the settings.

-D flags are Apache's system properties. They are also read from JVMFLAGS,
SERVER_JVMFLAGS, JAVA_TOOL_OPTIONS, JDK_JAVA_OPTIONS, _JAVA_OPTIONS and @files.

With no file the data is kept in ./data, and the server listens on loopback only:
clients on port 2181, the status page on 8080, /metrics on 7000.`,
		Example: `  zabkeeper serve
  zabkeeper serve --client-port=2182 --data-dir=/var/lib/zookeeper
  zabkeeper serve -Dzookeeper.extendedTypesEnabled=true /etc/zookeeper/conf/zoo.cfg`,
		DisableFlagParsing:    true, // Package config parses the flags, some of which are a JVM's.
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if slices.Contains(args, "--help") || slices.Contains(args, "-h") {
				return cmd.Help()
			}
			*status, err = serve(func(zerolog.Logger) (attendant, error) { return commandLine(args), nil })
			return err
		},
	}
}

// newLogger writes readable text to a terminal, and JSON anywhere else.
func newLogger(to io.Writer, terminal bool) zerolog.Logger {
	if terminal {
		to = zerolog.ConsoleWriter{Out: to, TimeFormat: time.TimeOnly}
	}
	return zerolog.New(to).With().Timestamp().Logger()
}

func openLog() (zerolog.Logger, *server.LogWriter) {
	zerolog.TimeFieldFormat = "2006-01-02T15:04:05.000Z07:00"
	signal.Ignore(syscall.SIGPIPE) // A closed log pipe must not end the server.
	terminal := isTerminal(os.Stderr)
	stderr := process.TakeStderr()
	direct := newLogger(stderr, terminal)
	out := server.NewLogWriter(stderr, func(dropped int64) {
		direct.Warn().Int64("lines", dropped).Msg("dropped lines of the log, which standard error did not take")
	})
	return newLogger(out, terminal), out
}

// An attendant configures a server, and looks after it while it runs.
type attendant interface {
	Load() (*config.Config, error)
	// Attend returns once ctx has ended. If it returns earlier, the server is stopped, and started from a new Load.
	Attend(ctx context.Context, s *server.Server)
}

// commandLine is the attendant of a server that needs none.
type commandLine []string

func (args commandLine) Load() (*config.Config, error)           { return config.Load(args, os.Getenv) }
func (commandLine) Attend(ctx context.Context, _ *server.Server) { <-ctx.Done() }

func serve(open func(zerolog.Logger) (attendant, error)) (status int, err error) {
	if process.IsInit() {
		return process.RunAsChild(syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT)
	}
	log, out := openLog()
	defer out.Flush()
	r := &serving{log: log, out: out, signals: make(chan os.Signal, 1), started: make(chan struct{})}
	dumpStacksOnQuit(log, out)
	reloadOnHangup(log, r.started, func() { r.server.Load().Reload() })
	tuning.Apply()
	a, err := open(log)
	if err != nil {
		return r.refuse(err), nil
	}
	for again := true; again; {
		status, again = r.run(a)
	}
	return status, nil
}

// serving is what outlasts one start of the server.
type serving struct {
	log     zerolog.Logger
	out     *server.LogWriter
	signals chan os.Signal
	started chan struct{} // It is closed by the first start.
	server  atomic.Pointer[server.Server]
}

func (r *serving) refuse(err error) (status int) {
	for fault := range strings.SplitSeq(err.Error(), "\n") {
		r.log.Error().Msg(fault)
	}
	return statusUsage
}

func (r *serving) stopping(sig os.Signal) (status int) {
	r.log.Info().Stringer("signal", sig).Msg("stopping")
	return 128 + int(sig.(syscall.Signal)) // The JVM exits with this status, and service units expect it.
}

// run starts the server once, and returns when it has stopped.
func (r *serving) run(a attendant) (status int, again bool) {
	c, err := a.Load()
	if err != nil {
		return r.refuse(err), false
	}
	signal.Notify(r.signals, syscall.SIGTERM, syscall.SIGINT)
	outcome := make(chan error, 1)
	go func() {
		s, err := server.Start(c, r.log)
		if err == nil {
			s.CountDropped(r.out)
			if r.server.Swap(s) == nil {
				tuning.AddThread()
				close(r.started)
			}
		}
		outcome <- err
	}()
	select {
	case sig := <-r.signals: // Recovery can take long, and it is safe to abandon at any point.
		return r.stopping(sig), false
	case err := <-outcome:
		if err != nil {
			r.log.Error().Err(err).Msg("cannot start")
			return server.ExitStatus(err), false
		}
	}
	s := r.server.Load()
	notifyStopping := notifySystemd(s, r.log)
	ctx, dismiss := context.WithCancel(context.Background())
	attended := make(chan struct{})
	go func() {
		defer close(attended)
		a.Attend(ctx, s)
	}()
	select {
	case sig := <-r.signals:
		status = r.stopping(sig)
	case <-s.Failed():
	case <-attended:
		again = true
	}
	dismiss()
	notifyStopping()
	if err := s.Stop(); err != nil {
		r.log.Error().Err(err).Msg("stopped by an error")
		return server.ExitStatus(err), false
	}
	r.log.Info().Msg("stopped")
	return status, again
}
