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
	Problems []string `json:"problems"` // If there are none, there is nothing to do.
	Member   bool     `json:"member"`   // The server is a member of an ensemble.

	Keeps      znode.Hex `json:"keeps_up_to"`
	Lost       []Txn     `json:"lost"`
	Unreadable []gap     `json:"lost_unreadable"`

	// A standalone server that loses txns begins a new epoch, as after a restore, so that no
	// zxid is used twice.
	Epoch      int64 `json:"new_epoch,omitempty"`
	Sessions   int   `json:"sessions_dropped"`
	Ephemerals int   `json:"ephemerals_dropped"`

	Done        bool     `json:"repaired"`
	Quarantined []string `json:"moved_aside,omitempty"`
}

// A gap is a range of zxids whose txns, if there were any, cannot be read. A Last
// of 0 means that its end is not known.
type gap struct {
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
	r.Quarantined, err = replace(filepath.Dir(d.snapDir), filepath.Dir(d.logDir), n, h, d.options)
	r.Done = err == nil
	return r, err
}

func (d *Dir) planRepair() (r *Repair, n newHistory, err error) {
	if d.Damaged {
		return nil, n, errors.New("this member has quarantined its files, and heals from its leader; " +
			"if no healthy quorum is left, run `zabkeeper restore` on the zabkeeper.aside directory in " + d.snapDir)
	}
	if filepath.Base(d.snapDir) != versionDir || filepath.Base(d.logDir) != versionDir {
		return nil, n, fmt.Errorf("only files in a %s can be repaired; `zabkeeper restore --as-of` reads any others", versionDir)
	}
	v, err := d.verify()
	if err != nil {
		return nil, n, err
	}
	r = &Repair{Problems: v.Problems, Member: max(d.Accepted, d.Current, d.Promised) >= 0, Keeps: v.Zxid, Lost: []Txn{}, Unreadable: []gap{}}
	if v.Intact {
		return r, n, nil
	}
	s, _, err := d.rebuild(noLimit)
	if err != nil {
		return nil, n, hinted(fmt.Errorf("nothing can be saved; restore a backup: %w", err))
	}
	r.Keeps = znode.Hex(s.Zxid())
	end, err := d.listLoss(r, v)
	if err != nil {
		return nil, n, err
	}
	n = newHistory{base: s, accepted: -1, keepsClients: true}
	if n.identity, err = d.identity(); err != nil {
		return nil, n, err
	}
	epochErr := d.files.CheckEpochs(s.Zxid())
	r.Member = r.Member || epochErr != nil
	switch {
	case epochErr != nil && d.Accepted < max(d.Current, s.Zxid().Epoch()):
		return nil, n, epochErr // Only the other members know what this one has promised.
	case r.Member:
		// currentEpoch claims that the member has all of the history that its leader began with,
		// so it is lowered if txns are lost. The last txns stay in a log, because a leader may
		// still truncate them.
		n.accepted, n.current = max(d.Accepted, d.Current, d.Promised, end.Epoch()), s.Zxid().Epoch()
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

// listLoss adds to r all that followed the state that is kept, and returns the last zxid
// that is known to have existed.
func (d *Dir) listLoss(r *Repair, v *Verdict) (last proto.Zxid, err error) {
	last = proto.Zxid(r.Keeps)
	var x txn.Txn
	damaged := d.LogDirGone // Whether something after last cannot be read.
	for _, log := range d.Logs {
		seen, adjacent := log.Zxid-1, false // The previous record, and whether no damage lies between it and the next.
		err := d.files.ReadLog(log, func(e store.Entry) error {
			if e.Fault != "" || x.Decode(e.Bytes) != nil {
				damaged, adjacent = damaged || !e.Torn && seen >= last, false
				return nil
			}
			if e.Zxid > last {
				// Txns may be missing before the first txn of an epoch, unless the record directly before
				// it in the same log is the last that is known.
				if e.Zxid != last+1 && (!adjacent || seen != last || !e.Zxid.Follows(last)) {
					r.Unreadable = append(r.Unreadable, gap{znode.Hex(last + 1), znode.Hex(e.Zxid - 1)})
				}
				r.Lost, last, damaged = append(r.Lost, describe(&x)), e.Zxid, false
			}
			seen, adjacent = e.Zxid, true
			return nil
		})
		if err != nil {
			return 0, err
		}
	}
	end, err := d.furthest()
	for _, f := range v.Files[:len(d.Snapshots)] {
		end = max(end, proto.Zxid(f.Last))
	}
	// A zxid with a counter of 0 is the start of an epoch, and not a txn. If a server can
	// start on these files, no txn is missing before it either.
	if end > last && (end.Counter() != 0 || len(r.Lost) > 0 || !v.Starts) {
		r.Unreadable, last = append(r.Unreadable, gap{znode.Hex(last + 1), znode.Hex(end)}), end
		damaged = damaged && end != d.Synced
	}
	if damaged {
		r.Unreadable = append(r.Unreadable, gap{First: znode.Hex(last + 1)})
	}
	return last, err
}

// split divides the history of s into the earliest exact state that its snapshot gives,
// and a function that appends the txns from there up to s.
func (d *Dir) split(s *State) (*State, func(*store.Store) error, error) {
	last := s.Zxid()
	base, short, err := d.rebuild(min(s.Snapshot.End, last))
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
