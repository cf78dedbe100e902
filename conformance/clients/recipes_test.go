//go:build conformance

package clients

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

// recipeConfig enables TTL znodes, and has the server delete expired TTL znodes and empty
// containers promptly.
func recipeConfig() harness.Config {
	return harness.Config{
		Settings: []string{"extendedTypesEnabled=true", "maxSessionTimeout=120000"},
		Flags:    []string{"-Dznode.container.checkIntervalMs=100"},
	}
}

func TestCurator(t *testing.T) {
	t.Parallel()
	harness.OnOneAndThree(t, testCurator)
}

func testCurator(t *testing.T, deploy harness.Deploy) {
	argv := curator(t, "curator.Main")
	runScenarios(t, deploy(t, subject(), recipeConfig()), argv)
}

// curator compiles the programs that use Curator, and returns the command line of one of them.
func curator(t *testing.T, class string) []string {
	sources, err := filepath.Glob("curator/*.java")
	harness.Check(t, err)
	classes := t.TempDir()
	javac, err := harness.Java("", append([]string{"com.sun.tools.javac.Main", "-Xlint:all,-classfile,-path", "-Werror", "-d", classes}, sources...)...)
	harness.Check(t, err)
	if status := harness.ExitStatus(t, harness.Run(t, exec.Command(javac[0], javac[1:]...))); status != 0 {
		t.Fatalf("javac ends with status %d (on Debian it comes with default-jdk-headless)", status)
	}
	argv, err := harness.Java(classes, "-Dorg.slf4j.simpleLogger.defaultLogLevel=error", class)
	harness.Check(t, err)
	return argv
}

func TestKazoo(t *testing.T) {
	t.Parallel()
	harness.OnOneAndThree(t, testKazoo)
}

func testKazoo(t *testing.T, deploy harness.Deploy) {
	argv, err := harness.Python("-B", "kazoo/main.py")
	harness.Check(t, err)
	runScenarios(t, deploy(t, subject(), recipeConfig()), argv)
}
