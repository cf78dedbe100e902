package main

import (
	"bytes"
	"io"
	"os"
	"os/signal"
	"runtime/pprof"
	"syscall"

	"github.com/rs/zerolog"
)

// This file handles the signals that do not stop the server. Each has its own goroutine, so that
// the stacks can be printed even while something else is stuck.

func dumpStacksOnQuit(log zerolog.Logger, to io.Writer) {
	quits := make(chan os.Signal, 1)
	signal.Notify(quits, syscall.SIGQUIT)
	go func() {
		for range quits {
			log.Info().Msg("the stacks of all goroutines follow, and the server goes on")
			var dump bytes.Buffer                           // It is written in one piece, so that no log line lands inside it.
			_ = pprof.Lookup("goroutine").WriteTo(&dump, 2) // A buffer does not fail.
			_, _ = to.Write(dump.Bytes())
		}
	}()
}

// reloadOnHangup calls reload for each SIGHUP, but not before started is closed.
func reloadOnHangup(log zerolog.Logger, started <-chan struct{}, reload func()) {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	go func() {
		for range hangups {
			select {
			case <-started:
			default:
				log.Info().Msg("the reload waits for the server to start")
				<-started
			}
			reload()
		}
	}()
}
