package disk

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/replicated"
	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/store"
)

// Load rebuilds the state from the files. A history that ends at -1 is lost.
func (d *Disk) Load() (state *replicated.State, r zab.Recovered, err error) {
	if state, r.History, err = d.load(); err != nil && d.options.Heals {
		state, r.History, err = replicated.New(d.options.State), zab.NewHistory(-1, d.options.HistoryBytes), d.store.SetAside(err)
		state.Locate(-1, 0, 0)
	}
	if err == nil && d.options.Memberships != nil {
		r.AcceptedEpoch, r.CurrentEpoch, err = d.store.Epochs(r.History.Last())
	}
	if err == nil {
		r.Identity, err = d.store.Identity()
	}
	return state, r, err
}

func (d *Disk) load() (*replicated.State, *zab.History, error) {
	start := d.host.Now()
	l := &loader{Options: d.options, state: replicated.New(d.options.State), now: d.host.Now, restoredAt: start}
	loaded, err := d.store.Load(l)
	if err != nil {
		return nil, nil, err
	}
	d.options.Stats.SnapshotLoadTime.AddTime(l.restoredAt-start, 1)
	d.options.Stats.ReplayTime.AddTime(d.host.Now()-l.restoredAt, 1)
	d.options.Stats.Replayed.Add(float64(l.replayed), 1)
	if err := l.state.Verify(); err != nil {
		return nil, nil, fmt.Errorf("%w: snapshot.%x: %w; move it away to start from an older one",
			store.ErrCorrupt, uint64(l.snapshot.Zxid), err)
	}
	if l.history == nil {
		l.state.Locate(loaded.Last, 0, 0)
		l.history = zab.NewHistory(loaded.Last, l.HistoryBytes)
	}
	if loaded.NeedsSnapshot && loaded.Last >= 0 {
		if err := d.storeSnapshot(l.state.Snapshot(), d.store.Publish); err != nil {
			return nil, nil, err
		}
	}
	d.options.Stats.LoadTime.AddTime(d.host.Now()-start, 1)
	return l.state, l.history, nil
}

// Truncate implements zab.Disk.
func (d *Disk) Truncate(after proto.Zxid, reload bool) {
	d.do(func() error {
		err := d.store.Truncate(after)
		if err != nil && !errors.Is(err, store.ErrNoSnapshot) {
			return err
		}
		if done := err == nil; !done || !reload {
			d.host.Report(func(n *zab.Node) { n.Truncated(done, nil, nil) })
			return nil
		}
		state, history, err := d.load()
		if err == nil {
			d.host.Report(func(n *zab.Node) { n.Truncated(true, state, history) })
		}
		return err
	})
}

// A loader is a store.Loader.
type loader struct {
	Options
	state    *replicated.State
	history  *zab.History      // nil without a snapshot
	decoded  *replicated.State // its seals are not verified yet
	snapshot store.SnapshotInfo

	now        func() time.Duration
	restoredAt time.Duration
	replayed   int
}

func (l *loader) Restore(body io.Reader) (err error) {
	l.decoded, err = replicated.Decode(l.State, body)
	return err
}

func (l *loader) Restored(info store.SnapshotInfo) {
	l.state, l.snapshot, l.history = l.decoded, info, zab.NewHistory(info.Zxid, l.HistoryBytes)
	l.state.Locate(info.Zxid, info.DigestZxid, info.Digest)
	l.restoredAt = l.now()
}

func (l *loader) Replay(t store.Txn) error {
	if err := l.state.Apply(zab.Txn(t)); err != nil {
		return err
	}
	if l.replayed++; l.history != nil {
		l.history.Replayed(zab.Txn(t))
	}
	return nil
}
