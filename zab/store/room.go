package store

import (
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/zabkeeper/zabkeeper/zab/vfs"
)

const (
	// A disk is short of space if less than a tenth of it is free, or less than maxMargin on a
	// large disk. The disk of the snapshots also needs room for one more snapshot.
	maxMargin = 1 << 30
	// checkBytes is how much is written between two checks of the free space.
	checkBytes = 256 << 10
)

// A floor is the limit of every purge: the snapshot that a start would load. This process
// has read it whole or has written it, so no start needs older files. Whoever deletes old
// files, on any goroutine, holds the lock.
type floor struct {
	sync.Mutex
	file // It is noFloor while the history is unverified or being rewritten. Nothing is then purged to make room.
	size atomic.Int64
}

var noFloor = file{zxid: -1}

func (s *Store) setFloor(f file) error {
	s.floor.Lock()
	defer s.floor.Unlock()
	s.floor.file = f
	if f == noFloor || s.dry {
		return nil
	}
	return using(s.fs.Open, f.path, func(h vfs.File) error {
		size, err := h.Size()
		s.floor.size.Store(size)
		return err
	})
}

// MakeRoom deletes the oldest files that no start needs, until no disk is short of space.
// It does nothing unless PurgeWhenShort is set. The store calls it as it writes; the
// server also calls it by the clock, because other programs take space too. It may run on
// any goroutine.
func (s *Store) MakeRoom() {
	if !s.opts.PurgeWhenShort {
		return
	}
	for {
		dir, free := s.shortDir()
		if dir == "" {
			s.warnedShort.Store(false)
			return
		}
		if !s.purgeOldest(dir, free) {
			return
		}
	}
}

func margin(diskBytes int64) int64 { return min(diskBytes/10, maxMargin) }

// shortDir returns a directory whose disk is short of space, or "".
func (s *Store) shortDir() (dir string, free int64) {
	for _, dir := range slices.Compact([]string{s.snapDir, s.logDir}) {
		free, total, err := s.fs.Space(dir)
		wanted := margin(total)
		if dir == s.snapDir {
			wanted += s.floor.size.Load()
		}
		// If a disk does not report its space, only a failed write shows that it is full.
		if err == nil && total > 0 && free < wanted {
			return dir, free
		}
	}
	return "", 0
}

// purgeOldest deletes the oldest snapshot and the logs that no other snapshot needs, and
// reports whether it deleted anything. It deletes both even if only one disk is short,
// because a snapshot without its logs is of no use to a recovery.
func (s *Store) purgeOldest(dir string, free int64) bool {
	s.floor.Lock()
	defer s.floor.Unlock()
	if s.floor.zxid < 0 {
		return false
	}
	snapshots, logs, err := s.oldest()
	if err == nil && len(snapshots)+len(logs) > 0 {
		s.opts.Log.Warn().Str("dir", dir).Int64("free_bytes", free).Int("snapshots", len(snapshots)).Int("logs", len(logs)).
			Msg("short of disk space: deleting the oldest files, which no start needs")
		if err = s.removeOld(snapshots, logs); err == nil {
			return true
		}
	}
	if !s.warnedShort.Swap(true) {
		s.opts.Log.Warn().Err(err).Str("dir", dir).Int64("free_bytes", free).
			Msg("short of disk space, and no more files can be deleted; a full disk stops the server")
	}
	return false
}

// oldest returns the files that purgeOldest is to delete.
func (s *Store) oldest() (snapshots, logs []file, err error) {
	if snapshots, logs, err = s.history(); err != nil {
		return nil, nil, err
	}
	if !slices.ContainsFunc(snapshots, func(f file) bool { return f.zxid == s.floor.zxid }) {
		return nil, nil, nil // The floor snapshot has been quarantined, or deleted by hand.
	}
	// Logs that are older than every snapshot go first.
	first, err := s.firstLog(logs, snapshots[0].zxid+1)
	if err != nil || first > 0 || snapshots[0].zxid == s.floor.zxid {
		return nil, logs[:first], err
	}
	n := upTo(snapshots, snapshots[0].zxid)
	first, err = s.firstLog(logs, snapshots[n].zxid+1)
	return snapshots[:n], logs[:first], err
}

// removeOld deletes the snapshots before the logs, so that a crash leaves no snapshot
// without its logs.
func (s *Store) removeOld(snapshots, logs []file) error {
	if err := s.removeAll(snapshots); err != nil {
		return err
	}
	return s.removeAll(logs)
}

// A purgingFS is a file system that calls MakeRoom as it writes. If a call finds the disk
// full all the same, as under a quota, the call is repeated after a purge. A sync is never
// repeated, because the second could report success for pages that the first has lost.
type purgingFS struct {
	vfs.FS
	store     *Store
	unchecked atomic.Int64 // The bytes written since the last check of the free space.
}

func (r *purgingFS) retry(path string, call func() error) error {
	err := call()
	// The call is tried once more even when nothing was left to purge, because another
	// goroutine may have made room.
	for more := true; more && isFull(err); err = call() {
		more = r.store.purgeOldest(filepath.Dir(path), 0)
	}
	return err
}

func (r *purgingFS) Create(path string) (f vfs.File, err error) {
	err = r.retry(path, func() (err error) {
		f, err = r.FS.Create(path)
		return err
	})
	if err != nil {
		return nil, err
	}
	return purgingFile{f, r, path}, nil
}

func (r *purgingFS) Edit(path string) (vfs.File, error) {
	f, err := r.FS.Edit(path)
	if err != nil {
		return nil, err
	}
	return purgingFile{f, r, path}, nil
}

func (r *purgingFS) Rename(from, to string) error {
	return r.retry(to, func() error { return r.FS.Rename(from, to) })
}

func (r *purgingFS) Mkdir(path string) error {
	return r.retry(path, func() error { return r.FS.Mkdir(path) })
}

type purgingFile struct {
	vfs.File
	fs   *purgingFS
	path string
}

func (f purgingFile) WriteAt(b []byte, offset int64) (n int, err error) {
	if f.fs.unchecked.Add(int64(len(b))) >= checkBytes {
		f.fs.unchecked.Store(0)
		f.fs.store.MakeRoom()
	}
	err = f.fs.retry(f.path, func() (err error) {
		n, err = f.File.WriteAt(b, offset)
		return err
	})
	return n, err
}

func (f purgingFile) Truncate(size int64) error {
	return f.fs.retry(f.path, func() error { return f.File.Truncate(size) })
}
