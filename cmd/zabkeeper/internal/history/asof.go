package history

import (
	"errors"
	"fmt"
	"slices"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/znode"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
	"github.com/zabkeeper/zabkeeper/zab/store"
)

// This file rebuilds a state other than the one that a server would start with: that of
// an earlier point, or the last before some damage.

// errEnough stops the reading of a log at the txn that was asked for.
var errEnough = errors.New("enough")

// asOf returns the state at a point, and fails unless the files lead exactly there.
func (d *Dir) asOf(p Point) (*State, error) {
	limit, err := d.limitAt(p)
	if err != nil {
		return nil, err
	}
	if limit == noLimit {
		s, err := d.asStarted()
		if err != nil {
			return nil, err
		}
		_, err = s.Mismatch()
		return s, err
	}
	s, short, err := d.rebuild(limit)
	if err != nil {
		return nil, err
	}
	if short != nil {
		return nil, fmt.Errorf("the history leads to %v and not to %v: %w", s.Zxid(), limit, short)
	}
	return s, nil
}

// limitAt returns the zxid of a point, or noLimit for the end of the history.
func (d *Dir) limitAt(p Point) (proto.Zxid, error) {
	switch {
	case !p.IsSet():
		return noLimit, nil
	case p.byTime:
		return d.zxidAt(p)
	}
	return proto.Zxid(p.at), nil
}

// zxidAt returns the zxid before the first txn that is later than a time, or that of the
// last txn if none is later. Only a log tells the time of a txn, so zxidAt fails if the
// history is known to go on where the logs do not.
func (d *Dir) zxidAt(p Point) (proto.Zxid, error) {
	var x txn.Txn
	last, damaged := proto.Zxid(0), false
	for _, log := range d.Logs {
		err := d.files.ReadLog(log, func(e store.Entry) error {
			switch {
			case e.Fault != "" || x.Decode(e.Bytes) != nil:
				damaged = damaged || !e.Torn
			case p.isBefore(x.Zxid, x.Time):
				return errEnough
			case x.Zxid > last:
				last, damaged = x.Zxid, false
			}
			return nil
		})
		switch {
		case err == nil:
		case !errors.Is(err, errEnough):
			return 0, err
		case last == 0 || !x.Zxid.Follows(last) || damaged && x.Zxid != last+1:
			return 0, fmt.Errorf("the logs do not cover %s: they go on only from %v, at %s", &p, x.Zxid, znode.Time(x.Time))
		default:
			return last, d.checkStep(last, x.Zxid)
		}
	}
	// A zxid with a counter of 0 counts too. It names no txn, but a snapshot of that zxid holds
	// the whole of the epoch before.
	end := max(d.reach(), d.newestSnapshot())
	if d.backup != nil {
		end = max(end, d.backup.info.End)
	}
	switch {
	case len(d.Logs) == 0:
		return 0, fmt.Errorf("there is no log, so nothing tells the time of %v", end)
	case last < end:
		return 0, fmt.Errorf("the logs end at %v, so nothing tells the time of %v, which the history has reached; "+
			"give later logs, an older backup, or a zxid", last, end)
	case damaged:
		return 0, fmt.Errorf("the logs are damaged after %v, so nothing tells the time of what followed; give a zxid", last)
	}
	return last, nil
}

func (d *Dir) newestSnapshot() proto.Zxid {
	if len(d.Snapshots) == 0 {
		return -1
	}
	return d.Snapshots[len(d.Snapshots)-1].Zxid
}

// rebuild returns the latest exact state that the files give, up to a limit. It tries one
// base after another, newest first. If the state is earlier than the limit, short says
// why.
func (d *Dir) rebuild(limit proto.Zxid) (s *State, short, err error) {
	var failures []error
	for _, base := range slices.Backward(d.bases()) {
		if base.Zxid > limit {
			continue
		}
		s, short, err := d.replayFrom(base, limit)
		if err == nil {
			// A txn cannot be undone, so the state before a wrong digest takes a second replay.
			if lastGood, mismatch := s.Mismatch(); mismatch != nil && lastGood >= s.Snapshot.End {
				short = mismatch
				s, _, err = d.replayFrom(base, lastGood)
			}
		}
		if err == nil {
			if err = s.fault(); err == nil {
				return s, short, nil
			}
		} else if errors.Is(err, store.ErrCorrupt) {
			err = errors.New(store.Brief(err))
		} else {
			return nil, nil, err
		}
		failures = append(failures, err)
	}
	if len(failures) == 0 && limit != noLimit {
		return nil, nil, fmt.Errorf("%s has no snapshot as old as %v", d.snapDir, limit)
	}
	if d.backup != nil {
		return nil, nil, fmt.Errorf("%s and the logs lead to no exact state: %w", d.backup.path, failures[0])
	}
	return nil, nil, errors.Join(append([]error{fmt.Errorf("no snapshot in %s leads to an exact state", d.snapDir)}, failures...)...)
}

// bases returns the snapshots that a replay can start from, oldest first. If the logs go
// back to the very first txn, an empty tree is a base too, and has no Path.
func (d *Dir) bases() []store.File {
	if d.backup != nil {
		return d.backup.bases(d.Logs)
	}
	if len(d.Logs) > 0 && (d.Logs[0].Zxid == 1 || d.Logs[0].Zxid == proto.NewZxid(1, 1)) {
		return append([]store.File{{}}, d.Snapshots...)
	}
	return d.Snapshots
}

// replayFrom loads a base and replays the logs up to a limit. If they stop earlier, short
// says why.
func (d *Dir) replayFrom(base store.File, limit proto.Zxid) (s *State, short, err error) {
	s = newState(d.options)
	if base.Path != "" {
		if err := d.restore(s, base); err != nil {
			return nil, nil, err
		}
	}
	if s.Zxid() == limit {
		return s, nil, nil
	}
	err = d.files.Replay(s.Zxid(), func(t store.Txn) error {
		if err := d.checkStep(s.Zxid(), t.Zxid); err != nil {
			return err
		}
		if t.Zxid > limit {
			return errEnough
		}
		if err := s.Replay(t); err != nil || t.Zxid < limit {
			return err
		}
		return errEnough
	})
	switch {
	case errors.Is(err, errEnough) && s.Zxid() != limit && limit.Counter() != 0:
		return s, errors.New("a later epoch follows"), nil
	case errors.Is(err, errEnough), err == nil && limit == noLimit:
		return s, nil, nil
	case err == nil:
		return s, errors.New("the logs end there"), nil
	case errors.Is(err, store.ErrCorrupt):
		return s, errors.New(store.Brief(err)), nil
	}
	return nil, nil, err
}

// checkStep fails if txns are missing between two consecutive records. The store finds a
// gap within an epoch. A gap at the end of an epoch shows only if a snapshot's name lies
// in it.
func (d *Dir) checkStep(from, to proto.Zxid) error {
	if to == from+1 {
		return nil
	}
	for _, f := range d.Snapshots {
		if from < f.Zxid && f.Zxid < to && f.Zxid.Counter() != 0 {
			return store.Corrupt(fmt.Errorf("no log leads from %v to %s", from, f.Path))
		}
	}
	return nil
}
