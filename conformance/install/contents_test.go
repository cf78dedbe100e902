//go:build conformance

package install

import (
	"path/filepath"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/manual"
)

// testManual unpacks an archive with the shell script unpack, and follows every link from the page start. It does not install
// the packages, because many container images tell dpkg and rpm to leave documentation out.
func testManual(t *testing.T, archive, unpack, start string) {
	dir := t.TempDir()
	run(t, dir, "bash", "-o", "pipefail", "-c", unpack, archive)
	harness.Check(t, manual.CheckLinks(filepath.Join(dir, start)))
}

// testLintian fails if lintian finds an error. Warnings pass.
func testLintian(t *testing.T, deb string) {
	run(t, t.TempDir(), need(t, "lintian", "lintian"), "--no-cfg", "--allow-root", "--fail-on=error", deb)
}
