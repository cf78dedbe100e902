//go:build conformance

package security

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

// onBoth runs a test on ZabKeeper and on Apache 3.9, which shows that the test expects what Apache
// does.
func onBoth(t *testing.T, test func(*testing.T, harness.Kind)) {
	t.Parallel()
	for _, kind := range []harness.Kind{harness.ZabKeeper, harness.Apache39} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			test(t, kind)
		})
	}
}

// run returns all that a program prints.
func run(dir string, env []string, argv ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), harness.Patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), env...)
	said, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", filepath.Base(argv[0]), err, said)
	}
	return string(said), err
}

// attempt runs a client, which may fail but not hang.
func attempt(t *testing.T, env []string, argv ...string) string {
	t.Helper()
	said, err := run("", env, argv...)
	if exit, ran := errors.AsType[*exec.ExitError](err); !ran || !exit.Exited() {
		harness.Check(t, err)
	}
	return said
}

// javaWhoAmI returns what Apache's shell prints for whoami.
func javaWhoAmI(t *testing.T, addr string, flags ...string) string {
	t.Helper()
	flags = append([]string{"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-Dfile.encoding=UTF-8"}, flags...)
	argv, err := harness.Java("", append(flags, "org.apache.zookeeper.ZooKeeperMain", "-server", addr, "whoami")...)
	harness.Check(t, err)
	return attempt(t, nil, argv...)
}

// kazooOwner connects with kazoo, given its keyword arguments as JSON, and returns the identity
// that the server gives it.
func kazooOwner(t *testing.T, addr, arguments string, env ...string) string {
	t.Helper()
	argv, err := harness.Python("-B", "clients/owner.py", addr, arguments)
	harness.Check(t, err)
	return attempt(t, env, argv...)
}
