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

// After a failed sync, Linux keeps the pages readable and calls them clean. Until
// the machine restarts, a new process reads what the disk may not have, and its own
// sync of the file succeeds without writing it. So recovery writes again whatever
// the note does not show to be durable.

// settlingName is there while a recovery syncs. Found at start, it says that one
// of those syncs may have failed. Like that danger, it need not outlast a reboot.
const settlingName = "zabkeeper.settling"

// settle makes the history durable, and the directory one that Apache accepts.
// The old note excuses a torn tail, so that is cut before the note is replaced.
func (r *recovery) settle() error {
	s := r.store
	marker := filepath.Join(s.logDir, settlingName)
	interrupted, err := s.exists(marker)
	if err != nil {
		return err
	}
	trusted := !interrupted && !r.apacheWroteLast()
	if err := s.setFloor(r.firstFloor(trusted)); err != nil { // All that follows needs room.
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
		if err := s.settleLog(v, v.empty() || trusted && v.last <= r.note.synced); err != nil {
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
	if err := s.startNote(r.next); err != nil {
		return err
	}
	// Left in place, such a log could come to be named within a later one, and
	// hide the rest of that from Apache.
	if err := s.remove(empty...); err != nil {
		return err
	}
	return s.fs.Remove(marker)
}

// firstFloor keeps an older snapshot for as long as the base may not be durable.
func (r *recovery) firstFloor(trusted bool) file {
	if r.base == nil {
		return noFloor
	}
	if older := upTo(r.snapshots, r.base.zxid-1); !trusted && older > 0 {
		return r.snapshots[older-1]
	}
	return *r.base
}

func (r *recovery) settleBase(trusted bool) error {
	s := r.store
	if r.base != nil {
		// Apache does not sync its snapshots, and the note vouches only for the newest.
		if err := s.settleSnapshot(*r.base, trusted && *r.base == r.snapshots[len(r.snapshots)-1]); err != nil {
			return err
		}
		return errors.Join(s.setFloor(*r.base), s.spendMarkers())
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

// settleSnapshot and settleLog sync even what is known to be durable, since the
// directory may be a fresh copy, note and all.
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

// evicted describes pages that left the cache between the replay and the copy.
func evicted(path string) error {
	return fmt.Errorf("%s has changed since it was read, as happens after a write that failed: %w", path, syscall.EIO)
}

// settleSmallFiles takes no chances with files that cost next to nothing to write.
func (s *Store) settleSmallFiles() error {
	if s.note.file != nil {
		return nil // This process has done so before.
	}
	for _, path := range []string{
		filepath.Join(s.snapDir, acceptedName), filepath.Join(s.snapDir, currentName), filepath.Join(s.logDir, noteName),
	} {
		if err := s.writeAgain(path, wholeFile); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// settleFrom writes again an older snapshot and the logs after it, before the
// history comes to rest on them. They may be Apache's, which no start has needed.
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
