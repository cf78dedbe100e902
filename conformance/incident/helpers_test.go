//go:build conformance

package incident

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

// administered returns the settings of an ensemble that has a super user, and no admin server, which the commands
// must not need.
func administered(settings ...string) harness.Config {
	return harness.Config{Settings: append(settings, harness.Administrator)}
}

// An operator runs commands with nothing but the two variables.
type operator struct {
	t            *testing.T
	server, auth string
	stdin        string
	env          []string
}

func administratorOf(t *testing.T, s *harness.Server) operator {
	return operator{t: t, server: s.Addr, auth: harness.AdministratorAuth}
}

func strangerTo(t *testing.T, s *harness.Server) operator { return operator{t: t, server: s.Addr} }

type outcome struct {
	stdout, stderr string
	status         int
}

// command returns a command that has not been started.
func (o operator) command(args ...string) *exec.Cmd {
	o.t.Helper()
	binary, err := harness.Binary()
	harness.Check(o.t, err)
	ctx, cancel := context.WithTimeout(context.Background(), harness.Patience)
	o.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, binary, args...)
	cmd.Env = append(append(os.Environ(), "ZABKEEPER_SERVER="+o.server, "ZABKEEPER_AUTH="+o.auth), o.env...)
	return cmd
}

func (o operator) try(args ...string) outcome {
	o.t.Helper()
	var stdout, stderr strings.Builder
	cmd := o.command(args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(o.stdin), &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		o.t.Fatal(err)
	}
	return outcome{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// run returns the output of a command that must succeed.
func (o operator) run(args ...string) string {
	o.t.Helper()
	got := o.try(args...)
	if got.status != 0 {
		o.t.Fatalf("zabkeeper %s: %+v", strings.Join(args, " "), got)
	}
	return got.stdout
}

// isRefused checks that a command is refused for want of an administrator, and says how to become one.
func (o operator) isRefused(args ...string) {
	o.t.Helper()
	got := o.try(args...)
	harness.Equal(o.t, "the status of "+strings.Join(args, " "), got.status, 4)
	harness.WantIn(o.t, got.stderr, "only an administrator may", "superDigest")
}

// asJSON runs a command with --json, and decodes its output.
func asJSON[T any](o operator, args ...string) (v T) {
	o.t.Helper()
	harness.Check(o.t, json.Unmarshal([]byte(o.run(append(args, "--json")...)), &v))
	return v
}
