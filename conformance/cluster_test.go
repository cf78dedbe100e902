//go:build conformance

package conformance

import (
	"bufio"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

var subjectFlag = flag.String("subject", string(harness.ZabKeeper), "the kind of server under test")

func subject() harness.Kind { return harness.Kind(*subjectFlag) }

// cluster is all that a client test knows of its servers, so that it suits one as well as three.
type cluster struct {
	connect string
	// crash kills the server that orders the writes, and returns when there is service again.
	crash func()
}

func standalone(t *testing.T, kind harness.Kind, cfg harness.Config) cluster {
	s := harness.Serve(t, kind, cfg)
	return cluster{connect: s.Addr, crash: func() {
		s.Kill()
		harness.Check(t, s.Start(kind))
	}}
}

func threeServers(t *testing.T, kind harness.Kind, cfg harness.Config) cluster {
	e := harness.ServeEnsemble(t, cfg, kind, kind, kind)
	return cluster{connect: e.ConnectString(), crash: func() { harness.Check(t, e.CrashLeader(kind)) }}
}

// deployment starts fresh servers of one kind.
type deployment func(*testing.T, harness.Kind, harness.Config) cluster

// onOneAndThree runs a test on a standalone server and on an ensemble.
func onOneAndThree(t *testing.T, test func(*testing.T, deployment)) {
	for name, deploy := range map[string]deployment{"standalone": standalone, "ensemble": threeServers} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, deploy)
		})
	}
}

// runScenarios runs a program from clients/ and makes a subtest of each of its scenarios. The program says
//
//	PLAN name ...    first
//	CRASH            when every scenario is ready for that; it is answered with a line once there is service again
//	PASS name        for each scenario that passed; why another failed is on its standard error
func runScenarios(t *testing.T, c cluster, argv []string) {
	cmd := exec.Command(argv[0], append(argv[1:], c.connect)...)
	answers, err := cmd.StdinPipe()
	harness.Check(t, err)
	// Not StdoutPipe, which is closed at the exit whether or not it has been read.
	said, stdout, err := os.Pipe()
	harness.Check(t, err)
	defer said.Close()
	cmd.Stdout = stdout
	p := harness.Run(t, cmd)
	harness.Check(t, stdout.Close())

	var plan []string
	passed, crashed := map[string]bool{}, false
	for lines := bufio.NewScanner(said); lines.Scan(); {
		switch verb, rest, _ := strings.Cut(lines.Text(), " "); verb {
		case "PLAN":
			plan = strings.Fields(rest)
		case "CRASH":
			c.crash()
			crashed = true
			_, err := fmt.Fprintln(answers)
			harness.Check(t, err)
		case "PASS":
			passed[rest] = true
		}
	}
	if status := exitStatus(t, p); status != 0 || len(plan) == 0 || !crashed {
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

func exitStatus(t *testing.T, p *harness.Process) int {
	t.Helper()
	status, err := p.Wait()
	harness.Check(t, err)
	return status
}
