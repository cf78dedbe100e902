package store

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"path/filepath"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab/vfs"
)

// An Inspector reads a store's files for the tools. It changes nothing.
type Inspector struct {
	fs              vfs.FS
	snapDir, logDir string
	maxRecord       int
}

// Inspect returns an Inspector. It takes the directories that hold the files themselves,
// which need not be named version-2.
func Inspect(fs vfs.FS, snapDir, logDir string, maxRecordBytes int) *Inspector {
	return &Inspector{fs, snapDir, logDir, cmp.Or(maxRecordBytes, defaultMaxRecord)}
}

// store returns a Store that runs the server's own code and drops every write.
func (i *Inspector) store() *Store {
	return &Store{fs: &dryFS{FS: i.fs}, snapDir: i.snapDir, logDir: i.logDir, dry: true, floor: floor{file: noFloor}, noLogDir: i.logDir == i.snapDir, opts: Options{
		DataDir: filepath.Dir(i.snapDir), LogDir: filepath.Dir(i.logDir), AutoCreateDB: true, MaxRecordBytes: i.maxRecord,
	}}
}

// A File is a log or a snapshot, and the zxid in its name.
type File struct {
	Path string
	Zxid proto.Zxid
}

// Contents is what can be told without reading a log or a snapshot.
type Contents struct {
	Snapshots, Logs   []File                    // Oldest first.
	Accepted, Current int64                     // The epochs; -1 if missing or damaged.
	Promised          int64                     // The accepted epoch that the checkpoint records, or -1.
	Synced            proto.Zxid                // The checkpoint's high-water mark, or -1.
	EpochEnds         map[proto.Zxid]proto.Zxid // For the first zxid of each recent epoch, the zxid before it.
	Damaged           bool                      // This member has lost its data, and not yet healed.
	LogDirGone        bool                      // The logs were kept in another directory than the one given.
}

// Contents lists the directories.
func (i *Inspector) Contents() (Contents, error) {
	s, c := i.store(), Contents{Promised: -1, Synced: -1}
	if err := s.checkNotReplacing(); err != nil {
		return c, err
	}
	n, checkpointErr := s.readCheckpoint() // It is read first, or a running server could move it past the logs listed here.
	snapshots, logs, err := s.history()
	if err != nil {
		return c, err
	}
	for _, f := range snapshots {
		c.Snapshots = append(c.Snapshots, File{f.path, f.zxid})
	}
	for _, f := range logs {
		c.Logs = append(c.Logs, File{f.path, f.zxid})
	}
	if n != nil {
		c.Promised, c.Synced, c.EpochEnds = n.accepted, n.synced, map[proto.Zxid]proto.Zxid{}
		for _, s := range n.epochChanges {
			c.EpochEnds[s.to] = s.from
		}
	}
	var acceptedErr, currentErr error
	c.Accepted, acceptedErr = s.readEpoch(acceptedName)
	c.Current, currentErr = s.readEpoch(currentName)
	damagedErr := s.checkNotDamaged()
	c.Damaged = damagedErr != nil
	logDirErr := s.checkLogDir(n, logs)
	c.LogDirGone = logDirErr != nil
	for _, err := range []error{checkpointErr, acceptedErr, currentErr, damagedErr, logDirErr} {
		if err != nil && !errors.Is(err, ErrCorrupt) {
			return c, err
		}
	}
	return c, nil
}

// Load gives l what Store.Load would, and returns the same errors.
func (i *Inspector) Load(l Loader) (Loaded, error) { return i.store().Load(l) }

// CheckEpochs returns the error that Store.Epochs would.
func (i *Inspector) CheckEpochs(last proto.Zxid) error {
	s := i.store()
	n, err := s.readCheckpoint()
	if err != nil {
		return err
	}
	if n != nil {
		s.checkpoint.accepted = n.accepted
	}
	_, _, err = s.Epochs(last)
	return err
}

// Purgeable returns the files that Store.Purge would delete, in its order.
func (i *Inspector) Purgeable(retain int) ([]string, error) {
	s := i.store()
	err := s.Purge(retain)
	return s.fs.(*dryFS).removed, err
}

// ReadSnapshot hands the body of a snapshot to restore, and verifies the checksums. An
// error matches ErrCorrupt only if they are wrong.
func (i *Inspector) ReadSnapshot(f File, restore func(io.Reader) error) (SnapshotInfo, error) {
	r := recovery{replay: replay{store: i.store()}, loader: restorer{restore: restore}}
	err := r.restoreFrom(file{f.Path, f.Zxid})
	if errors.As(err, &intact{}) {
		// The result must not match ErrCorrupt, or a repair would give up a good file.
		err = classified{errors.New(Brief(err)), ErrMaxBuffer}
	}
	return r.info, err
}

type restorer struct {
	Loader
	restore func(io.Reader) error
}

func (r restorer) Restore(body io.Reader) error { return r.restore(body) }

// Lock keeps ZabKeeper from starting on the directories until unlock is called, and fails
// if it is running there. In a directory where ZabKeeper has never run there is no lock
// file, and Lock makes none.
func (i *Inspector) Lock() (unlock func() error, err error) {
	s := i.store()
	for n, dir := range []string{i.snapDir, i.logDir} {
		path := filepath.Join(dir, lockName)
		err := using(s.fs.Open, path, func(vfs.File) error { return nil })
		if errors.Is(err, fs.ErrNotExist) || n > 0 && dir == i.snapDir {
			continue
		}
		lock, err := i.fs.Lock(path)
		if err != nil {
			return nil, errors.Join(err, s.release())
		}
		s.locks = append(s.locks, lock)
	}
	return s.release, nil
}
