package store

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/zabkeeper/zabkeeper/zab/vfs"
	"github.com/zabkeeper/zabkeeper/zab/vfs/memfs"
)

// atEveryOperation runs try on one new disk after another, with an error in the first file
// operation, then in the second, and so on. try must return that error, and never report
// it as damage. check then gets the disk as an exit would leave it.
func atEveryOperation(t *testing.T, disk func() *memfs.Disk, try func(*memfs.Disk) error, check func(d *memfs.Disk, when string)) {
	t.Helper()
	for target := 1; ; target++ {
		d, n, when := disk(), 0, ""
		d.SetHook(func(op, path string) error {
			if n++; n != target {
				return nil
			}
			when = fmt.Sprintf("error at operation %d, %s %s", n, op, path)
			return syscall.EIO
		})
		err := try(d)
		if when == "" {
			must(t, err)
			return
		}
		if !errors.Is(err, syscall.EIO) || errors.Is(err, ErrCorrupt) {
			t.Fatalf("%s: reported as %v", when, err)
		}
		check(d.Kill(), when)
	}
}

// survives checks a restart after a power cut. It also checks a restart without a power
// cut, and that a later power cut takes back nothing that this restart found.
func (l *life) survives(t *testing.T, d *memfs.Disk, o Options, rng *rand.Rand, when string) {
	t.Helper()
	l.restart(t, d.Crash(rng), o, when+", and a power cut")
	_, got := l.restart(t, d, o, when)
	if _, again := l.restart(t, d.Crash(rng), o, when+", a restart and a power cut"); !slices.Equal(again, got) {
		t.Fatalf("%s: a restart found %v, and after a power cut %v", when, got, again)
	}
}

func TestErrorAtEveryOperation(t *testing.T) {
	o, rng, l := options(), rand.New(rand.NewPCG(5, 6)), &life{}
	atEveryOperation(t, func() *memfs.Disk {
		d := memfs.New()
		d.SetPageSize(128)
		return d
	}, func(d *memfs.Disk) error {
		*l = life{}
		return l.run(d, o)
	}, func(d *memfs.Disk, when string) { l.survives(t, d, o, rng, when) })
}

// A fillingDisk takes some writes, half of the next, and no more.
type fillingDisk struct {
	vfs.FS
	writes int
}

type fillingFile struct {
	vfs.File
	disk *fillingDisk
}

func (d *fillingDisk) Create(path string) (vfs.File, error) {
	f, err := d.FS.Create(path)
	return fillingFile{f, d}, err
}

func (d *fillingDisk) Edit(path string) (vfs.File, error) {
	f, err := d.FS.Edit(path)
	return fillingFile{f, d}, err
}

func (f fillingFile) WriteAt(p []byte, offset int64) (int, error) {
	if f.disk.writes--; f.disk.writes >= 0 {
		return f.File.WriteAt(p, offset)
	}
	n, err := f.File.WriteAt(p[:len(p)/2], offset)
	return n, errors.Join(err, syscall.ENOSPC)
}

func TestTheDiskFillsUpInEveryWrite(t *testing.T) {
	o, rng := layouts()["two directories"], rand.New(rand.NewPCG(13, 14))
	for writes := 0; ; writes++ {
		d, l := smallPages(), &life{}
		filling := &fillingDisk{d, writes}
		err := l.run(filling, o)
		if filling.writes >= 0 {
			must(t, err)
			return
		}
		if !errors.Is(err, syscall.ENOSPC) || errors.Is(err, ErrCorrupt) || !strings.Contains(err.Error(), "make room") {
			t.Fatalf("write %d: reported as %v", writes, err)
		}
		l.survives(t, d.Kill(), o, rng, fmt.Sprint("disk full in write ", writes))
	}
}

func TestFailureAtEveryOperationOfRecovery(t *testing.T) {
	o, rng := options(), rand.New(rand.NewPCG(7, 8))
	for round := range 12 {
		d := smallPages()
		l := &life{store: mustStart(t, d, o, nil)}
		must(t, l.commit(span(1, 1, 3)))
		if round%2 == 0 {
			must(t, l.store.Roll())
		}
		must(t, l.append(span(1, 4, 9)))
		torn := d.Crash(rng)
		if round%3 == 0 {
			torn = d.Kill()
		}
		atEveryOperation(t, torn.Kill, func(d *memfs.Disk) error {
			_, _, err := start(d, o)
			return err
		}, func(d *memfs.Disk, when string) { l.survives(t, d, o, rng, fmt.Sprintf("round %d, %s", round, when)) })
	}
}

// durably returns a copy of d in which everything is synced.
func durably(t *testing.T, d *memfs.Disk) *memfs.Disk {
	for name := range contents(t, d) {
		must(t, using(d.Edit, dir+name, vfs.File.Sync))
	}
	must(t, d.SyncDir(dir), d.SyncDir("/data"), d.SyncDir("/"))
	return d
}

func TestFailureAtEveryOperationOfEveryRepair(t *testing.T) {
	all := findings(t)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		c := all[name]
		if c.refusal != "" {
			continue // It changes nothing, so there is nothing to interrupt.
		}
		t.Run(name, func(t *testing.T) {
			rng, l := rand.New(rand.NewPCG(15, 16)), &life{history: c.want, promised: len(c.want)}
			atEveryOperation(t, durably(t, c.disk(t)).Kill, func(d *memfs.Disk) error {
				_, _, err := start(d, options())
				return err
			}, func(d *memfs.Disk, when string) { l.survives(t, d, options(), rng, when) })
		})
	}
}
