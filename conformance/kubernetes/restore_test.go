//go:build apps

package kubernetes

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/kube"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wiretest"
)

// manualCommands returns the first block of commands under a heading of the manual's page on Kubernetes.
func manualCommands(t *testing.T, heading string) string {
	t.Helper()
	page := harness.ReadFile(t, filepath.Join(kube.Root(), "docs/start/kubernetes.md"))
	_, section, _ := strings.Cut(page, "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	block := regexp.MustCompile(`(?m)^(    .*\n)+`).FindString(section)
	if block == "" {
		t.Fatalf("the manual has no commands under the heading %q", heading)
	}
	return block
}

func TestARestoreByTheManualFromTheCronJobsBackup(t *testing.T) {
	t.Parallel()
	e := newTrio(t)
	e.install("{backup: {enabled: true}, logVolume: {enabled: true}, observers: {replicaCount: 1}}")
	e.WaitRollout("zabkeeper-observer")
	secret := []wire.ACL{{Perms: wire.PermAll, ID: wire.ID{Scheme: "digest", Name: wire.Digest("app:secret")}}}
	login := func(pod string) *wiretest.Session {
		s := wiretest.Open(t, e.Addr(pod, 2181))
		s.Do(t, wire.Auth("digest", "app:secret"))
		return s
	}
	wantTree := func(when string, want map[string]wiretest.Node) {
		t.Helper()
		for _, pod := range []string{e.pod(0), e.pod(1), e.pod(2), "zabkeeper-observer-0"} {
			wiretest.WantTree(t, when+" on "+pod, login(pod).Tree(t, "/app"), want)
		}
	}
	s := login(e.pod(1))
	s.Do(t, wire.Create("/app", []byte("old"), wire.Persistent), wire.Req(wire.OpCreate, "/app/private", []byte("key"), secret, wire.Persistent))
	for range 100 {
		s.Do(t, wire.Create("/app/item-", []byte("item"), wire.Sequential))
	}

	// The manual's backup is a Job made by hand, and the one that is restored comes from the CronJob's own schedule.
	backups := func() []string { return harness.Glob(t, e.VolumeDir("zabkeeper-backup"), "zabkeeper-*.snapshot") }
	printed := e.Shell(manualCommands(t, "Backup"))
	harness.Equal(t, "the number of backups", len(backups()), 1)
	harness.WantIn(t, printed, filepath.Base(backups()[0]))
	s = login(e.pod(1))
	s.Do(t, wire.SetData("/app", []byte("newer")))
	saved := s.Tree(t, "/app")
	schedule := func(when string) {
		e.Helm("upgrade", "zabkeeper", "configs/chart", "--reuse-values", "--set", "backup.schedule="+when)
	}
	schedule("* * * * *")
	e.Wait("the CronJob's backup", func() bool { return len(backups()) > 1 })
	schedule("0 3 1 1 *")
	backup := filepath.Base(backups()[1])

	// The accident.
	s = login(e.pod(1))
	s.Do(t, wire.Delete("/app/private"), wire.SetData("/app", []byte("ruined")), wire.Create("/app/litter", nil, wire.Persistent))

	e.Shell("BACKUP=" + backup + "\n" + manualCommands(t, "Restore"))
	e.WaitRollout("zabkeeper")
	e.WaitRollout("zabkeeper-observer")
	wantTree("after the restore", saved)

	// A client that has seen the lost writes is not turned away as being ahead of the server.
	conn, _, err := wire.Connect(e.Addr(e.pod(0), 2181), wire.Hello{LastZxid: s.Hello.LastZxid, Timeout: 10_000, Password: make([]byte, 16)})
	harness.Check(t, err)
	harness.Check(t, conn.Close())

	// What is written from now on outlasts all pods at once.
	s = login(e.pod(2))
	s.Do(t, wire.Create("/app/since", nil, wire.Persistent))
	since := s.Tree(t, "/app")
	e.Kubectl("delete", "pods", e.pod(0), e.pod(1), e.pod(2), "zabkeeper-observer-0")
	e.WaitRollout("zabkeeper")
	e.WaitRollout("zabkeeper-observer")
	wantTree("after a restart", since)
	e.wantSound()
}
