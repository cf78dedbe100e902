package disk

import (
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/store"
)

// ErrSnapshot marks the failure to write a snapshot.
var ErrSnapshot = errors.New("cannot write a snapshot")

// ErrCancelled is the error of a snapshot that Cancel has stopped.
var ErrCancelled = errors.New("the server is stopping")

// Snapshot implements replica.Disk. The file gets its name in the queue's order,
// and so only once the log is durable as far as the snapshot.
func (d *Disk) Snapshot(s zab.Snapshot) {
	d.do(d.store.Roll)
	quarantines := d.quarantines.Load()
	d.host.Go(func() {
		pending, err := d.writeSnapshot(s, d.besideTheLog)
		d.do(func() error {
			if err == nil && d.quarantines.Load() != quarantines {
				d.store.Discard(pending)
			} else if err == nil {
				err = d.store.Publish(pending)
			}
			if err != nil {
				return fmt.Errorf("%w: %w", ErrSnapshot, err)
			}
			d.host.Report((*zab.Node).SnapshotStored)
			return nil
		})
	})
}

func (d *Disk) besideTheLog(info store.SnapshotInfo, body func(io.Writer) error) (*store.PendingSnapshot, error) {
	return d.store.WriteSnapshotInSteps(info, body, d.newPacer().next)
}

// Install implements replica.Disk.
func (d *Disk) Install(s zab.Snapshot) {
	d.do(func() error { return d.storeSnapshot(s, d.store.Install) })
}

func (d *Disk) storeSnapshot(s zab.Snapshot, name func(*store.PendingSnapshot) error) error {
	pending, err := d.writeSnapshot(s, d.store.WriteSnapshot)
	if err == nil {
		err = name(pending)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrSnapshot, err)
	}
	return nil
}

type snapshotWriter func(store.SnapshotInfo, func(io.Writer) error) (*store.PendingSnapshot, error)

func (d *Disk) writeSnapshot(s zab.Snapshot, write snapshotWriter) (*store.PendingSnapshot, error) {
	info := store.SnapshotInfo{Zxid: s.Zxid, End: s.Zxid}
	if d.options.State.Digests {
		info.DigestZxid, info.Digest = s.Zxid, s.Digest
	}
	start := d.host.Now()
	pending, err := write(info, func(w io.Writer) error { return s.Encode(cancellable{w, &d.cancelled}) })
	if err == nil {
		took := d.host.Now() - start
		d.options.Stats.SnapshotTime.AddTime(took, 1)
		d.options.Log.Info().Stringer("zxid", s.Zxid).Dur("took_ms", took).Msg("wrote a snapshot")
	}
	return pending, err
}

// Cancel abandons a snapshot that is being written.
func (d *Disk) Cancel() { d.cancelled.Store(true) }

type cancellable struct {
	io.Writer
	cancelled *atomic.Bool
}

func (c cancellable) Write(b []byte) (int, error) {
	if c.cancelled.Load() {
		return 0, ErrCancelled
	}
	return c.Writer.Write(b)
}
