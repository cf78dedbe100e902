//go:build conformance

package deployment

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

func abs(t *testing.T, path string) string {
	path, err := filepath.Abs(path)
	harness.Check(t, err)
	return path
}

func binary(t *testing.T) string { return abs(t, "../../bin/zabkeeper") }

func write(t *testing.T, path, text string) {
	t.Helper()
	harness.Check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	harness.Check(t, os.WriteFile(path, []byte(text), 0o644))
}

// install copies files into a new directory named bin, and returns its path.
func install(t *testing.T, files ...string) string {
	bin := filepath.Join(t.TempDir(), "bin")
	harness.Check(t, os.Mkdir(bin, 0o755))
	// cp does the copying. If this process opened the file for writing, a child that another test forks could inherit
	// the descriptor, and running the file would then fail with "text file busy".
	run(t, nil, append(append([]string{"cp"}, files...), bin)...).expect(t, 0, "")
	return bin
}

// environment returns an environment that inherits nothing but PATH from this process.
func environment(pairs ...string) []string {
	return append([]string{"PATH=" + os.Getenv("PATH"), "USER=zk"}, pairs...)
}

type outcome struct {
	status         int
	stdout, stderr string
}

func run(t *testing.T, env []string, argv ...string) outcome {
	t.Helper()
	// Clean-ups call this too, so t.Context would not do.
	ctx, cancel := context.WithTimeout(context.Background(), harness.Patience)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = environment(env...), &stdout, &stderr
	if err := harness.RunTied(cmd); cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return outcome{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// atTheEnd runs a command when the test ends, even if a timeout or an interrupt skips the clean-ups. It is for stopping
// the servers that a script starts, which are not children of this process.
func atTheEnd(t *testing.T, env []string, argv ...string) {
	cmd := exec.Command("sh", append([]string{"-c", `read -r _; exec "$@"`, "sh"}, argv...)...)
	cmd.Env, cmd.SysProcAttr = environment(env...), &syscall.SysProcAttr{Setpgid: true}
	held, err := cmd.StdinPipe()
	harness.Check(t, err)
	harness.Check(t, cmd.Start())
	t.Cleanup(func() {
		if err := errors.Join(held.Close(), cmd.Wait()); err != nil {
			t.Errorf("%q: %v", argv, err)
		}
	})
}

// expect checks the exit status, and that pattern matches the whole standard output.
func (o outcome) expect(t *testing.T, status int, pattern string) {
	t.Helper()
	if o.status != status || !regexp.MustCompile(`(?s)\A`+pattern+`\z`).MatchString(o.stdout) {
		t.Fatalf("want status %d and %q, got %d and\n%s\n%s", status, pattern, o.status, o.stdout, o.stderr)
	}
}

func portOf(addr string) string { return addr[strings.LastIndex(addr, ":")+1:] }
