package admin

import (
	"fmt"
	"strings"

	"github.com/zabkeeper/zabkeeper/server/internal/metrics"
	"github.com/zabkeeper/zabkeeper/zab"
)

// safetyWord is ZabKeeper's own four-letter word, which `zabkeeper status` sends. Like
// srvr it needs no place in the whitelist, and it shows nothing about the tree or any client.
const safetyWord = "zabk"

func (r *Reporter) safety(status *metrics.Status) string {
	passwords := "apache"
	if status.Peer.SecretPasswords {
		passwords = "secret"
	}
	var b strings.Builder
	fmt.Fprintf(&b, "session_passwords=%s\nsecret_sessions=%d\nwaiting=%s\n", passwords, status.SecretSessions, status.Peer.Waiting)
	fmt.Fprintf(&b, "role=%s\n", status.Role())
	if status.Ensemble {
		r.describeContinuity(&b, status)
	}
	return b.String()
}

func (r *Reporter) describeContinuity(b *strings.Builder, status *metrics.Status) {
	own := "on"
	if r.Config.Ensemble.Heartbeat == 0 {
		own = "off"
	}
	var without []string
	for _, id := range status.WithoutContinuity() {
		without = append(without, fmt.Sprint(id))
	}
	fmt.Fprintf(b, "continuity=%s\nwithout_continuity=%s\n", own, strings.Join(without, ","))
	if p, o := &status.Peer, status.Peer.LastOutage; p.Role >= zab.Leading {
		fmt.Fprintf(b, "outage_cause=%s\noutage_detail=%s\noutage_ms=%d\noutage_rejoined=%t\nserving_ms=%d\n",
			o.Cause, oneLine(o.Detail), o.Took.Milliseconds(), o.Rejoined, (status.Uptime - p.Since).Milliseconds())
	}
}
