package admin

import (
	"fmt"
	"net"
	"strings"

	"github.com/zabkeeper/zabkeeper/server/internal/metrics"
)

// safetyWord is ZabKeeper's own four-letter word, which `zabkeeper status` and `leader transfer` send. Like
// srvr it needs no place in the whitelist, and it shows nothing about the tree or any client.
const safetyWord = "zabk"

func (r *Reporter) safety(status *metrics.Status) string {
	passwords := "apache"
	if status.Peer.SecretPasswords {
		passwords = "secret"
	}
	var b strings.Builder
	fmt.Fprintf(&b, "session_passwords=%s\nsecret_sessions=%d\nwaiting=%s\n", passwords, status.SecretSessions, status.Peer.Waiting)
	_, port, _ := net.SplitHostPort(r.Server.AdminAddr()) // It is empty without an admin server.
	fmt.Fprintf(&b, "role=%s\nadmin_port=%s\nadmin_path=%s\nadmin_tls=%s\n", status.Role(), port, r.Config.Admin.CommandURL, r.adminTLS())
	return b.String()
}

func (r *Reporter) adminTLS() string {
	switch {
	case r.Config.Secure.Admin:
		return "required"
	case r.Config.Secure.AdminUnified:
		return "optional"
	}
	return "off"
}
