package store

import (
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/zabkeeper/zabkeeper/zab/vfs"
)

const (
	// A disk is short of space with less than a tenth of it free, or than maxMargin
	// if that is less. That of the snapshots needs room for one more beside.
	maxMargin = 1 << 30
	// checkBytes are written between two looks at the free space.
	checkBytes = 256 << 10
)

// A floor is the snapshot that a start would load. It was read whole or written by
// this process, so no start needs what is older. Whoever deletes old files, on any
// goroutine, holds the lock.
type floor struct {
	sync.Mutex
	file // noFloor while the history is unchecked or being rewritten: nothing may go.
	size atomic.Int64
}

var noFloor = file{zxid: -1}

func (s *Store) setFloor(f file) error {
	s.floor.Lock()
	defer s.floor.Unlock()
	if s.floor.file = f; f == noFloor || !s.opts.PurgeWhenShort {
		return nil
	}
	return using(s.fs.Open, f.path, func(h vfs.File) error {
		size, err := h.Size()
		s.floor.size.Store(size)
		return err
	})
}

// MakeRoom deletes the oldest files that no start needs, for as long as a disk is
// short of space, if PurgeWhenShort is set. Writes do so themselves; this is for
// space that others take. It may run on any goroutine.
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

// shortDir returns a directory whose disk is short of space, or "".
func (s *Store) shortDir() (dir string, free int64) {
	for _, dir := range slices.Compact([]string{s.snapDir, s.logDir}) {
		free, total, err := s.fs.Space(dir)
		wanted := min(total/10, maxMargin)
		if dir == s.snapDir {
			wanted += s.floor.size.Load()
		}
		// A disk that does not tell is known to be full only when a write fails.
		if err == nil && total > 0 && free < wanted {
			return dir, free
		}
	}
	return "", 0
}

// purgeOldest deletes the oldest snapshot and the logs that only it needs, and
// reports whether anything went. The two go together even if only one disk is
// short, since a snapshot without its logs is nothing to fall back on.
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

func (s *Store) oldest() (snapshots, logs []file, err error) {
	if snapshots, logs, err = s.history(); err != nil {
		return nil, nil, err
	}
	if !slices.ContainsFunc(snapshots, func(f file) bool { return f.zxid == s.floor.zxid }) {
		return nil, nil, nil // It was set aside, or deleted by hand.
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

// removeOld lets no snapshot outlive its logs.
func (s *Store) removeOld(snapshots, logs []file) error {
	if err := s.removeAll(snapshots); err != nil {
		return err
	}
	return s.removeAll(logs)
}

// A roomyFS makes room as it writes. A call that finds the disk full all the same,
// as under a quota, is repeated after a purge. That is safe for all but a sync.
type roomyFS struct {
	vfs.FS
	store     *Store
	unchecked atomic.Int64 // bytes
}

func (r *roomyFS) retry(path string, call func() error) error {
	err := call()
	// The last try follows no purge of its own: another goroutine may have made room.
	for more := true; more && isFull(err); err = call() {
		more = r.store.purgeOldest(filepath.Dir(path), 0)
	}
	return err
}

func (r *roomyFS) Create(path string) (f vfs.File, err error) {
	err = r.retry(path, func() (err error) {
		f, err = r.FS.Create(path)
		return err
	})
	if err != nil {
		return nil, err
	}
	return roomyFile{f, r, path}, nil
}

func (r *roomyFS) Edit(path string) (vfs.File, error) {
	f, err := r.FS.Edit(path)
	if err != nil {
		return nil, err
	}
	return roomyFile{f, r, path}, nil
}

func (r *roomyFS) Rename(from, to string) error {
	return r.retry(to, func() error { return r.FS.Rename(from, to) })
}

func (r *roomyFS) Mkdir(path string) error {
	return r.retry(path, func() error { return r.FS.Mkdir(path) })
}

type roomyFile struct {
	vfs.File
	fs   *roomyFS
	path string
}

func (f roomyFile) WriteAt(b []byte, offset int64) (n int, err error) {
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

func (f roomyFile) Truncate(size int64) error {
	return f.fs.retry(f.path, func() error { return f.File.Truncate(size) })
}
