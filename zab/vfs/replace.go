package vfs

import (
	"cmp"
	"path/filepath"
)

// A Replacement gives a file new content in one step: whenever the process or the
// power fails, the file has either all of its old content or all of the new. Every
// file that ZabKeeper replaces goes through this type.
type Replacement struct {
	// Path is the file to replace. It need not exist.
	Path string
	// Temp is where the content is written first. It must be on Path's file system.
	Temp string
	// Access says who may use the new file. The zero value leaves that to FS.Create.
	Access Access
}

// WriteBytes is Write for content that is already in memory.
func (r Replacement) WriteBytes(files FS, content []byte) error {
	return r.Write(files, func(f File) error {
		_, err := f.WriteAt(content, 0)
		return err
	})
}

// Write is Stage followed by Commit. It removes Temp if either fails.
func (r Replacement) Write(files FS, fill func(File) error) error {
	if err := r.Stage(files, fill); err != nil {
		return err
	}
	err := r.Commit(files)
	if err != nil {
		_ = files.Remove(r.Temp) // The first error is the one to report.
	}
	return err
}

// Stage creates Temp, has fill write it, and syncs it. It removes Temp if that fails.
//
// The sync must precede the rename. Otherwise a power cut could keep the rename and
// lose the pages, and the old content would be gone with nothing in its place.
func (r Replacement) Stage(files FS, fill func(File) error) error {
	f, err := r.create(files)
	if err != nil {
		return err
	}
	if err = fill(f); err == nil {
		err = f.Sync()
	}
	if err = cmp.Or(f.Close(), err); err != nil {
		_ = files.Remove(r.Temp) // The first error is the one to report.
	}
	return err
}

func (r Replacement) create(files FS) (File, error) {
	if r.Access == (Access{}) {
		return files.Create(r.Temp)
	}
	return files.CreateWith(r.Temp, r.Access)
}

// Commit renames a staged file to Path, and makes the new name durable.
func (r Replacement) Commit(files FS) error { return RenameDurably(files, r.Temp, r.Path) }

// RenameDurably renames a file and syncs the directory of its new name. Without
// that sync, a power cut could undo the rename after the caller has acted on it.
func RenameDurably(files FS, from, to string) error {
	if err := files.Rename(from, to); err != nil {
		return err
	}
	return files.SyncDir(filepath.Dir(to))
}
