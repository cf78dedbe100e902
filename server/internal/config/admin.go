package config

import (
	"math"
	"net"
	"strconv"
	"strings"
	"time"
)

// Admin holds the settings of the admin server.
type Admin struct {
	Addr        string        // host:port; empty if it is off.
	Optional    bool          // Addr is only a default, so the server starts even if the port is taken.
	CommandURL  string        // It has no final slash, and so may be empty.
	IdleTimeout time.Duration // 0 is no limit.
	RateLimit   time.Duration // admin.rateLimiterIntervalInMS
	Snapshot    bool          // admin.snapshot.enabled
	Restore     bool          // admin.restore.enabled
	TreeBrowser bool          // admin.page.treeBrowser
}

func (l *loader) adminSettings() []setting {
	a := &l.Admin
	return []setting{
		row("admin.enableServer", fileOrProperty, "true", boolean(&l.adminEnabled)),
		row("admin.serverAddress", fileOrProperty, "0.0.0.0", host(&l.adminHost)),
		row("admin.serverPort", fileOrProperty, "8080", number(&l.adminPort, decoded, 1, 0, math.MaxUint16)),
		row("admin.commandURL", fileOrProperty, "/commands", urlPath(&a.CommandURL)),
		row("admin.idleTimeout", fileOrProperty, "30000", millis(&a.IdleTimeout, decoded, anyNegative)),
		row("admin.rateLimiterIntervalInMS", fileOrProperty, "300000", millis(&a.RateLimit, decimal, anyNegative)),
		row("admin.snapshot.enabled", fileOrProperty, "true", boolean(&a.Snapshot)),
		row("admin.restore.enabled", fileOrProperty, "true", boolean(&a.Restore)),
		row("admin.page.treeBrowser", fileOrProperty, "false", boolean(&a.TreeBrowser)),
	}
}

func urlPath(to *string) setter {
	return func(value string) error {
		if value != "" && value[0] != '/' || strings.ContainsAny(value, blanks+"?#") || strings.Contains(value, "//") {
			return wrong(value, "a path such as /commands")
		}
		*to = strings.TrimSuffix(value, "/")
		return nil
	}
}

func (l *loader) resolveAdmin() {
	if l.adminEnabled {
		l.turnOn(adminServer)
		l.Admin.Addr = net.JoinHostPort(l.adminHost, strconv.Itoa(l.adminPort))
	}
	l.Admin.Optional = l.File == "" && !l.has("admin.serverPort")
}
