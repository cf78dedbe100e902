// Package vfs has the few file calls that a server's storage needs. They are behind an
// interface, so that tests can use a disk that fails instead.
package vfs

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
)

// ErrLocked means that someone else holds a lock.
var ErrLocked = errors.New("locked by another server")

// PrivateSuffix ends the name of a file that only its owner may read. The one exception is
// a file that root makes in a directory of which SharedWithGroup is true.
const PrivateSuffix = ".secret"

// Access says who may use a new file. Set one of the two fields.
type Access struct {
	// Like names an existing file. The new file gets its mode and, as far as the
	// process may give files away, its group and its owner.
	Like string
	// Mode is the new file's mode, whatever the umask. The process's user owns the file.
	Mode fs.FileMode
}

// An FS is a file system. A change to a directory (Create, Rename, Remove,
// Mkdir) may be undone by a power cut until SyncDir has returned. Errors name
// the path, and wrap fs.ErrNotExist where that is the cause.
type FS interface {
	// Create opens an empty file for writing, in the place of any old one.
	Create(path string) (File, error)
	// CreateWith is Create for a file whose mode or owner matters. It deletes an old
	// file first, so nobody who has that file open can read the new content.
	CreateWith(path string, a Access) (File, error)
	// Open opens an existing file for reading and syncing.
	Open(path string) (File, error)
	// Edit opens an existing file for writing too.
	Edit(path string) (File, error)
	// Rename moves a file in one step, replacing any that has the new name.
	Rename(from, to string) error
	// Remove deletes a file.
	Remove(path string) error
	// Mkdir creates a directory whose parent exists.
	Mkdir(path string) error
	// List returns the names in a directory, sorted.
	List(dir string) ([]string, error)
	// SyncDir makes the names in a directory durable.
	SyncDir(dir string) error
	// Space returns the bytes that may still be written to a directory's disk, and its size.
	Space(dir string) (free, total int64, err error)
	// Lock creates a file if need be and locks it, until Close or the end of
	// the process. A second caller, even in the same process, gets ErrLocked.
	Lock(path string) (io.Closer, error)
}

// A File is an open file. Until Sync has returned, a power cut may keep any
// of the pages written and lose the others.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	// Size returns the length in bytes.
	Size() (int64, error)
	// Truncate cuts the file, or extends it with zeros that take no space.
	Truncate(size int64) error
	// Sync makes the content and the size durable. If it fails, what was waiting
	// may stay readable and yet be left out of every later Sync, by any process.
	Sync() error
}

// ReadFile returns the content of a file, or its first limit bytes if it is longer.
func ReadFile(files FS, path string, limit int64) ([]byte, error) {
	f, err := files.Open(path)
	if err != nil {
		return nil, err
	}
	content, err := io.ReadAll(io.NewSectionReader(f, 0, limit))
	return content, cmp.Or(f.Close(), err)
}
