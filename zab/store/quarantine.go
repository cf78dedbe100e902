package store

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/zabkeeper/zabkeeper/zab/vfs"
)

// A member that has lost part of its history may have lost txns that it acknowledged. What
// is left must never be taken for all that it had. Suppose that A and B stored a write, A
// is down, and B has lost the write. If B voted with what it has left, B and C would elect
// a leader without that write.
//
// So the marker file zabkeeper.damaged is written before any file is moved, and stays
// until a leader has sent all that may have been lost.

const (
	damagedName      = "zabkeeper.damaged"
	quarantinePrefix = "zabkeeper.aside."
)

func (s *Store) damagedPath() string { return filepath.Join(s.snapDir, damagedName) }

func (s *Store) checkNotDamaged() error {
	err := using(s.fs.Open, s.damagedPath(), func(vfs.File) error {
		return corrupt(s.damagedPath(), 0, "this member has lost its data, and has not had all of it from a leader since")
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// markDamaged writes the marker file, unless it is there already.
func (s *Store) markDamaged(cause string) error {
	if err := s.checkNotDamaged(); err != nil {
		if errors.Is(err, ErrCorrupt) {
			return nil // The marker keeps the first cause, which later ones only follow from.
		}
		return err
	}
	return s.replacement(s.damagedPath()).WriteBytes(s.fs, []byte(cause+"\n"))
}

// Quarantine gives up a history that Load has refused with cause, so that the member can get
// the history from a leader. It moves the logs and snapshots into a directory
// zabkeeper.aside.N, deletes nothing, and keeps the epoch files. The store is then loaded,
// with a history that ends at -1, and any later Load fails until Healed is called.
//
// If a leader's data would not remove the cause, Quarantine changes nothing and returns
// cause.
func (s *Store) Quarantine(cause error) error {
	if !errors.Is(cause, ErrCorrupt) || errors.As(cause, &intact{}) {
		return cause
	}
	accepted, err := s.trustedAcceptedEpoch()
	if err == nil {
		accepted, err = s.keepPromise(accepted) // The checkpoint is about to be moved away.
	}
	if err != nil {
		return errors.Join(cause, err)
	}
	s.failed = nil
	return s.check(s.quarantine(Corrupt(errors.New(Brief(cause))).Error(), accepted))
}

// GiveUp is Quarantine for a running member, which has found that its history is not its
// leader's.
func (s *Store) GiveUp(cause string) error {
	if err := s.ready(); err != nil {
		return err
	}
	if err := s.check(s.closeLog()); err != nil {
		return err
	}
	return s.check(s.quarantine(cause, s.checkpoint.accepted))
}

// MarkDamaged makes Load fail until Healed, and changes nothing else.
func (s *Store) MarkDamaged(cause string) error {
	if err := s.ready(); err != nil {
		return err
	}
	return s.check(s.markDamaged(cause))
}

// trustedAcceptedEpoch returns the accepted epoch. It fails unless both epoch files are beyond
// doubt, because after a quarantine there is no log to rebuild them from, and a member
// that forgot its promise could promise one epoch to two leaders.
func (s *Store) trustedAcceptedEpoch() (int64, error) {
	accepted, err := s.readEpoch(acceptedName)
	current, currentErr := s.readEpoch(currentName)
	if err == nil && accepted < max(current, 0) {
		err = s.badEpoch(acceptedName, "it is missing, or below currentEpoch")
	}
	return accepted, errors.Join(err, currentErr)
}

func (s *Store) quarantine(cause string, accepted int64) error {
	s.opts.Log.Error().Str("cause", cause).Msg("this member is damaged, and has no vote until it has had the data from a leader")
	if err := s.markDamaged(cause); err != nil {
		return err
	}
	if err := s.setFloor(noFloor); err != nil {
		return err
	}
	if f := s.checkpoint.file; f != nil {
		s.checkpoint.file = nil
		if err := f.Close(); err != nil {
			return err
		}
	}
	for _, dir := range slices.Compact([]string{s.snapDir, s.logDir}) {
		if err := s.moveHistory(dir); err != nil {
			return err
		}
	}
	s.last, s.loaded = -1, true
	return s.startCheckpoint(checkpoint{synced: -1, log: -1, snapshot: -1, accepted: accepted})
}

// moveHistory moves the logs, the snapshots and the checkpoint in dir to a new directory
// inside dir.
func (s *Store) moveHistory(dir string) error {
	names, err := s.fs.List(dir)
	if err != nil {
		return err
	}
	quarantineDir := quarantinePrefix + "1"
	for n := 2; slices.Contains(names, quarantineDir); n++ {
		quarantineDir = quarantinePrefix + strconv.Itoa(n)
	}
	quarantineDir = filepath.Join(dir, quarantineDir)
	isHistory := func(name string) bool {
		return strings.HasPrefix(name, logPrefix) || strings.HasPrefix(name, snapshotPrefix)
	}
	if !slices.ContainsFunc(names, isHistory) {
		return s.removePath(filepath.Join(dir, checkpointName))
	}
	s.opts.Log.Warn().Str("to", quarantineDir).Msg("moving the old files to quarantine; delete them once this member has healed")
	if err := errors.Join(s.fs.Mkdir(quarantineDir), s.fs.SyncDir(dir)); err != nil {
		return err
	}
	for _, name := range names {
		if isHistory(name) || name == checkpointName {
			if err := vfs.RenameDurably(s.fs, filepath.Join(dir, name), filepath.Join(quarantineDir, name)); err != nil {
				return err
			}
		}
	}
	return s.fs.SyncDir(dir)
}

// Healed removes the marker file once the history is whole again. It syncs the log first.
// Otherwise a power cut could keep the removal and lose the txns that justified it.
func (s *Store) Healed() error {
	if err := s.Sync(); err != nil {
		return err
	}
	return s.check(s.removePath(s.damagedPath()))
}
