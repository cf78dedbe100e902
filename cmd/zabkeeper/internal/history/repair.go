package history

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/znode"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
	"github.com/zabkeeper/zabkeeper/zab/store"
)

// A Repair keeps the longest history that has no gap, and gives up the rest.
type Repair struct {
	Problems []string `json:"problems"` // None means that there is nothing to do.
	Member   bool     `json:"member"`   // Of an ensemble.

	Keeps      znode.Hex `json:"keeps_up_to"`
	Lost       []Txn     `json:"lost"`
	Unreadable []Gap     `json:"lost_unreadable"`

	// A standalone server that loses txns begins an epoch, as after a restore.
	Epoch      int64 `json:"new_epoch,omitempty"`
	Sessions   int   `json:"sessions_dropped"`
	Ephemerals int   `json:"ephemerals_dropped"`

	Done  bool     `json:"repaired"`
	Aside []string `json:"moved_aside,omitempty"`
}

// A Gap is txns that cannot be read. A Last of 0 means: any that followed First in its epoch.
type Gap struct {
	First znode.Hex `json:"first_zxid"`
	Last  znode.Hex `json:"last_zxid,omitempty"`
}

// Loses reports whether the repair gives up any txn.
func (r *Repair) Loses() bool { return len(r.Lost)+len(r.Unreadable) > 0 }

// Repair makes a plan and, if there is damage and agree returns true, carries it out.
func (d *Dir) Repair(agree func(*Repair) bool) (*Repair, error) {
	h, err := d.hold()
	if err != nil {
		return nil, err
	}
	defer h.release() //nolint:errcheck // The lock ends with the process anyway.
	r, n, err := d.planRepair()
	if err != nil || len(r.Problems) == 0 || !agree(r) {
		return r, err
	}
	r.Aside, err = replace(filepath.Dir(d.snapDir), filepath.Dir(d.logDir), n, h, d.options)
	r.Done = err == nil
	return r, err
}

func (d *Dir) planRepair() (r *Repair, n newHistory, err error) {
	if d.Marked {
		return nil, n, errors.New("this member has moved its files aside, and heals from its leader; " +
			"if no healthy quorum is left, run `zabkeeper restore` on the zabkeeper.aside directory in " + d.snapDir)
	}
	if filepath.Base(d.snapDir) != versionDir || filepath.Base(d.logDir) != versionDir {
		return nil, n, fmt.Errorf("only files in a %s can be repaired; `zabkeeper restore --as-of` reads any others", versionDir)
	}
	v, err := d.verify()
	if err != nil {
		return nil, n, err
	}
	r = &Repair{Problems: v.Problems, Member: max(d.Accepted, d.Current) >= 0, Keeps: v.Zxid, Lost: []Txn{}, Unreadable: []Gap{}}
	if v.Intact {
		return r, n, nil
	}
	s, _, err := d.rebuild(noLimit)
	if err != nil {
		return nil, n, hinted(fmt.Errorf("nothing can be saved; restore a backup: %w", err))
	}
	r.Keeps = znode.Hex(s.Zxid())
	end, err := d.listLoss(r)
	if err != nil {
		return nil, n, err
	}
	n = newHistory{base: s, accepted: -1}
	epochErr := d.files.CheckEpochs(s.Zxid())
	switch r.Member = r.Member || epochErr != nil; {
	case epochErr != nil && d.Accepted < max(d.Current, s.Zxid().Epoch()):
		return nil, n, epochErr // Only the other members know what this one has promised.
	case r.Member:
		// The epoch vouches for a history, and a leader may yet take back the end of the log.
		n.accepted, n.current = max(d.Accepted, d.Current, end.Epoch()), s.Zxid().Epoch()
		if !r.Loses() {
			n.current = max(n.current, d.Current)
		}
		n.base, n.logs, err = d.split(s)
	case r.Loses():
		r.Epoch = end.Epoch() + 1
		r.Sessions, r.Ephemerals = s.beginEpoch(r.Epoch)
	}
	return r, n, err
}

// listLoss finds all that followed what is kept, and returns how far that went.
func (d *Dir) listLoss(r *Repair) (last proto.Zxid, err error) {
	last = proto.Zxid(r.Keeps)
	var x txn.Txn
	var seen proto.Zxid // The record before, kept or not.
	var damaged bool    // Something after last cannot be read.
	reach := func(zxid proto.Zxid) {
		if zxid.Epoch() > last.Epoch() {
			if damaged {
				r.Unreadable = append(r.Unreadable, Gap{First: znode.Hex(last + 1)})
			}
			last = proto.NewZxid(zxid.Epoch(), 0)
		}
		if zxid > last {
			r.Unreadable = append(r.Unreadable, Gap{znode.Hex(last + 1), znode.Hex(zxid)})
		}
		last, damaged = zxid, false
	}
	for _, log := range d.Logs {
		seen = log.Zxid - 1
		err := d.files.ReadLog(log, func(e store.Entry) error {
			switch {
			case e.Fault != "":
				damaged = damaged || !e.Torn && seen >= last
			case e.Zxid > last && x.Decode(e.Bytes) == nil:
				d.reachSnapshots(&last, e.Zxid, reach)
				reach(e.Zxid - 1)
				r.Lost, last, seen = append(r.Lost, describe(&x)), e.Zxid, e.Zxid
			default:
				seen = e.Zxid
			}
			return nil
		})
		if err != nil {
			return 0, err
		}
	}
	d.reachSnapshots(&last, noLimit, reach)
	if d.Synced > last {
		reach(d.Synced)
	} else if damaged {
		r.Unreadable = append(r.Unreadable, Gap{First: znode.Hex(last + 1)})
	}
	return last, nil
}

// reachSnapshots accounts for the txns that only a snapshot's name tells of.
func (d *Dir) reachSnapshots(last *proto.Zxid, next proto.Zxid, reach func(proto.Zxid)) {
	for _, f := range d.Snapshots {
		if *last < f.Zxid && f.Zxid.Epoch() < next.Epoch() && f.Zxid.Counter() != 0 {
			reach(f.Zxid)
		}
	}
}

// split returns the earliest exact state on the way to s, and a writer of the txns between.
func (d *Dir) split(s *State) (*State, func(*store.Store) error, error) {
	last := s.Zxid()
	base, short, err := d.rebuild(min(s.base.End, last))
	if err != nil || short != nil || base.Zxid() == last {
		return base, nil, errors.Join(err, short)
	}
	return base, func(to *store.Store) error {
		err := d.files.Replay(base.Zxid(), func(t store.Txn) error {
			if err := to.Append([]store.Txn{t}); err != nil || t.Zxid < last {
				return err
			}
			return errEnough
		})
		if errors.Is(err, errEnough) {
			return nil
		}
		return errors.Join(err, fmt.Errorf("the logs no longer lead to %v", last))
	}, nil
}
