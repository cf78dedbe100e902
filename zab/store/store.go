// Package store keeps a server's history on disk, in Apache ZooKeeper's files:
// transaction logs, snapshots and epochs. To it a txn is bytes and a zxid, and
// the body of a snapshot is a stream.
//
// It has no goroutine and no clock. Methods must not run concurrently, except those whose
// comment allows it.
package store

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"sync/atomic"

	"github.com/rs/zerolog"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab/vfs"
)

// defaultMaxRecord is the longest record that Apache reads by default.
const defaultMaxRecord = 2 * 0xfffff

// A Txn is an encoded transaction, header included, and the zxid in that header.
type Txn struct {
	Zxid  proto.Zxid
	Bytes []byte
}

// Options configure a Store.
type Options struct {
	// DataDir holds snapshots and epochs, and LogDir (by default the same) holds
	// logs, each in a subdirectory version-2.
	DataDir, LogDir string
	// AutoCreateDirs creates missing directories.
	AutoCreateDirs bool
	// AutoCreateDB lets an empty directory count as a history that ends at zxid 0.
	AutoCreateDB bool
	// TrustEmptySnapshot accepts logs without a snapshot, as ZooKeeper 3.4 leaves.
	TrustEmptySnapshot bool
	// ForceSync makes Sync wait for the disk.
	ForceSync bool
	// PreAllocBytes is the step by which a log grows; 0 turns that off.
	PreAllocBytes int64
	// LogSizeLimitBytes starts a new log once one is longer; 0 is no limit.
	LogSizeLimitBytes int64
	// PurgeWhenShort deletes the oldest files that no start needs, when a disk is
	// short of space.
	PurgeWhenShort bool
	// Compression of new snapshots is "", "gz" or "snappy".
	Compression string
	// MaxRecordBytes bounds a txn, written or read; 0 is Apache's default.
	MaxRecordBytes int
	// Log is told of repairs and deletions.
	Log zerolog.Logger
}

// A Store is a pair of locked directories. Call Load before anything that
// changes the history.
type Store struct {
	fs              vfs.FS
	opts            Options
	snapDir, logDir string
	dry             bool         // The Store belongs to an Inspector, so recovery need not copy files.
	noLogDir        bool         // The tool was given no dataLogDir, and warns of missing logs itself.
	temps           atomic.Int64 // Numbers temporary files.

	locks  []io.Closer
	failed error // Once set, every method returns it.
	loaded bool

	last       proto.Zxid // The end of the history, synced or not.
	log        *logWriter // Nil until the next Append.
	checkpoint checkpointFile

	currentEpoch int64 // What that file holds. It is -1 until Epochs is called, which a standalone server never does.

	floor       floor
	warnedShort atomic.Bool

	// These two tell whether a pending snapshot belongs to a history that has been replaced.
	rewritten bool       // The history has been truncated or replaced since Open.
	installed proto.Zxid // The zxid of the last Install, or -1.
}

// Open prepares and locks the directories.
func Open(fs vfs.FS, o Options) (*Store, error) {
	if o.Compression != "" && o.Compression != gzipSuffix && o.Compression != snappySuffix {
		return nil, fmt.Errorf("snapshot compression %q is not gz or snappy", o.Compression)
	}
	o.LogDir = cmp.Or(o.LogDir, o.DataDir)
	o.MaxRecordBytes = cmp.Or(o.MaxRecordBytes, defaultMaxRecord)
	s := &Store{
		fs:           fs,
		opts:         o,
		snapDir:      filepath.Join(o.DataDir, "version-2"),
		logDir:       filepath.Join(o.LogDir, "version-2"),
		installed:    -1,
		currentEpoch: -1,
		floor:        floor{file: noFloor},
	}
	if o.PurgeWhenShort {
		s.fs = &purgingFS{FS: fs, store: s}
	}
	if err := s.prepare(); err != nil {
		return nil, errors.Join(fmt.Errorf("%w: %w", ErrUnusable, advised(err)), s.release())
	}
	return s, nil
}

// Close syncs the log, unless the store has failed, and releases the locks.
func (s *Store) Close() error {
	var err error
	if s.failed == nil && s.loaded {
		if err = s.closeLog(); err == nil {
			err = s.checkpoint.commit()
		}
	}
	s.failed = errClosed
	return errors.Join(advised(err), s.release())
}

func (s *Store) release() error {
	err := s.setFloor(noFloor) // Without the locks, nothing may be deleted.
	if s.log != nil {
		err = s.log.file.Close()
	}
	if s.checkpoint.file != nil {
		err = errors.Join(err, s.checkpoint.file.Close())
	}
	for _, lock := range s.locks {
		err = errors.Join(err, lock.Close())
	}
	s.log, s.checkpoint.file, s.locks = nil, nil, nil
	return err
}

// ready returns the reason, if any, why the history may not be changed.
func (s *Store) ready() error {
	if s.failed == nil && !s.loaded {
		return errNotLoaded
	}
	return s.failed
}

// check returns err with advice, and makes every later call fail with it. After a failed
// write or sync the kernel may have dropped the pages, so a retry could report success for
// data that is gone.
func (s *Store) check(err error) error {
	if err != nil && !errors.Is(err, ErrNoSnapshot) {
		err = advised(err)
		s.failed = err
	}
	return err
}
