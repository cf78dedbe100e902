package store

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/zabkeeper/zabkeeper/zab/vfs"
	"github.com/zabkeeper/zabkeeper/zab/vfs/memfs"
)

func failing(op string, err error) memfs.Hook {
	return func(got, _ string) error { return map[string]error{op: err}[got] }
}

// onlyInCache writes files as a process does whose syncs then fail.
func onlyInCache(t *testing.T, d *memfs.Disk, content files) *memfs.Disk {
	t.Helper()
	d.SetHook(failing("sync", syscall.EIO))
	for name, b := range content {
		write(t, d, dir+name, b)
		if err := using(d.Open, dir+name, vfs.File.Sync); !errors.Is(err, syscall.EIO) {
			t.Fatalf("the sync of %s gave %v", name, err)
		}
	}
	return d.Kill()
}

// afterAFailedSync returns a disk with five txns, of which the last two are only in the cache.
func afterAFailedSync(t *testing.T) *memfs.Disk {
	t.Helper()
	d := smallPages()
	s := mustStart(t, d, options(), nil)
	must(t, commit(s, span(0, 1, 3)))
	d.SetHook(failing("sync", syscall.EIO))
	if err := commit(s, span(0, 4, 5)); !errors.Is(err, syscall.EIO) {
		t.Fatalf("the sync gave %v", err)
	}
	return d.Kill()
}

// keepsWhatItServes starts a store, acknowledges one more txn, cuts the power, and checks
// that nothing is lost.
func keepsWhatItServes(t *testing.T, d *memfs.Disk, history zxids) *Store {
	t.Helper()
	more := zxids{lastOf(history) + 1}
	must(t, commit(mustStart(t, d, options(), history), more))
	return mustStart(t, d.Crash(rand.New(rand.NewPCG(1, 1))), options(), slices.Concat(history, more))
}

func TestARestartAfterAFailedSyncLeavesNoHole(t *testing.T) {
	keepsWhatItServes(t, afterAFailedSync(t), span(0, 1, 5))
}

func TestWhatApacheFailedToSyncIsWrittenAgain(t *testing.T) {
	history := span(1, 1, 6)
	left := files{
		"snapshot.100000002": snapshotOf(t, history[:2], history[1]),
		"log.100000001":      padded(logOf(history[:4])), "log.100000005": logOf(history[4:]),
		acceptedName: []byte("3"), currentName: []byte("2"),
	}
	for _, withCheckpoint := range []bool{false, true} {
		d := diskWith(t, nil)
		must(t, d.SyncDir("/"), d.SyncDir("/data"))
		if withCheckpoint {
			must(t, mustStart(t, d, options(), nil).Close(), d.Remove(dir+"snapshot.0"))
		}
		s := keepsWhatItServes(t, onlyInCache(t, d, left), history)
		if accepted, current, err := s.Epochs(s.last); accepted != 3 || current != 2 || err != nil {
			t.Errorf("with a checkpoint %v: the epochs are %d and %d, %v", withCheckpoint, accepted, current, err)
		}
	}
}

func TestATruncationWritesAgainWhatItFallsBackOn(t *testing.T) {
	d := onlyInCache(t, durably(t, diskWith(t, nil)), files{
		"snapshot.1": snapshotOf(t, span(0, 1, 1), 1), "log.1": logOf(span(0, 1, 2)), "log.3": logOf(span(0, 3, 4)),
		"snapshot.4": snapshotOf(t, span(0, 1, 4), 4), "log.5": logOf(span(0, 5, 6)),
	})
	must(t, mustStart(t, d, options(), span(0, 1, 6)).Truncate(3))
	mustStart(t, d.Crash(rand.New(rand.NewPCG(1, 1))), options(), span(0, 1, 3))
}

// In a fresh copy of a directory, the checkpoint says that files are durable which nobody
// has synced.
func TestAFailedSyncInTheFirstStartOnACopy(t *testing.T) {
	original := smallPages()
	s := mustStart(t, original, options(), nil)
	must(t, commit(s, span(0, 1, 3)), s.Close())
	copied := diskWith(t, contents(t, original))
	must(t, copied.SyncDir("/"), copied.SyncDir("/data"))
	atEveryOperation(t, copied.Kill, func(d *memfs.Disk) error {
		_, _, err := start(d, options())
		return err
	}, func(d *memfs.Disk, _ string) { keepsWhatItServes(t, d, span(0, 1, 3)) })
}

func TestAPageThatLeavesTheCacheDuringRecoveryIsNotVouchedFor(t *testing.T) {
	lazy := onlyInCache(t, durably(t, diskWith(t, files{"snapshot.0": snapshotOf(t, nil, 0), "log.1": logOf(span(0, 1, 3))})),
		files{"snapshot.3": snapshotOf(t, span(0, 1, 3), 3)})
	for name, d := range map[string]*memfs.Disk{"log.1": afterAFailedSync(t), "snapshot.3": lazy} {
		d.SetHook(func(op, _ string) error {
			if op == "create" { // The replay is over.
				return d.Evict(dir + name)
			}
			return nil
		})
		if _, _, err := start(d, options()); err == nil || errors.Is(err, ErrCorrupt) || !strings.Contains(err.Error(), name) {
			t.Fatalf("%s: got %v", name, err)
		}
		keepsWhatItServes(t, d.Kill(), span(0, 1, 3))
	}
}

func TestWithoutRoomForACopyALogIsWrittenAgainInPlace(t *testing.T) {
	d := afterAFailedSync(t)
	d.SetHook(func(op, path string) error {
		if op == "write" && strings.Contains(path, tempPrefix) {
			return syscall.ENOSPC
		}
		return nil
	})
	mustStart(t, d, options(), span(0, 1, 5))
	wantFiles(t, d, "log.1", "snapshot.0")
	mustStart(t, d.Crash(rand.New(rand.NewPCG(1, 1))), options(), span(0, 1, 5))
}

func TestAStartCopiesNoHistoryThatIsKnownToBeDurable(t *testing.T) {
	d := smallPages()
	must(t, commit(mustStart(t, d, options(), nil), span(0, 1, 3)))
	d = d.Kill()
	d.SetHook(func(op, path string) error {
		if op == "rename" && path != dir+checkpointName {
			t.Errorf("%s is written again", path)
		}
		return nil
	})
	mustStart(t, d, options(), span(0, 1, 3))
}

// asAnotherUser lets the files that are there be read and replaced, but not changed.
func asAnotherUser(t *testing.T, d *memfs.Disk) *memfs.Disk {
	foreign := slices.Collect(maps.Keys(contents(t, d)))
	d.SetHook(func(op, path string) error {
		i := slices.Index(foreign, filepath.Base(path))
		switch {
		case i >= 0 && op == "edit":
			return fs.ErrPermission
		case i >= 0 && (op == "rename" || op == "remove" || op == "create"):
			foreign = slices.Delete(foreign, i, i+1)
		}
		return nil
	})
	return d
}

func TestFilesOfAnotherUser(t *testing.T) {
	keepsWhatItServes(t, asAnotherUser(t, afterAFailedSync(t)), span(0, 1, 5))
	for _, closed := range []bool{false, true} {
		t.Run(fmt.Sprint("closed ", closed), func(t *testing.T) {
			d := smallPages()
			s := mustStart(t, d, options(), nil)
			if must(t, commit(s, span(0, 1, 5))); closed {
				must(t, s.Close())
			}
			d = asAnotherUser(t, d.Kill())
			must(t, mustStart(t, d, options(), span(0, 1, 5)).Truncate(3))
			mustStart(t, d.Crash(rand.New(rand.NewPCG(1, 1))), options(), span(0, 1, 3))
		})
	}
}
