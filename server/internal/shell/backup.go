package shell

import (
	"context"
	"errors"
	"io"

	"github.com/zabkeeper/zabkeeper/datatree"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/internal/disk"
	"github.com/zabkeeper/zabkeeper/server/internal/inspect"
	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/vfs"
)

// This file carries out the admin server's snapshot and restore.

// runInBackground runs a job that uses the store while the disk's goroutine goes on, and waits for it.
// Stop must wait for the job too, before it closes the store. The job is started from the replica's
// goroutine, because a WaitGroup may be added to only while something else still holds it.
func (s *Server) runInBackground(job func()) error {
	done := make(chan struct{})
	s.inbox.post(func() { s.running.Go(func() { job(); close(done) }) })
	return s.await(context.Background(), done)
}

// Snapshot implements admin.Server. A snapshot that is only sent is not kept, because it would
// count towards snapRetainCount, and so shorten the history that a purge keeps.
func (h host) Snapshot(ctx context.Context, keep bool, allowed func(datatree.ACLs) error) (vfs.File, proto.Zxid, error) {
	var frozen zab.Snapshot
	var committed bool
	var acls datatree.ACLs
	freeze := func() {
		frozen, committed = h.replica.Freeze()
		acls = h.replica.Inspector().ACLs()
	}
	if err := h.call(ctx, freeze); err != nil {
		return nil, 0, err
	}
	if err := allowed(acls); err != nil {
		return nil, 0, err
	}
	if keep && !committed {
		return nil, 0, errors.New("without a quorum the server keeps no snapshot; ask for it as a stream")
	}
	var file vfs.File
	var kept <-chan struct{}
	var failure error
	if err := h.runInBackground(func() { file, kept, failure = h.disk.Backup(frozen, keep) }); err != nil {
		return nil, 0, err
	}
	if failure != nil {
		return nil, 0, failure
	}
	if err := h.await(ctx, kept); err != nil {
		return nil, 0, errors.Join(err, file.Close())
	}
	return file, frozen.Zxid, nil
}

// Restore implements admin.Server.
func (h host) Restore(backup io.Reader, rights *inspect.Restore) (taken, now proto.Zxid, err error) {
	var staged *disk.Staged
	var failure error
	if err := h.runInBackground(func() { staged, failure = h.disk.Stage(backup, h.status().Zxid, rights.Vet) }); err != nil {
		return 0, 0, err
	}
	if failure != nil {
		return 0, 0, failure
	}
	done := make(chan struct{})
	h.inbox.post(func() {
		failure = h.adopt(staged, rights, func() { close(done) })
		if failure != nil {
			close(done)
		}
	})
	if err := h.await(context.Background(), done); err != nil {
		return 0, 0, err
	}
	return staged.Taken, staged.Zxid, failure
}

// adopt runs on the replica's goroutine. Unless it fails, done is called once the backup is durable and served.
func (s *Server) adopt(staged *disk.Staged, rights *inspect.Restore, done func()) error {
	if err := rights.Confirm(); err != nil {
		s.disk.Unstage(staged)
		return err
	}
	state, err := s.disk.Adopt(staged, s.replica.Node().Status().Logged)
	if err != nil {
		return err
	}
	s.replica.Restore(state, staged.Zxid, done)
	return nil
}
