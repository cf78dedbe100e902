package store

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
)

func (s *Store) prepare() error {
	if err := s.checkNotReplacing(); err != nil {
		return err
	}
	if s.snapDir == s.logDir {
		return s.prepareDir(s.snapDir, "")
	}
	if err := s.prepareDir(s.snapDir, logPrefix); err != nil {
		return err
	}
	return s.prepareDir(s.logDir, snapshotPrefix)
}

// prepareDir creates and locks a directory, and removes its temporary files. It fails if a
// name there begins with foreign, the prefix of the files that belong in the other
// directory.
func (s *Store) prepareDir(dir, foreign string) error {
	if err := s.ensureDir(dir); err != nil {
		return err
	}
	lock, err := s.fs.Lock(filepath.Join(dir, lockName))
	if isFull(err) && s.opts.PurgeWhenShort {
		// Apache has filled the disk, and has left no room for the lock file. No snapshot has been
		// verified yet, so the purge keeps several.
		s.opts.Log.Warn().Str("dir", dir).Msg("short of disk space: deleting the oldest files, which no start needs")
		if purgeErr := s.Purge(minRetain); purgeErr != nil {
			return errors.Join(err, purgeErr)
		}
		lock, err = s.fs.Lock(filepath.Join(dir, lockName))
	}
	if err != nil {
		return err
	}
	s.locks = append(s.locks, lock)
	names, err := s.fs.List(dir)
	if err != nil {
		return err
	}
	for _, name := range names {
		path := filepath.Join(dir, name)
		if foreign != "" && strings.HasPrefix(name, foreign) {
			return fmt.Errorf("%s is misplaced: logs belong in %s and snapshots in %s; check dataDir and dataLogDir",
				path, s.logDir, s.snapDir)
		}
		if strings.HasPrefix(name, tempPrefix) {
			if err := s.fs.Remove(path); err != nil {
				return err
			}
		}
	}
	// A server that was killed may have renamed or deleted files and not synced the directory.
	return s.fs.SyncDir(dir)
}

func (s *Store) ensureDir(dir string) error {
	parent := filepath.Dir(dir)
	names, err := s.fs.List(dir)
	if errors.Is(err, fs.ErrNotExist) && parent != dir {
		if !s.opts.AutoCreateDirs {
			return fmt.Errorf("%s is missing and zookeeper.datadir.autocreate is false; create it", dir)
		}
		if err = s.ensureDir(parent); err == nil {
			if err = s.fs.Mkdir(dir); errors.Is(err, fs.ErrExist) {
				err = nil // Servers that start together may share a parent.
			}
		}
	}
	if err != nil || len(names) > 0 {
		return err
	}
	// An empty directory is new, and its name may not be durable: an earlier start may have
	// been killed between making it and syncing its parent. If the server may not read the
	// parent, it did not make the directory, and has nothing to sync.
	if err := s.fs.SyncDir(parent); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	return nil
}
