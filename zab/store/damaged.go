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

// A member that has lost part of its history may have lost txns that it had
// acknowledged, so what is left must never be taken for all that it had. A marker
// says so, from before the files are moved until a leader has made the loss good.

const (
	damagedName = "zabkeeper.damaged"
	asidePrefix = "zabkeeper.aside."
)

func (s *Store) damagedPath() string { return filepath.Join(s.snapDir, damagedName) }

func (s *Store) checkUnmarked() error {
	err := using(s.fs.Open, s.damagedPath(), func(vfs.File) error {
		return corrupt(s.damagedPath(), 0, "this member has lost its data, and has not had all of it from a leader since")
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (s *Store) markDamaged(cause string) error {
	if err := s.checkUnmarked(); err != nil {
		if errors.Is(err, ErrCorrupt) {
			return nil // The first cause is the one worth keeping.
		}
		return err
	}
	return s.replacement(s.damagedPath()).WriteBytes(s.fs, []byte(cause+"\n"))
}

// SetAside gives up a history whose loading has failed with cause, for a member
// that can get it from a leader. It deletes nothing, keeps the epochs, and leaves
// the store loaded at -1. Load fails from then on, until Healed. If this is no
// remedy for cause, it changes nothing and returns cause.
func (s *Store) SetAside(cause error) error {
	if !errors.Is(cause, ErrCorrupt) || errors.As(cause, &intact{}) {
		return cause
	}
	accepted, err := s.keptPromise()
	if err != nil {
		return errors.Join(cause, err)
	}
	s.failed = nil
	return s.check(s.setAside(Corrupt(errors.New(Brief(cause))).Error(), accepted))
}

// GiveUp is SetAside for a running member, whose history has turned out not to be
// its leader's.
func (s *Store) GiveUp(cause string) error {
	if err := s.ready(); err != nil {
		return err
	}
	if err := s.check(s.closeLog()); err != nil {
		return err
	}
	return s.check(s.setAside(cause, s.note.accepted))
}

// MarkDamaged makes Load fail until Healed, and changes nothing else.
func (s *Store) MarkDamaged(cause string) error {
	if err := s.ready(); err != nil {
		return err
	}
	return s.check(s.markDamaged(cause))
}

// keptPromise returns the accepted epoch. Without a log to bear them out, the
// epoch files have to be beyond doubt.
func (s *Store) keptPromise() (int64, error) {
	accepted, err := s.readEpoch(acceptedName)
	current, currentErr := s.readEpoch(currentName)
	if err == nil && accepted < max(current, 0) {
		err = s.badEpoch(acceptedName, "it is missing, or below currentEpoch")
	}
	return accepted, errors.Join(err, currentErr)
}

func (s *Store) setAside(cause string, accepted int64) error {
	s.opts.Log.Error().Str("cause", cause).Msg("this member is damaged, and has no vote until it has had the data from a leader")
	if err := s.markDamaged(cause); err != nil {
		return err
	}
	if err := s.setFloor(noFloor); err != nil {
		return err
	}
	if f := s.note.file; f != nil {
		s.note.file = nil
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
	return s.startNote(note{synced: -1, log: -1, snapshot: -1, accepted: accepted})
}

// moveHistory moves the logs, snapshots and note in dir to a new directory there.
func (s *Store) moveHistory(dir string) error {
	names, err := s.fs.List(dir)
	if err != nil {
		return err
	}
	aside := asidePrefix + "1"
	for n := 2; slices.Contains(names, aside); n++ {
		aside = asidePrefix + strconv.Itoa(n)
	}
	aside = filepath.Join(dir, aside)
	isHistory := func(name string) bool {
		return strings.HasPrefix(name, logPrefix) || strings.HasPrefix(name, snapshotPrefix)
	}
	if !slices.ContainsFunc(names, isHistory) {
		return s.removePath(filepath.Join(dir, noteName))
	}
	s.opts.Log.Warn().Str("to", aside).Msg("moving the old files aside; delete them once this member has healed")
	if err := errors.Join(s.fs.Mkdir(aside), s.fs.SyncDir(dir)); err != nil {
		return err
	}
	for _, name := range names {
		if isHistory(name) || name == noteName {
			if err := vfs.RenameDurably(s.fs, filepath.Join(dir, name), filepath.Join(aside, name)); err != nil {
				return err
			}
		}
	}
	return s.fs.SyncDir(dir)
}

// Healed records that the history is whole again. It syncs the log first.
func (s *Store) Healed() error {
	if err := s.Sync(); err != nil {
		return err
	}
	return s.check(s.removePath(s.damagedPath()))
}
