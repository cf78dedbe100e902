package store

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab/vfs"
)

const (
	logPrefix      = "log."
	snapshotPrefix = "snapshot."

	// Apache would load a private file whose name began with either of the above.
	lockName   = "zabkeeper.lock"
	noteName   = "zabkeeper.synced"
	tempPrefix = "zabkeeper.tmp."
)

// A file is a log or a snapshot, and the zxid in its name.
type file struct {
	path string
	zxid proto.Zxid
}

func fileAt(dir, prefix string, zxid proto.Zxid) file {
	return file{filepath.Join(dir, prefix+strconv.FormatUint(uint64(zxid), 16)), zxid}
}

// newest returns the zxid of the last file, or -1.
func newest(files []file) proto.Zxid {
	if len(files) == 0 {
		return -1
	}
	return files[len(files)-1].zxid
}

// upTo counts the files named at most zxid.
func upTo(files []file, zxid proto.Zxid) int {
	if i := slices.IndexFunc(files, func(f file) bool { return f.zxid > zxid }); i >= 0 {
		return i
	}
	return len(files)
}

// list returns the files of one kind, oldest first. Like Apache, it ignores
// what follows a second dot, so both see the same history.
func (s *Store) list(dir, prefix string) ([]file, error) {
	names, err := s.fs.List(dir)
	var files []file
	for _, name := range names {
		rest, ok := strings.CutPrefix(name, prefix)
		digits, _, _ := strings.Cut(rest, ".")
		if zxid, err := strconv.ParseUint(digits, 16, 63); ok && err == nil {
			files = append(files, file{filepath.Join(dir, name), proto.Zxid(zxid)})
		}
	}
	slices.SortStableFunc(files, func(a, b file) int { return cmp.Compare(a.zxid, b.zxid) })
	return files, err
}

func (s *Store) history() (snapshots, logs []file, err error) {
	if snapshots, err = s.list(s.snapDir, snapshotPrefix); err == nil {
		logs, err = s.list(s.logDir, logPrefix)
	}
	return snapshots, logs, err
}

func (s *Store) prepare() error {
	if err := s.checkNotReplacing(); err != nil {
		return err
	}
	if s.snapDir == s.logDir {
		return s.prepareDir(s.snapDir, "")
	}
	if err := s.prepareDir(s.snapDir, logPrefix); err != nil {
		return err
	}
	return s.prepareDir(s.logDir, snapshotPrefix)
}

// prepareDir locks a directory, which must hold no file with the foreign prefix.
func (s *Store) prepareDir(dir, foreign string) error {
	if err := s.ensureDir(dir); err != nil {
		return err
	}
	lock, err := s.fs.Lock(filepath.Join(dir, lockName))
	if isFull(err) && s.opts.PurgeWhenShort {
		// Apache has filled the disk. No snapshot is checked yet, so several stay.
		s.opts.Log.Warn().Str("dir", dir).Msg("short of disk space: deleting the oldest files, which no start needs")
		if purgeErr := s.Purge(minRetain); purgeErr != nil {
			return errors.Join(err, purgeErr)
		}
		lock, err = s.fs.Lock(filepath.Join(dir, lockName))
	}
	if err != nil {
		return err
	}
	s.locks = append(s.locks, lock)
	names, err := s.fs.List(dir)
	if err != nil {
		return err
	}
	for _, name := range names {
		path := filepath.Join(dir, name)
		if foreign != "" && strings.HasPrefix(name, foreign) {
			return fmt.Errorf("%s is misplaced: logs belong in %s and snapshots in %s; check dataDir and dataLogDir",
				path, s.logDir, s.snapDir)
		}
		if strings.HasPrefix(name, tempPrefix) {
			if err := s.fs.Remove(path); err != nil {
				return err
			}
		}
	}
	// A killed server may have left changes that nobody synced.
	return s.fs.SyncDir(dir)
}

func (s *Store) ensureDir(dir string) error {
	parent := filepath.Dir(dir)
	names, err := s.fs.List(dir)
	if errors.Is(err, fs.ErrNotExist) && parent != dir {
		if !s.opts.AutoCreateDirs {
			return fmt.Errorf("%s is missing and zookeeper.datadir.autocreate is false; create it", dir)
		}
		if err = s.ensureDir(parent); err == nil {
			if err = s.fs.Mkdir(dir); errors.Is(err, fs.ErrExist) {
				err = nil // Servers that start together may share a parent.
			}
		}
	}
	if err != nil || len(names) > 0 {
		return err
	}
	// An empty directory is new, perhaps from a start that was killed just here.
	// A parent that we may not read is not one in which we made it.
	if err := s.fs.SyncDir(parent); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	return nil
}

func (s *Store) tempPath(dir string) string {
	return filepath.Join(dir, tempPrefix+strconv.FormatInt(s.temps.Add(1), 10))
}

// using runs do on a file, and closes it.
func using(open func(string) (vfs.File, error), path string, do func(vfs.File) error) error {
	f, err := open(path)
	if err != nil {
		return err
	}
	err = do(f)
	return cmp.Or(f.Close(), err)
}

// replacement prepares to replace a file by way of a temporary name that Open cleans up.
func (s *Store) replacement(path string) vfs.Replacement {
	return vfs.Replacement{Path: path, Temp: s.tempPath(filepath.Dir(path))}
}

// remove deletes files one durable step at a time, so a crash keeps the order.
func (s *Store) remove(files ...file) error {
	for _, f := range files {
		if err := s.removePath(f.path); err != nil {
			return err
		}
	}
	return nil
}

// removePath durably deletes a file if it exists.
func (s *Store) removePath(path string) error {
	if existed, err := s.unlink(path); err != nil || !existed {
		return err
	}
	return s.fs.SyncDir(filepath.Dir(path))
}

// removeAll deletes what it can of one directory's files, in any order.
func (s *Store) removeAll(files []file) error {
	if len(files) == 0 {
		return nil
	}
	var errs []error
	for _, f := range files {
		_, err := s.unlink(f.path)
		errs = append(errs, err)
	}
	return errors.Join(append(errs, s.fs.SyncDir(filepath.Dir(files[0].path)))...)
}

func (s *Store) unlink(path string) (existed bool, err error) {
	if err = s.fs.Remove(path); errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err == nil {
		s.opts.Log.Info().Str("file", path).Msg("deleted")
	}
	return true, err
}

func (s *Store) exists(path string) (bool, error) {
	err := using(s.fs.Open, path, func(vfs.File) error { return nil })
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// markers are the places of the one-time permission to start empty. Apache's
// server looks in one, and its setup script writes to the other.
func (s *Store) markers() []string {
	return slices.Compact([]string{
		filepath.Join(s.opts.LogDir, "initialize"),
		filepath.Join(s.opts.DataDir, "initialize"),
	})
}

func (s *Store) mayStartEmpty() (bool, error) {
	for _, path := range s.markers() {
		f, err := s.fs.Open(path)
		if err == nil {
			return true, f.Close()
		}
		if !errors.Is(err, fs.ErrNotExist) {
			return false, err
		}
	}
	return s.opts.AutoCreateDB, nil
}

// spendMarkers runs once there is a snapshot, and no sooner: a crash before
// the first one must not use up the permission.
func (s *Store) spendMarkers() error {
	for _, path := range s.markers() {
		f, err := s.fs.Open(path) // On a read-only mount Remove fails even for no file.
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err == nil {
			err = errors.Join(f.Close(), s.removePath(path))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
