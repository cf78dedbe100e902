package shell

import (
	"context"
	"errors"
	"time"

	"github.com/zabkeeper/zabkeeper/server/internal/audit"
	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/transport"
)

// This file is what the admin server asks of the other parts.

var errStopping = errors.New("the server is stopping")

// call runs f on the replica's goroutine, and waits for it. After an error f
// may still run.
func (s *Server) call(ctx context.Context, f func()) error {
	done := make(chan struct{})
	s.inbox.post(func() { f(); close(done) })
	return s.await(ctx, done)
}

func (s *Server) await(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-s.failed:
		return s.err
	case <-s.stopping:
		return errStopping
	}
}

// Works implements admin.Server.
func (h host) Works(ctx context.Context) error {
	select {
	case <-h.failed:
		return h.err
	default:
		return h.call(ctx, func() {})
	}
}

// Call implements admin.Server.
func (h host) Call(ctx context.Context, f func()) error { return h.call(ctx, f) }

// Traffic implements admin.Server.
func (h host) Traffic(link zab.Link, reset bool) (transport.Traffic, bool) {
	return h.peers.Traffic(link, reset)
}

// Audit implements admin.Server.
func (h host) Audit(e audit.Event) {
	if h.audit != nil {
		h.audit.Add(e.Append(nil, time.Now()))
	}
}
