package main

import (
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/tuning"
	"github.com/zabkeeper/zabkeeper/server"
	"github.com/zabkeeper/zabkeeper/server/config"
)

func serveCommand(status *int) *cobra.Command {
	return &cobra.Command{
		Use:   "serve [-Dkey=value ...] [zoo.cfg]",
		Short: "Run a server in the foreground",
		Long: `Run a server in the foreground, until SIGTERM or SIGINT.

-D flags are Apache's system properties; they are also read from JVMFLAGS and
SERVER_JVMFLAGS. With no file the data is kept in ./data, and the server listens
on loopback only: clients on port 2181, the status page on 8080, /metrics on 7000.`,
		Example: `  zabkeeper serve
  zabkeeper serve -Dzookeeper.extendedTypesEnabled=true /etc/zookeeper/conf/zoo.cfg`,
		DisableFlagParsing:    true, // They are a JVM's flags.
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			if slices.Contains(args, "--help") || slices.Contains(args, "-h") {
				return cmd.Help()
			}
			*status = serve(args, newLogger())
			return nil
		},
	}
}

// newLogger writes for people on a terminal, and JSON anywhere else.
func newLogger() zerolog.Logger {
	zerolog.TimeFieldFormat = "2006-01-02T15:04:05.000Z07:00"
	log := zerolog.New(os.Stderr)
	if isTerminal(os.Stderr) {
		log = zerolog.New(zerolog.ConsoleWriter{Out: os.Stderr, TimeFormat: time.TimeOnly})
	}
	return log.With().Timestamp().Logger()
}

func serve(args []string, log zerolog.Logger) (status int) {
	tuning.Apply()
	c, err := config.Load(args, os.Getenv)
	if err != nil {
		for fault := range strings.SplitSeq(err.Error(), "\n") {
			log.Error().Msg(fault)
		}
		return statusUsage
	}
	// A closed log pipe must not end the server.
	signal.Ignore(syscall.SIGPIPE)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT)
	stopping := func(sig os.Signal) int {
		log.Info().Stringer("signal", sig).Msg("stopping")
		return 128 + int(sig.(syscall.Signal)) // As the JVM does; service units expect it.
	}

	var s *server.Server
	started := make(chan error, 1)
	go func() {
		var err error
		s, err = server.Start(c, log)
		started <- err
	}()
	select {
	case sig := <-signals: // Recovery can be long, and is safe to abandon at any point.
		return stopping(sig)
	case err := <-started:
		if err != nil {
			log.Error().Err(err).Msg("cannot start")
			return server.ExitStatus(err)
		}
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
