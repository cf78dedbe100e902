package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

func TestPurgeKeepsWhatAStartNeeds(t *testing.T) {
	for keep, want := range map[int]string{
		1: "[log.21 snapshot.20]",
		2: "[log.21 log.9 snapshot.20 snapshot.a]", // The first txn after snapshot.a is in log.9.
		4: "[log.1 log.21 log.9 snapshot.0 snapshot.20 snapshot.a]",
	} {
		dir := t.TempDir()
		for _, name := range strings.Fields("snapshot.0 log.1 log.9 snapshot.a snapshot.20 log.21") {
			harness.Check(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
		}
		harness.Check(t, purge(dir, keep))
		if left, err := fs.Glob(os.DirFS(dir), "*"); err != nil || fmt.Sprint(left) != want {
			t.Errorf("keeping %d leaves %v, with the error %v", keep, left, err)
		}
	}
}
