package disk

import (
	"errors"
	"fmt"
	"io"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/replicated"
	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/store"
	"github.com/zabkeeper/zabkeeper/zab/vfs"
)

// This file handles the snapshots that an operator asks for or sends. If such a snapshot
// cannot be written, only the request fails. If one of the server's own cannot, the server
// stops.

// Backup writes a snapshot and opens it. It waits for the disk, so it runs beside
// Work. With keep, the file is to become one of the server's snapshots, and
// kept is closed once it has.
func (d *Disk) Backup(s zab.Snapshot, keep bool) (f vfs.File, kept <-chan struct{}, err error) {
	pending, err := d.writeSnapshot(s, d.besideTheLog)
	if err != nil {
		return nil, nil, fmt.Errorf("%w: %w", ErrSnapshot, err)
	}
	done := make(chan struct{})
	if f, err = d.store.OpenPending(pending); err != nil || !keep {
		d.store.Discard(pending)
		close(done)
		return f, done, err
	}
	d.do(func() error {
		if err := d.store.Publish(pending); err != nil {
			return fmt.Errorf("%w: %w", ErrSnapshot, err)
		}
		close(done)
		return nil
	})
	return f, done, nil
}

// A Staged backup is checked and on disk, awaiting Adopt.
type Staged struct {
	Taken proto.Zxid // where the backup was taken
	Zxid  proto.Zxid // where the history goes on

	state   *replicated.State
	pending *store.PendingSnapshot
}

// Stage reads a backup and writes it as a snapshot that has no name yet. The snapshot gets
// the first zxid of an epoch that is above both the backup's and that of last, so that no
// zxid is used twice. vet may refuse or change the state before it is written. Stage runs
// beside Work.
func (d *Disk) Stage(backup io.Reader, last proto.Zxid, vet func(*replicated.State) error) (*Staged, error) {
	var state *replicated.State
	info, err := store.ReadSnapshot(backup, func(body io.Reader) (err error) {
		state, err = replicated.Decode(d.options.State, body)
		return err
	})
	if err != nil {
		return nil, err
	}
	zxid := proto.NewZxid(max(last, info.End).Epoch()+1, 1)
	switch {
	case info.End < 0, info.End == 0 && state.Snapshot().Digest != replicated.New(d.options.State).Snapshot().Digest:
		return nil, errors.New("the snapshot does not say at which zxid it was taken")
	case zxid < 0:
		return nil, fmt.Errorf("there is no epoch after that of %v", max(last, info.End))
	}
	if err := state.Complete(zxid); err != nil {
		return nil, err
	}
	if err := vet(state); err != nil {
		return nil, err
	}
	pending, err := d.writeSnapshot(state.Snapshot(), d.besideTheLog)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrSnapshot, err)
	}
	return &Staged{Taken: info.End, Zxid: zxid, state: state, pending: pending}, nil
}

// Unstage deletes a backup that is not to be restored after all.
func (d *Disk) Unstage(s *Staged) { d.do(func() error { d.store.Discard(s.pending); return nil }) }

// Adopt queues the work that puts a backup in the place of a standalone server's files, whose
// log ends at last. The replica must go on from the state that it returns, in the same event.
func (d *Disk) Adopt(s *Staged, last proto.Zxid) (*replicated.State, error) {
	if last >= s.Zxid {
		d.Unstage(s)
		return nil, fmt.Errorf("the server has reached %v meanwhile; try again", last)
	}
	d.do(func() error { return d.store.Adopt(s.pending) })
	return s.state, nil
}
