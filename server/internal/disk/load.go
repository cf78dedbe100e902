package disk

import (
	"fmt"
	"io"
	"math"

	"github.com/zabkeeper/zabkeeper/server/internal/replica"
	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/store"
)

// Load rebuilds the state from the files.
func (d *Disk) Load() (*replica.State, zab.Recovered, error) {
	start := d.host.Now()
	l := &loader{options: d.options.State, state: replica.NewState(d.options.State)}
	loaded, err := d.store.Load(math.MaxInt64, l)
	if err != nil {
		return nil, zab.Recovered{}, err
	}
	if err := l.state.Verify(); err != nil {
		return nil, zab.Recovered{}, fmt.Errorf("%w: snapshot.%x: %w; move it away to start from an older one",
			store.ErrCorrupt, uint64(l.snapshot.Zxid), err)
	}
	if loaded.NeedsSnapshot && loaded.Last >= 0 {
		pending, err := d.writeSnapshot(l.state.Snapshot())
		if err == nil {
			err = d.store.Publish(pending)
		}
		if err != nil {
			return nil, zab.Recovered{}, fmt.Errorf("%w: %w", ErrSnapshot, err)
		}
	}
	d.options.Stats.LoadTime.AddTime(d.host.Now()-start, 1)
	return l.state, zab.Recovered{Last: loaded.Last, Txns: int64(loaded.Txns), Bytes: loaded.TxnBytes}, nil
}

// A loader is a store.Loader.
type loader struct {
	options  replica.StateOptions
	state    *replica.State
	decoded  *replica.State // its seals are not verified yet
	snapshot store.SnapshotInfo
}

func (l *loader) Restore(body io.Reader) (err error) {
	l.decoded, err = replica.DecodeState(l.options, body)
	return err
}

func (l *loader) Restored(info store.SnapshotInfo) {
	l.state, l.snapshot = l.decoded, info
	l.state.Locate(info.Zxid, info.DigestZxid, info.Digest)
}

func (l *loader) Replay(t store.Txn) error { return l.state.Apply(zab.Txn(t)) }
