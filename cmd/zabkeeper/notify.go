package main

import (
	"cmp"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
	"github.com/rs/zerolog"

	"github.com/zabkeeper/zabkeeper/server"
)

// notifySystemd tells systemd that s is ready, and keeps the mode in `systemctl status` current
// until stopping is called. It does not wait for a quorum, because a tool that starts the members
// one after another would then wait for ever at the first.
func notifySystemd(s *server.Server, log zerolog.Logger) (stopping func()) {
	send := func(state string) bool {
		sent, err := daemon.SdNotify(false, state)
		if err != nil {
			log.Warn().Err(err).Msg("cannot notify systemd")
		}
		return sent
	}
	status := func() string { return "STATUS=" + cmp.Or(s.Mode(), "waiting for a quorum") }
	// Sending blocks if systemd does not read its socket, so only this goroutine sends.
	stop, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		shown := status()
		if !send(daemon.SdNotifyReady + "\n" + shown) {
			return
		}
		for tick := time.Tick(time.Second); ; {
			select {
			case <-stop:
				send(daemon.SdNotifyStopping + "\nSTATUS=") // Without the empty status, a stopped unit would still show as the leader.
				return
			case <-tick:
				if now := status(); now != shown && send(now) {
					shown = now
				}
			}
		}
	}()
	return func() {
		close(stop)
		select {
		case <-done:
		case <-time.After(time.Second):
		}
	}
}
