//go:build conformance

package monitoring

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

// ensembleScript copies the script of `make ensemble` into a new directory, with free ports in the place of its own.
func ensembleScript(t *testing.T) (dir string) {
	t.Helper()
	script, err := os.ReadFile("../../configs/ensemble.sh")
	harness.Check(t, err)
	free := map[string]string{}
	moved := regexp.MustCompile(`\b(218|288|289|388|389|808)\d\b`).ReplaceAllStringFunc(string(script), func(fixed string) string {
		if free[fixed] == "" {
			free[fixed] = strconv.Itoa(harness.FreePort(t).Number)
		}
		return free[fixed]
	})
	harness.Equal(t, "the script's ports", len(free), 12)
	binary, err := harness.Binary()
	harness.Check(t, err)
	dir = t.TempDir()
	harness.Check(t, errors.Join(
		os.Mkdir(filepath.Join(dir, "configs"), 0o755), os.WriteFile(filepath.Join(dir, "configs/ensemble.sh"), []byte(moved), 0o755),
		os.Mkdir(filepath.Join(dir, "bin"), 0o755), os.Symlink(binary, filepath.Join(dir, "bin/zabkeeper"))))
	return dir
}

func TestMakeEnsembleStartsAPageForEachMember(t *testing.T) {
	t.Parallel()
	dir := ensembleScript(t)
	script := harness.Run(t, exec.Command("sh", filepath.Join(dir, "configs/ensemble.sh")))
	t.Cleanup(func() { _, _ = script.Stop() }) // Only a script that is asked to end stops its servers.
	harness.Check(t, harness.Poll(func() error {
		if !script.Exited() && !strings.Contains(script.Log(), "Ctrl-C") {
			return fmt.Errorf("the script has said %s", script.Log())
		}
		return nil
	}))
	pages := regexp.MustCompile(`http://127\.0\.0\.1:\d+/`).FindAllString(script.Log(), -1)
	if len(pages) != 3 {
		t.Fatalf("the script has said %s", script.Log())
	}
	b := newBrowser(t)
	for i, page := range pages {
		b.visit(page, "#/")
		b.see("#server", fmt.Sprintf("^server %d ", i+1))
		b.see("#children a bdi", exactly("zookeeper"))
	}
	password, err := os.ReadFile(filepath.Join(dir, "data/ensemble/password"))
	harness.Check(t, err)
	b.logIn("super", strings.TrimSpace(string(password)))
	b.see("#standing", exactly("An administrator"))
}
