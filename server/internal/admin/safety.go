package admin

import (
	"fmt"

	"github.com/zabkeeper/zabkeeper/server/internal/metrics"
)

// safetyWord is ZabKeeper's own four-letter word, which `zabkeeper status` sends. Like srvr it needs
// no place in the whitelist, and it shows nothing about the tree or any client.
const safetyWord = "zabk"

func (*Reporter) safety(status *metrics.Status) string {
	passwords := "apache"
	if status.Peer.SecretPasswords {
		passwords = "secret"
	}
	return fmt.Sprintf("session_passwords=%s\nsecret_sessions=%d\nwaiting=%s\n", passwords, status.SecretSessions, status.Peer.Waiting)
}
