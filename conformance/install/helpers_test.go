//go:build conformance

package install

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

const checkout = "../.."

// run returns the output of a command that must succeed.
func run(t *testing.T, dir string, argv ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return string(out)
}

func need(t *testing.T, program, pkg string) string {
	t.Helper()
	path, err := harness.Debian(program, pkg)
	harness.Check(t, err)
	return path
}

func onlyFile(t *testing.T, dir, pattern string) string {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(dir, pattern))
	if len(files) != 1 {
		t.Fatalf("%s in %s: %q, %v", pattern, dir, files, err)
	}
	return files[0]
}

// serve runs a command that becomes a server on the ports of s, and waits until that server serves.
func serve(t *testing.T, s *harness.Server, argv ...string) {
	t.Helper()
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = s.Dir
	s.Process = harness.Run(t, cmd)
	harness.Check(t, s.AwaitServing())
}

func stop(t *testing.T, s *harness.Server) {
	t.Helper()
	if status, err := s.Stop(); status != 143 {
		t.Fatalf("stopped with status %d, %v", status, err)
	}
}

// zkCli runs one command of Apache's zkCli against s.
func zkCli(t *testing.T, s *harness.Server, command ...string) string {
	t.Helper()
	argv, err := harness.Java("", "-Dorg.slf4j.simpleLogger.defaultLogLevel=off", "org.apache.zookeeper.ZooKeeperMain", "-server", s.Addr)
	harness.Check(t, err)
	return run(t, s.Dir, append(argv, command...)...)
}

func writeWithZkCli(t *testing.T, s *harness.Server) {
	t.Helper()
	harness.WantIn(t, zkCli(t, s, "create", "/installed", "still here"), "Created /installed")
}

func readWithZkCli(t *testing.T, s *harness.Server) {
	t.Helper()
	harness.WantIn(t, zkCli(t, s, "get", "/installed"), "still here")
}
