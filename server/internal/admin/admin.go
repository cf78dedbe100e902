// Package admin shows a running server to operators: the four-letter words, the
// admin server's commands and /metrics.
package admin

import (
	"context"
	"io"
	"sync"
	"sync/atomic"

	"github.com/rs/zerolog"

	"github.com/zabkeeper/zabkeeper/datatree"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/internal/audit"
	"github.com/zabkeeper/zabkeeper/server/internal/certs"
	"github.com/zabkeeper/zabkeeper/server/internal/cnxn"
	"github.com/zabkeeper/zabkeeper/server/internal/config"
	"github.com/zabkeeper/zabkeeper/server/internal/inspect"
	"github.com/zabkeeper/zabkeeper/server/internal/metrics"
	"github.com/zabkeeper/zabkeeper/server/internal/replica"
	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/transport"
	"github.com/zabkeeper/zabkeeper/zab/vfs"
)

// A Server is what a Reporter reports on. Any goroutine may call its methods.
type Server interface {
	// Works returns an error if the server has failed, or its replica is stuck.
	Works(context.Context) error
	// Call runs f on the replica's goroutine. After an error f may still run.
	Call(ctx context.Context, f func()) error
	// Traffic calls transport.Transport.Traffic. It may be used only within Call.
	Traffic(link zab.Link, reset bool) (transport.Traffic, bool)
	// AdminAddr returns the host and port on which the admin server listens, or "" if there is none.
	AdminAddr() string
	// Audit adds a line to the audit log, if there is one.
	Audit(audit.Event)

	// Snapshot writes a snapshot and opens it. It first calls allowed with the ACLs of exactly the
	// state that it would write, and gives up if that returns an error. With keep, the file stays
	// among the server's own snapshots.
	Snapshot(ctx context.Context, keep bool, allowed func(datatree.ACLs) error) (vfs.File, proto.Zxid, error)
	// Restore durably replaces a standalone server's state with a backup, as far as rights allow. It
	// returns the zxid of the backup, and the zxid from which the server goes on.
	Restore(backup io.Reader, rights *inspect.Restore) (taken, now proto.Zxid, err error)
}

// A Reporter answers questions about one server.
type Reporter struct {
	Config  *config.Config
	Stats   *metrics.Stats
	Status  func() metrics.Status
	Replica *replica.Replica
	Port    *cnxn.Port
	Server  Server
	Stores  map[string]*certs.Stores // by the prefix of their settings; nil if not in use
	Log     zerolog.Logger

	snapshots, restores limiter
	looks               looks
	traceMask           atomic.Pointer[int64] // nil until it is set

	// listing is held while a long answer is built, so that any number of requests for such answers
	// occupy only one processor.
	listing sync.Mutex
}

// onReplica runs ask on the replica's goroutine and returns its answer. It gives up after
// probeTimeout.
func onReplica[T any](r *Reporter, ask func() T) (answer T, err error) {
	ctx, cancel := context.WithTimeoutCause(context.Background(), probeTimeout, errStuck)
	defer cancel()
	answered := make(chan T, 1)
	if err := r.Server.Call(ctx, func() { answered <- ask() }); err != nil {
		return answer, err
	}
	return <-answered, nil
}
