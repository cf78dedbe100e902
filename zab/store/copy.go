package store

import (
	"errors"
	"io"
	"io/fs"
	"math"
	"syscall"

	"github.com/zabkeeper/zabkeeper/zab/vfs"
)

const (
	wholeFile = math.MaxInt64
	copyBytes = 1 << 20 // How much a copy reads and writes at a time.
)

// writeAgain makes the first size bytes of a file durable, as they read now, and drops the
// rest. It replaces the file by a copy, which does not depend on blocks whose write has
// failed and needs no permission to change the original. If the disk has no room for a
// copy, it writes the file over itself.
func (s *Store) writeAgain(path string, size int64) error {
	full := s.replaceByCopy(path, size)
	if !isFull(full) {
		return full
	}
	err := using(s.fs.Edit, path, func(f vfs.File) error {
		if err := copyStart(f, f, size); err != nil {
			return err
		}
		return f.Sync()
	})
	if errors.Is(err, fs.ErrPermission) {
		return full
	}
	return err
}

func isFull(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) }

func (s *Store) replaceByCopy(path string, size int64) error {
	return using(s.fs.Open, path, func(from vfs.File) error {
		return s.replacement(path).Write(s.fs, func(to vfs.File) error { return copyStart(to, from, size) })
	})
}

// copyStart writes the first size bytes of from into to, and cuts to off there. The two
// may be the same file.
func copyStart(to, from vfs.File, size int64) error {
	whole, err := from.Size()
	if err != nil {
		return err
	}
	size = min(size, whole)
	buf := make([]byte, min(size+1, copyBytes))
	if _, err := io.CopyBuffer(io.NewOffsetWriter(to, 0), io.NewSectionReader(from, 0, size), buf); err != nil {
		return err
	}
	return to.Truncate(size)
}

// cut shortens a file durably. A file that the server may not write, such as one that a
// run as root has left, is replaced by a shorter copy.
func (s *Store) cut(path string, size int64) error {
	err := using(s.fs.Edit, path, func(f vfs.File) error {
		if err := f.Truncate(size); err != nil {
			return err
		}
		return f.Sync()
	})
	if errors.Is(err, fs.ErrPermission) {
		return s.replaceByCopy(path, size)
	}
	return err
}
