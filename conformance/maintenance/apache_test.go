//go:build conformance

package maintenance

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

// Apache writes a data directory under load, so that its snapshots are fuzzy. The test runs each command on that
// directory, and checks that Apache starts on the result.
func TestApachesDirectories(t *testing.T) {
	for compression, kind := range map[string]harness.Kind{"": harness.Apache38, "gz": harness.Apache39, "snappy": harness.Apache39} {
		t.Run(fmt.Sprint(kind, compression), func(t *testing.T) {
			t.Parallel()
			logs := t.TempDir()
			s := harness.Serve(t, kind, harness.Config{
				Settings: []string{"dataLogDir=" + logs, "snapCount=200", "preAllocSize=64", "forceSync=no"},
				Flags:    []string{"-Dzookeeper.snapshot.compression.method=" + compression},
			})
			on := func(args ...string) string { return zabkeeper(t, append(args, s.DataDir, "--log-dir", logs)...) }
			conn := connect(t, s)
			create(t, conn, "/app", "", 0)
			create(t, conn, "/lock", "", zk.FlagEphemeral)
			churn(t, conn, 20)
			middle, middleTree := create(t, conn, "/middle", "", 0), served(t, s)
			churn(t, conn, 50)
			end, endTree := create(t, conn, "/end", "", 0), served(t, s)
			s.Kill()
			// The kill may have cut a snapshot short. That is damage, which this test is not about.
			for _, f := range parsed[verdict](t, anyStatus(harness.Command("", "data", "verify", "--json", s.DataDir, "--log-dir", logs))).Files {
				if !f.Intact && strings.Contains(f.Path, "snapshot.") {
					harness.Check(t, os.Remove(f.Path))
				}
			}

			before := listing(t, s.DataDir, logs)
			v := parsed[verdict](t, on("data", "verify", "--json"))
			harness.Equal(t, "verified digests beyond 1000", v.Digests > 1000, true)
			harness.Equal(t, "the last znode's txn", parsed[struct{ Zxid string }](t, on("data", "dump", "--json", "--path", "/end")).Zxid, hex(end))
			harness.Equal(t, "znodes of /app", parsed[[]struct{ Znodes int }](t, on("data", "du", "--json", "--path", "/app"))[0].Znodes, strings.Count(endTree, "\n"))
			harness.Equal(t, "the end", on("export", "/app", "--from"), endTree)
			harness.Equal(t, "the middle", on("export", "/app", "--as-of", hex(middle), "--from"), middleTree)
			// A fuzzy snapshot cannot give the state at its own zxid. A wrong state would fail its digest.
			for _, f := range v.Files {
				if strings.Contains(f.Path, "snapshot.") {
					on("data", "du", "--as-of", f.First)
				}
			}
			harness.Equal(t, "the files after reading", listing(t, s.DataDir, logs), before)

			restored := harness.Prepare(t, harness.Config{})
			epoch := parsed[struct{ Epoch int64 }](t,
				zabkeeper(t, "restore", "--json", "--as-of", hex(middle), "--log-dir", logs, s.DataDir, restored.DataDir)).Epoch
			harness.Check(t, restored.Start(kind))
			harness.Equal(t, "the restored tree", served(t, restored), middleTree)
			harness.Equal(t, "the restored root", zabkeeper(t, "ls", "-s", restored.Addr, "/"), "app\nmiddle\nzookeeper\n")
			harness.Equal(t, "the epoch", create(t, connect(t, restored), "/next", "", 0)>>32, epoch)
			harness.WantNoDigestMismatch(t, restored)
			restored.Kill()

			harness.Equal(t, "purged files", len(parsed[struct{ Files []string }](t, on("data", "purge", "--json")).Files) > 0, true)
			harness.Check(t, s.Start(kind))
			harness.Equal(t, "the tree after a purge", served(t, s), endTree)
			conn = connect(t, s)
			create(t, conn, "/app/lost", "a value to spoil", 0)
			create(t, conn, "/app/lost-too", "", 0)
			s.Kill()
			corruptLogs(t, logs, "a value to spoil")
			harness.Equal(t, "the plan names the loss", strings.Contains(on("data", "repair", "--yes"), "create /app/lost-too"), true)
			harness.Check(t, s.Start(kind))
			harness.Equal(t, "the repaired tree", served(t, s), endTree)
			harness.WantNoDigestMismatch(t, s)
		})
	}
}

type verdict struct {
	Zxid    string
	Digests int `json:"digests_checked"`
	Files   []struct {
		Path   string
		Intact bool
		First  string `json:"first_zxid"`
	}
}

// anyStatus returns a command's output and ignores its exit status.
func anyStatus(out string, _ error) string { return out }

func TestTheCommandsWorkWithARunningApache(t *testing.T) {
	t.Parallel()
	s := harness.Serve(t, harness.Apache39, harness.Config{Admin: true, Settings: []string{"extendedTypesEnabled=true", "forceSync=no"}})
	ask := func(args ...string) string { return zabkeeper(t, append(args, "--server", s.Addr)...) }
	alice := filepath.Join(t.TempDir(), "alice")
	harness.Check(t, os.WriteFile(alice, []byte("digest:alice:secret\n"), 0o600))
	ask("create", "-p", "/app/private", "--auth-file", alice, "--acl", "auth::cdrwa,world:anyone:r")
	ask("create", "/app/private/ttl", "--ttl", "1h", "--auth-file", alice)
	ask("create", "/app/private/container", "--container", "--auth-file", alice)
	ask("create", "/app/private/job-", "--sequential", "--auth-file", alice)
	ask("set", "/app/private/ttl", "value")
	harness.Equal(t, "get", ask("get", "/app/private/ttl"), "value")
	harness.Equal(t, "version", parsed[struct{ Version int }](t, ask("stat", "--json", "/app/private/ttl")).Version, 1)
	_, err := harness.Command("", "export", "-s", s.Addr, "/app")
	harness.Equal(t, "an export of hidden digests fails", strings.Contains(fmt.Sprint(err), "hides the digests"), true)

	backup := filepath.Join(t.TempDir(), "backup")
	harness.Equal(t, "verified", strings.Contains(zabkeeper(t, "backup", s.AdminAddr, backup), "digest verified"), true)
	export := zabkeeper(t, "export", "--from", backup, "/app")
	ask("delete", "-r", "/app", "--auth-file", alice)
	_, err = harness.Command(export, "import", "-s", s.Addr, "-")
	harness.Check(t, err)
	zabkeeper(t, "backup", "--replace", "--auth-file", alice, s.AdminAddr, backup)
	harness.Equal(t, "the import", zabkeeper(t, "export", "--from", backup, "/app"), export)

	// Under load, a backup is either refused or holds a state that the server really had.
	conn := connect(t, s)
	harness.Check(t, conn.AddAuth("digest", []byte("alice:secret")))
	churn(t, conn, 50)
	began := time.Now()
	var enough atomic.Bool
	var load sync.WaitGroup
	load.Go(func() {
		for !enough.Load() && !t.Failed() {
			churn(t, conn, 20)
		}
	})
	out, err := harness.Command("", "backup", "--json", "--replace", s.AdminAddr, backup)
	// A backup from the server's directory gives an exact state under any load.
	copied := t.TempDir()
	restoredOut, restoreErr := harness.Command("", "restore", "--json", "--as-of", began.Format(time.RFC3339Nano), s.DataDir, copied)
	enough.Store(true)
	load.Wait()
	harness.Check(t, restoreErr)
	asOf := parsed[struct {
		AsOf string `json:"as_of"`
	}](t, restoredOut).AsOf
	snapshots, _ := filepath.Glob(filepath.Join(copied, "version-2", "snapshot.*"))
	harness.Equal(t, "snapshots in the copy", len(snapshots), 1)
	harness.Equal(t, "the copy", zabkeeper(t, "export", "--from", snapshots[0], "/app"), zabkeeper(t, "export", "--from", s.DataDir, "--as-of", asOf, "/app"))
	if t.Logf("under load: %s %v", out, err); err != nil {
		harness.Equal(t, "the refusal names its cause", strings.Contains(err.Error(), "snapshots was consistent"), true)
		harness.Equal(t, "the old backup", zabkeeper(t, "export", "--from", backup, "/app"), export)
		return
	}
	harness.Equal(t, "the backup under load", zabkeeper(t, "export", "--from", backup, "/app"),
		zabkeeper(t, "export", "--from", s.DataDir, "--as-of", parsed[verdict](t, out).Zxid, "/app"))
}
