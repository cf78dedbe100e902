package store

import (
	"errors"
	"fmt"

	"github.com/zabkeeper/zabkeeper/zab/vfs"
)

// Scratch returns an empty file beside the snapshots, for content that no start needs. It is deleted when it is
// closed, or else by the next Open. Scratch may run on any goroutine.
//
// A write to the file fails while the disk is short of space. The file must not take the room that the log
// needs, since a failed append stops the server.
func (s *Store) Scratch() (vfs.File, error) {
	path := s.tempPath(s.snapDir)
	f, err := s.fs.Create(path)
	if err != nil {
		return nil, err
	}
	return scratchFile{f, s, path}, nil
}

type scratchFile struct {
	vfs.File
	store *Store
	path  string
}

func (f scratchFile) WriteAt(b []byte, offset int64) (int, error) {
	f.store.MakeRoom()
	if dir, free := f.store.shortDir(); dir == f.store.snapDir {
		return 0, fmt.Errorf("%s is short of space, with %d bytes free", dir, free)
	}
	return f.File.WriteAt(b, offset)
}

func (f scratchFile) Close() error { return errors.Join(f.File.Close(), f.store.fs.Remove(f.path)) }
