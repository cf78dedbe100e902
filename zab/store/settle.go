package store

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/zabkeeper/zabkeeper/zab/vfs"
)

// After a failed sync, Linux keeps the pages readable and marks them clean. Until the
// machine restarts, a new process reads data that the disk may not have, and its own sync
// succeeds without writing that data. A server that restarted after a failed sync would
// thus acknowledge txns that the next power cut takes away. So recovery writes again
// whatever the checkpoint does not show to be durable. This file calls that settling.

// settlingName is a file that exists while a recovery syncs. If a start finds it, one of
// those syncs may have failed. The file is not synced, because a reboot ends that danger
// too.
const settlingName = "zabkeeper.settling"

// settle makes the replayed history durable, and leaves a directory that Apache accepts.
// It cuts off a torn tail before it replaces the checkpoint. Only the old checkpoint shows
// that the tail was never synced, so after a crash in the other order the tail would look
// like damage.
func (r *recovery) settle() error {
	s := r.store
	marker := filepath.Join(s.logDir, settlingName)
	interrupted, err := s.exists(marker)
	if err != nil {
		return err
	}
	trusted := !interrupted && !r.apacheWroteLast()
	if err := s.setFloor(r.firstFloor(trusted)); err != nil { // The copies below may need a purge to make room.
		return err
	}
	if !interrupted {
		if err := using(s.fs.Create, marker, func(vfs.File) error { return nil }); err != nil {
			return err
		}
	}
	if err := r.settleBase(trusted); err != nil {
		return err
	}
	var empty []file
	for _, v := range r.visited {
		if err := s.settleLog(v, v.empty() || trusted && v.last <= r.checkpoint.synced); err != nil {
			return err
		}
		if v.empty() {
			empty = append(empty, v.file)
		}
	}
	if err := s.settleSmallFiles(); err != nil {
		return err
	}
	r.logs = slices.DeleteFunc(r.logs, func(f file) bool { return slices.Contains(empty, f) })
	r.next.lower(r.last)
	r.next.synced, r.next.log, r.next.snapshot = r.last, newest(r.logs), newest(r.snapshots)
	if err := s.startCheckpoint(r.next); err != nil {
		return err
	}
	// An empty log is deleted. If it stayed, a later log could grow past the zxid in its name.
	// Apache would then start to read in the empty log, and miss the rest of the other.
	if err := s.remove(empty...); err != nil {
		return err
	}
	return s.fs.Remove(marker)
}

// firstFloor returns the floor to use during settling. While the restored snapshot may not
// be durable, that is the snapshot before it.
func (r *recovery) firstFloor(trusted bool) file {
	if r.base == nil {
		return noFloor
	}
	if older := upTo(r.snapshots, r.base.zxid-1); !trusted && older > 0 {
		return r.snapshots[older-1]
	}
	return *r.base
}

// settleBase makes the restored snapshot durable. If there was no snapshot and no txn, it
// decides whether the server may start empty.
func (r *recovery) settleBase(trusted bool) error {
	s := r.store
	if r.base != nil {
		// Apache's FileSnap does not sync its periodic snapshots, and the checkpoint vouches only
		// for the newest snapshot.
		if err := s.settleSnapshot(*r.base, trusted && *r.base == r.snapshots[len(r.snapshots)-1]); err != nil {
			return err
		}
		return errors.Join(s.setFloor(*r.base), s.removeInitializeFiles())
	}
	if r.replayed {
		return nil
	}
	allowed, err := s.mayStartEmpty()
	if !allowed {
		r.last = -1
	}
	return err
}

// settleSnapshot writes a snapshot again, unless it is known to be durable. Even then it
// syncs the file, as settleLog does, because the whole directory may be a fresh copy,
// including the checkpoint.
func (s *Store) settleSnapshot(f file, durable bool) error {
	if durable || s.dry {
		return using(s.fs.Open, f.path, vfs.File.Sync)
	}
	if err := s.writeAgain(f.path, wholeFile); err != nil {
		return err
	}
	_, err := s.readSnapshot(f, nil)
	if errors.Is(err, ErrCorrupt) {
		return evicted(f.path)
	}
	return err
}

func (s *Store) settleLog(v visit, durable bool) error {
	if v.torn {
		s.opts.Log.Warn().Str("file", v.path).Int64("offset", v.end).Msg("cutting off a torn tail")
	}
	if durable || s.dry {
		if v.end < v.size {
			return s.cut(v.path, v.end)
		}
		return using(s.fs.Open, v.path, vfs.File.Sync)
	}
	if err := s.writeAgain(v.path, v.end); err != nil {
		return err
	}
	return s.readLog(v.path, func(r *logReader) error {
		for r.next() {
		}
		if r.end != v.end {
			return evicted(v.path)
		}
		return nil
	})
}

// evicted returns the error for a file whose unwritten pages have left the cache between
// the replay and the copy.
func evicted(path string) error {
	return fmt.Errorf("%s has changed since it was read, as happens after a write that failed: %w", path, syscall.EIO)
}

// settleSmallFiles writes the epoch files and the checkpoint again at every start. They
// are so small that this is cheaper than finding out whether they are durable.
func (s *Store) settleSmallFiles() error {
	if s.checkpoint.file != nil {
		return nil // This process has done so before.
	}
	for _, path := range []string{
		filepath.Join(s.snapDir, acceptedName), filepath.Join(s.snapDir, currentName), filepath.Join(s.logDir, checkpointName),
	} {
		if err := s.writeAgain(path, wholeFile); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// settleFrom writes an older snapshot and the logs after it again, before a truncation
// makes the history depend on them. Apache may have written them, and no start has settled
// them, because none has needed them.
func (s *Store) settleFrom(base file, logs []file) error {
	if err := s.settleSnapshot(base, false); err != nil {
		return err
	}
	first, err := s.firstLog(logs, base.zxid+1)
	if err != nil {
		return err
	}
	for _, log := range logs[first:] {
		if err := s.writeAgain(log.path, wholeFile); err != nil {
			return err
		}
	}
	return nil
}
