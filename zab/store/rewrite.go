package store

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// Truncate drops all txns after a zxid. It returns ErrNoSnapshot, and changes nothing, if
// the files that would remain cannot rebuild exactly that state. A crash in the middle
// leaves a history that ends somewhere between the new end and the old.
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
	base, newer, err := s.baseFor(after, snapshots)
	if err != nil {
		return err
	}
	if err := s.leadsTo(after, base, logs); err != nil {
		return err
	}
	if err := s.beginRewrite(after); err != nil {
		return err
	}
	if len(newer) > 0 {
		if err := s.settleFrom(base, logs[:upTo(logs, after)]); err != nil {
			return err
		}
	}
	if err := s.remove(newer...); err != nil {
		return err
	}
	if err := s.cutLogs(after, base.zxid, logs); err != nil {
		return err
	}
	return s.endRewrite(after, base)
}

// baseFor returns the newest intact snapshot that holds no change after a zxid. It also
// returns the newer snapshots, newest first, which a truncation must delete. A damaged
// snapshot is among those, because it may hold anything.
func (s *Store) baseFor(zxid proto.Zxid, snapshots []file) (base file, newer []file, err error) {
	for _, f := range slices.Backward(snapshots) {
		if f.zxid <= zxid {
			info, err := s.readSnapshot(f, nil)
			if err == nil && info.End <= zxid {
				return f, newer, nil
			}
			if err != nil && !errors.Is(err, ErrCorrupt) {
				return file{}, nil, err
			}
		}
		newer = append(newer, f)
	}
	return file{}, nil, fmt.Errorf("truncating to %v: %w", zxid, ErrNoSnapshot)
}

// leadsTo checks that the logs go from a snapshot to a zxid without a gap.
func (s *Store) leadsTo(zxid proto.Zxid, base file, logs []file) error {
	reached := base.zxid == zxid
	if reached {
		return nil
	}
	p := replay{store: s, checkpoint: &s.checkpoint.checkpoint, last: base.zxid, apply: func(t Txn) error {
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

// beginRewrite durably lowers the high-water mark to a zxid, before the txns after it are
// dropped.
func (s *Store) beginRewrite(zxid proto.Zxid) error {
	if err := s.closeLog(); err != nil {
		return err
	}
	s.rewritten = true
	s.checkpoint.lower(zxid)
	return s.checkpoint.commit()
}

// endRewrite records the last zxid of the new history, and the snapshot that a start would
// now load.
func (s *Store) endRewrite(last proto.Zxid, base file) error {
	snapshots, logs, err := s.history()
	if err != nil {
		return err
	}
	s.last = last
	s.checkpoint.synced, s.checkpoint.log, s.checkpoint.snapshot = last, newest(logs), newest(snapshots)
	return errors.Join(s.setFloor(base), s.checkpoint.write())
}

// cutLogs drops the records after a zxid. It begins with the newest log, so that a crash
// leaves no gap. Apache can log the same txns twice, so cutLogs looks in every log that a
// replay from the snapshot at base would read.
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

// Install replaces the whole history by a leader's snapshot. A crash in the middle leaves
// either that snapshot, or the old history less at most the txns after the snapshot's
// zxid.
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
	if s.last == -1 { // The snapshot may hold less than this member once acknowledged.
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
	var placed file
	place := func() (err error) {
		placed, err = s.place(p)
		return err
	}
	if s.isAfterCurrentEpoch(zxid) {
		err = s.enterEpoch(zxid.Epoch(), place)
	} else {
		err = place()
	}
	if err != nil {
		return err
	}
	// The old logs end before the snapshot, or hold txns that were never committed. They are
	// deleted after the old snapshots, because an old snapshot without its logs would pass for
	// a whole history if the new one were damaged.
	slices.Reverse(snapshots)
	old := append(slices.DeleteFunc(snapshots, func(f file) bool { return f == placed }), logs...)
	if err := s.remove(old...); err != nil {
		return err
	}
	s.installed, s.checkpoint.epochChanges = zxid, nil
	return s.endRewrite(zxid, placed)
}
