package history

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/znode"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab/store"
)

// A restore must begin an epoch that no member has used. No file at hand records the
// epochs of members that are lost, or those that came after a backup. So the new epoch is
// at least the number of minutes since firstMinute, which is more than the number of
// elections that an ensemble has held.
var firstMinute = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)

// maxEpoch leaves room for elections: a zxid has 31 bits for the epoch.
const maxEpoch = 2_100_000_000

// A Restoration says what to make a data directory from, and where.
type Restoration struct {
	Source          string
	AsOf            Point
	DataDir, LogDir string
	Replace         bool  // Whether data that is in DataDir already may be quarantined.
	Epoch           int64 // The epoch to begin, or 0 to have it chosen.
	DryRun          bool
}

// Restored is what Restore did.
type Restored struct {
	AsOf        znode.Hex `json:"as_of"`
	Zxid        znode.Hex `json:"zxid"`
	Epoch       int64     `json:"epoch"`
	Znodes      int       `json:"znodes"`
	Sessions    int       `json:"sessions_dropped"`
	Ephemerals  int       `json:"ephemerals_dropped"`
	Quarantined []string  `json:"moved_aside,omitempty"`
	DryRun      bool      `json:"dry_run,omitempty"`
	Replaces    znode.Hex `json:"replaces_up_to,omitempty"` // A dry run tells how far the data in DataDir goes.
}

// Restore makes a data directory. It changes nothing until it has read all of the source.
func Restore(r Restoration, o Options) (*Restored, error) {
	target, h, err := r.holdTarget(o)
	if err != nil {
		return nil, err
	}
	defer h.release() //nolint:errcheck // The lock ends with the process anyway.
	s, source, err := Load(r.Source, r.AsOf, o)
	if err != nil {
		return nil, err
	}
	done := &Restored{AsOf: znode.Hex(s.Zxid())}
	if done.Epoch, err = r.chooseEpoch(s, source, target); err != nil {
		return nil, err
	}
	done.Sessions, done.Ephemerals = s.beginEpoch(done.Epoch)
	done.Zxid, done.Znodes = znode.Hex(s.Zxid()), s.Znodes()

	// No epoch files are written. A member makes them from the zxid, and a standalone server
	// has none.
	n := newHistory{base: s, accepted: -1}
	if n.identity, err = restoredIdentity(s, target, source); err != nil {
		return nil, err
	}
	if r.DryRun {
		return done, done.markDryRun(target)
	}
	if err := errors.Join(makePrivate(r.DataDir), makePrivate(r.LogDir)); err != nil {
		return nil, err
	}
	if sameFile(r.DataDir, r.LogDir) {
		r.LogDir = r.DataDir
	}
	done.Quarantined, err = replace(r.DataDir, r.LogDir, n, h, o)
	return done, err
}

func (done *Restored) markDryRun(target *Dir) error {
	done.DryRun = true
	if target == nil {
		return nil
	}
	end, err := target.furthest()
	done.Replaces = znode.Hex(end)
	return err
}

// makePrivate creates a directory that only its owner may read. Like a backup, it holds
// all data whatever the ACLs say, and it is often made in /tmp.
func makePrivate(dir string) error {
	return cmp.Or(os.MkdirAll(filepath.Dir(filepath.Clean(dir)), 0o777), os.MkdirAll(dir, 0o700))
}

// holdTarget locks the directories that are to be replaced, and returns their content. The
// Dir is nil if they do not exist yet.
func (r *Restoration) holdTarget(o Options) (*Dir, *hold, error) {
	if sameFile(r.Source, r.DataDir) {
		r.LogDir = cmp.Or(r.LogDir, o.LogDir)
	}
	r.LogDir = cmp.Or(r.LogDir, r.DataDir)
	if exists(filepath.Join(r.DataDir, replacingName)) { // There may be no version-2 to inspect.
		return nil, nil, fmt.Errorf("a repair or a restore has not finished; first do what %s says", filepath.Join(r.DataDir, replacingName))
	}
	var present []string
	for _, dir := range []string{r.DataDir, r.LogDir} {
		if filepath.Base(dir) == versionDir {
			return nil, nil, fmt.Errorf("give the directory that holds %s, not %s", versionDir, dir)
		}
		if dir = filepath.Join(dir, versionDir); exists(dir) {
			present = append(present, dir)
		}
	}
	if len(present) == 0 {
		return nil, &hold{release: func() error { return nil }}, nil
	}
	d, err := inspect(present[0], present[len(present)-1], o)
	if err != nil {
		return nil, nil, err
	}
	if len(d.Snapshots)+len(d.Logs) > 0 && !r.Replace {
		return nil, nil, fmt.Errorf("%s already has data: --replace moves it to a directory zabkeeper.aside.N", present[0])
	}
	if r.DryRun { // It takes no lock, so it can be tried before the server is stopped.
		return d, &hold{release: func() error { return nil }}, nil
	}
	h, err := d.hold()
	return d, h, err
}

func (r *Restoration) chooseEpoch(s *State, dirs ...*Dir) (int64, error) {
	used := s.Zxid().Epoch()
	for _, d := range slices.DeleteFunc(dirs, func(d *Dir) bool { return d == nil }) {
		end, err := d.furthest()
		if err != nil {
			return 0, err
		}
		used = max(used, end.Epoch(), d.Accepted, d.Current, d.Promised)
	}
	epoch := cmp.Or(r.Epoch, max(used+1, int64(time.Since(firstMinute).Minutes())))
	if epoch <= used || epoch > maxEpoch {
		return 0, fmt.Errorf("the epoch cannot be %d: it must be above %d, which has been used, and at most %d", epoch, used, maxEpoch)
	}
	return epoch, nil
}

// furthest returns the highest zxid that the history is known to have reached.
func (d *Dir) furthest() (proto.Zxid, error) {
	end := max(d.Synced, d.newestSnapshot())
	for _, log := range slices.Backward(d.Logs) {
		found := false
		err := d.files.ReadLog(log, func(e store.Entry) error {
			end, found = max(end, e.Zxid), found || e.Fault == ""
			return nil
		})
		if err != nil || found {
			return end, err
		}
		end = max(end, log.Zxid-1) // The log has no readable record, but its name shows that the txn before it existed.
	}
	return end, nil
}
