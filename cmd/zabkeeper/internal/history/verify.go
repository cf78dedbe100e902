package history

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/znode"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
	"github.com/zabkeeper/zabkeeper/zab/store"
)

// A Verdict is what Verify found.
type Verdict struct {
	Intact   bool          `json:"intact"`
	Backup   bool          `json:"-"`
	Files    []fileVerdict `json:"files"`
	Digests  int           `json:"digests_checked"`
	Starts   bool          `json:"starts"` // ZabKeeper would start, with Znodes znodes at Zxid.
	Zxid     znode.Hex     `json:"zxid,omitempty"`
	Znodes   int           `json:"znodes,omitempty"`
	Problems []string      `json:"problems"`
	Notes    []string      `json:"notes"`
}

// A fileVerdict says which zxids a file spans.
type fileVerdict struct {
	Path   string    `json:"path"`
	Intact bool      `json:"intact"`
	First  znode.Hex `json:"first_zxid"`
	Last   znode.Hex `json:"last_zxid"`
	Txns   int       `json:"txns,omitempty"`
	Znodes int       `json:"znodes,omitempty"`
}

// Verify checks every checksum and digest of a directory or a backup. Damage is reported
// in the Verdict. An error means that the check could not be made.
func Verify(source string, o Options) (*Verdict, error) {
	if info, err := os.Stat(source); err == nil && info.Mode().IsRegular() {
		return verifyBackup(source, o)
	}
	d, err := Open(source, o)
	if err != nil {
		return nil, err
	}
	v, err := d.verify()
	if err != nil {
		return nil, err
	}
	if err := d.CheckLogs(); err != nil {
		v.Notes = append(v.Notes, err.Error())
	}
	return v, nil
}

func newVerdict() *Verdict {
	return &Verdict{Intact: true, Files: []fileVerdict{}, Problems: []string{}, Notes: []string{}}
}

func (v *Verdict) problem(text string) {
	v.Intact = false
	if !slices.Contains(v.Problems, text) {
		v.Problems = append(v.Problems, text)
	}
}

func verifyBackup(path string, o Options) (*Verdict, error) {
	v := newVerdict()
	v.Backup = true
	s, err := ReadBackup(path, o)
	if errors.As(err, new(*os.PathError)) || errors.Is(err, store.ErrMaxBuffer) {
		return nil, err
	}
	if err != nil {
		v.problem(path + ": " + err.Error())
	} else {
		v.Zxid, v.Znodes = znode.Hex(s.Zxid()), s.Znodes()
		v.countDigests(s)
	}
	v.Files = append(v.Files, fileVerdict{Path: path, Intact: v.Intact, First: v.Zxid, Last: v.Zxid, Znodes: v.Znodes})
	return v, nil
}

func (d *Dir) verify() (*Verdict, error) {
	v := newVerdict()
	if err := d.verifySnapshots(v); err != nil {
		return nil, err
	}
	last := proto.Zxid(-1)
	for _, log := range d.Logs {
		if err := d.verifyLog(v, log, &last); err != nil {
			return nil, err
		}
	}
	s, err := d.asStarted()
	if err == nil {
		v.Zxid, v.Znodes = znode.Hex(s.Zxid()), s.Znodes()
		v.countDigests(s)
		err = d.files.CheckEpochs(s.Zxid())
	}
	v.Starts = err == nil
	if errors.Is(err, store.ErrCorrupt) {
		v.problem(store.Brief(err))
		return v, nil
	}
	return v, err
}

func (v *Verdict) countDigests(s *State) {
	agreed, _ := s.Agreed()
	v.Digests += agreed
	if _, err := s.Mismatch(); err != nil {
		v.problem(err.Error())
	}
}

// verifySnapshots replays from each snapshot to the next, so that every digest is checked.
// The txns after the newest snapshot are left to asStarted.
func (d *Dir) verifySnapshots(v *Verdict) error {
	next := proto.Zxid(-1)
	for _, f := range slices.Backward(d.Snapshots) {
		s, _, err := d.replayFrom(f, max(next, f.Zxid))
		verdict := fileVerdict{Path: f.Path, Intact: err == nil, First: znode.Hex(f.Zxid), Last: znode.Hex(f.Zxid)}
		switch {
		case errors.Is(err, store.ErrCorrupt):
			v.problem(store.Brief(err))
		case err != nil:
			return err
		default:
			if next >= 0 {
				v.countDigests(s)
			}
			verdict.Last, verdict.Znodes, next = znode.Hex(s.Snapshot.End), s.snapshotZnodes, s.Snapshot.End
		}
		v.Files = append(v.Files, verdict)
	}
	slices.Reverse(v.Files)
	return nil
}

func (d *Dir) verifyLog(v *Verdict, log store.File, last *proto.Zxid) error {
	f := fileVerdict{Path: log.Path, Intact: true, First: znode.Hex(log.Zxid), Last: znode.Hex(log.Zxid)}
	var x txn.Txn
	err := d.files.ReadLog(log, func(e store.Entry) error {
		if e.Fault == "" {
			if err := x.Decode(e.Bytes); err != nil {
				e.Fault = err.Error()
			}
		}
		switch {
		case e.Torn:
			v.Notes = append(v.Notes, fmt.Sprintf("%s at offset %d: an unfinished record, as a crash leaves", log.Path, e.Offset))
		case e.Fault != "":
			f.Intact, *last = false, -1
			v.problem(fmt.Sprintf("%s at offset %d: %s", log.Path, e.Offset, e.Fault))
		default:
			// A gap is only a note here, because Apache keeps its old logs when a leader sends it a
			// snapshot. If the gap matters, asStarted fails.
			if *last >= 0 && e.Zxid > *last && !e.Zxid.Follows(*last) {
				v.Notes = append(v.Notes, fmt.Sprintf("no log has the txns between %v and %v", *last, e.Zxid))
			}
			f.Txns, f.Last, *last = f.Txns+1, znode.Hex(e.Zxid), max(*last, e.Zxid)
		}
		return nil
	})
	v.Files = append(v.Files, f)
	return err
}
