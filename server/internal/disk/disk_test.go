package disk

import (
	"errors"
	"io"
	"math"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/internal/metrics"
	"github.com/zabkeeper/zabkeeper/server/replicated"
	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/store"
	"github.com/zabkeeper/zabkeeper/zab/vfs/memfs"
)

type clock struct{ now time.Duration }

func (*clock) Wake()                        {}
func (*clock) Collect()                     {}
func (*clock) Go(job func())                { job() }
func (*clock) Report(func(*zab.Node))       {}
func (*clock) ReportAndRun(func(*zab.Node)) {}
func (c *clock) Now() time.Duration         { return c.now }
func (c *clock) Sleep(d time.Duration)      { c.now += d }

func loaded(t *testing.T, files *memfs.Disk, stats *metrics.Stats, host *clock) (*Disk, *replicated.State) {
	s, err := store.Open(files, store.Options{DataDir: "/data", AutoCreateDirs: true, AutoCreateDB: true, ForceSync: true})
	if err != nil {
		t.Fatal(err)
	}
	d := New(s, Options{State: replicated.Options{MaxBuffer: 1 << 10}, FsyncWarning: time.Second, Stats: stats}, host)
	state, _, err := d.Load()
	if err != nil {
		t.Fatal(err)
	}
	return d, state
}

func TestAFullDiskFailsOnlyTheOperatorsSnapshot(t *testing.T) {
	files := memfs.New()
	d, state := loaded(t, files, &metrics.Stats{}, &clock{})
	backup, _, err := d.Backup(state.Snapshot(), false)
	if err != nil {
		t.Fatal(err)
	}
	before, _ := files.List("/data/version-2")
	files.SetHook(func(op, _ string) error {
		if op == "write" {
			return syscall.ENOSPC
		}
		return nil
	})
	_, _, backupErr := d.Backup(state.Snapshot(), true)
	_, stageErr := d.Stage(io.NewSectionReader(backup, 0, math.MaxInt32), 0, func(*replicated.State) error { return nil })
	if !errors.Is(backupErr, syscall.ENOSPC) || !errors.Is(stageErr, syscall.ENOSPC) {
		t.Errorf("got %v and %v, want a full disk", backupErr, stageErr)
	}
	files.SetHook(nil)
	if after, _ := files.List("/data/version-2"); !slices.Equal(after, before) {
		t.Errorf("the files were %v, and are %v", before, after)
	}
	d.SetAcceptedEpoch(1)
	if err := d.Work(); err != nil {
		t.Errorf("the server stops: %v", err)
	}
}

func TestASlowSyncIsSeenWhileItLasts(t *testing.T) {
	files, stats, host := memfs.New(), &metrics.Stats{}, &clock{time.Minute}
	d, _ := loaded(t, files, stats, host)
	files.SetHook(func(op, _ string) error {
		if op == "sync" {
			host.now += 3 * time.Second
		}
		if got, want := d.BusyFor(), host.now-time.Minute; got != want {
			t.Errorf("during a %s the disk has been busy for %v, want %v", op, got, want)
		}
		return nil
	})
	for zxid := proto.Zxid(1); zxid <= 2; zxid++ {
		d.Append(txnAt(zxid))
	}
	d.Sync(1)
	if err := d.Work(); err != nil {
		t.Fatal(err)
	}
	got := [...]float64{float64(d.BusyFor()), float64(stats.SlowFsyncs.Load()), stats.FsyncTime.Totals().Sum, stats.FsyncBatch.Totals().Sum}
	if want := [...]float64{0, 1, 3000, 2}; got != want {
		t.Errorf("time busy, slow syncs, their ms and their txns: got %v, want %v", got, want)
	}
}

func TestASnapshotRestsOnlyBesideAFewWrites(t *testing.T) {
	host := &clock{time.Minute}
	d, _ := loaded(t, memfs.New(), &metrics.Stats{}, host)
	p, zxid := d.newPacer(), proto.Zxid(0)
	for i, step := range []struct {
		worked, rests time.Duration
		txns, next    int64
	}{
		{worked: 5 * time.Millisecond, next: longStep},
		{worked: 5 * time.Millisecond, txns: 1, rests: 5 * time.Millisecond, next: shortStep},
		{worked: 3 * time.Millisecond, txns: 1, rests: 3 * time.Millisecond, next: shortStep},
		{worked: 5 * time.Millisecond, next: shortStep},
		{worked: time.Minute, txns: 1, rests: longestRest, next: shortStep},
		{worked: 5 * time.Millisecond, txns: hurryAfter, next: longStep},
		{worked: 5 * time.Millisecond, txns: 1, next: longStep},
	} {
		host.now += step.worked
		for range step.txns {
			zxid++
			d.Append(txnAt(zxid))
		}
		d.Sync(1)
		if err := d.Work(); err != nil {
			t.Fatal(err)
		}
		before := host.now
		if next := p.next(); next != step.next || host.now-before != step.rests {
			t.Errorf("step %d: %d bytes after %v, want %d after %v", i, next, host.now-before, step.next, step.rests)
		}
	}
}

func txnAt(zxid proto.Zxid) zab.Txn {
	return zab.Txn{Zxid: zxid, Bytes: append(jute.AppendLong(make([]byte, 12), zxid), make([]byte, 12)...)}
}
