//go:build conformance

package deployment

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/certtest"
	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

// selfSigned returns the settings of a key store, and of a trust store that has its certificate.
func selfSigned(t *testing.T, address string) (keys, trust string) {
	c := certtest.SelfSigned(t, "zk", address)
	return "ssl.keyStore.location=" + c.KeyStore, "ssl.trustStore.location=" + c.TrustStore
}

func clientFlags(settings ...string) []string {
	return []string{"CLIENT_JVMFLAGS=-Dzookeeper.client.secure=true -Dzookeeper." + strings.Join(settings, " -Dzookeeper.")}
}

// onlySecure turns a server's client port into a secure port. Call it before the server starts.
func onlySecure(t *testing.T, s *harness.Server) {
	text := strings.ReplaceAll(harness.ReadFile(t, s.ConfigFile), "\nclientPort", "\nsecureClientPort")
	write(t, s.ConfigFile, regexp.MustCompile(`;.*`).ReplaceAllString(text, ""))
	harness.Check(t, s.Launch(harness.ZabKeeper))
}

func await(t *testing.T, env []string, want string, argv ...string) {
	t.Helper()
	var got outcome
	harness.Check(t, harness.Poll(func() error {
		got = run(t, env, argv...)
		if !strings.Contains(got.stdout, want) {
			return fmt.Errorf("no %q in %+v", want, got)
		}
		return nil
	}))
	got.expect(t, 0, ".*"+regexp.QuoteMeta(want)+".*")
}

func TestStatusOnASecurePort(t *testing.T) {
	t.Parallel()
	keys, trust := selfSigned(t, "127.0.0.1")
	_, otherTrust := selfSigned(t, "127.0.0.1")
	e := harness.PrepareEnsemble(t, 3, harness.Config{Settings: []string{keys, trust, "4lw.commands.whitelist=srvr"}})
	for _, s := range e {
		onlySecure(t, s)
	}
	await(t, clientFlags(keys, trust), "3 of 3 voters", binary(t), "status", "--tls", e.ConnectString())
	found := strings.Replace(found(e[0]), "false", "true", 1)
	ours := ourScript(t)
	for _, script := range []string{ours, apachesScript(t)} {
		run(t, clientFlags(keys, trust), script, "status", e[0].ConfigFile).expect(t, 0, `.*`+found+`Mode: (leader|follower)\n`)
	}
	for cause, env := range map[string][]string{
		"TLS needs -Dzookeeper.ssl.trustStore": nil, "unknown authority": clientFlags(keys, otherTrust), "Error: ": clientFlags(trust),
	} {
		got := run(t, env, ours, "status", e[0].ConfigFile)
		if got.expect(t, 1, found+notRunning); !strings.Contains(got.stderr, cause) {
			t.Errorf("want %q in %q", cause, got.stderr)
		}
	}
	check(t, e[0]).expect(t, 0, `.*\nwarning +secure port [^\n]*taken.*`)
}

func TestTheClientAndBackupOverTLS(t *testing.T) {
	t.Parallel()
	keys, trust := selfSigned(t, "127.0.0.1")
	_, otherTrust := selfSigned(t, "127.0.0.1")
	quorum := strings.NewReplacer("ssl.", "ssl.quorum.").Replace
	s := harness.Prepare(t, harness.Config{Admin: true, Settings: []string{
		keys, trust, quorum(keys), quorum(trust), "admin.forceHttps=true", "admin.needClientAuth=true",
	}})
	onlySecure(t, s)
	env, zabkeeper, file := clientFlags(keys, trust), binary(t), filepath.Join(t.TempDir(), "backup")
	await(t, env, "zookeeper", zabkeeper, "ls", "--tls", "-s", s.Addr, "/")
	// Give every permission on the root znode to the certificate, and to nobody else.
	root := filepath.Join(t.TempDir(), "root")
	write(t, root, `{"path":"/","data":"mine","acl":["x509:CN=zk:cdrwa"]}`)
	run(t, env, zabkeeper, "import", "--tls", "-s", s.Addr, "--overwrite", root).expect(t, 0, ".*overwrote 1.*")
	run(t, env, zabkeeper, "get", "--tls", "-s", s.Addr, "/").expect(t, 0, "mine")

	fails := func(status int, env []string, cause string, args ...string) {
		t.Helper()
		got := run(t, env, append([]string{zabkeeper}, args...)...)
		if got.expect(t, status, ""); !strings.Contains(got.stderr, cause) {
			t.Errorf("%v: want %q in %q", args, cause, got.stderr)
		}
	}
	fails(5, clientFlags(keys, otherTrust), "no session", "get", "--tls", "--timeout", "1s", "-s", s.Addr, "/")
	fails(1, clientFlags(keys, otherTrust), "unknown authority", "backup", "--tls", s.AdminAddr, file)
	fails(1, env, "needs --tls", "backup", s.AdminAddr, file)
	fails(1, env, "with --tls", "backup", "https://"+s.AdminAddr, file)
	fails(1, env, "https URL", "backup", "--tls", "http://"+s.AdminAddr, file)
	run(t, env, zabkeeper, "backup", "--tls", s.AdminAddr, file).expect(t, 0, ".*digest verified.*")
}

// The leader takes no clients, and its admin server takes only TLS under another path.
func TestATransferReachesALeaderThatServesNoClients(t *testing.T) {
	t.Parallel()
	keys, trust := selfSigned(t, "127.0.0.1")
	quorum := strings.NewReplacer("ssl.", "ssl.quorum.").Replace
	e := harness.PrepareEnsemble(t, 3, harness.Config{Admin: true, Settings: []string{
		harness.Administrator, quorum(keys), quorum(trust), "admin.forceHttps=true", "admin.commandURL=/zk/admin", "leaderServes=no",
	}})
	for _, s := range e {
		harness.Check(t, s.Launch(harness.ZabKeeper))
	}
	env := append(clientFlags(trust), "ZABKEEPER_AUTH="+harness.AdministratorAuth, "ZABKEEPER_SERVER="+e.ConnectString())
	await(t, env, "Server 2 leads", binary(t), "leader", "transfer", "--to", "2")
	await(t, env, "Server 1 leads now", binary(t), "leader", "transfer", "--to", "1")
	admin := "https://" + e[0].AdminAddr + "/zk/admin"
	got := run(t, env, binary(t), "leader", "transfer", "--to", "2", "--admin", admin)
	got.expect(t, 5, "")
	harness.WantIn(t, got.stderr, "with --tls")
	run(t, env, binary(t), "leader", "transfer", "--to", "2", "--tls", "--admin", admin).expect(t, 0, "Server 2 leads now.*")
}

func TestStatusChecksTheServersName(t *testing.T) {
	t.Parallel()
	keys, trust := selfSigned(t, "127.0.0.2")
	s := harness.Prepare(t, harness.Config{Settings: []string{keys, trust, "ssl.clientAuth=none"}})
	onlySecure(t, s)
	await(t, clientFlags(trust, "ssl.hostnameVerification=false"), "standalone", binary(t), "status", "--tls", s.Addr)
	run(t, clientFlags(trust), binary(t), "status", "--tls", s.Addr).expect(t, 1, `.*is not for 127\.0\.0\.1.*`)
}
