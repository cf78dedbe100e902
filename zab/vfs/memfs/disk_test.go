package memfs_test

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/zab/vfs"
	"github.com/zabkeeper/zabkeeper/zab/vfs/memfs"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func put(f vfs.File, text string, offset int64) error {
	_, err := f.WriteAt([]byte(text), offset)
	return err
}

// text returns a file's content with dots for zeros.
func text(t *testing.T, d vfs.FS, path string) string {
	t.Helper()
	f, err := d.Open(path)
	must(t, err)
	b, err := io.ReadAll(io.NewSectionReader(f, 0, 1<<20))
	must(t, err, f.Close())
	return strings.ReplaceAll(string(b), "\x00", ".")
}

// withFile returns a disk of two-byte pages that durably holds /f.
func withFile(t *testing.T, content string) (*memfs.Disk, vfs.File) {
	d := memfs.New()
	d.SetPageSize(2)
	f, err := d.Create("/f")
	must(t, err)
	must(t, put(f, content, 0), f.Sync(), d.SyncDir("/"))
	return d, f
}

// wantOutcomes cuts the power many times, and compares the set of results with the
// expected set.
func wantOutcomes(t *testing.T, d *memfs.Disk, look func(*memfs.Disk) string, want ...string) {
	t.Helper()
	seen := map[string]bool{}
	for seed := range uint64(300) {
		got := look(d.Crash(rand.New(rand.NewPCG(seed, 0))))
		if again := look(d.Kill().Crash(rand.New(rand.NewPCG(seed, 0)))); again != got {
			t.Fatalf("seed %d gave %q, then %q after a kill", seed, got, again)
		}
		seen[got] = true
	}
	if got := slices.Sorted(maps.Keys(seen)); !slices.Equal(got, want) {
		t.Fatalf("outcomes are %q, want %q", got, want)
	}
}

func TestCrashKeepsAnyOfTheUnsyncedPages(t *testing.T) {
	d, f := withFile(t, "a\x00\x00\x00")
	look := func(d *memfs.Disk) string { return text(t, d, "/f") }
	must(t, put(f, "bcd", 1))
	wantOutcomes(t, d, look, "a...", "a.cd", "ab..", "abcd")
	must(t, f.Sync(), put(f, "e", 4))
	wantOutcomes(t, d, look, "abcd", "abcd.", "abcde")
	must(t, f.Sync(), f.Truncate(1))
	wantOutcomes(t, d, look, "a", "abcde")
	must(t, f.Truncate(3), f.Sync())
	wantOutcomes(t, d, look, "a..")
}

func TestCrashKeepsAnyOfTheUnsyncedNames(t *testing.T) {
	d, _ := withFile(t, "a")
	look := func(d *memfs.Disk) string {
		names, err := d.List("/")
		must(t, err)
		return strings.Join(names, " ")
	}
	must(t, d.Rename("/f", "/g"), d.Mkdir("/h"))
	wantOutcomes(t, d, look, "f", "f h", "g", "g h")
	must(t, d.SyncDir("/"), d.Remove("/g"))
	wantOutcomes(t, d, look, "g h", "h")
}

func TestKillKeepsWritesAndDropsLocks(t *testing.T) {
	d, f := withFile(t, "a")
	_, err := d.Lock("/f")
	must(t, err, put(f, "b", 1))
	after := d.Kill()
	_, err = after.Lock("/f")
	must(t, err, put(f, "c", 2))
	if got := text(t, after, "/f"); got != "ab" {
		t.Fatalf("got %q", got)
	}
}

func TestHookFailsAnOperation(t *testing.T) {
	d, f := withFile(t, "a")
	injected := errors.New("injected")
	d.SetHook(func(op, path string) error { return map[string]error{"write /f": injected}[op+" "+path] })
	if err := put(f, "b", 0); !errors.Is(err, injected) || text(t, d, "/f") != "a" {
		t.Fatalf("got %v and %q", err, text(t, d, "/f"))
	}
}

func TestAFailedSyncForgetsItsPages(t *testing.T) {
	d, f := withFile(t, "ab")
	must(t, put(f, "cdef", 2))
	d.SetHook(func(string, string) error { return errors.New("injected") })
	if f.Sync() == nil {
		t.Fatal("the sync did not fail")
	}
	d = d.Kill()
	f, err := d.Edit("/f")
	must(t, err)
	must(t, put(f, "E", 4), f.Sync())
	if got := text(t, d, "/f"); got != "abcdEf" {
		t.Fatalf("the cache has %q", got)
	}
	wantOutcomes(t, d, func(d *memfs.Disk) string { return text(t, d, "/f") }, "ab..Ef")
	must(t, put(f, "A", 0), d.Evict("/f"))
	if got := text(t, d, "/f"); got != "Ab..Ef" {
		t.Fatalf("after an eviction the cache has %q", got)
	}
}

func TestAgreesWithTheRealDisk(t *testing.T) {
	small := memfs.New()
	small.SetPageSize(2)
	for root, d := range map[string]vfs.FS{t.TempDir(): vfs.OS(), "/": small} {
		in := func(name string) string { return filepath.Join(root, "d", name) }
		_, noDir := d.Create(in("a"))
		must(t, d.Mkdir(in("")))
		f, err := d.Create(in("a"))
		must(t, err)
		must(t, f.Truncate(1<<40), put(f, "hello", 1), f.Truncate(3), put(f, "x", 6), f.Truncate(9), f.Sync(), f.Close())
		must(t, d.Rename(in("a"), in("z")), d.SyncDir(in("")))
		lock, err := d.Lock(in("l"))
		must(t, err)
		_, locked := d.Lock(in("l"))
		must(t, lock.Close())
		lock, err = d.Lock(in("l"))
		must(t, err)
		_, noFile := d.Edit(in("a"))
		for got, want := range map[error]error{
			noDir: fs.ErrNotExist, noFile: fs.ErrNotExist, d.Remove(in("a")): fs.ErrNotExist,
			d.Mkdir(in("")): fs.ErrExist, locked: vfs.ErrLocked, put(f, "y", 0): fs.ErrClosed,
		} {
			if !errors.Is(got, want) {
				t.Errorf("%T: got %v, want %v", d, got, want)
			}
		}
		names, err := d.List(in(""))
		must(t, err, lock.Close())
		if got := text(t, d, in("z")); got != ".he...x.." || !slices.Equal(names, []string{"l", "z"}) {
			t.Errorf("%T: got %q and %q", d, got, names)
		}
	}
}
