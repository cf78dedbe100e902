package main

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zabkeeper/zabkeeper/server/servertest"
)

// A rig is a running server with its directories and a client session.
type rig struct {
	*servertest.Server
	t          *testing.T
	data, logs string
	conn       *zk.Conn
}

// startRig starts a server on the given directories. It makes a new directory for each that is "".
func startRig(t *testing.T, data, logs string, settings ...string) *rig {
	t.Helper()
	if data == "" {
		data = t.TempDir()
	}
	if logs == "" {
		logs = data
	}
	r := &rig{t: t, data: data, logs: logs}
	r.Server = servertest.Start(t, append([]string{"dataDir=" + data, "dataLogDir=" + logs, "admin.enableServer=true",
		"extendedTypesEnabled=true", "preAllocSize=4"}, settings...)...)
	r.connect()
	return r
}

type quiet struct{}

func (quiet) Printf(string, ...any) {}

// connect begins a session, and leaves any earlier one open.
func (r *rig) connect() {
	conn, _, err := zk.Connect([]string{r.Addr()}, time.Minute, zk.WithLogger(quiet{}))
	noError(r.t, err)
	r.t.Cleanup(func() { go conn.Close() }) // Close waits a second if the server has stopped, so it runs in the background.
	r.conn = conn
	_, _, err = conn.Exists("/")
	noError(r.t, err)
}

// create returns the zxid of the creation.
func (r *rig) create(path, data string, flags int32) int64 {
	r.t.Helper()
	path, err := r.conn.Create(path, []byte(data), flags, zk.WorldACL(zk.PermAll))
	noError(r.t, err)
	return r.stat(path).Czxid
}

func (r *rig) stat(path string) *zk.Stat {
	r.t.Helper()
	_, stat, err := r.conn.Get(path)
	noError(r.t, err)
	return stat
}

// ask runs a client command against the rig's server.
func (r *rig) ask(stdin string, args ...string) outcome {
	r.t.Helper()
	return zabkeeper(r.t, stdin, append(args, "--server", r.Addr())...)
}

func (r *rig) ok(args ...string) string {
	r.t.Helper()
	return succeeded(r.t, r.ask("", args...))
}

func succeeds(t *testing.T, args ...string) string {
	t.Helper()
	return succeeded(t, zabkeeper(t, "", args...))
}

func succeeded(t *testing.T, got outcome) string {
	t.Helper()
	if got.status != 0 {
		t.Fatalf("%+v", got)
	}
	return got.stdout
}

func failed(t *testing.T, got outcome, cause string) {
	t.Helper()
	if got.status == 0 || !strings.Contains(got.stderr, cause) {
		t.Errorf("want a failure that says %q, got %+v", cause, got)
	}
}

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

func mentions(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

func parsed[T any](t *testing.T, text string) (v T) {
	t.Helper()
	noError(t, json.Unmarshal([]byte(text), &v))
	return v
}

func hexOf(n int64) string { return fmt.Sprintf("%#x", n) }

func saved(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	noError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func contentOf(t *testing.T, path string) []byte {
	t.Helper()
	b, err := os.ReadFile(path)
	noError(t, err)
	return b
}

// filesUnder maps every name under a directory to its content's hash and its time.
func filesUnder(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	noError(t, filepath.WalkDir(dir, func(path string, e fs.DirEntry, err error) error {
		if files[path[len(dir):]] = "directory"; err != nil || e.IsDir() {
			return err
		}
		info, err := e.Info()
		files[path[len(dir):]] = fmt.Sprintf("%x %v", sha256.Sum256(contentOf(t, path)), info.ModTime())
		return err
	}))
	return files
}

// unchanged returns a function that checks that a directory is still as it is now.
func unchanged(t *testing.T, dir string) func() {
	before := filesUnder(t, dir)
	return func() {
		t.Helper()
		if after := filesUnder(t, dir); !maps.Equal(before, after) {
			t.Errorf("%s has changed from\n%v\nto\n%v", dir, before, after)
		}
	}
}
