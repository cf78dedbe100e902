package admin_test

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/zabkeeper/zabkeeper/server/servertest"
)

func children(t *testing.T, s *servertest.Server) string {
	t.Helper()
	c := connect(t, s)
	defer c.Close()
	names, _, err := c.Children("/")
	check(t, err)
	slices.Sort(names)
	return strings.Join(names, " ")
}

func backUp(t *testing.T, s *servertest.Server) response {
	t.Helper()
	r := request(t, s, "snapshot", anyone, nil)
	if r.status != http.StatusOK {
		t.Fatalf("snapshot: %d %s", r.status, r.body)
	}
	equal(t, "snapshot_size", r.header.Get("snapshot_size"), strconv.Itoa(len(r.body)))
	equal(t, "type", r.header.Get("Content-Type"), "application/octet-stream")
	return r
}

func TestRestoreSurvivesARestart(t *testing.T) {
	t.Parallel()
	for _, compression := range []string{"none", "gz", "snappy"} {
		s := servertest.Start(t, withAdmin, noLimit, "snapshot.compression.method="+compression)
		c := connect(t, s)
		create(t, c, 0, "/kept")
		backup := backUp(t, s)
		equal(t, "last_zxid", backup.header.Get("last_zxid"), "0x2")
		create(t, c, 0, "/later")

		r := request(t, s, "restore", anyone, backup.body)
		equal(t, "status", r.status, http.StatusOK)
		equal(t, "last_zxid", r.field(t, "last_zxid"), "2")
		equal(t, "restored_zxid", r.field(t, "restored_zxid"), strconv.Itoa(1<<32+1))
		if compression == "none" {
			s.Restart() // This restart comes before any txn follows the snapshot.
		}
		equal(t, "after the restore", children(t, s), "kept zookeeper")
		create(t, connect(t, s), 0, "/next")
		s.Restart()
		equal(t, "after a restart", children(t, s), "kept next zookeeper")
		if strings.Contains(s.Log(), "digest mismatch") {
			t.Error("the digest is wrong")
		}
	}
}

func TestARestoreGoesToTheAuditLog(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := servertest.Start(t, withAdmin, noLimit, "audit.enable=true", "log.dir="+dir)
	backup := backUp(t, s).body
	request(t, s, "restore", anyone, backup[:len(backup)/2])
	request(t, s, "restore", anyone, backup)
	s.Stop()
	log, err := os.ReadFile(filepath.Join(dir, "zookeeper_audit.log"))
	check(t, err)
	contains(t, string(log), "ip=127.0.0.1\toperation=restore\tresult=failure", "ip=127.0.0.1\toperation=restore\tresult=success")
}

func TestRestoreAmidWrites(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t, withAdmin, noLimit, "snapCount=20")
	create(t, connect(t, s), 0, "/kept")
	backup := backUp(t, s).body
	for range 3 {
		c := connect(t, s)
		create(t, c, 0, "/busy")
		var writers sync.WaitGroup
		for range 16 {
			writers.Go(func() {
				for err := error(nil); err == nil; {
					if _, err = c.Set("/busy", nil, -1); err == nil {
						_, err = c.Sync("/busy")
					}
				}
			})
		}
		backUp(t, s)
		equal(t, "status", request(t, s, "restore", anyone, backup).status, http.StatusOK)
		c.Close()
		writers.Wait()
		equal(t, "after the restore", children(t, s), "kept zookeeper")
	}
	s.Restart()
	equal(t, "after a restart", children(t, s), "kept zookeeper")
}

func TestDamagedBackupChangesNothing(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t, withAdmin)
	c := connect(t, s)
	create(t, c, 0, "/kept")
	backup := backUp(t, s).body
	create(t, c, 0, "/later")
	const trailers = 33 + 21
	for cause, body := range map[string][]byte{
		"at offset 0: the snapshot ends early": {},
		"ends early":                           backup[:len(backup)/2],
		"not the header":                       []byte(`{"command" : "snapshot", "error" : "Not authorized"}`),
		"does not match":                       bytes.Replace(backup, []byte("data"), []byte("dada"), 1),
		"whole trailers":                       append(slices.Clone(backup), '\n'),
		"at which zxid":                        backup[:len(backup)-trailers],
	} {
		r := request(t, s, "restore", anyone, body)
		if r.status != http.StatusInternalServerError || !strings.Contains(r.field(t, "error"), cause) {
			t.Errorf("got %d %s, want 500 and %q", r.status, r.body, cause)
		}
	}
	create(t, c, 0, "/still") // The connection has survived.
	s.Restart()
	equal(t, "after a restart", children(t, s), "kept later still zookeeper")

	request(t, s, "restore", anyone, backup[1:])
	equal(t, "after a failure", request(t, s, "restore", anyone, backup).status, http.StatusOK)
	equal(t, "after a success", request(t, s, "restore", anyone, backup).status, http.StatusTooManyRequests)
}

func TestWhoMayBackUpAndRestore(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t, withAdmin, noLimit)
	_, err := connect(t, s).SetACL("/", slices.Concat(
		zk.DigestACL(zk.PermAll, "root", "secret"), zk.DigestACL(zk.PermAll&^zk.PermDelete, "nearly", "all"),
		zk.WorldACL(zk.PermRead), []zk.ACL{{Perms: zk.PermAll, Scheme: "ip", ID: "127.0.0.1"}}), -1)
	check(t, err)
	backup := request(t, s, "snap", "ip", nil).body
	for header, want := range map[string]int{
		"": 401, "Basic cm9vdDpzZWNyZXQ=": 401, "digest": 401, "super": 401, "x509": 401,
		"digest root:wrong": 403, "digest nearly:all": 403, "digest root:secret": 200, "ip": 200,
	} {
		equal(t, fmt.Sprintf("snapshot as %q", header), request(t, s, "snapshot", header, nil).status, want)
		equal(t, fmt.Sprintf("restore as %q", header), request(t, s, "restore", header, backup).status, want)
	}
	equal(t, "restore by GET", request(t, s, "restore", "ip", nil).status, http.StatusMethodNotAllowed)
	equal(t, "streaming=maybe", request(t, s, "snapshot?streaming=maybe", "ip", nil).status, http.StatusBadRequest)

	off := servertest.Start(t, withAdmin, "admin.snapshot.enabled=false", "admin.restore.enabled=false")
	equal(t, "snapshot when off", request(t, off, "snapshot", anyone, nil).status, http.StatusServiceUnavailable)
	equal(t, "restore when off", request(t, off, "restore", anyone, backup).status, http.StatusServiceUnavailable)

	rare := servertest.Start(t, withAdmin, "admin.rateLimiterIntervalInMS=2000000000")
	equal(t, "not streaming", request(t, rare, "snapshot?streaming=false", anyone, nil).field(t), `{"command":"snapshot","error":null}`)
	equal(t, "a second snapshot", request(t, rare, "snapshot", anyone, nil).status, http.StatusTooManyRequests)
}

func TestMembersBackUpButDoNotRestore(t *testing.T) {
	t.Parallel()
	e := servertest.StartEnsemble(t, 3, withAdmin, noLimit)
	create(t, connect(t, e.Leader()), 0, "/kept")
	alone := servertest.Start(t, withAdmin, noLimit)
	for _, s := range e.Servers() {
		_, err := connect(t, s).Sync("/")
		check(t, err)
		backup := backUp(t, s).body
		if r := request(t, s, "restore", anyone, backup); r.status != http.StatusConflict || !strings.Contains(r.field(t, "error"), "zabkeeper restore") {
			t.Errorf("a member answers %d %s", r.status, r.body)
		}
		equal(t, "status", request(t, alone, "restore", anyone, backup).status, http.StatusOK)
		equal(t, "restored", children(t, alone), "kept zookeeper")
	}
}

func TestReadOnlyModeSendsASnapshotButKeepsNone(t *testing.T) {
	t.Parallel()
	e := servertest.StartEnsemble(t, 3, withAdmin, noLimit, "-Dreadonlymode.enabled=true")
	s := e.Leader()
	create(t, connect(t, s), 0, "/kept")
	e.CutOff(s)
	eventually(t, "the mode", s.Mode, "read-only")
	contains(t, string(backUp(t, s).body), "/kept")
	contains(t, request(t, s, "snapshot?streaming=false", anyone, nil).field(t, "error"), "without a quorum")
	equal(t, "last_snapshot", request(t, s, "lsnp", "", nil).field(t, "zxid"), "0")
}
