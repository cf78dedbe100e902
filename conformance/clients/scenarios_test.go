//go:build conformance

package clients

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

var subject = harness.SubjectFlag()

// converse starts a program, and returns its standard input and the lines of its standard output.
func converse(t *testing.T, cmd *exec.Cmd) (*harness.Process, io.WriteCloser, *bufio.Scanner) {
	input, err := cmd.StdinPipe()
	harness.Check(t, err)
	// cmd.StdoutPipe would be closed when the program exits, even if output is still unread.
	said, stdout, err := os.Pipe()
	harness.Check(t, err)
	t.Cleanup(func() { _ = said.Close() })
	cmd.Stdout = stdout
	p := harness.Run(t, cmd)
	harness.Check(t, stdout.Close())
	return p, input, bufio.NewScanner(said)
}

// runScenarios runs one of the client programs and makes a subtest of each of its scenarios. The program says
//
//	PLAN name ...    first
//	CRASH            when every scenario is ready for that; it is answered with a line once there is service again
//	PASS name        for each scenario that passed; why another failed is on its standard error
func runScenarios(t *testing.T, c harness.Cluster, argv []string) {
	p, answers, lines := converse(t, exec.Command(argv[0], append(argv[1:], c.Connect)...))
	var plan []string
	passed, crashed := map[string]bool{}, false
	for lines.Scan() {
		switch verb, rest, _ := strings.Cut(lines.Text(), " "); verb {
		case "PLAN":
			plan = strings.Fields(rest)
		case "CRASH":
			c.Crash()
			crashed = true
			_, err := fmt.Fprintln(answers)
			harness.Check(t, err)
		case "PASS":
			passed[rest] = true
		}
	}
	if status := harness.ExitStatus(t, p); status != 0 || len(plan) == 0 || !crashed {
		t.Errorf("status %d after %d scenarios; asked for a crash: %v", status, len(plan), crashed)
	}
	for _, name := range plan {
		t.Run(name, func(t *testing.T) {
			if !passed[name] {
				t.Error("failed")
			}
		})
	}
	if t.Failed() {
		t.Log(p.Log())
	}
}
