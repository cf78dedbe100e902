package vfs

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

// OS returns the real file system. As with Apache, the umask decides who may read the
// files. When root creates a file with Create or Mkdir, the owner or the group of the
// directory gets it, so that one run as root does not lock the server's user out.
func OS() FS { return osFS{} }

type osFS struct{}

type osFile struct{ *os.File }

func openFile(path string, flag int) (File, error) {
	f, err := os.OpenFile(path, flag, 0o666)
	if err != nil {
		return nil, err
	}
	return osFile{f}, nil
}

// Create implements FS. If an old file belongs to another user and cannot be written, it
// is deleted and made anew.
func (osFS) Create(path string) (File, error) {
	f, err := createNew(path)
	if errors.Is(err, os.ErrExist) {
		f, err = os.OpenFile(path, os.O_RDWR|os.O_TRUNC, 0)
		if errors.Is(err, os.ErrPermission) && os.Remove(path) == nil {
			f, err = createNew(path)
		}
	}
	if err != nil {
		return nil, err
	}
	return osFile{f}, nil
}

func (osFS) CreateWith(path string, a Access) (File, error) {
	mode, uid, gid := a.Mode, -1, -1
	if a.Like != "" {
		info, err := os.Stat(a.Like)
		if err != nil {
			return nil, err
		}
		owner := info.Sys().(*syscall.Stat_t)
		mode, uid, gid = info.Mode().Perm(), int(owner.Uid), int(owner.Gid)
	}
	if err := os.Remove(path); err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	// The group is set before the mode, so that the wrong group can never open the file.
	// The owner is set last, because the process may not change another user's file.
	// A process that may not give the file away keeps it.
	_ = f.Chown(-1, gid)
	if err := f.Chmod(mode); err != nil {
		return nil, errors.Join(err, f.Close(), os.Remove(path))
	}
	_ = f.Chown(uid, -1)
	return osFile{f}, nil
}

// createNew fails if the path exists, even as a link. Root therefore gives away only a
// file that it has just made.
func createNew(path string) (*os.File, error) {
	mode := os.FileMode(0o666)
	if filepath.Ext(path) == PrivateSuffix {
		mode = 0o600
	}
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, mode)
	if err == nil {
		handOver(f, 0o040)
	}
	return f, err
}

// handOver gives a file that root has made to the owner of its directory. If the directory
// is shared with its group, that group gets the file instead, with the permissions in
// forGroup. In a container, root may lack the capability to give a file away, or to write
// it afterwards. The file then stays root's.
func handOver(f *os.File, forGroup os.FileMode) {
	if os.Geteuid() != 0 {
		return
	}
	dir, err := os.Stat(filepath.Dir(f.Name()))
	if err != nil {
		return
	}
	switch owner := dir.Sys().(*syscall.Stat_t); {
	case SharedWithGroup(dir):
		// The group is set before the mode, so that the wrong group can never open the file.
		if info, err := f.Stat(); err == nil && f.Chown(-1, int(owner.Gid)) == nil {
			_ = f.Chmod(info.Mode() | forGroup)
		}
	case owner.Uid != 0:
		if f.Chown(int(owner.Uid), int(owner.Gid)) == nil && unix.Access(f.Name(), unix.W_OK) != nil {
			_ = f.Chown(0, os.Getegid())
		}
	}
}

// SharedWithGroup reports whether root owns a directory and lets its group write there, as
// Kubernetes' fsGroup arranges. The server's user is then in that group. A sticky directory
// such as /tmp does not count, because its users do not share their files.
func SharedWithGroup(dir os.FileInfo) bool {
	return dir.Sys().(*syscall.Stat_t).Uid == 0 && dir.Mode()&0o020 != 0 && dir.Mode()&os.ModeSticky == 0
}

func (osFS) Mkdir(path string) error {
	if err := os.Mkdir(path, 0o777); err != nil {
		return err
	}
	f, err := os.OpenFile(filepath.Clean(path), os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	handOver(f, 0o070)
	return f.Close()
}

func (osFS) Open(path string) (File, error) { return openFile(path, os.O_RDONLY) }
func (osFS) Edit(path string) (File, error) { return openFile(path, os.O_RDWR) }
func (osFS) Rename(from, to string) error   { return os.Rename(from, to) }
func (osFS) Remove(path string) error       { return os.Remove(path) }

func (osFS) List(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	names := make([]string, len(entries))
	for i, e := range entries {
		names[i] = e.Name()
	}
	return names, err
}

func (osFS) SyncDir(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	if err = f.Sync(); errors.Is(err, unix.EINVAL) {
		err = nil // This file system has no such operation.
	}
	return errors.Join(err, f.Close())
}

// Space implements FS. Blocks that are reserved for root do not count as free.
func (osFS) Space(dir string) (free, total int64, err error) {
	var disk unix.Statfs_t
	if err := unix.Statfs(dir, &disk); err != nil {
		return 0, 0, &os.PathError{Op: "statfs", Path: dir, Err: err}
	}
	return int64(disk.Bavail) * blockSize(&disk), int64(disk.Blocks) * blockSize(&disk), nil
}

// openLock opens the lock file, for reading only if it belongs to another user. That is
// enough for flock, except on NFS.
func openLock(path string) (*os.File, error) {
	f, err := createNew(path)
	if !errors.Is(err, os.ErrExist) {
		return f, err
	}
	if f, err = os.OpenFile(path, os.O_RDWR, 0); errors.Is(err, os.ErrPermission) {
		return os.Open(path)
	}
	return f, err
}

func (osFS) Lock(path string) (io.Closer, error) {
	f, err := openLock(path)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		if errors.Is(err, unix.EWOULDBLOCK) {
			err = ErrLocked
		}
		return nil, errors.Join(&os.PathError{Op: "lock", Path: path, Err: err}, f.Close())
	}
	return osLock{f}, nil
}

type osLock struct{ file *os.File }

// Close unlocks before it closes. A child process between fork and exec shares the
// descriptor, and would otherwise keep the lock alive.
func (l osLock) Close() error {
	return errors.Join(unix.Flock(int(l.file.Fd()), unix.LOCK_UN), l.file.Close())
}

func (f osFile) Size() (int64, error) {
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}
