package store

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/rs/zerolog"

	"github.com/zabkeeper/zabkeeper/zab/vfs"
	"github.com/zabkeeper/zabkeeper/zab/vfs/memfs"
)

// A smallDisk gives one directory so many bytes.
type smallDisk struct {
	*memfs.Disk
	dir     string
	size    int64
	quota   bool // Space does not know of the limit.
	refused int
}

type smallFile struct {
	vfs.File
	disk *smallDisk
}

func (d *smallDisk) used() (sum int64) {
	names, _ := d.List(d.dir)
	for _, name := range names {
		_ = using(d.Open, filepath.Join(d.dir, name), func(f vfs.File) error {
			size, err := f.Size()
			sum += size
			return err
		})
	}
	return sum
}

func (d *smallDisk) Space(dir string) (free, total int64, err error) {
	if dir != d.dir || d.quota {
		return d.Disk.Space(dir)
	}
	return max(d.size-d.used(), 0), d.size, nil
}

func (d *smallDisk) limited(open func(string) (vfs.File, error), path string) (vfs.File, error) {
	f, err := open(path)
	if err != nil || filepath.Dir(path) != d.dir {
		return f, err
	}
	return smallFile{f, d}, nil
}

func (d *smallDisk) Create(path string) (vfs.File, error) { return d.limited(d.Disk.Create, path) }
func (d *smallDisk) Edit(path string) (vfs.File, error)   { return d.limited(d.Disk.Edit, path) }

func (f smallFile) WriteAt(b []byte, offset int64) (int, error) {
	size, _ := f.Size()
	if more := offset + int64(len(b)) - size; more > 0 && f.disk.used()+more > f.disk.size {
		f.disk.refused++
		return 0, syscall.ENOSPC
	}
	return f.File.WriteAt(b, offset)
}

func purging() Options {
	o := options()
	o.LogDir, o.PreAllocBytes, o.PurgeWhenShort = "/logs", 0, true
	return o
}

const logsDir = "/logs/version-2"

// generations repeats two steps: it commits ten txns, and takes a snapshot.
func (l *life) generations(n int, between func()) error {
	for range n {
		next := uint32(len(l.history))
		if err := l.commit(span(0, next+1, next+10)); err != nil {
			return err
		}
		if err := l.snapshot(); err != nil {
			return err
		}
		between()
	}
	return nil
}

func TestAStoreThatIsShortOfSpaceDeletesItsOldestFiles(t *testing.T) {
	for _, d := range []*smallDisk{
		{dir: filepath.Clean(dir), size: 8000}, {dir: logsDir, size: 8000},
		{dir: filepath.Clean(dir), size: 8000, quota: true}, {dir: logsDir, size: 8000, quota: true},
	} {
		t.Run(fmt.Sprint(d.dir, " quota ", d.quota), func(t *testing.T) {
			var log bytes.Buffer
			o := purging()
			d.Disk, o.Log = memfs.New(), zerolog.New(&log)
			l := &life{store: mustStart(t, d, o, nil)}
			must(t, d.Mkdir(dir+"zabkeeper.aside.1"))
			write(t, d, dir+"zabkeeper.aside.1/snapshot.0", nil)
			must(t, l.generations(5, l.store.MakeRoom))
			if strings.Contains(log.String(), "deleted") {
				t.Errorf("with room to spare: %s", &log)
			}
			must(t, l.generations(20, l.store.MakeRoom))
			snapshots, logs, err := l.store.history()
			if must(t, err); len(snapshots) < 2 || logs[0].zxid != snapshots[0].zxid+1 {
				t.Errorf("more went than had to, or not a snapshot with its logs: %v and %v", snapshots, logs)
			}
			if !strings.Contains(log.String(), "short of disk space: deleting") || (d.refused > 0) != d.quota {
				t.Errorf("after %d failed writes the log has %s", d.refused, &log)
			}
			read(t, d, dir+"zabkeeper.aside.1/snapshot.0")
			mustStart(t, d.Crash(rand.New(rand.NewPCG(1, 1))), o, l.history)
		})
	}
}

func TestWritesLookAtTheFreeSpaceThemselves(t *testing.T) {
	d := &smallDisk{Disk: memfs.New(), dir: logsDir, size: 3 << 20}
	l := &life{store: mustStart(t, d, purging(), nil)}
	for range 40 {
		next := txn(l.store.last + 1)
		next.Bytes = append(next.Bytes, make([]byte, 100<<10)...)
		l.history = append(l.history, next.Zxid)
		must(t, l.store.Append([]Txn{next}), l.snapshot())
	}
	if d.refused > 0 {
		t.Errorf("%d writes failed first", d.refused)
	}
}

// fullDisk returns a disk that a store has filled, because it was not allowed to purge.
func fullDisk(t *testing.T, full string) (*smallDisk, *life) {
	t.Helper()
	d, o := &smallDisk{Disk: memfs.New(), dir: full, size: 4000}, purging()
	o.PurgeWhenShort = false
	l := &life{store: mustStart(t, d, o, nil)}
	if err := l.generations(100, l.store.MakeRoom); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("got %v, want a full disk", err)
	}
	read(t, d, dir+"snapshot.0")
	d.Disk, d.size = d.Kill(), d.used()
	return d, l
}

func TestAStartOnAFullDiskMakesRoom(t *testing.T) {
	for _, full := range []string{filepath.Clean(dir), logsDir} {
		for _, byApache := range []bool{false, true} {
			d, l := fullDisk(t, full)
			if byApache {
				must(t, d.Remove(logsDir+"/"+checkpointName))
				d.size = d.used()
				d.SetHook(func(op, _ string) error { // As on XFS, even an empty file needs room.
					if op == "lock" && d.used() >= d.size {
						return syscall.ENOSPC
					}
					return nil
				})
			}
			l.history = l.history[:l.promised]
			l.store = mustStart(t, d, purging(), l.history)
			must(t, l.generations(3, func() {}))
			mustStart(t, d.Crash(rand.New(rand.NewPCG(1, 1))), purging(), l.history)
		}
	}
}

func TestNoPurgeTakesTheSnapshotThatAStartNeeds(t *testing.T) {
	d, l := fullDisk(t, logsDir)
	l.history = l.history[:l.promised]
	snapshots, _, err := l.store.history()
	must(t, err)
	for _, f := range snapshots[len(snapshots)-3:] {
		write(t, d, f.path, flipped(read(t, d, f.path), 20, 1))
	}
	s := mustStart(t, d, purging(), l.history)
	d.size = 1
	s.MakeRoom()
	must(t, s.Purge(3))
	if left, _, _ := s.history(); !slices.Equal(left, snapshots[len(snapshots)-4:]) {
		t.Errorf("of %v there is left %v", snapshots, left)
	}
	mustStart(t, d.Kill(), purging(), l.history)
}

// alwaysShort reports a disk as short of space at all times, so that a store purges
// whenever it may.
type alwaysShort struct{ vfs.FS }

func (alwaysShort) Space(string) (free, total int64, err error) { return 0, 1 << 20, nil }

// A snapshot's goroutine may make room between any two steps of the store's own.
func TestMakingRoomBesideEveryOperationThenPowerCut(t *testing.T) {
	o, rng, d, l := purging(), rand.New(rand.NewPCG(9, 9)), smallPages(), &life{}
	l.store = mustStart(t, alwaysShort{d}, o, nil)
	d.SetHook(func(op, path string) error {
		if changesDisk(op) {
			l.restart(t, d.Crash(rng), o, "power cut before "+op+" "+path)
		}
		if l.store.floor.TryLock() { // Otherwise this is the purge itself.
			l.store.floor.Unlock()
			l.store.MakeRoom()
		}
		return nil
	})
	must(t, l.generations(2, func() {}), l.commit(span(0, 21, 24)), l.truncate(22), l.snapshot(), l.commit(span(1, 1, 2)), l.snapshot())
	must(t, l.install(span(0, 1, 23)), l.commit(span(2, 1, 2)), l.snapshot(), l.commit(span(2, 3, 3)))
	wantFiles(t, d, "snapshot.200000002", logDirName)
}
