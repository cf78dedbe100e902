//go:build conformance

package maintenance

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

func zabkeeper(t *testing.T, args ...string) string {
	t.Helper()
	out, err := harness.Command("", args...)
	harness.Check(t, err)
	return out
}

func parsed[T any](t *testing.T, text string) (v T) {
	t.Helper()
	harness.Check(t, json.Unmarshal([]byte(text), &v))
	return v
}

func hex(n int64) string { return fmt.Sprintf("%#x", n) }

func connect(t *testing.T, s *harness.Server) *zk.Conn {
	t.Helper()
	conn, _, err := zk.Connect([]string{s.Addr}, 40*time.Second, zk.WithLogger(log.New(io.Discard, "", 0)))
	harness.Check(t, err)
	t.Cleanup(func() { go conn.Close() }) // Close takes a second if the server has stopped, so do not wait for it.
	harness.Check(t, harness.Poll(func() error {
		_, err := conn.Sync("/")
		return err
	}))
	return conn
}

// create creates a znode and returns its czxid.
func create(t *testing.T, conn *zk.Conn, path, data string, flags int32) int64 {
	t.Helper()
	_, err := conn.Create(path, []byte(data), flags, zk.WorldACL(zk.PermAll))
	harness.Check(t, err)
	_, stat, err := conn.Exists(path)
	harness.Check(t, err)
	return stat.Czxid
}

// churn has sixteen writers each make n znodes under /app, and change or delete some.
func churn(t *testing.T, conn *zk.Conn, n int) {
	var writers sync.WaitGroup
	for range 16 {
		writers.Go(func() {
			for i := range n {
				path, err := conn.Create("/app/n-", []byte{0xff, byte(i)}, zk.FlagSequence, zk.WorldACL(zk.PermAll&^zk.PermCreate))
				if err == nil && i%3 == 0 {
					_, err = conn.Multi(&zk.SetDataRequest{Path: "/app", Data: []byte(path), Version: -1}, &zk.DeleteRequest{Path: path, Version: -1})
				}
				if err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	writers.Wait()
}

// served returns the subtree /app as a running server exports it.
func served(t *testing.T, s *harness.Server) string {
	t.Helper()
	return zabkeeper(t, "export", "--server", s.Addr, "/app")
}

// listing returns the name, size and modification time of the directories and of everything under
// them.
func listing(t *testing.T, dirs ...string) string {
	t.Helper()
	var text strings.Builder
	for _, dir := range dirs {
		harness.Check(t, filepath.WalkDir(dir, func(path string, e fs.DirEntry, err error) error {
			harness.Check(t, err)
			info, err := e.Info()
			fmt.Fprintln(&text, path, info.Size(), info.ModTime())
			return err
		}))
	}
	return text.String()
}

// corruptLogs finds text in the logs under dir, and changes its first byte in each log that has it.
func corruptLogs(t *testing.T, dir, text string) {
	t.Helper()
	logs := harness.Glob(t, dir, "version-2", "log.*")
	found := false
	for _, log := range logs {
		b, err := os.ReadFile(log)
		harness.Check(t, err)
		if i := bytes.Index(b, []byte(text)); i >= 0 {
			b[i]++
			found = true
			harness.Check(t, os.WriteFile(log, b, 0o644))
		}
	}
	harness.Equal(t, "a log has "+text, found, true)
}
