package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestABackupLeavesNoSnapshotBehind(t *testing.T) {
	t.Parallel()
	r, _ := smallBackup(t)
	snapshots, err := filepath.Glob(filepath.Join(r.data, "version-2", "snapshot.*"))
	noError(t, err)
	same(t, strings.Join(snapshots, " "), filepath.Join(r.data, "version-2", "snapshot.0"))
}

// copied returns a new directory with these files.
func copied(t *testing.T, paths ...string) string {
	dir := t.TempDir()
	for _, path := range paths {
		noError(t, os.WriteFile(filepath.Join(dir, filepath.Base(path)), contentOf(t, path), 0o600))
	}
	return dir
}

func TestABackupWithItsLogsGivesEveryLaterPoint(t *testing.T) {
	t.Parallel()
	p := makePast(t, "")
	backup, logs := saved(t, string(contentOf(t, p.snapshot(7)))), copied(t, p.logOf(8), p.logOf(12), p.logOf(16))
	export := func(args ...string) []string { return append([]string{"export", "/", "--from"}, args...) }
	for _, n := range []int{7, 8, 11, 12, 19} {
		points := []string{hexOf(p.zxids[n])}
		if n > 7 {
			points = append(points, parsed[struct{ Time string }](t, succeeds(t, "data", "dump", "--json", "--path", fmt.Sprint("/n", n), p.data)).Time)
		}
		for _, point := range points {
			want := succeeds(t, export(p.data, "--as-of", point)...)
			same(t, succeeds(t, export(backup, "--as-of", point, "--log-dir", logs)...), want)
			same(t, succeeds(t, export(backup, "--as-of", point, "--log-dir", p.data)...), want)
		}
	}
	same(t, succeeds(t, export(backup, "--log-dir", logs)...), succeeds(t, export(p.data)...))

	for cause, args := range map[string][]string{
		"with --log-dir":      {"--as-of", hexOf(p.zxids[9])},
		"an older backup":     {"--as-of", hexOf(p.zxids[6]), "--log-dir", logs},
		"the logs end there":  {"--as-of", "0xffff", "--log-dir", logs},
		"are missing":         {"--log-dir", copied(t, p.logOf(12), p.logOf(16))},
		"has no log":          {"--log-dir", copied(t, p.snapshot(7))},
		"the history went on": {"--log-dir", copied(t, p.logOf(8), p.snapshot(15))},
	} {
		failed(t, zabkeeper(t, "", append(export(backup), args...)...), cause)
	}

	dir := t.TempDir()
	succeeds(t, "restore", backup, dir, "--log-dir", logs, "--as-of", hexOf(p.zxids[13]))
	past{&rig{t: t, data: dir, logs: dir}, p.zxids}.serves(13)
}

// A backup that Apache writes under load lacks some changes from before the zxid that it
// records.
func TestItsLogsMakeAFuzzyBackupExact(t *testing.T) {
	t.Parallel()
	r := startRig(t, "", "")
	r.create("/n", "w_mue 18", 0)
	r.ok("set", "/n", "value 18")
	r.keepSnapshot()
	snapshots, err := filepath.Glob(filepath.Join(r.data, "version-2", "snapshot.*"))
	noError(t, err)
	backup := saved(t, string(fuzzy(contentOf(t, snapshots[len(snapshots)-1]))))
	r.create("/later", "", 0)
	failed(t, zabkeeper(t, "", "export", "--from", backup, "/"), "does not match its digest")
	same(t, succeeds(t, "export", "--from", backup, "--log-dir", r.data, "/"), succeeds(t, "export", "--from", r.data, "/"))
}

func TestATimeIsRefusedIfTheLogsEndBeforeTheState(t *testing.T) {
	t.Parallel()
	p := makePast(t, "")
	const afterTheLogs = "2100-01-01T00:00:00Z"
	export := func(args ...string) outcome {
		return zabkeeper(t, "", append([]string{"export", "/", "--as-of", afterTheLogs, "--from"}, args...)...)
	}
	backup, early := saved(t, string(contentOf(t, p.snapshot(15)))), copied(t, p.logOf(4), p.logOf(8))
	failed(t, export(backup, "--log-dir", early), "nothing tells the time")
	failed(t, zabkeeper(t, "", "restore", backup, t.TempDir(), "--log-dir", early, "--as-of", afterTheLogs), "nothing tells the time")
	failed(t, export(copied(t, p.snapshot(15)), "--log-dir", early), "nothing tells the time")

	// A snapshot that is named after the start of an epoch may hold later txns too.
	restored := t.TempDir()
	succeeds(t, "restore", backup, restored)
	failed(t, export(restored, "--log-dir", early), "nothing tells the time")

	whole := succeeds(t, "export", "/", "--from", p.data)
	same(t, succeeded(t, export(backup, "--log-dir", p.data)), whole)
	same(t, succeeded(t, export(p.data)), whole)
	last := p.logOf(19)
	spoil(t, last, 19)
	failed(t, export(backup, "--log-dir", copied(t, last)), "nothing tells the time")
}
