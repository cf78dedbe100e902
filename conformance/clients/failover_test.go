//go:build conformance

package clients

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

// Each of these clients has its own implementation of the wire protocol. Their programs all go through the same steps,
// and each step becomes a subtest.

func TestCClient(t *testing.T) {
	t.Parallel()
	_, err := harness.Debian("/usr/include/zookeeper/zookeeper.h", "libzookeeper-mt-dev")
	harness.Check(t, err)
	program := filepath.Join(t.TempDir(), "failover")
	gcc := exec.Command("gcc", "-Wall", "-Werror", "-o", program, "c/failover.c", "-lzookeeper_mt")
	if output, err := gcc.CombinedOutput(); err != nil {
		t.Fatalf("gcc: %v\n%s", err, output)
	}
	throughAFailover(t, program)
}

func TestNodeClient(t *testing.T) {
	t.Parallel()
	node, err := harness.Debian("node", "nodejs")
	harness.Check(t, err)
	modules := filepath.Join(harness.Fetched(t, "clients/node"), "node_modules")
	throughAFailover(t, "env", "NODE_PATH="+modules, node, "node/failover.js")
}

func TestJava34Client(t *testing.T) {
	t.Parallel()
	throughAFailover(t, append(harness.JavaWith(t, "clients/java34", "java34/Failover.java"), "Failover")...)
}

func throughAFailover(t *testing.T, argv ...string) {
	runScenarios(t, harness.ThreeServers(t, subject(), harness.Config{}), argv)
}
