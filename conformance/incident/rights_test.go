//go:build conformance

package incident

import (
	"bufio"
	"os/exec"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

// throughZkCli runs lines in Apache's shell, and returns all that it prints.
func throughZkCli(t *testing.T, s *harness.Server, lines ...string) string {
	t.Helper()
	argv, err := harness.Java("", "-Dorg.slf4j.simpleLogger.defaultLogLevel=off", "org.apache.zookeeper.ZooKeeperMain", "-server", s.Addr)
	harness.Check(t, err)
	var said strings.Builder
	cmd := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(strings.Join(append(lines, "quit\n"), "\n")), &said, &said
	if err := harness.RunTied(cmd); err != nil {
		t.Fatalf("%v\n%s", err, &said)
	}
	return said.String()
}

func TestQuotasACLsAndWatchesBesideApache(t *testing.T) {
	t.Parallel()
	e := harness.ServeEnsemble(t, administered("enforceQuota=true"), harness.ZabKeeper, harness.Apache39, harness.ZabKeeper)
	ours, apache := strangerTo(t, e[0]), strangerTo(t, e[1])
	ours.run("create", "-p", "/q/ours/a", "123")
	ours.run("create", "-p", "/q/theirs/a", "123")

	// The same limits leave the same znodes, whichever tool sets them.
	apache.run("quota", "set", "-n", "1", "/q/ours")
	ours.run("quota", "set", "-N", "2", "-B", "1KiB", "-b", "7", "/q/ours")
	ours.run("quota", "delete", "-b", "/q/ours")
	digest := strings.TrimSpace(operator{t: t, stdin: "s3cret\n"}.run("digest", "alice"))
	alice := operator{t: t, server: e[1].Addr, auth: "digest:alice:s3cret"}
	harness.WantIn(t, apache.try("acl", "set", "-R", "/q/theirs", "digest:"+digest+":cdrwa").stderr, "could not change it again")
	alice.run("acl", "set", "-R", "/q/theirs", "digest:"+digest+":cdrwa")
	harness.WantIn(t, throughZkCli(t, e[1], "addauth digest alice:s3cret", "getAcl /q/theirs/a",
		"setquota -n 1 /q/theirs", "setquota -N 2 /q/theirs", "setquota -B 1024 /q/theirs", "setquota -b 7 /q/theirs", "delquota -b /q/theirs", "listquota /q/ours"),
		"'digest,'"+digest, "Output quota for /q/ours count=1,bytes=-1=;byteHardLimit=1024;countHardLimit=2", "Output stat for /q/ours count=2,bytes=3")
	for _, o := range []operator{ours, apache} {
		harness.WantIn(t, o.run("quota"), "/q/ours    2       1     2     3      -     1024  soft", "/q/theirs  2       1     2     3      -     1024  soft")
		for _, name := range []string{"/zookeeper_limits", "/zookeeper_stats"} {
			harness.Equal(t, name, o.run("get", "/zookeeper/quota/q/ours"+name), o.run("get", "/zookeeper/quota/q/theirs"+name))
		}
		harness.WantIn(t, o.try("create", "/q/ours/b").stderr, "a quota is exceeded")
	}
	apache.run("quota", "delete", "/q/theirs")
	ours.run("quota", "delete", "/q/ours")
	harness.Equal(t, "what is left", ours.run("ls", "/zookeeper/quota"), "")

	// A watch begins on Apache, and its session moves to ZabKeeper.
	watch := operator{t: t, server: e[1].Addr + "," + e[0].Addr + "/q"}.command("watch", "-R", "--count", "3", "/ours")
	out, err := watch.StdoutPipe()
	harness.Check(t, err)
	harness.Check(t, watch.Start())
	lines := bufio.NewScanner(out)
	next := func(want string) {
		t.Helper()
		lines.Scan()
		harness.Equal(t, "the watch's line", lines.Text(), want)
	}
	next("exists /ours")
	ours.run("set", "/q/ours/a", "x")
	next("changed /ours/a")
	e[1].Kill()
	next("missed /ours")
	_, err = e.Leader()
	harness.Check(t, err)
	ours.run("delete", "/q/ours/a")
	lines.Scan()
	if lines.Text() != "missed /ours" { // The election may have cost it another connection.
		harness.Equal(t, "the watch's line", lines.Text(), "deleted /ours/a")
	}
	harness.Check(t, watch.Wait())
}
