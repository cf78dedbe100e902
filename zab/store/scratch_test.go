package store

import (
	"testing"

	"github.com/zabkeeper/zabkeeper/zab/vfs/memfs"
)

func TestAScratchFileLeavesRoomForTheLogAndNothingBehind(t *testing.T) {
	d := &smallDisk{Disk: memfs.New(), dir: "/data/version-2", size: 100_000}
	s := mustStart(t, d, options(), nil)
	f, err := s.Scratch()
	must(t, err)
	written := int64(0)
	for ; err == nil; written += 1000 {
		_, err = f.WriteAt(make([]byte, 1000), written)
	}
	if d.refused > 0 || written < d.size/2 {
		t.Fatalf("the file took %d bytes, and the disk refused %d writes: %v", written, d.refused, err)
	}
	must(t, commit(s, span(0, 1, 3)), f.Close())
	wantFiles(t, d, "log.1", "snapshot.0")
}
