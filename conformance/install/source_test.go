//go:build conformance

package install

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

func TestGoInstallInAFreshClone(t *testing.T) {
	t.Parallel()
	clone, bin := t.TempDir(), t.TempDir()
	run(t, checkout, "git", "clone", "--quiet", ".", clone)
	run(t, clone, "env", "GOBIN="+bin, "go", "install", "./cmd/zabkeeper")
	harness.Check(t, os.RemoveAll(clone))

	s := harness.Prepare(t, harness.Config{})
	serve(t, s, filepath.Join(bin, "zabkeeper"), "serve", s.ConfigFile)
	writeWithZkCli(t, s)
	readWithZkCli(t, s)
}

// The other module's test is the first example in the manual.
func TestAnotherModuleImportsServertest(t *testing.T) {
	t.Parallel()
	root, err := filepath.Abs(checkout)
	harness.Check(t, err)
	manual, err := os.ReadFile(filepath.Join(root, "docs/start/recipes.md"))
	harness.Check(t, err)
	example := regexp.MustCompile(`(?s)func TestMyService.*?\n}\n`).FindString(string(manual))
	example = regexp.MustCompile(`// \.\.\.`).ReplaceAllString(example, `path, err := conn.Create("/mine", nil, 0, zk.WorldACL(zk.PermAll))
		t.Log("created", path, err)`)

	module := t.TempDir()
	harness.Check(t, os.WriteFile(filepath.Join(module, "service_test.go"), []byte(`package service
		import ("testing"; "time"; "github.com/go-zookeeper/zk"; "github.com/zabkeeper/zabkeeper/server/servertest")
		`+example), 0o644))
	run(t, module, "go", "mod", "init", "example.com/service")
	run(t, module, "go", "mod", "edit", "-require=github.com/zabkeeper/zabkeeper@v0.0.0", "-replace=github.com/zabkeeper/zabkeeper="+root)
	run(t, module, "cp", filepath.Join(root, "go.sum"), ".") // With go.sum, Go need not ask the checksum database.
	harness.WantIn(t, run(t, module, "go", "test", "-mod=mod", "-vet=off", "-v", "-timeout=2m"), "created /mine <nil>", "--- PASS: TestMyService")
}
