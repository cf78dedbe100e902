package history

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab/store"
)

// A backup is a snapshot file that stands in for a directory's own snapshots. The
// directory's logs are replayed on top of it.
type backup struct {
	path string
	info store.SnapshotInfo
}

// loadWithLogs replays the logs in o.LogDir on top of a backup, up to a point or to their
// end.
func loadWithLogs(path string, asOf Point, o Options) (*State, *Dir, error) {
	d, err := Open(o.LogDir, o)
	if err != nil {
		return nil, nil, err
	}
	if len(d.Logs) == 0 {
		return nil, nil, fmt.Errorf("%s has no log: give the server's dataLogDir, or a copy of its logs", o.LogDir)
	}
	d.backup = &backup{path: path}
	if d.backup.info, err = d.backup.read(nil); err != nil {
		return nil, nil, fmt.Errorf("%s: not a whole backup: %w", path, err)
	}
	taken := d.backup.info.End
	if taken < 0 {
		return nil, nil, fmt.Errorf("%s does not say at which zxid it was taken, so no log can follow it", path)
	}
	limit, err := d.limitAt(asOf)
	if err != nil {
		return nil, nil, err
	}
	if limit < taken {
		return nil, nil, fmt.Errorf("%s was taken at %v, which is after %s: take an older backup", path, taken, &asOf)
	}
	s, short, err := d.rebuild(limit)
	switch {
	case err != nil:
		return nil, nil, err
	case short != nil:
		return nil, nil, fmt.Errorf("the backup and the logs lead only to %v: %w", s.Zxid(), short)
	case limit == noLimit && s.Zxid() < d.reach():
		return nil, nil, fmt.Errorf("the backup and the logs lead only to %v, and the history went on to %v", s.Zxid(), d.reach())
	}
	// An epoch may end at any zxid. If the logs begin with a new epoch, only a digest can show
	// that no txn is missing between the backup and the logs.
	_, checked := s.Agreed()
	if first := d.Logs[0].Zxid; first > taken+1 && s.Zxid() >= first && checked < first && !o.IgnoreDigest {
		return nil, nil, fmt.Errorf("%s was taken at %v and the logs begin at %v, with no digest to show that nothing lies between; "+
			"--ignore-digest takes them as they are", path, taken, first)
	}
	return s, d, nil
}

func (b *backup) read(restore func(io.Reader) error) (store.SnapshotInfo, error) {
	f, err := os.Open(b.path)
	if err != nil {
		return store.SnapshotInfo{}, err
	}
	defer f.Close()
	return store.ReadSnapshot(f, restore)
}

// bases returns the zxids from which to try a replay, with the best last. A backup records
// only the zxid at which its writing ended. If Apache took writes meanwhile, the backup
// lacks some earlier changes, and only a replay from before its writing began makes it
// exact. So the start of the log that holds the backup's zxid is tried too, and then the
// start of the log before.
func (b *backup) bases(logs []store.File) (bases []store.File) {
	logs = slices.DeleteFunc(slices.Clone(logs), func(f store.File) bool { return f.Zxid > b.info.End })
	for _, log := range logs[max(0, len(logs)-2):] {
		bases = append(bases, store.File{Path: b.path, Zxid: log.Zxid - 1})
	}
	return append(bases, store.File{Path: b.path, Zxid: b.info.End})
}

// restore loads one of the bases into s, which must be new.
func (d *Dir) restore(s *State, base store.File) (err error) {
	var info store.SnapshotInfo
	if d.backup == nil {
		info, err = d.files.ReadSnapshot(base, s.Restore)
	} else {
		info, err = d.backup.read(s.Restore)
		info.Zxid = base.Zxid
		if errors.Is(err, store.ErrCorrupt) { // loadWithLogs has verified the checksums.
			err = unloadable(err)
		}
	}
	if err == nil {
		s.Restored(info)
	}
	return err
}

// reach returns the last txn that is known to have existed, from the checkpoint or from a
// snapshot's name. A zxid with a counter of 0 is the start of an epoch and not a txn.
func (d *Dir) reach() (zxid proto.Zxid) {
	for _, known := range []proto.Zxid{d.Synced, d.newestSnapshot()} {
		if known.Counter() != 0 {
			zxid = max(zxid, known)
		}
	}
	return zxid
}
