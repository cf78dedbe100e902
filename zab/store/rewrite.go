package store

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// Truncate drops all of the history that follows a zxid. It returns
// ErrNoSnapshot if what would remain does not rebuild exactly that state.
// A crash in the middle leaves a history between the old and the new.
func (s *Store) Truncate(after proto.Zxid) error {
	if err := s.ready(); err != nil {
		return err
	}
	before := s.floor.file
	err := s.setFloor(noFloor)
	if err == nil {
		err = s.truncate(after)
	}
	if errors.Is(err, ErrNoSnapshot) {
		err = cmp.Or(s.setFloor(before), err)
	}
	return s.check(err)
}

func (s *Store) truncate(after proto.Zxid) error {
	snapshots, logs, err := s.history()
	if err != nil {
		return err
	}
	base, doomed, err := s.baseFor(after, snapshots)
	if err != nil {
		return err
	}
	if err := s.leadsTo(after, base, logs); err != nil {
		return err
	}
	if err := s.beginRewrite(after); err != nil {
		return err
	}
	if len(doomed) > 0 {
		if err := s.settleFrom(base, logs[:upTo(logs, after)]); err != nil {
			return err
		}
	}
	if err := s.remove(doomed...); err != nil {
		return err
	}
	if err := s.cutLogs(after, base.zxid, logs); err != nil {
		return err
	}
	return s.endRewrite(after, base)
}

// baseFor returns the newest intact snapshot that holds nothing after a zxid,
// and those newer than it, newest first. A damaged one may hold anything.
func (s *Store) baseFor(zxid proto.Zxid, snapshots []file) (base file, doomed []file, err error) {
	for _, f := range slices.Backward(snapshots) {
		if f.zxid <= zxid {
			info, err := s.readSnapshot(f, nil)
			if err == nil && info.End <= zxid {
				return f, doomed, nil
			}
			if err != nil && !errors.Is(err, ErrCorrupt) {
				return file{}, nil, err
			}
		}
		doomed = append(doomed, f)
	}
	return file{}, nil, fmt.Errorf("truncating to %v: %w", zxid, ErrNoSnapshot)
}

// leadsTo checks that the logs go from a snapshot to a zxid without a gap.
func (s *Store) leadsTo(zxid proto.Zxid, base file, logs []file) error {
	reached := base.zxid == zxid
	if reached {
		return nil
	}
	p := replay{store: s, note: &s.note.note, last: base.zxid, apply: func(t Txn) error {
		reached = reached || t.Zxid == zxid
		return nil
	}}
	if err := p.run(logs[:upTo(logs, zxid)]); err != nil && !errors.Is(err, ErrCorrupt) {
		return err
	}
	if !reached {
		return fmt.Errorf("truncating to %v: %w", zxid, ErrNoSnapshot)
	}
	return nil
}

// beginRewrite withdraws the claim to anything after a zxid.
func (s *Store) beginRewrite(zxid proto.Zxid) error {
	if err := s.closeLog(); err != nil {
		return err
	}
	s.rewritten = true
	s.note.lower(zxid)
	return s.note.commit()
}

// endRewrite is given the end of the new history, and the snapshot that it rests on.
func (s *Store) endRewrite(last proto.Zxid, base file) error {
	snapshots, logs, err := s.history()
	if err != nil {
		return err
	}
	s.last = last
	s.note.synced, s.note.log, s.note.snapshot = last, newest(logs), newest(snapshots)
	return errors.Join(s.setFloor(base), s.note.write())
}

// cutLogs drops the records after a zxid, newest first. Apache can log a run
// twice, so it looks in every log that a replay from a snapshot at base reads.
func (s *Store) cutLogs(after, base proto.Zxid, logs []file) error {
	first, err := s.firstLog(logs, base)
	if err != nil {
		return err
	}
	for _, log := range slices.Backward(logs[first:]) {
		if err := s.cutLog(log, after); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) cutLog(log file, after proto.Zxid) error {
	var keep int64
	more := log.zxid > after
	err := s.readLog(log.path, func(r *logReader) error {
		for !more && r.next() {
			keep, more = r.start, zxidOf(r.txn) > after
		}
		return nil
	})
	switch {
	case err != nil || !more:
		return err
	case keep > logHeaderSize:
		return s.cut(log.path, keep)
	}
	return s.remove(log)
}

// Install replaces the whole history by a leader's snapshot. A crash in the
// middle leaves that snapshot, or the old history up to at least its zxid.
func (s *Store) Install(p *PendingSnapshot) error {
	if err := s.ready(); err != nil {
		return err
	}
	return s.check(s.install(p))
}

func (s *Store) install(p *PendingSnapshot) error {
	zxid := p.info.Zxid
	if err := s.setFloor(noFloor); err != nil {
		return err
	}
	snapshots, logs, err := s.history()
	if err != nil {
		return err
	}
	if s.last == -1 { // The snapshot may hold less than the lost history did.
		if err := s.markDamaged("the directory was empty"); err != nil {
			return err
		}
	}
	if err := s.beginRewrite(zxid); err != nil {
		return err
	}
	if err := s.cutLogs(zxid, zxid, logs); err != nil {
		return err
	}
	placed, err := s.place(p)
	if err != nil {
		return err
	}
	// The old logs stop short of the snapshot, or hold txns that were never
	// committed. They go last, so that no old snapshot outlives its logs.
	slices.Reverse(snapshots)
	old := append(slices.DeleteFunc(snapshots, func(f file) bool { return f == placed }), logs...)
	if err := s.remove(old...); err != nil {
		return err
	}
	s.installed, s.note.steps = zxid, nil
	return s.endRewrite(zxid, placed)
}
