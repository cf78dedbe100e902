//go:build conformance

package incident

import (
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wiretest"
	"github.com/zabkeeper/zabkeeper/server/control"
)

func awaitInLog(t *testing.T, s *harness.Server, text string) {
	t.Helper()
	harness.Await(t, text, func() bool { return strings.Contains(s.Log(), text) })
}

func replaceInFile(t *testing.T, name string, oldAndNew ...string) {
	t.Helper()
	harness.Check(t, os.WriteFile(name, []byte(strings.NewReplacer(oldAndNew...).Replace(harness.ReadFile(t, name))), 0o600))
}

// withJAAS returns settings under which clients may use DIGEST-MD5 and the members must, and the JAAS file.
func withJAAS(t *testing.T, password string, settings ...string) (harness.Config, string) {
	const module = "org.apache.zookeeper.server.auth.DigestLoginModule required"
	file := filepath.Join(t.TempDir(), "jaas.conf")
	harness.Check(t, os.WriteFile(file, fmt.Appendf(nil, `Server { %s user_%s-user="%[2]s-client"; };
		QuorumServer { %[1]s user_peer="%[2]s-peer"; };
		QuorumLearner { %[1]s username="peer" password="%[2]s-peer"; };`, module, password), 0o600))
	cfg := administered(append(settings, "audit.enable=true", "authProvider.1=org.apache.zookeeper.server.auth.SASLAuthenticationProvider",
		"quorum.auth.enableSasl=true", "quorum.auth.learnerRequireSasl=true", "quorum.auth.serverRequireSasl=true")...)
	cfg.Flags = []string{"-Djava.security.auth.login.config=" + file}
	return cfg, file
}

func TestTheLogLevelChangesOnTheChosenMembers(t *testing.T) {
	t.Parallel()
	e := harness.ServeEnsemble(t, administered("audit.enable=true"), harness.ZabKeeper, harness.ZabKeeper, harness.ZabKeeper)
	admin := administratorOf(t, e[0])
	levels := func() (all string) {
		for _, m := range asJSON[control.LogLevels](admin, "log", "level", "--all").Members {
			all += m.Level + " "
		}
		return all
	}
	strangerTo(t, e[0]).isRefused("log", "level")
	strangerTo(t, e[0]).isRefused("log", "level", "error", "--all")
	awaitInLog(t, e[0], "operation=logLevel\ttarget=error on all servers\tresult=failure")
	harness.Equal(t, "at first", levels(), "info info info ")

	harness.WantIn(t, admin.run("log", "level", "warn"), "until a restart")
	harness.WantIn(t, admin.run("log", "level", "debug", "--member", "2", "--for", "1h"), "for 1h0m0s, then info")
	awaitInLog(t, e[0], "operation=logLevel\ttarget=debug on server 2\tresult=success")
	harness.Equal(t, "after two changes", levels(), "warn debug info ")
	wiretest.Open(t, e[2].Addr)
	wiretest.Open(t, e[1].Addr)
	awaitInLog(t, e[1], "a client has connected")
	harness.WantNotIn(t, e[2].Log(), "a client has connected")

	admin.run("log", "level", "error", "--all", "--for", "50ms")
	harness.Eventually(t, "after the time", levels, "warn info info ")
	harness.WantIn(t, admin.try("log", "level", "--member", "9").stderr, "no server 9")
	for _, wrong := range []string{"loud", "--for 1m", "info --for 0s", "--all --member 1"} {
		harness.Equal(t, wrong, admin.try(strings.Fields("log level "+wrong)...).status, 2)
	}
	e[2].Kill()
	got := admin.try("log", "level", "default", "--all")
	harness.WantIn(t, fmt.Sprint(got), "Not seen: server 3", "server 3 was not reached")
	harness.Equal(t, "at last", levels(), "info info ")
}

func TestPasswordsAreRotatedWithoutARestart(t *testing.T) {
	t.Parallel()
	cfg, jaas := withJAAS(t, "old")
	e := harness.ServeEnsemble(t, cfg, harness.ZabKeeper, harness.ZabKeeper, harness.ZabKeeper)
	admin := administratorOf(t, e[0])
	logsIn := func(s *harness.Server, auth string) bool {
		return operator{t: t, server: s.Addr, auth: auth}.try("whoami").status == 0
	}
	strangerTo(t, e[0]).isRefused("reload")
	awaitInLog(t, e[0], "operation=reload\ttarget=all servers\tresult=failure")
	harness.Equal(t, "members with nothing to do", strings.Count(admin.run("reload"), "unchanged"), 3)

	replaceInFile(t, jaas, "old-client", "new-client", "old-peer", "new-peer", "};", "}; broken")
	got := admin.try("reload")
	harness.Equal(t, "the status with a broken file", got.status, 1)
	harness.WantIn(t, got.stdout, "failed", "jaas.conf")
	harness.Equal(t, "the old password", logsIn(e[1], "sasl:old-user:old-client"), true)

	replaceInFile(t, jaas, " broken", "")
	for _, s := range e {
		replaceInFile(t, s.ConfigFile, harness.Administrator, "DigestAuthenticationProvider.superDigest="+zk.DigestACL(0, "super", "next")[0].ID+"\nsnapCount=77")
	}
	reloads := asJSON[control.Reloads](admin, "reload")
	harness.Equal(t, "members", len(reloads.Members), 3)
	for i, m := range reloads.Members {
		harness.Equal(t, "reloaded", len(m.Reloaded), 4)
		harness.Equal(t, "left for a restart", m.NeedRestart, []string{"snapCount"})
		harness.Equal(t, "the old and the new password",
			[]bool{logsIn(e[i], "sasl:old-user:old-client"), logsIn(e[i], "sasl:old-user:new-client")}, []bool{false, true})
		administratorOf(t, e[i]).isRefused("log", "level")
	}
	awaitInLog(t, e[0], "operation=reload\ttarget=all servers\tresult=success")

	// A member that starts with the new password gets in, so the others accept it and log in with it.
	e[2].Kill()
	harness.Check(t, e[2].Start(harness.ZabKeeper))
	admin.auth = "digest:super:next"
	harness.Eventually(t, "members that answer", func() int { return len(asJSON[control.LogLevels](admin, "log", "level", "--all").Members) }, 3)

	replaceInFile(t, e[1].ConfigFile, "snapCount=77", "snapCount=77\nzabkeeper.logLevel=debug")
	harness.Check(t, syscall.Kill(e[1].Pid(), syscall.SIGHUP))
	awaitInLog(t, e[1], `"what":"zabkeeper.logLevel"`)
	harness.Equal(t, "the level after SIGHUP", asJSON[control.LogLevels](admin, "log", "level", "--member", "2").Members[0].Level, "debug")
}

func TestATransferWaitsForASuccessorThatIsAboutToFollow(t *testing.T) {
	t.Parallel()
	e := harness.ServeEnsemble(t, administered(), harness.ZabKeeper, harness.ZabKeeper, harness.ZabKeeper)
	leader := leaderOf(t, e)
	successor := e.Without(leader)[0]
	successor.Kill()
	harness.Eventually(t, "the followers", func() float64 {
		n, _ := leader.Monitor("synced_followers")
		return n
	}, 1)
	said := make(chan string, 1)
	go func() {
		got := administratorOf(t, leader).try("leader", "transfer", "--to", fmt.Sprint(successor.ID))
		said <- got.stdout + got.stderr
	}()
	awaitInLog(t, leader, "waiting for the successor to follow")
	harness.Check(t, successor.Launch(harness.ZabKeeper))
	harness.WantIn(t, <-said, fmt.Sprint("Server ", successor.ID, " leads now"))
}

func TestBackupsAndTransfersNeedNoAdminPort(t *testing.T) {
	t.Parallel()
	cfg, _ := withJAAS(t, "pw", "superUser=pw-user", "admin.rateLimiterIntervalInMS=0")
	e := harness.ServeEnsemble(t, cfg, harness.ZabKeeper, harness.ZabKeeper, harness.ZabKeeper)
	admin, dir := operator{t: t, server: e[0].Addr, auth: "sasl:pw-user:pw-client"}, filepath.Join(t.TempDir(), "kept")
	for _, to := range []string{"1", "2"} {
		harness.WantIn(t, admin.run("leader", "transfer", "--to", to), "Server "+to+" leads")
	}
	strangerTo(t, e[0]).isRefused("leader", "transfer", "--to", "3")
	recorded := func() (members int) {
		for _, s := range e {
			if at, err := s.Monitor("zabkeeper_last_backup_timestamp_seconds"); err == nil && at > 1e9 {
				members++
			}
		}
		return members
	}
	harness.WantIn(t, strangerTo(t, e[0]).run("backup", filepath.Join(t.TempDir(), "once")), "checksums verified")
	harness.Equal(t, "members that expect more after a single backup", recorded(), 0)

	closed := zk.DigestACL(zk.PermAll, "ann", "pw")
	conn, _, err := zk.Connect([]string{e[0].Addr}, harness.Patience, zk.WithLogger(log.New(io.Discard, "", 0)))
	harness.Check(t, err)
	defer conn.Close()
	_, err = conn.Create("/closed", nil, 0, closed)
	harness.Check(t, err)
	harness.Equal(t, "a stranger's backup", strangerTo(t, e[0]).try("backup", "--keep", "2", dir).status, 4)
	harness.Equal(t, "a stranger's end of the alert", strangerTo(t, e[0]).try("backup", "--forget").status, 4)
	awaitInLog(t, e[0], "operation=snapshot\tresult=failure")
	harness.Equal(t, "members that know of a refused backup", recorded(), 0)

	type kept struct {
		File    string
		Deleted []string
	}
	var files []string
	for i, s := range e {
		admin.server = s.Addr
		admin.run("create", fmt.Sprint("/n", i))
		would, did := asJSON[kept](admin, "backup", "--keep", "2", "--dry-run", dir), asJSON[kept](admin, "backup", "--keep", "2", dir)
		harness.Equal(t, "the dry run", would.Deleted, did.Deleted)
		files = append(files, did.File)
	}
	harness.Equal(t, "what is kept", harness.Glob(t, dir, "zabkeeper-*"), files[1:])
	harness.WantIn(t, admin.run("export", "--from", files[2], "/"), "/closed", "/n2")
	e[2].Kill()
	harness.Check(t, e[2].Start(harness.ZabKeeper))
	harness.Eventually(t, "members that know of the backup after a restart", recorded, 3)
	admin.run("backup", "--forget")
	harness.Equal(t, "members that expect more", recorded(), 0)

	e[0].Kill()
	e[1].Kill()
	harness.Await(t, "the end of the quorum", func() bool { _, err := e[2].Mode(); return err != nil })
	harness.WantIn(t, admin.try("backup", "--keep", "1", dir).stderr, "is in no quorum")
	harness.Equal(t, "what is kept after a failure", harness.Glob(t, dir, "zabkeeper-*"), files[1:])
}
