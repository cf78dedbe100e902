package backup

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/znode"
)

func onDay(day int) func() time.Time {
	return func() time.Time { return time.Date(2026, 1, day, 0, 0, 0, 0, time.UTC) }
}

func asOf(zxid znode.Hex) func(Request) (*Taken, error) {
	return func(r Request) (*Taken, error) {
		return &Taken{File: r.File, Zxid: zxid}, os.WriteFile(r.File, nil, 0o600)
	}
}

// expectKept compares the backups in dir, each written as DAY-ZXID.
func expectKept(t *testing.T, dir, want string) {
	t.Helper()
	all, err := listDated(dir)
	var got []string
	for _, d := range all {
		got = append(got, strings.NewReplacer("zabkeeper-202601", "", "T000000Z", "", ".snapshot", "").Replace(filepath.Base(d.path)))
	}
	if err != nil || strings.Join(got, " ") != want {
		t.Fatalf("got %q (%v), want %q", got, err, want)
	}
}

func TestTheZxidAndNotTheClockDecidesWhatGoes(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	for _, step := range []struct {
		why       string
		day, zxid int
		want      string
	}{
		{"the first", 20, 9, "20-0x9"},
		{"a longer zxid", 21, 16, "21-0x10 20-0x9"},
		{"the clock has gone back", 1, 17, "01-0x11 21-0x10"},
		{"and stays there", 2, 18, "02-0x12 01-0x11"},
		{"the same again", 2, 18, "02-0x12 01-0x11"},
		{"no writes since", 9, 18, "09-0x12 02-0x12"},
		{"no writes, and the clock has gone back", 1, 18, "09-0x12 01-0x12"},
		{"the ensemble has lost its data", 10, 1, "09-0x12 01-0x12 10-0x1"},
		{"and goes on", 11, 2, "09-0x12 01-0x12 11-0x2 10-0x1"},
		{"and on", 12, 3, "09-0x12 01-0x12 12-0x3 11-0x2"},
	} {
		t.Log(step.why)
		if _, _, err := Keep(dir, 2, onDay(step.day), asOf(znode.Hex(step.zxid))); err != nil {
			t.Fatal(err)
		}
		expectKept(t, dir, step.want)
	}
}

func TestOnlyASuccessDeletesAndOnlyBackups(t *testing.T) {
	dir := t.TempDir()
	const old = "zabkeeper-20250101T000000Z-0x1.snapshot"
	others := []string{old + ".gz", "my-" + old, "snapshot.1", strings.Replace(old, "0x1", "0x2", 1), old}
	err := errors.Join(os.Mkdir(filepath.Join(dir, others[3]), 0o700), os.Symlink("snapshot.1", filepath.Join(dir, old)))
	for _, name := range others[:3] {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
	}
	if _, _, first := Keep(dir, 1, onDay(1), asOf(5)); errors.Join(err, first) != nil {
		t.Fatal(err, first)
	}
	_, _, err = Keep(dir, 1, onDay(2), func(Request) (*Taken, error) {
		_, _, err := Keep(dir, 1, onDay(2), asOf(6))
		return nil, err
	})
	if err == nil || !strings.Contains(err.Error(), "another backup") {
		t.Errorf("a second run at the same time: %v", err)
	}
	would, err := WouldKeep(dir, 1)
	expectKept(t, dir, "01-0x5")
	_, did, failure := Keep(dir, 1, onDay(3), asOf(7))
	if errors.Join(err, failure) != nil || len(did.Deleted) != 1 || !slices.Equal(would.Deleted, did.Deleted) {
		t.Errorf("the dry run says %v (%v), and the run %v (%v)", would, err, did, failure)
	}
	expectKept(t, dir, "03-0x7")
	for _, name := range others {
		if _, err := os.Lstat(filepath.Join(dir, name)); err != nil {
			t.Error(err)
		}
	}
}
