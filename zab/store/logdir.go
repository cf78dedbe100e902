package store

import (
	"fmt"
	"path/filepath"

	"github.com/zabkeeper/zabkeeper/zab/vfs"
)

// The checkpoint is in the directory of the logs. If dataLogDir is lost, not mounted or
// misspelt, the checkpoint is missing along with the logs, and the newest snapshot would
// pass for the whole history. So an empty file beside the snapshots records that the logs
// have a directory of their own.

const logDirName = "zabkeeper.logdir"

func (s *Store) logDirMarker() string { return filepath.Join(s.snapDir, logDirName) }

// markLogDir creates that file. The checkpoint must be durable first, or a crash in
// between would look like a lost dataLogDir.
func (s *Store) markLogDir() error {
	if s.logDir == s.snapDir {
		return nil
	}
	// A checkpoint may be left here from when the logs were here too. If dataLogDir were later
	// unset by mistake, that checkpoint would make the absence of logs look right.
	if err := s.removePath(filepath.Join(s.snapDir, checkpointName)); err != nil {
		return err
	}
	if marked, err := s.exists(s.logDirMarker()); marked || err != nil {
		return err
	}
	if err := using(s.fs.Create, s.logDirMarker(), vfs.File.Sync); err != nil {
		return err
	}
	return s.fs.SyncDir(s.snapDir)
}

// checkLogDir fails if the log directory has neither a checkpoint nor a log, though logs
// have been kept apart before. The member does not quarantine its files for that, because
// the logs may be whole behind a wrong setting that every member shares.
func (s *Store) checkLogDir(n *checkpoint, logs []file) error {
	if n != nil || len(logs) > 0 {
		return nil
	}
	if marked, err := s.exists(s.logDirMarker()); !marked {
		return err
	}
	return intact{Corrupt(fmt.Errorf("%s has no log, and is not the directory in which the logs of %s were kept: "+
		"mount that disk, or correct dataLogDir. If they are lost, empty a member's dataDir but for myid, and start it "+
		"with db.autocreate=false; for a standalone server, restore a backup, or accept the loss by deleting %s",
		s.logDir, s.snapDir, s.logDirMarker()))}
}
