package store

import (
	"fmt"
	"path/filepath"

	"github.com/zabkeeper/zabkeeper/zab/vfs"
)

// The note lies beside the logs, so a dataLogDir that is lost, not mounted or
// misspelt takes it along, and the newest snapshot would pass for the whole
// history. An empty file beside the snapshots says that there is such a directory.

const logDirName = "zabkeeper.logdir"

func (s *Store) logDirMark() string { return filepath.Join(s.snapDir, logDirName) }

// markLogDir may be called once the note is durable.
func (s *Store) markLogDir() error {
	if s.logDir == s.snapDir {
		return nil
	}
	// A note from when the logs were here would vouch for their absence.
	if err := s.removePath(filepath.Join(s.snapDir, noteName)); err != nil {
		return err
	}
	if marked, err := s.exists(s.logDirMark()); marked || err != nil {
		return err
	}
	if err := using(s.fs.Create, s.logDirMark(), vfs.File.Sync); err != nil {
		return err
	}
	return s.fs.SyncDir(s.snapDir)
}

// checkLogDir is given what was found in the log directory. Its damage is not set
// aside: the logs may be whole, behind a wrong setting that every member shares.
func (s *Store) checkLogDir(n *note, logs []file) error {
	if n != nil || len(logs) > 0 {
		return nil
	}
	if marked, err := s.exists(s.logDirMark()); !marked {
		return err
	}
	return intact{Corrupt(fmt.Errorf("%s has no log, and is not the directory in which the logs of %s were kept: "+
		"mount that disk, or correct dataLogDir. If they are lost, empty a member's dataDir but for myid, and start it "+
		"with db.autocreate=false; for a standalone server, restore a backup, or accept the loss by deleting %s",
		s.logDir, s.snapDir, s.logDirMark()))}
}
