//go:build apps

package kubernetes

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/kube"
)

// The other tests prove little unless the cluster refuses and forbids what a real one does.
func TestTheClusterEnforcesItsRules(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	harness.Equal(t, "the temporary directory, which is deleted with the cluster", os.TempDir(), "/run/tmp")
	_, err := ns.TryKubectl("run", "unrestricted", "--image", kube.ImageName)
	if err == nil || !strings.Contains(err.Error(), `violates PodSecurity "restricted`) {
		t.Fatalf("a pod without a security context gave %v", err)
	}

	binary, err := harness.Binary()
	harness.Check(t, err)
	ns.LoadImage("machine:test", kube.Image{Copy: map[string]string{"/zabkeeper": binary}})
	ns.Apply(harness.ReadFile(t, "testdata/cluster.yaml"))
	ns.WaitRollout("pod")
	in := func(pod, script string) (string, error) {
		return ns.TryKubectl("exec", pod, "--", "bash", "-c", script)
	}

	for _, name := range []string{"pod-0.pods", "pod-1.pods"} {
		ns.Wait("the name "+name, func() bool { _, err := net.LookupHost(ns.Host(name)); return err == nil })
	}
	output, err := in("pod-0", "id -u; touch /file 2>&1; echo kept >/data/file; getent hosts pod-1.pods")
	harness.Check(t, err)
	harness.WantIn(t, output, "1234\n", "Read-only file system", ns.Pod("pod-1").IP())
	harness.Equal(t, "the file on the volume", harness.ReadFile(t, filepath.Join(ns.VolumeDir("data-pod-0"), "file")), "kept\n")

	// Both ports are open to the nodes. The policy opens only one, and only to pod-1.
	for _, port := range []string{"2181", "8080"} {
		ns.Wait("port "+port, func() bool {
			conn, err := net.Dial("tcp", ns.Host("service")+":"+port)
			return err == nil && conn.Close() == nil
		})
	}
	connects := func(from, to string) bool {
		_, err := in(from, "timeout 2 bash -c '</dev/tcp/"+to+"'")
		return err == nil
	}
	ns.Wait("the policy", func() bool { return !connects("pod-1", "pod-0.pods/8080") && !connects("pod-0", "pod-1.pods/2181") })
	ns.Wait("the allowed connection", func() bool { return connects("pod-1", "pod-0.pods/2181") })
	harness.Equal(t, "a connection to another port", connects("pod-1", "pod-0.pods/8080"), false)
	harness.Equal(t, "a connection from another pod", connects("pod-0", "pod-1.pods/2181"), false)

	ns.Resolve("pod-1.pods")
	if output, err := in("pod-0", "getent hosts pod-1.pods"); err == nil {
		t.Fatalf("a hidden name resolves to %s", output)
	}
}
