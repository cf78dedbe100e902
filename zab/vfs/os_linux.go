package vfs

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// Sync uses fdatasync. Unlike fsync, that leaves out the timestamps, which would cost a
// write to the journal each time.
func (f osFile) Sync() error {
	for {
		err := unix.Fdatasync(int(f.Fd()))
		if err == nil {
			return nil
		}
		if !errors.Is(err, unix.EINTR) {
			return &os.PathError{Op: "fdatasync", Path: f.Name(), Err: err}
		}
	}
}

func blockSize(disk *unix.Statfs_t) int64 { return int64(disk.Frsize) } //nolint:unconvert // It has 32 bits on some machines.

// ReadOnce tells the kernel that what is read through f is not worth keeping in the page cache at the cost of other
// pages. It is only advice, which Linux heeds from 6.3 on.
func ReadOnce(f File) {
	if file, ok := f.(osFile); ok {
		_ = unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_NOREUSE)
	}
}
