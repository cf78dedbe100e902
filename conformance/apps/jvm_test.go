//go:build apps

package apps

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

// jvm is the command line of a JVM with one application's class path.
type jvm []string

// newJVM compiles the application's directory.
func newJVM(t *testing.T, app string, options ...string) jvm {
	sources, err := filepath.Glob(app + "/*.java")
	harness.Check(t, err)
	// With a hosts file of its own, an application that looks up its machine's name asks no name server.
	machine, err := os.Hostname()
	harness.Check(t, err)
	hosts := writeFile(t, "hosts", "127.0.0.1 localhost "+machine)
	return slices.Concat(harness.JavaWith(t, "apps/"+app, append(sources, "Driver.java")...),
		[]string{"-Djdk.net.hosts.file=" + hosts, "-Djava.net.preferIPv4Stack=true", "-Djava.io.tmpdir=" + t.TempDir()}, options)
}

func (j jvm) command(args ...string) *exec.Cmd {
	return exec.Command(j[0], slices.Concat(j[1:], args)...)
}

// node is one server of an application.
type node struct {
	*harness.Process
	port *harness.Port
	args []string // of its JVM
}

func newNode(t *testing.T) *node {
	port, err := harness.ReservePort()
	harness.Check(t, err)
	t.Cleanup(port.Release)
	return &node{port: port}
}

func (n *node) start(t *testing.T, j jvm) { n.Process = harness.Run(t, j.command(n.args...)) }

// drive starts a client under Driver.java, and returns a function that calls one of its methods.
func (j jvm) drive(t *testing.T, class, arg string) func(call string) string {
	cmd := j.command("Driver", class, arg)
	calls, err := cmd.StdinPipe()
	harness.Check(t, err)
	results, stdout, err := os.Pipe()
	harness.Check(t, err)
	t.Cleanup(func() { results.Close() })
	cmd.Stdout = stdout
	harness.Run(t, cmd)
	harness.Check(t, stdout.Close())

	lines := bufio.NewReader(results)
	return func(call string) string {
		t.Helper()
		_, err := fmt.Fprintln(calls, call)
		harness.Check(t, err)
		// The client's own timeout is shorter, because its message says more.
		harness.Check(t, results.SetReadDeadline(time.Now().Add(2*harness.Patience)))
		result, err := lines.ReadString('\n')
		if err != nil {
			t.Fatalf("%s: %v", call, err)
		}
		return strings.TrimSpace(result)
	}
}

func writeFile(t *testing.T, name string, lines ...string) string {
	path := filepath.Join(t.TempDir(), name)
	harness.Check(t, os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o644))
	return path
}
