package store

import (
	"testing"

	"github.com/zabkeeper/zabkeeper/zab/vfs"
	"github.com/zabkeeper/zabkeeper/zab/vfs/memfs"
)

// fillScratch returns a scratch file that has taken all the room that it may.
func fillScratch(t *testing.T, s *Store, d *smallDisk) vfs.File {
	t.Helper()
	f, err := s.Scratch()
	must(t, err)
	written := int64(0)
	for ; err == nil && written < d.size; written += 1000 {
		_, err = f.WriteAt(make([]byte, 1000), written)
	}
	if err == nil || d.refused > 0 || written < d.size/3 {
		t.Fatalf("the file took %d bytes, and the disk refused %d writes: %v", written, d.refused, err)
	}
	return f
}

func TestAScratchFileLeavesRoomForTheLogAndNothingBehind(t *testing.T) {
	d := &smallDisk{Disk: memfs.New(), dir: "/data/version-2", size: 100_000}
	s := mustStart(t, d, options(), nil)
	f := fillScratch(t, s, d)
	must(t, commit(s, span(0, 1, 3)), f.Close())
	wantFiles(t, d, "log.1", "snapshot.0")
}

func TestAScratchFileLeavesRoomForASnapshot(t *testing.T) {
	for _, purges := range []bool{true, false} {
		d, o := &smallDisk{Disk: memfs.New(), dir: "/data/version-2", size: 100_000}, options()
		o.PurgeWhenShort = purges
		s, history := mustStart(t, d, o, nil), span(0, 1, 2000) // Its snapshot takes more than a tenth of the disk.
		p, err := s.WriteSnapshot(SnapshotInfo{Zxid: lastOf(history)}, body(history))
		must(t, err)
		must(t, s.Install(p))
		f := fillScratch(t, s, d)
		must(t, commit(s, span(0, 2001, 2001)), publish(s, span(0, 1, 2001)), f.Close())
	}
}

func TestAScratchFileGivesWayBeforeTheLogFillsTheDisk(t *testing.T) {
	d := &smallDisk{Disk: memfs.New(), dir: "/data/version-2", size: 100_000}
	s := mustStart(t, d, options(), nil)
	f := fillScratch(t, s, d)
	reads := uint32(0)
	for ; ; reads++ {
		if _, err := f.ReadAt(make([]byte, 1), 0); err != nil {
			break
		}
		if free := d.size - d.used(); free < d.size/25 {
			t.Fatalf("the file can still be read with %d bytes free", free)
		}
		must(t, commit(s, span(0, reads+1, reads+1)))
	}
	if reads == 0 {
		t.Error("a file that has only taken the room that it may cannot be read")
	}
}
