//go:build conformance

package incident

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/zab/store"
	"github.com/zabkeeper/zabkeeper/zab/vfs"
)

// unpackBundle returns each file's content by its name. It decompresses the profiles.
func unpackBundle(t *testing.T, file string) map[string]string {
	t.Helper()
	unzip := func(b []byte) []byte {
		r, err := gzip.NewReader(bytes.NewReader(b))
		harness.Check(t, err)
		b, err = io.ReadAll(r)
		harness.Check(t, err)
		return b
	}
	files, archive := map[string]string{}, tar.NewReader(bytes.NewReader(unzip([]byte(harness.ReadFile(t, file)))))
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		harness.Check(t, err)
		content, err := io.ReadAll(archive)
		harness.Check(t, err)
		if strings.HasSuffix(header.Name, ".pprof") {
			content = unzip(content)
		}
		files[strings.TrimPrefix(header.Name, "zabkeeper-bundle/")] = string(content)
	}
}

// plantInTree has a client with a marked identity and address write marked names and data, and exceed a quota, which is logged.
// It returns that client's session id.
func plantInTree(t *testing.T, s *harness.Server) string {
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP("127.0.7.77")}}
	conn, _, err := zk.Connect([]string{s.Addr}, harness.Patience, zk.WithLogger(log.New(io.Discard, "", 0)),
		zk.WithDialer(func(network, addr string, _ time.Duration) (net.Conn, error) { return dialer.Dial(network, addr) }))
	harness.Check(t, err)
	t.Cleanup(conn.Close)
	harness.Check(t, conn.AddAuth("digest", []byte("planted-name:planted-password")))
	top := fmt.Sprint("/planted-", s.ID)
	quota := "/zookeeper/quota" + top
	for _, z := range [][2]string{
		{top, "planted-data"}, {quota, ""}, {quota + "/zookeeper_limits", "count=1,bytes=-1"}, {quota + "/zookeeper_stats", "count=0,bytes=0"},
		{top + "/planted-child", "planted-data"},
	} {
		_, err := conn.Create(z[0], []byte(z[1]), 0, zk.WorldACL(zk.PermAll))
		harness.Check(t, err)
	}
	_, err = conn.Create(top+"/planted-lock", nil, zk.FlagEphemeral, zk.AuthACL(zk.PermAll))
	harness.Check(t, err)
	_, _, _, err = conn.GetW(top)
	harness.Check(t, err)
	return fmt.Sprintf("%x", conn.SessionID())
}

func TestABundleHasWhatABugReportNeedsAndNoSecret(t *testing.T) {
	t.Parallel()
	cfg, _ := withJAAS(t, "planted", "zabkeeper.logLevel=debug", "ssl.keyStore.password=planted-store", "superUser.planted=planted-admin",
		"X509AuthenticationProvider.superUser=CN=planted", "#ssl.trustStore.password=planted-old", "someKey=planted-unknown")
	cfg.Flags = append(cfg.Flags, "-Dzookeeper.SASLAuthenticationProvider.superPassword=planted-flag", "-Dother.program=planted-property")
	e := harness.PrepareEnsemble(t, 3, cfg)
	harness.Check(t, e[0].Launch(harness.ZabKeeper, "env", "ZABKEEPER_SSL_TRUST_STORE_PASSWORD=planted-variable", "CLOUD_KEY=planted-key"))
	harness.Check(t, e[1].Start(harness.ZabKeeper))
	harness.Check(t, e[0].AwaitServing())
	harness.Check(t, e[2].Start(harness.ZabKeeper))
	admin, dir := administratorOf(t, e[0]), t.TempDir()
	secrets := []string{"planted", "127.0.7.77", "lK75jTNcA", "super:secret"}
	for _, s := range e {
		secrets = append(secrets, plantInTree(t, s))
		operator{t: t, server: s.Addr, auth: "sasl:planted-user:planted-wrong"}.try("ls", "/")
		operator{t: t, server: s.Addr, auth: "sasl:planted-user:planted-wrong"}.try("whoami")
		awaitInLog(t, s, "planted-user")
	}
	identity, err := store.ReadIdentity(vfs.OS(), filepath.Join(e[0].DataDir, "version-2"))
	harness.Check(t, err)
	harness.Equal(t, "there is a session secret", identity.Secret != [32]byte{}, true)
	part := identity.Secret[:6]
	secrets = append(secrets, string(part), hex.EncodeToString(part), base64.StdEncoding.EncodeToString(part), strings.Trim(fmt.Sprintf("%d", part), "[]"))

	file := filepath.Join(dir, "bundle.tar.gz")
	strangerTo(t, e[0]).isRefused("bundle", file)
	harness.WantIn(t, admin.run("bundle", "--cpu", "200ms", file), "server-3: 11 files", "Wrote "+file)
	awaitInLog(t, e[0], "operation=bundle\tresult=failure")
	awaitInLog(t, e[0], "operation=bundle\tresult=success")
	info, err := os.Stat(file)
	harness.Check(t, err)
	harness.Equal(t, "the mode", info.Mode(), 0o600)
	harness.WantIn(t, admin.try("bundle", file).stderr, "file exists")

	files := unpackBundle(t, file)
	for name, content := range files {
		for _, secret := range secrets {
			if at := strings.Index(name+content, secret); at >= 0 {
				t.Errorf("%s has %q: %.300q", name, secret, (name + content)[max(at-150, 0):])
			}
		}
	}
	for name, parts := range map[string][]string{
		"version.txt": {"-zabkeeper-", "go.version"}, "settings.txt": {"zoo.cfg:", "default", "ZABKEEPER_SSL_TRUST_STORE_PASSWORD", "********"},
		"status.json": {`"replica_responds": true`}, "metrics.txt": {`write_per_namespace_sum{key="name-`}, "process-metrics.txt": {"go_goroutines"},
		"log.jsonl": {`"message":"serving"`, `"session":"session-1"`, "SASL"}, "directories.txt": {"version-2/log."}, "goroutines.txt": {"runReplica"},
	} {
		harness.WantIn(t, files["server-1/"+name], parts...)
	}
	harness.Check(t, exec.Command("tar", "-xzf", file, "-C", dir).Run())
	for name, kind := range map[string]string{"cpu": "cpu", "heap": "inuse_space", "goroutine": "goroutine"} {
		top, err := exec.Command("go", "tool", "pprof", "-top", filepath.Join(dir, "zabkeeper-bundle", "server-2", name+".pprof")).CombinedOutput()
		harness.WantIn(t, fmt.Sprint(string(top), err), "Type: "+kind)
	}

	e[1].Kill()
	harness.Check(t, e[2].Freeze())
	file = filepath.Join(dir, "alone.tar.gz")
	harness.WantIn(t, admin.run("bundle", "--cpu", "0s", file), "server-1: 10 files", "server 2 is down", "server 3 does not answer")
	harness.WantIn(t, unpackBundle(t, file)["summary.json"], "is down")
}

func TestABundleHasTheWordsOfAnApacheMember(t *testing.T) {
	t.Parallel()
	e := harness.ServeEnsemble(t, administered("4lw.commands.whitelist=srvr,mntr,conf"), harness.ZabKeeper, harness.Apache39)
	session, file := plantInTree(t, e[1]), filepath.Join(t.TempDir(), "bundle.tar.gz")
	admin := administratorOf(t, e[0])
	harness.WantIn(t, admin.run("reload"), "Not seen: server 2 is Apache")
	admin.server = e.ConnectString()
	harness.WantIn(t, admin.run("bundle", "--cpu", "0s", file), "server-2: 3 files, only from its four-letter words", "no envi.txt")
	files := unpackBundle(t, file)
	harness.WantIn(t, files["server-2/mntr.txt"], "zk_znode_count")
	harness.WantNotIn(t, fmt.Sprint(files), "planted", "127.0.7.77", session)
}
