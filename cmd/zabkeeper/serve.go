package main

import (
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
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
			if process.IsInit() {
				*status, err = process.RunAsChild(syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT)
				return err
			}
			*status = serve(args)
			return nil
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

func serve(args []string) (status int) {
	log, out := openLog()
	defer out.Flush()
	var s *server.Server
	started, failed := make(chan struct{}), make(chan error, 1)
	dumpStacksOnQuit(log, out)
	reloadOnHangup(log, started, func() { s.Reload() })

	tuning.Apply()
	c, err := config.Load(args, os.Getenv)
	if err != nil {
		for fault := range strings.SplitSeq(err.Error(), "\n") {
			log.Error().Msg(fault)
		}
		return statusUsage
	}
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT)
	stopping := func(sig os.Signal) int {
		log.Info().Stringer("signal", sig).Msg("stopping")
		return 128 + int(sig.(syscall.Signal)) // The JVM exits with this status, and service units expect it.
	}

	go func() {
		var err error
		if s, err = server.Start(c, log); err != nil {
			failed <- err
			return
		}
		tuning.AddThread()
		s.CountDropped(out)
		close(started)
	}()
	select {
	case sig := <-signals: // Recovery can take long, and it is safe to abandon at any point.
		return stopping(sig)
	case err := <-failed:
		log.Error().Err(err).Msg("cannot start")
		return server.ExitStatus(err)
	case <-started:
	}
	notifyStopping := notifySystemd(s, log)
	select {
	case sig := <-signals:
		status = stopping(sig)
	case <-s.Failed():
	}
	notifyStopping()
	if err := s.Stop(); err != nil {
		log.Error().Err(err).Msg("stopped by an error")
		return server.ExitStatus(err)
	}
	log.Info().Msg("stopped")
	return status
}
