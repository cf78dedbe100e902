package store

import (
	"cmp"
	"errors"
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

	// The names of ZabKeeper's own files must not begin with either prefix above, or Apache
	// would try to load them.
	lockName       = "zabkeeper.lock"
	checkpointName = "zabkeeper.synced"
	tempPrefix     = "zabkeeper.tmp."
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

// upTo counts the files whose names have a zxid of at most zxid.
func upTo(files []file, zxid proto.Zxid) int {
	if i := slices.IndexFunc(files, func(f file) bool { return f.zxid > zxid }); i >= 0 {
		return i
	}
	return len(files)
}

// list returns the logs or the snapshots in a directory, oldest first. Like Apache's
// Util.getZxidFromName, it ignores what follows a second dot in a name, so that both
// servers see the same history.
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

func (s *Store) tempPath(dir string) string {
	return filepath.Join(dir, tempPrefix+strconv.FormatInt(s.temps.Add(1), 10))
}

// using opens a file, runs do on it, and closes it.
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

// remove deletes files in order, and syncs the directory after each. A power cut therefore
// never keeps a later deletion and undoes an earlier one.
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

// removeAll deletes files of one directory, and goes on if some cannot be deleted. A power
// cut may undo any of the deletions.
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
