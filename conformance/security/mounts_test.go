//go:build conformance

package security

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

// withMounts returns a wrapper for Launch that runs a script in the server's directory. The script runs in a new mount
// namespace, so only that server sees its mounts.
func withMounts(script string) []string {
	return []string{"unshare", "--map-root-user", "--mount", "sh", "-ec", script + `; exec "$0" "$@"`}
}

func launch(t *testing.T, wrapper []string, members ...*harness.Server) {
	t.Helper()
	for _, s := range members {
		harness.Check(t, s.Launch(harness.ZabKeeper, wrapper...))
	}
	for _, s := range members {
		harness.Check(t, s.AwaitServing())
	}
}

func TestReconfigWithAZooCfgThatKeepsNoChange(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{
		"a read-only directory": `mount --bind data data; mount --rbind "$PWD" "$PWD"; mount -o remount,bind,ro "$PWD"`,
		"a directory made anew": `mkdir -p conf; mount -t tmpfs tmpfs conf; cp zoo.cfg conf; set -- "$1" conf/zoo.cfg`,
		"a mounted file":        "mount --bind zoo.cfg zoo.cfg",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const super = "super:" + password
			e := harness.PrepareEnsemble(t, 3, harness.Config{Settings: []string{
				"reconfigEnabled=true", "DigestAuthenticationProvider.superDigest=" + wire.Digest(super),
			}})
			static := harness.ReadFile(t, e[0].ConfigFile)
			reconfig := func(joining, leaving string) string {
				return string(connect(t, e[1].Addr).ok(wire.Auth("digest", super), wire.Req(wire.OpReconfig, joining, leaving, wire.Null, int64(-1))).Data)
			}
			restartInto := func(want string) {
				_, version, _ := strings.Cut(want, "version=")
				for _, s := range e {
					harness.Await(t, "the stored membership", func() bool {
						text, _ := os.ReadFile(filepath.Join(s.DataDir, "zabkeeper.membership"))
						return strings.Contains(string(text), "active.version="+version+"\n")
					})
				}
				for _, s := range e {
					s.Kill()
				}
				launch(t, withMounts(script), e...)
				for _, s := range e {
					harness.Equal(t, "the membership", string(connect(t, s.Addr).ok(wire.GetData("/zookeeper/config", false)).Data), want)
				}
				wantReplication(t, e...)
			}
			launch(t, withMounts(script), e...)
			restartInto(reconfig(wire.Null, "1"))
			harness.WantIn(t, e[1].Log(), "zabkeeper.membership: its membership")
			restartInto(reconfig(regexp.MustCompile(`server\.1=.*`).FindString(static), wire.Null))

			harness.Equal(t, "zoo.cfg", harness.ReadFile(t, e[0].ConfigFile), static)
			beside, err := filepath.Glob(e[0].ConfigFile + ".*")
			harness.Check(t, err)
			harness.Equal(t, "the files beside it", len(beside), 0)

			e[0].Kill()
			harness.Check(t, e[0].Launch(harness.ZabKeeper, withMounts(script+`; shift; set check "$@"`)...))
			if status, err := e[0].Wait(); status != 0 {
				t.Errorf("check ends with %d (%v)", status, err)
			}
		})
	}
}

func TestALaterNameOfAnAddressCountsWithTheCResolver(t *testing.T) {
	t.Parallel()
	binary := filepath.Join(t.TempDir(), "zabkeeper")
	_, err := run("", []string{"CGO_ENABLED=1"}, "go", "build", "-o", binary, "../../cmd/zabkeeper")
	harness.Check(t, err)
	e := harness.PrepareEnsemble(t, 2, harness.Config{Settings: quorumTLS(t, "by-name.plain.pem", "ca.pem")})
	launch(t, withMounts(fmt.Sprintf(`mount --bind %q /etc/hosts; mount --bind %q /etc/nsswitch.conf; GODEBUG=netdns=cgo exec %q "$@"`,
		write(t, "hosts", "127.0.0.1 first.invalid localhost\n"), write(t, "nsswitch.conf", "hosts: files\n"), binary)), e...)
	wantReplication(t, e...)
}

func TestARollingRestartWithAnEditedZooCfgIsNoReconfig(t *testing.T) {
	t.Parallel()
	mounted := withMounts("mount --bind zoo.cfg zoo.cfg")
	all := harness.PrepareEnsemble(t, 4, harness.Config{Settings: []string{"reconfigEnabled=true"}})
	e, fourth := all[:3], regexp.MustCompile(`server\.4=.*`)
	line := fourth.FindString(harness.ReadFile(t, e[0].ConfigFile))
	awaitOldLines := func(s *harness.Server) {
		harness.Await(t, "the stored membership", func() bool {
			text, _ := os.ReadFile(filepath.Join(s.DataDir, "zabkeeper.membership"))
			return strings.Contains(string(text), "active.version=1")
		})
	}
	for _, s := range e {
		harness.Check(t, os.WriteFile(s.ConfigFile, []byte(fourth.ReplaceAllString(harness.ReadFile(t, s.ConfigFile), "")), 0o600))
	}
	launch(t, mounted, e...)
	for _, s := range e {
		awaitOldLines(s)
	}
	for _, s := range e {
		s.Kill()
		harness.Check(t, s.Configure(line))
		launch(t, mounted, s)
		wantReplication(t, e...)
		awaitOldLines(s)
	}
	for _, s := range e {
		s.Kill()
	}
	launch(t, mounted, all...)
	harness.WantIn(t, string(connect(t, e[0].Addr).ok(wire.GetData("/zookeeper/config", false)).Data), "server.4=")
}
