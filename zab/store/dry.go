package store

import (
	"io"

	"github.com/zabkeeper/zabkeeper/zab/vfs"
)

// A dryFS reads from another file system and drops every change, so that a tool can run
// the server's own recovery without effect. It records which files would have been
// removed.
type dryFS struct {
	vfs.FS
	removed []string
}

func (d *dryFS) Open(path string) (vfs.File, error) {
	f, err := d.FS.Open(path)
	return unsyncedFile{f}, err
}

func (d *dryFS) Remove(path string) error {
	d.removed = append(d.removed, path)
	return nil
}

func (*dryFS) Create(string) (vfs.File, error) { return nullFile{}, nil }
func (*dryFS) Edit(string) (vfs.File, error)   { return nullFile{}, nil }
func (*dryFS) Lock(string) (io.Closer, error)  { return nullFile{}, nil }
func (*dryFS) Rename(_, _ string) error        { return nil }
func (*dryFS) Mkdir(string) error              { return nil }
func (*dryFS) SyncDir(string) error            { return nil }

func (*dryFS) CreateWith(string, vfs.Access) (vfs.File, error) { return nullFile{}, nil }

type unsyncedFile struct{ vfs.File }

func (unsyncedFile) Sync() error { return nil }

type nullFile struct{}

func (nullFile) ReadAt([]byte, int64) (int, error)      { return 0, io.EOF }
func (nullFile) WriteAt(b []byte, _ int64) (int, error) { return len(b), nil }
func (nullFile) Size() (int64, error)                   { return 0, nil }
func (nullFile) Truncate(int64) error                   { return nil }
func (nullFile) Sync() error                            { return nil }
func (nullFile) Close() error                           { return nil }
