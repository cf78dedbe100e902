//go:build apps

package kubernetes

import (
	"fmt"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/kube"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

// pravegaObjects returns what the operator makes for the resource with a uid.
func pravegaObjects(t *testing.T, namespace, uid string) string {
	t.Helper()
	owner := fmt.Sprintf("[{apiVersion: zookeeper.pravega.io/v1beta1, kind: ZookeeperCluster, name: zk, uid: %s, controller: true, blockOwnerDeletion: true}]", uid)
	return strings.NewReplacer("OWNER", owner, "CLUSTER_UID", uid, "NAMESPACE", namespace).Replace(harness.ReadFile(t, "testdata/pravega/objects.yaml"))
}

func installPravega(t *testing.T, ns *kube.Namespace) {
	t.Helper()
	loadApache(t, ns)
	ns.Kubectl("label", "namespace", ns.Name, "pod-security.kubernetes.io/enforce=baseline", "--overwrite") // Its pods run as root.
	ns.Apply(harness.ReadFile(t, "testdata/pravega/definition.yaml"))
	ns.Kubectl("wait", "--for", "condition=Established", "--timeout", "5m", "crd/zookeeperclusters.zookeeper.pravega.io")
	ns.Apply(harness.ReadFile(t, "testdata/pravega/cluster.yaml"))
	objects := pravegaObjects(t, ns.Name, ns.Kubectl("get", "zookeepercluster", "zk", "--output", "jsonpath={.metadata.uid}"))
	ns.Shell("kubectl create --filename - <<'END'\n" + objects + "END")
	ns.WaitRollout("zk")
}

// reconfigAsStranger does what the operator's scripts do, with the line that the last pod has already.
func reconfigAsStranger(t *testing.T, ns *kube.Namespace) wire.Code {
	t.Helper()
	conn, _, err := wire.Connect(ns.Addr("zk-0", 2181), wire.Hello{Timeout: 30000, Password: make([]byte, 16)})
	harness.Check(t, err)
	defer func() { _ = conn.Close() }()
	line := "server.3=" + ns.Host("zk-2.zk-headless") + ":2888:3888:participant;2181"
	replies, err := conn.Do(wire.Req(wire.OpReconfig, line, []byte(nil), []byte(nil), int64(-1)))
	harness.Check(t, err)
	return replies[0].Err
}

func TestPravega(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	var prepare, release, move, finish, reopen, back, handOver string
	readGuide(t, ns, "pravega.md", &prepare, &release, &move, &finish, &reopen, &back, &handOver)
	installPravega(t, ns)
	w := startApacheWriter(t, ns.Host("zk-client")+":2181")
	wantServers(t, ns, "zk", "zookeeper", 3, 1)
	before := lasting(ns, "zk-client", "zk-headless")

	wantUnmovable(t, ns, prepare, " >before.new", map[string]string{
		`.spec.replicas = 5`:                              "not one voter for each pod",
		`del(.spec.volumeClaimTemplates)`:                 "no claim template data",
		`.spec.template.spec.volumes += [{name: "jaas"}]`: "the volume jaas",
	})
	wantPoliciesKept(t, ns, prepare, "app")
	ns.Shell(prepare)
	wantRefusal(t, ns, move, "first release the pods")
	ns.Shell(release)
	harness.Equal(t, "the claims that the finalizer would delete", ns.Kubectl("get", "persistentvolumeclaims", "--selector", "uid", "--output", "name"), "")
	wantRefusal(t, ns, prepare, "NotFound") // It must leave the files of the first run alone.
	stall(ns, move, "zk-2")
	ns.Shell(back)
	wantServers(t, ns, "zk", "zookeeper", 3, 1)
	ns.Shell(move)
	wantServers(t, ns, "zk", "zabkeeper", 3, 1)
	wantFirstStartRecorded(t, ns, "zk")
	w.open()
	// This also makes the membership on the volumes an old one for the way back.
	harness.Equal(t, "a reconfig during the move", reconfigAsStranger(t, ns), wire.OK)

	ns.Shell(finish)
	harness.Equal(t, "a reconfig after the move", reconfigAsStranger(t, ns), wire.NoAuth)
	w.open()
	wantRefusal(t, ns, back, "First undo the step Finish")
	wantRefusal(t, ns, handOver, "first bring back the pods")

	ns.Shell(reopen)
	withFirstPodDown(t, ns, "zk", back+handOver)
	wantServers(t, ns, "zk", "zookeeper", 3, 1)
	w.check()
	harness.Equal(t, "the claims and Services", lasting(ns, "zk-client", "zk-headless"), before)
	harness.Equal(t, "Helm's releases", ns.Helm("list", "--short"), "")
	harness.Equal(t, "the resource", ns.Kubectl("get", "zookeepercluster", "zk", "--output", "jsonpath={.spec.replicas} {.status.metaRootCreated}"), "3 true")
}
