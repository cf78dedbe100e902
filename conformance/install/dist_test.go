//go:build conformance

package install

import (
	"debug/elf"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/server"
)

// TestDist builds only for this machine, because each other platform would need a full compilation.
func TestDist(t *testing.T) {
	t.Parallel()
	dist := t.TempDir()
	run(t, checkout, "make", "dist", "DIST="+dist, "PLATFORMS=linux/"+runtime.GOARCH)
	_, version, _ := strings.Cut(server.Version, "-zabkeeper-")
	tarball := onlyFile(t, dist, "zabkeeper-"+version+"-linux-"+runtime.GOARCH+".tar.gz")
	deb := onlyFile(t, dist, "zabkeeper_"+version+"_"+runtime.GOARCH+".deb")
	rpm := onlyFile(t, dist, "zabkeeper-"+version+"-1.*.rpm")
	harness.WantIn(t, run(t, dist, "sha256sum", "--check", "SHA256SUMS"), ".tar.gz: OK", ".deb: OK", ".rpm: OK")

	t.Run("tarball", func(t *testing.T) { testTarball(t, tarball) })
	t.Run("deb", func(t *testing.T) { testDeb(t, deb) })
	t.Run("deb in the place of Apache", func(t *testing.T) { testInPlace(t, deb) })
	t.Run("rpm", func(t *testing.T) { testRPM(t, rpm) })

	const index = "usr/share/doc/zabkeeper/docs/README.md"
	t.Run("manual in the tarball", func(t *testing.T) { testManual(t, tarball, `tar -xf "$0" --strip-components=1`, "README.md") })
	t.Run("manual in the deb", func(t *testing.T) { testManual(t, deb, `dpkg-deb --extract "$0" .`, index) })
	t.Run("manual in the rpm", func(t *testing.T) {
		testManual(t, rpm, need(t, "rpm2archive", "rpm")+` - <"$0" | tar -xz`, index)
	})
	t.Run("lintian", func(t *testing.T) { testLintian(t, deb) })
}

func testTarball(t *testing.T, tarball string) {
	s := harness.Prepare(t, harness.Config{})
	run(t, s.Dir, "tar", "-xf", tarball)
	home := onlyFile(t, s.Dir, "zabkeeper-*")
	harness.WantIn(t, run(t, home, "bin/zabkeeper", "--version"), server.Version)
	harness.WantIn(t, run(t, home, "cat", "LICENSES"), "Apache License", "The Go Authors", "github.com/rs/zerolog\n\nMIT License")
	harness.WantIn(t, run(t, home, "bash", "-c", "source completions/zabkeeper.bash && complete -p zabkeeper"), "-F __start_zabkeeper")

	binary, err := elf.Open(filepath.Join(home, "bin/zabkeeper"))
	harness.Check(t, err)
	defer binary.Close()
	if slices.ContainsFunc(binary.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		t.Error("the binary is not static")
	}

	sample := run(t, home, "cat", "conf/zoo_sample.cfg")
	harness.Check(t, os.WriteFile(filepath.Join(home, "conf/zoo.cfg"), []byte(sample+ownPorts(t, s)), 0o644))
	serve(t, s, filepath.Join(home, "bin/zkServer.sh"), "start-foreground")
	writeWithZkCli(t, s)
	readWithZkCli(t, s)
}

// ownPorts returns lines to append to a sample zoo.cfg, so that the server listens on the client port of s and on no
// well-known port.
func ownPorts(t *testing.T, s *harness.Server) string {
	metrics := harness.FreePort(t)
	return strings.ReplaceAll("clientPortAddress=127.0.0.1\nclientPort="+s.Addr+"\nmetricsProvider.httpPort="+metrics.Addr()+
		"\nadmin.enableServer=false\n", "127.0.0.1:", "")
}
