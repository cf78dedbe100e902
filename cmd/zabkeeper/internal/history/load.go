package history

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/replicated"
	"github.com/zabkeeper/zabkeeper/zab/store"
)

const noLimit = proto.Zxid(math.MaxInt64)

// unloadable describes a backup that does not load although its checksums are right.
// The result does not match store.ErrCorrupt, because the file is as it was written.
func unloadable(err error) error {
	return fmt.Errorf("the backup's checksums are right, but it does not load, so %w: %s", store.ErrMaxBuffer, store.Brief(err))
}

// Load returns the state in a source, which is a directory or a backup. A backup is
// continued through the logs in o.LogDir, if that is set. If asOf is set, the state is
// that of this point instead of the last. The Dir is the directory that was read, or nil
// for a backup alone.
func Load(source string, asOf Point, o Options) (*State, *Dir, error) {
	info, err := os.Stat(source)
	if err != nil {
		return nil, nil, err
	}
	if !info.IsDir() {
		if o.LogDir != "" {
			s, d, err := loadWithLogs(source, asOf, o)
			return s, d, hinted(err)
		}
		if asOf.IsSet() {
			return nil, nil, fmt.Errorf("%s is a backup, which holds one state: for a later one, name the logs with --log-dir", source)
		}
		s, err := ReadBackup(source, o)
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", source, hinted(err))
		}
		return s, nil, nil
	}
	d, err := Open(source, o)
	if err == nil {
		err = d.CheckLogs()
	}
	if err != nil {
		return nil, nil, err
	}
	s, err := d.asOf(asOf)
	if errors.Is(err, store.ErrCorrupt) && !asOf.IsSet() {
		if kept, _, keptErr := d.rebuild(noLimit); keptErr == nil {
			err = fmt.Errorf("%s; the history is intact up to %v, which can be asked for by its zxid", store.Brief(err), kept.Zxid())
		}
	}
	return s, d, hinted(err)
}

// hinted adds the flag that gets past a wrong digest.
func hinted(err error) error {
	if errors.Is(err, replicated.ErrDigest) {
		return fmt.Errorf("%w; --ignore-digest takes it as it is", err)
	}
	return err
}

// ReadBackup loads a snapshot by itself. With no logs to replay, it fails for a fuzzy
// snapshot.
func ReadBackup(path string, o Options) (*State, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	stat, err := f.Stat()
	if err != nil {
		return nil, err
	}
	o.Progress.Bytes("verifying", stat.Size())
	s := newState(o)
	info, err := store.ReadSnapshot(io.TeeReader(f, o.Progress), s.Restore)
	if err != nil {
		if _, checksumErr := store.ReadSnapshot(io.NewSectionReader(f, 0, stat.Size()), nil); checksumErr == nil {
			return nil, unloadable(err)
		}
		return nil, fmt.Errorf("not a whole backup: %w", err)
	}
	if info.End < 0 && !o.IgnoreDigest {
		return nil, errors.New("not a whole backup: it ends before its zxid and digest; " +
			"if ZooKeeper 3.5 or older wrote it so, --ignore-digest takes it as it is")
	}
	s.Restored(store.SnapshotInfo{Zxid: max(info.End, 0)})
	// With no logs to replay, the backup stands for the last change that it holds, and
	// must have its digest there.
	if zxid := max(s.Zxid(), s.Snapshot.End); info.DigestZxid > 0 {
		s.State.Locate(zxid, zxid, info.Digest)
	} else {
		s.State.Locate(zxid, 0, 0)
	}
	return s, s.fault()
}

// asStarted returns the state that a server would start with, or why it would refuse.
func (d *Dir) asStarted() (*State, error) {
	s := newState(d.options)
	if _, err := s.Load(d.files); err != nil {
		return nil, err
	}
	return s, nil
}
