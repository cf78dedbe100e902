package main

import (
	"cmp"
	"context"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
	"github.com/rs/zerolog"

	"github.com/zabkeeper/zabkeeper/server"
)

// notifySystemd says that s is ready, and keeps its mode in `systemctl status` until ctx ends.
// Ready does not wait for a quorum: whoever starts the members one after another would wait for ever at the first.
func notifySystemd(ctx context.Context, s *server.Server, log zerolog.Logger) {
	send := func(state string) bool {
		sent, err := daemon.SdNotify(false, state)
		if err != nil {
			log.Warn().Err(err).Msg("cannot notify systemd")
		}
		return sent
	}
	status := func() string { return "STATUS=" + cmp.Or(s.Mode(), "waiting for a quorum") }
	shown := status()
	if !send(daemon.SdNotifyReady + "\n" + shown) {
		return
	}
	for tick := time.Tick(time.Second); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
			if now := status(); now != shown && send(now) {
				shown = now
			}
		}
	}
}
