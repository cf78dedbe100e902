package store

import (
	"errors"
	"fmt"

	"github.com/zabkeeper/zabkeeper/zab/vfs"
)

// Scratch returns an empty file beside the snapshots, for content that no start needs. It is deleted when it is
// closed, or else by the next Open. Scratch may run on any goroutine.
//
// The file must not take the room that the log and the next snapshot need, since a full disk stops the server. So a
// write to it fails while the disk is short of space. If other files then use up half of the margin, a read fails too,
// so that the caller closes it.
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

func (f scratchFile) ReadAt(b []byte, offset int64) (int, error) {
	s := f.store
	if free, total, err := s.fs.Space(s.snapDir); err == nil && total > 0 && free < margin(total)/2+s.floor.size.Load() {
		s.opts.Log.Warn().Str("dir", s.snapDir).Int64("free_bytes", free).Msg("short of disk space: giving up a temporary file")
		return 0, fmt.Errorf("%s needs the room of a temporary file, with %d bytes free", s.snapDir, free)
	}
	return f.File.ReadAt(b, offset)
}

func (f scratchFile) Close() error { return errors.Join(f.File.Close(), f.store.fs.Remove(f.path)) }
