package main

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/history"
)

type restored struct {
	Epoch      int64
	Sessions   int `json:"sessions_dropped"`
	Ephemerals int `json:"ephemerals_dropped"`
}

func TestABackupIsRestoredWithoutSessionsInANewEpoch(t *testing.T) {
	t.Parallel()
	for _, compression := range []string{"", "gz", "snappy"} {
		r := startRig(t, "", "", "snapshot.compression.method="+compression)
		r.plant()
		backup, dir, logs := filepath.Join(t.TempDir(), "backup"), filepath.Join(t.TempDir(), "new", "data"), t.TempDir()
		failed(t, zabkeeper(t, "", "backup", r.AdminAddr(), backup), "superDigest")
		mentions(t, succeeds(t, "backup", "--json", "--auth-file", saved(t, "digest:alice:secret"), r.AdminAddr(), backup), `"digest_verified":true`)
		failed(t, zabkeeper(t, "", "backup", r.AdminAddr(), backup), "--replace")
		want := succeeds(t, "export", "--from", r.data, "/")
		same(t, succeeds(t, "export", "--from", backup, "/"), want)

		done := parsed[restored](t, succeeds(t, "restore", "--json", backup, dir, "--new-log-dir", logs))
		same(t, done, restored{max(done.Epoch, 1), 1, 1})
		info, err := os.Stat(dir)
		noError(t, err)
		same(t, info.Mode().Perm(), 0o700)
		same(t, succeeds(t, "export", "--from", dir, "--log-dir", logs, "/"), want)
		again := startRig(t, dir, logs)
		same(t, again.create("/next", "", 0)>>32, done.Epoch)
		failed(t, again.ask("", "stat", "/app/lock"), "does not exist")
		failed(t, zabkeeper(t, "", "restore", backup, dir, "--replace"), "a server is running")
		again.Stop()

		failed(t, zabkeeper(t, "", "restore", backup, dir), "--replace")
		failed(t, zabkeeper(t, "", "restore", backup, dir, "--replace", "--epoch", fmt.Sprint(done.Epoch)), "has been used")
		failed(t, zabkeeper(t, "", "restore", backup, dir, "--replace", "--epoch", "2147483646"), "at most")
		second := parsed[restored](t, succeeds(t, "restore", "--json", backup, dir, "--new-log-dir", logs, "--replace"))
		same(t, second.Epoch > done.Epoch, true)
	}
}

func TestADirectoryIsWoundBackInPlace(t *testing.T) {
	t.Parallel()
	p := makePast(t, t.TempDir())
	noError(t, os.WriteFile(filepath.Join(p.data, "version-2", "acceptedEpoch"), []byte("2000000000"), 0o600))
	noError(t, os.Chmod(filepath.Join(p.data, "version-2"), 0o700))
	done := parsed[restored](t, succeeds(t, p.args("restore", "--json", "--replace", "--as-of", hexOf(p.zxids[9]), p.data)...))
	same(t, done.Epoch, 2000000001)
	info, err := os.Stat(filepath.Join(p.data, "version-2"))
	noError(t, err)
	same(t, info.Mode().Perm(), 0o700)
	p.serves(9)
	mentions(t, succeeds(t, "data", "verify", filepath.Join(p.data, "zabkeeper.aside.1"), "--log-dir", filepath.Join(p.logs, "zabkeeper.aside.1")),
		"as of "+hexOf(p.zxids[19]))
}

// smallBackup returns a rig with /n, and the bytes of its backup.
func smallBackup(t *testing.T) (*rig, []byte) {
	r, backup := startRig(t, "", ""), filepath.Join(t.TempDir(), "backup")
	r.create("/n", "value 18", 0)
	succeeds(t, "backup", r.AdminAddr(), backup)
	return r, contentOf(t, backup)
}

// fuzzy changes a backup's data and keeps its checksums right. Adler-32 does not notice
// +1, -2 and +1 on neighbouring bytes.
func fuzzy(backup []byte) []byte { return bytes.Replace(backup, []byte("value"), []byte("w_mue"), 1) }

func TestADamagedBackupChangesNothing(t *testing.T) {
	t.Parallel()
	r, whole := smallBackup(t)
	r.Stop()
	defer unchanged(t, r.data)()
	file := saved(t, "")
	refused := func(content []byte, cause string) {
		t.Helper()
		noError(t, os.WriteFile(file, content, 0o600))
		_, err := history.Restore(history.Restoration{Source: file, DataDir: r.data, Replace: true}, history.Options{})
		mentions(t, fmt.Sprint(err), cause)
	}
	for i := range whole {
		flipped := bytes.Clone(whole)
		flipped[i] ^= 0x10
		refused(flipped, "not a whole backup")
		// Without its last trailer, which repeats the zxid, the file is a whole snapshot as Apache
		// 3.8 writes it.
		if len(whole)-i != 21 {
			refused(whole[:i], "not a whole backup")
		}
	}
	refused(fuzzy(whole), "does not match its digest")
	failed(t, zabkeeper(t, "", "restore", "--replace", file, r.data), "--ignore-digest")
	failed(t, zabkeeper(t, "", "restore", file, filepath.Join(r.data, "new")), "--ignore-digest")
	failed(t, zabkeeper(t, "", "export", "--from", file, "/"), "--ignore-digest")
	failed(t, zabkeeper(t, "", "data", "verify", file), "the backup is damaged")
	mentions(t, succeeds(t, "export", "--from", file, "--ignore-digest", "/"), "w_mue")
}

func TestOnlyAVerifiedSnapshotBecomesABackup(t *testing.T) {
	t.Parallel()
	_, whole := smallBackup(t)
	snapshot := func(body []byte) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("last_zxid", "0x2")
			fmt.Fprintf(w, "%s", body)
		}
	}
	answer := func(status int, body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(status)
			fmt.Fprint(w, body)
		}
	}
	for cause, answers := range map[string][]http.HandlerFunc{
		"ends early":            {snapshot(whole[:len(whole)/2])},
		"not currently serving": {answer(200, `{"error":"This ZooKeeper instance is not currently serving requests"}`)},
		"status 404":            {answer(404, "<html>")},
		"none of 5 snapshots":   {snapshot(fuzzy(whole))},
		"":                      {snapshot(fuzzy(whole)), answer(429, ""), snapshot(whole)},
	} {
		t.Run(cause, func(t *testing.T) {
			t.Parallel()
			var calls atomic.Int32
			admin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				answers[min(int(calls.Add(1)), len(answers))-1](w, r)
			}))
			defer admin.Close()
			file := saved(t, "yesterday's")
			check := unchanged(t, filepath.Dir(file))
			if got := zabkeeper(t, "", "backup", "--replace", admin.URL, file); cause != "" {
				failed(t, got, cause)
				check()
			} else {
				succeeded(t, got)
				same(t, string(contentOf(t, file)), string(whole))
			}
		})
	}
}

func TestABackupNeedsEveryPermissionOnTheRoot(t *testing.T) {
	t.Parallel()
	r, backup := startRig(t, "", ""), filepath.Join(t.TempDir(), "backup")
	_, err := r.conn.SetACL("/", zk.DigestACL(zk.PermAll, "alice", "secret"), -1)
	noError(t, err)
	failed(t, zabkeeper(t, "", "backup", r.AdminAddr(), backup), "--auth-file")
	failed(t, zabkeeper(t, "", "backup", r.Addr(), backup), "not the client port")
	succeeds(t, "backup", "--auth-file", saved(t, "digest:alice:secret\n"), r.AdminAddr(), backup)
	info, err := os.Stat(backup)
	noError(t, err)
	same(t, strings.TrimLeft(info.Mode().String(), "-"), "rw-------")
}

func TestARestoreByRootLetsTheDirectorysGroupReadTheSecret(t *testing.T) {
	t.Parallel()
	_, backup := smallBackup(t)
	dir, want := t.TempDir(), os.FileMode(0o600)
	if os.Geteuid() == 0 {
		want = 0o640
	}
	noError(t, os.Chmod(dir, 0o775))
	succeeds(t, "restore", saved(t, string(backup)), dir)
	secret := filepath.Join(dir, "version-2", "zabkeeper.ensemble.secret")
	info, err := os.Stat(secret)
	noError(t, err)
	same(t, info.Mode().Perm(), want)

	// Not even root can read a directory as a file.
	noError(t, os.Remove(secret))
	noError(t, os.Mkdir(secret, 0o700))
	failed(t, zabkeeper(t, "", "restore", "--replace", saved(t, string(backup)), dir), secret)
}
