//go:build conformance

package incident

import (
	"crypto/tls"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/zabkeeper/zabkeeper/conformance/internal/certtest"
	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wiretest"
)

// Each test here follows a section of docs/operate/procedures.md, and runs that section's own command lines.

// exampleSession stands for a session in those lines.
const exampleSession = "0x100004f2a9c0001"

// A procedure is the command lines of one section, which a test must run to the last.
type procedure struct {
	operator
	lines []string
	next  int
	dir   string
}

func follow(t *testing.T, heading string, e harness.Ensemble) *procedure {
	_, section, _ := strings.Cut(harness.ReadFile(t, "../../docs/operate/procedures.md"), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	p := &procedure{operator: operator{t: t, server: e.ConnectString(), auth: harness.AdministratorAuth}, dir: t.TempDir()}
	for _, line := range regexp.MustCompile(`(?m)^    (.+)`).FindAllStringSubmatch(section, -1) {
		p.lines = append(p.lines, line[1])
	}
	t.Cleanup(func() {
		if !t.Failed() {
			harness.Equal(t, "the lines of the section that were run", p.next, len(p.lines))
		}
	})
	return p
}

// step runs the next line in a shell, with this test's values in place of the examples, and returns its output.
func (p *procedure) step(exampleAndValue ...string) string {
	p.t.Helper()
	line := strings.NewReplacer(exampleAndValue...).Replace(p.lines[p.next])
	p.next++
	cmd := p.command()
	cmd.Env = append(cmd.Env, "PATH="+filepath.Dir(cmd.Path)+":"+os.Getenv("PATH"))
	cmd.Path, cmd.Args, cmd.Dir, cmd.Stdin = "/bin/bash", []string{"bash", "-o", "pipefail", "-c", line}, p.dir, strings.NewReader(p.stdin)
	out, err := cmd.CombinedOutput()
	if err != nil {
		p.t.Fatalf("%s: %v\n%s", line, err, out)
	}
	p.t.Logf("$ %s\n%s", line, out)
	return string(out)
}

// stepUntil repeats the next line until its output matches, and returns the submatches.
func (p *procedure) stepUntil(pattern string, exampleAndValue ...string) (found []string) {
	p.t.Helper()
	at := p.next
	harness.Await(p.t, pattern, func() bool {
		p.next = at
		found = regexp.MustCompile(pattern).FindStringSubmatch(p.step(exampleAndValue...))
		return found != nil
	})
	return found
}

func threeMembers(t *testing.T, settings ...string) harness.Ensemble {
	return harness.ServeEnsemble(t, administered(append(settings, "preAllocSize=64")...), harness.ZabKeeper, harness.ZabKeeper, harness.ZabKeeper)
}

func goZooKeeper(t *testing.T, servers string) *zk.Conn {
	conn, _, err := zk.Connect(strings.Split(servers, ","), harness.Patience, zk.WithLogger(silent{}))
	harness.Check(t, err)
	t.Cleanup(func() { go conn.Close() }) // Close waits a second if the server has stopped.
	return conn
}

type silent struct{}

func (silent) Printf(string, ...any) {}

func TestTheProcedureForAnUpgrade(t *testing.T) {
	t.Parallel()
	e := harness.ServeEnsemble(t, harness.Administered(harness.Config{}), harness.Release, harness.Release, harness.Release)
	client := goZooKeeper(t, e.ConnectString())
	_, err := client.Create("/held", nil, zk.FlagEphemeral, zk.WorldACL(zk.PermAll))
	harness.Check(t, err)
	session, leader, p := client.SessionID(), leaderOf(t, e), follow(t, "An upgrade", e)
	p.auth = ""

	harness.WantIn(t, p.step("zk1:8080", leader.AdminAddr), "verified")
	for _, s := range append(e.Without(leader), leader) {
		p.next = 1
		p.step("/etc/zabkeeper/zoo.cfg", s.ConfigFile)
		p.stepUntil(fmt.Sprintf(`(?m)^%d .* yes$`, s.ID))
		p.step("systemctl restart zabkeeper", fmt.Sprint("kill ", s.Pid()))
		harness.ExitStatus(t, s.Process)
		harness.Check(t, s.Start(harness.ZabKeeper))
	}
	harness.WantIn(t, p.step(), "are equal")
	harness.Eventually(t, "the owner of the ephemeral", func() int64 {
		_, stat, err := client.Exists("/held")
		if err != nil {
			return 0
		}
		return stat.EphemeralOwner
	}, session)
}

func TestTheProcedureForMovingTheLeader(t *testing.T) {
	t.Parallel()
	e := threeMembers(t)
	old, p := leaderOf(t, e), follow(t, "Moving the leader", e)
	client, next := wiretest.Open(t, old.Addr), e.Without(old)[0]
	harness.WantIn(t, p.step(), "FSYNC")
	p.step("--to 2", fmt.Sprint("--to ", next.ID))
	harness.Equal(t, "the leader", leaderOf(t, e).ID, next.ID)
	client.Do(t, wire.Create("/on-the-same-connection", nil, 0))
}

func TestTheProcedureForAddingAnObserver(t *testing.T) {
	t.Parallel()
	e, lines := threeAndASpare(t)
	editConfig(t, e[3], `(server\.4=.*):participant`, "$1:observer")
	harness.Check(t, e[:3].Start(harness.ZabKeeper, harness.ZabKeeper, harness.ZabKeeper))
	harness.Check(t, e[3].Launch(harness.ZabKeeper))
	p := follow(t, "Adding an observer", e[:3])
	p.stepUntil(`(?m)^4 .*non-voting`) // It is joining for too short a time to be seen for certain.
	p.step("server.4=zk4:2888:3888:observer;2181", strings.Replace(lines[3], "participant", "observer", 1))
	p.stepUntil(`(?m)^4 .*observer`)
	harness.Eventually(t, "its mode", func() string { mode, _ := e[3].Mode(); return mode }, "observer")
	wiretest.Open(t, e[3].Addr).Do(t, wire.Create("/through-the-observer", nil, 0))
}

func TestTheProcedureForRotatingCertificates(t *testing.T) {
	t.Parallel()
	oldCA, newCA, dir := certtest.SelfSigned(t, "old"), certtest.SelfSigned(t, "new"), t.TempDir()
	keys, trusted := filepath.Join(dir, "keys.pem"), filepath.Join(dir, "trusted.pem")
	fill := func(store string, sources ...string) {
		var text string
		for _, source := range sources {
			text += harness.ReadFile(t, source)
		}
		harness.Check(t, os.WriteFile(store, []byte(text), 0o600))
	}
	oldCert, newCert := oldCA.Issue(t, "member", "127.0.0.1"), newCA.Issue(t, "member", "127.0.0.1")
	fill(keys, oldCert.KeyStore)
	fill(trusted, oldCA.TrustStore)
	stores := func(prefix string) string {
		return fmt.Sprintf("%[1]skeyStore.location=%s\n%[1]strustStore.location=%[3]s", prefix, keys, trusted)
	}
	e := threeMembers(t, "sslQuorum=true", "client.portUnification=true", stores("ssl."), stores("ssl.quorum."))
	p := follow(t, "Rotating certificates", e)
	p.env = []string{"CLIENT_JVMFLAGS=-Dzookeeper." + strings.ReplaceAll(stores("ssl."), "\n", " -Dzookeeper.")}
	round := func(store string, sources ...string) {
		fill(store, sources...)
		p.next = 0
		harness.Equal(t, "the stores that were reloaded", strings.Count(p.step(), "reloaded"), 6)
	}
	round(trusted, oldCA.TrustStore, newCA.TrustStore)
	round(keys, newCert.KeyStore)
	round(trusted, newCA.TrustStore)

	for _, s := range e {
		conn, err := tls.Dial("tcp", s.Addr, newCA.Client(newCert))
		harness.Check(t, err)
		_ = conn.Close()
	}
	harness.Check(t, e.CrashLeader(harness.ZabKeeper)) // The members now connect to each other anew.
	p.env = []string{"CLIENT_JVMFLAGS=-Dzookeeper.ssl.keyStore.location=" + oldCert.KeyStore + " -Dzookeeper.ssl.trustStore.location=" + trusted}
	harness.Equal(t, "the old certificate gets in", p.try("whoami", "--tls").status == 0, false)
}

func TestTheProcedureForRotatingPasswords(t *testing.T) {
	t.Parallel()
	cfg, jaas := withJAAS(t, "old")
	e := harness.ServeEnsemble(t, cfg, harness.ZabKeeper, harness.ZabKeeper, harness.ZabKeeper)
	p := follow(t, "Rotating passwords", e)
	p.stdin = "new-password\n"
	digest := strings.TrimSpace(p.step())
	for _, s := range e {
		replaceInFile(t, s.ConfigFile, harness.Administrator, "DigestAuthenticationProvider.superDigest="+digest)
	}
	p.step()
	harness.WantIn(t, p.step(), "and an administrator")
	p.isRefused("sessions")

	p.auth = "digest:super:new-password"
	p.run("create", "--parents", "/app/key")
	reads := func() (statuses []int) {
		for _, password := range []string{"old", "new"} {
			statuses = append(statuses, operator{t: t, server: p.server, auth: "digest:app:" + password}.try("get", "/app/key").status)
		}
		return statuses
	}
	for _, password := range []string{"old", "new"} {
		harness.Check(t, os.WriteFile(filepath.Join(p.dir, password), []byte(password+"\n"), 0o600))
	}
	p.step()
	harness.Equal(t, "the reads with both passwords allowed", reads(), []int{0, 0})
	p.step()
	harness.Equal(t, "the reads afterwards", reads(), []int{4, 0})

	for _, edit := range [][]string{
		{`user_peer="old-peer"`, `user_peer="old-peer" user_second="next"`},
		{`username="peer" password="old-peer"`, `username="second" password="next"`},
		{`user_peer="old-peer" `, ""},
	} {
		replaceInFile(t, jaas, edit...)
		harness.WantIn(t, p.run("reload"), "reloaded")
	}
	harness.Check(t, e.CrashLeader(harness.ZabKeeper))
}

func TestTheProcedureForAStuckLock(t *testing.T) {
	t.Parallel()
	e := threeMembers(t)
	holder, waiter, open := goZooKeeper(t, e[1].Addr), goZooKeeper(t, e[2].Addr), zk.WorldACL(zk.PermAll)
	harness.Check(t, zk.NewLock(holder, "/locks/orders", open).Lock())
	acquired := make(chan error, 1)
	go func() { acquired <- zk.NewLock(waiter, "/locks/orders", open).Lock() }()

	p, id := follow(t, "A stuck lock", e), func(c *zk.Conn) string { return fmt.Sprintf("%#x", uint64(c.SessionID())) }
	found := p.stepUntil(`(?s)(0x[0-9a-f]+).*(0x[0-9a-f]+)`)
	harness.Equal(t, "the holder and the waiter", found[1:], []string{id(holder), id(waiter)})
	harness.WantIn(t, p.step(exampleSession, found[1]), "/locks/orders/")
	harness.Equal(t, "locks acquired after the dry run", len(acquired), 0)
	p.step(exampleSession, found[1])
	harness.Check(t, <-acquired)
	after := p.step()
	harness.WantIn(t, after, found[2])
	harness.WantNotIn(t, after, found[1])
}

func TestTheProcedureForARunawayClient(t *testing.T) {
	t.Parallel()
	e := threeMembers(t, "enforceQuota=true")
	runaway, p := newLoader(t, e[2], "crawler:secret"), follow(t, "A runaway client", e)
	runaway.send(wire.Create("/app", nil, 0), wire.Create("/app/queue", nil, 0))
	runaway.repeat(3000, func(int) wire.Request { return wire.Create("/app/queue/job-", []byte("job"), wire.Sequential) })

	harness.WantIn(t, p.stepUntil(`(?s).*` + runaway.id + `.*`)[0], "/app/queue", "crawler")
	harness.WantIn(t, p.step(), "/app")
	harness.WantIn(t, p.step("10.0.0.7", "127.0.0.1"), runaway.id)
	p.step("10000", "3000")
	p.step(exampleSession, runaway.id)
	harness.WantNotIn(t, p.run("sessions"), runaway.id)
	harness.WantIn(t, strangerTo(t, e[2]).try("create", "--sequential", "/app/queue/job-").stderr, "quota")
}

func TestTheProcedureForAnAccidentalDelete(t *testing.T) {
	t.Parallel()
	e := threeMembers(t)
	p := follow(t, "An accidental delete", e)
	p.run("create", "--parents", "/app/queue/job-1", "first")
	p.run("create", "/app/queue/job-2", "second")
	tree := func() []string { return slices.Sorted(strings.Lines(p.run("export", "/app/queue"))) }
	before := tree()
	operator{t: t, server: e[2].Addr, auth: "digest:intern:secret"}.run("delete", "-r", "/app/queue")

	found := p.stepUntil(`(?s)intern.*zabkeeper export --as-of (0x[0-9a-f]+) /app/queue \| zabkeeper import -`)
	p.step("0x500000a2f", found[1])
	harness.Equal(t, "the subtree", tree(), before)
}
