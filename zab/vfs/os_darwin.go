package vfs

import "golang.org/x/sys/unix"

func blockSize(disk *unix.Statfs_t) int64 { return int64(disk.Bsize) }

// ReadOnce is advice about the page cache, which only Linux takes.
func ReadOnce(File) {}
