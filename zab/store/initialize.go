package store

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
)

// initializeFiles returns the places where a file named initialize permits one start on an empty
// directory. Apache's FileTxnSnapLog looks in dataLogDir, and its zkServer-initialize.sh
// writes to dataDir.
func (s *Store) initializeFiles() []string {
	return slices.Compact([]string{
		filepath.Join(s.opts.LogDir, "initialize"),
		filepath.Join(s.opts.DataDir, "initialize"),
	})
}

func (s *Store) mayStartEmpty() (bool, error) {
	for _, path := range s.initializeFiles() {
		f, err := s.fs.Open(path)
		if err == nil {
			return true, f.Close()
		}
		if !errors.Is(err, fs.ErrNotExist) {
			return false, err
		}
	}
	return s.opts.AutoCreateDB, nil
}

// removeInitializeFiles deletes the initialize files. It is called only once there is a snapshot,
// because a crash before the first snapshot must not use up the permission to start empty.
func (s *Store) removeInitializeFiles() error {
	for _, path := range s.initializeFiles() {
		f, err := s.fs.Open(path) // On a read-only mount, Remove fails even if there is no such file.
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err == nil {
			err = errors.Join(f.Close(), s.removePath(path))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
