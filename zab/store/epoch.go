package store

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab/vfs"
)

const (
	acceptedName = "acceptedEpoch"
	currentName  = "currentEpoch"
)

// Epochs returns an ensemble member's epochs, given the last zxid of its history. It
// creates a missing file from that zxid, unless the member is known to have promised a
// later epoch. It also raises a currentEpoch that is below the history's epoch, as a crash
// during synchronization can leave it.
func (s *Store) Epochs(last proto.Zxid) (accepted, current int64, err error) {
	if s.failed != nil {
		return 0, 0, s.failed
	}
	oldAccepted, err := s.readEpoch(acceptedName)
	if err != nil {
		return 0, 0, err
	}
	oldCurrent, err := s.readEpoch(currentName)
	if err != nil {
		return 0, 0, err
	}
	logged := max(last.Epoch(), 0)
	accepted, current = oldAccepted, max(oldCurrent, logged)
	if accepted < 0 {
		if s.checkpoint.accepted > logged {
			return 0, 0, s.badEpoch(acceptedName, fmt.Sprintf("it is missing, and this server had accepted epoch %d", s.checkpoint.accepted))
		}
		accepted = logged
	}
	if accepted < current {
		return 0, 0, s.badEpoch(acceptedName, fmt.Sprintf("epoch %d is below %d, which this server has been in", accepted, current))
	}
	if oldAccepted < 0 {
		err = s.SetAcceptedEpoch(accepted)
	} else {
		accepted, err = s.keepPromise(accepted)
	}
	s.currentEpoch = oldCurrent
	if err == nil && current != oldCurrent {
		err = s.SetCurrentEpoch(current)
	}
	return accepted, current, err
}

// keepPromise is given the epoch in the file acceptedEpoch. If the checkpoint records a
// higher epoch, it writes that one into the file. It returns what the file then holds.
//
// The file has no checksum, so a changed digit could make a member promise one epoch to
// two leaders. A lower value cannot be refused as damage, because a crash in the middle of
// SetAcceptedEpoch leaves the same two files. To promise too much is safe in both cases.
func (s *Store) keepPromise(stored int64) (int64, error) {
	promised := s.checkpoint.accepted
	if promised <= stored {
		return stored, nil
	}
	s.opts.Log.Warn().Str("file", filepath.Join(s.snapDir, acceptedName)).Int64("from", stored).Int64("to", promised).
		Msg("raising the accepted epoch to the one that the checkpoint records")
	return promised, s.check(s.writeEpoch(acceptedName, promised))
}

// SetAcceptedEpoch durably records a promise to follow no leader of an earlier epoch. The
// checkpoint is told first, because recovery takes an acceptedEpoch above the checkpoint's
// for a sign that Apache has run.
func (s *Store) SetAcceptedEpoch(e int64) error {
	if s.failed != nil {
		return s.failed
	}
	if s.loaded {
		s.checkpoint.accepted = e
		if err := s.check(s.checkpoint.commit()); err != nil {
			return err
		}
	}
	return s.check(s.writeEpoch(acceptedName, e))
}

// SetCurrentEpoch durably records that this server has the history of the leader of epoch
// e. It syncs the log first. Otherwise a power cut could keep the epoch and lose the txns,
// and the server would win an election with that epoch and make the others drop committed
// txns (see ZOOKEEPER-4643).
func (s *Store) SetCurrentEpoch(e int64) error {
	if s.failed != nil {
		return s.failed
	}
	if err := s.check(s.syncLog()); err != nil {
		return err
	}
	s.currentEpoch = e
	return s.check(s.writeEpoch(currentName, e))
}

// isAfterCurrentEpoch reports whether a txn or a snapshot has to be stored through enterEpoch.
func (s *Store) isAfterCurrentEpoch(zxid proto.Zxid) bool {
	return s.currentEpoch >= 0 && zxid.Epoch() > s.currentEpoch
}

// enterEpoch calls store, which must durably take the history into epoch e, and then raises currentEpoch to e.
// Whoever has a txn of an epoch has the history with which that epoch began.
//
// A learner stores its leader's epoch only at the end of a catch-up. Apache would refuse to start if one broke off,
// and left a history of a later epoch than currentEpoch (ZOOKEEPER-2354). But in just that case it adopts
// currentEpoch.tmp (QuorumPeer.loadDataBase), so that file is made durable first.
func (s *Store) enterEpoch(e int64, store func() error) error {
	file := s.epochFile(currentName)
	err := file.Stage(s.fs, func(f vfs.File) error {
		_, err := f.WriteAt(strconv.AppendInt(nil, e, 10), 0)
		return err
	})
	if err != nil {
		return err
	}
	if err := s.fs.SyncDir(s.snapDir); err != nil {
		return err
	}
	if err := store(); err != nil {
		return err
	}
	s.currentEpoch = e
	return file.Commit(s.fs)
}

func (s *Store) epochFile(name string) vfs.Replacement {
	path := filepath.Join(s.snapDir, name)
	return vfs.Replacement{Path: path, Temp: path + ".tmp"}
}

func (s *Store) writeEpoch(name string, e int64) error {
	return s.epochFile(name).WriteBytes(s.fs, strconv.AppendInt(nil, e, 10))
}

// readEpoch returns -1 if the file is missing, and together with any error.
func (s *Store) readEpoch(name string) (int64, error) {
	content, err := vfs.ReadFile(s.fs, filepath.Join(s.snapDir, name), 64)
	if errors.Is(err, fs.ErrNotExist) {
		return -1, nil
	}
	if err != nil {
		return -1, err
	}
	// Operators repair these files with an editor, which may add a newline or a byte order
	// mark.
	e, err := strconv.ParseUint(strings.TrimSpace(strings.TrimPrefix(string(content), "\ufeff")), 10, 63)
	if err != nil {
		return -1, s.badEpoch(name, fmt.Sprintf("%q is not an epoch", content))
	}
	return int64(e), nil
}

func (s *Store) badEpoch(name, what string) error {
	advice := "write into it the highest acceptedEpoch found on the other members"
	if name == currentName {
		advice = "delete it, and it is made again from the log"
	}
	return Corrupt(fmt.Errorf("%s at offset 0: %s; %s", filepath.Join(s.snapDir, name), what, advice))
}
