package disk

import (
	"testing"
	"time"

	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/internal/metrics"
	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/store"
	"github.com/zabkeeper/zabkeeper/zab/vfs/memfs"
)

type clock struct{ now time.Duration }

func (*clock) Wake()                  {}
func (*clock) Go(job func())          { job() }
func (*clock) Report(func(*zab.Node)) {}
func (c *clock) Now() time.Duration   { return c.now }

func TestASlowSyncIsSeenWhileItLasts(t *testing.T) {
	files, stats, host := memfs.New(), &metrics.Stats{}, &clock{time.Minute}
	s, err := store.Open(files, store.Options{DataDir: "/data", AutoCreateDirs: true, AutoCreateDB: true, ForceSync: true})
	if err != nil {
		t.Fatal(err)
	}
	d := New(s, Options{FsyncWarning: time.Second, Stats: stats}, host)
	if _, _, err := d.Load(); err != nil {
		t.Fatal(err)
	}
	files.SetHook(func(op, _ string) error {
		if since := time.Duration(stats.DiskBusySince.Load()); since != time.Minute {
			t.Errorf("during a %s the disk is busy since %v", op, since)
		}
		if op == "sync" {
			host.now += 3 * time.Second
		}
		return nil
	})
	for zxid := proto.Zxid(1); zxid <= 2; zxid++ {
		d.Append(zab.Txn{Zxid: zxid, Bytes: append(jute.AppendLong(make([]byte, 12), zxid), make([]byte, 12)...)})
	}
	d.Sync(1)
	if err := d.Work(); err != nil {
		t.Fatal(err)
	}
	got := [...]float64{float64(stats.DiskBusySince.Load()), float64(stats.SlowFsyncs.Load()), stats.FsyncTime.Totals().Sum, stats.FsyncBatch.Totals().Sum}
	if want := [...]float64{0, 1, 3000, 2}; got != want {
		t.Errorf("busy since, slow syncs, their ms and their txns: got %v, want %v", got, want)
	}
}
