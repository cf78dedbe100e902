package disk

import (
	"errors"
	"fmt"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/replicated"
	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/store"
)

// Load rebuilds the state from the files. If they are damaged and the member can heal, it
// quarantines them, and returns an empty state whose history ends at -1.
func (d *Disk) Load() (state *replicated.State, r zab.Recovered, err error) {
	state, r.History, err = d.load()
	if err != nil && d.options.Heals {
		state, r.History, err = replicated.New(d.options.State), zab.NewHistory(-1, d.options.HistoryBytes), d.store.Quarantine(err)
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

// load rebuilds the state, and collects the txns that it replays for use in a DIFF.
func (d *Disk) load() (*replicated.State, *zab.History, error) {
	start := d.host.Now()
	restoredAt, replayed := start, 0
	var history *zab.History // stays nil without a snapshot
	l := replicated.NewLoader(d.options.State)
	l.OnRestored = func() {
		history, restoredAt = zab.NewHistory(l.Snapshot.Zxid, d.options.HistoryBytes), d.host.Now()
	}
	l.OnReplayed = func(t zab.Txn) {
		replayed++
		if history != nil {
			history.Replayed(t)
		}
	}
	loaded, err := l.LoadConcurrently(d.store)
	if err != nil {
		return nil, nil, err
	}
	d.options.Stats.SnapshotLoadTime.AddTime(restoredAt-start, 1)
	d.options.Stats.ReplayTime.AddTime(d.host.Now()-restoredAt, 1)
	d.options.Stats.Replayed.Add(float64(replayed), 1)
	if history == nil {
		l.State.Locate(loaded.Last, 0, 0)
		history = zab.NewHistory(loaded.Last, d.options.HistoryBytes)
	}
	if loaded.NeedsSnapshot && loaded.Last >= 0 {
		if err := d.storeSnapshot(l.State.Snapshot(), d.store.Publish); err != nil {
			return nil, nil, err
		}
	}
	d.options.Stats.LoadTime.AddTime(d.host.Now()-start, 1)
	return l.State, history, nil
}

// Truncate implements replica.Disk.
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
		return d.reload(after)
	})
}

// Reload implements replica.Disk.
func (d *Disk) Reload(last proto.Zxid) { d.do(func() error { return d.reload(last) }) }

// reload fails if the files have lost txns, since the member may have voted with those.
func (d *Disk) reload(last proto.Zxid) error {
	d.host.Collect()
	state, history, err := d.load()
	if err != nil {
		return err
	}
	if history.Last() != last {
		return fmt.Errorf("the files lead to %v, and should lead to %v", history.Last(), last)
	}
	d.host.Report(func(n *zab.Node) { n.Truncated(true, state, history) })
	return nil
}

// ReadLog implements replica.Disk.
func (d *Disk) ReadLog(r zab.ReadLog) {
	d.host.Go(func() {
		read, next, err := d.store.ReadTxns(r.After, r.Through, store.Position(r.From), r.Bytes)
		txns := make([]zab.Txn, len(read))
		for i, t := range read {
			txns[i] = zab.Txn(t)
		}
		d.host.Report(func(n *zab.Node) { n.LogRead(r.Link, txns, zab.LogPosition(next), err) })
	})
}
