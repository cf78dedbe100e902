// Package admin shows a running server to operators: the four-letter words, the
// admin server's commands and /metrics.
package admin

import (
	"context"
	"io"
	"net/netip"

	"github.com/rs/zerolog"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/config"
	"github.com/zabkeeper/zabkeeper/server/internal/metrics"
	"github.com/zabkeeper/zabkeeper/zab/vfs"
)

// A Server is what a Reporter reports on. Any goroutine may call its methods.
type Server interface {
	// Works returns an error if the server has failed, or its replica is stuck.
	Works(context.Context) error

	// AuthorizeRoot returns an error unless the identity has every permission on /.
	AuthorizeRoot(address netip.Addr, scheme string, credential []byte) error
	// Snapshot writes one and opens it. With mustKeep it fails unless the file may
	// stay among the server's own.
	Snapshot(ctx context.Context, mustKeep bool) (vfs.File, proto.Zxid, error)
	// Restore durably replaces a standalone server's state. It returns the zxid of
	// the backup, and the one from which the server goes on.
	Restore(backup io.Reader) (taken, now proto.Zxid, err error)
}

// A Reporter answers questions about one server.
type Reporter struct {
	Config *config.Config
	Stats  *metrics.Stats
	Status func() metrics.Status
	Server Server
	Log    zerolog.Logger

	snapshots, restores limiter
}
