//go:build apps

package kubernetes

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/kube"
)

// A bitnamiRelease is a release of testdata/bitnami, and the commands of docs/migrate/bitnami.md.
type bitnamiRelease struct {
	*kube.Namespace
	prepare, users, move, finish, reopen, back string
}

const bitnamiName = "zk-zookeeper"

func installBitnami(t *testing.T, flags ...string) (r bitnamiRelease) {
	t.Helper()
	r.Namespace = newNamespace(t)
	readGuide(t, r.Namespace, "bitnami.md", &r.prepare, &r.users, &r.move, &r.finish, &r.reopen, &r.back)
	// The rollback must leave the partition in place, or pods would be replaced without waiting for each other.
	const replace = `$PODS replace`
	const held = `kubectl get statefulset "$NAME" -o json | jq -e '.spec | .updateStrategy.rollingUpdate.partition == .replicas' && `
	r.back = strings.Replace(r.back, replace, held+replace, 1)
	loadApache(t, r.Namespace)
	r.Helm(append([]string{"install", "zk", "conformance/kubernetes/testdata/bitnami"}, flags...)...)
	r.WaitRollout(bitnamiName)
	return r
}

// inAndBack moves the release to ZabKeeper, and calls back, which must move it back.
func (r bitnamiRelease) inAndBack(t *testing.T, w apacheWriter, replicas, firstID int, back func()) {
	t.Helper()
	before := lasting(r.Namespace, bitnamiName, bitnamiName+"-headless")
	r.Shell(r.move)
	wantServers(t, r.Namespace, bitnamiName, "zabkeeper", replicas, firstID)
	wantFirstStartRecorded(t, r.Namespace, bitnamiName)
	w.open()
	back()
	wantServers(t, r.Namespace, bitnamiName, "zookeeper", replicas, firstID)
	w.check()
	harness.Equal(t, "the claims and Services", lasting(r.Namespace, bitnamiName, bitnamiName+"-headless"), before)
}

// finishAndGoBack finishes the move, opens a session with a secret password, and goes all the way back.
func (r bitnamiRelease) finishAndGoBack(t *testing.T, w apacheWriter) {
	t.Helper()
	r.Shell(r.finish)
	r.Wait("secret passwords", func() bool {
		status, _ := r.TryKubectl("exec", bitnamiName+"-0", "--", "zabkeeper", "status")
		return strings.Contains(status, "no way back")
	})
	w.open()
	wantRefusal(t, r.Namespace, r.back, "First undo the step Finish")
	r.Shell(r.reopen)
	r.Shell(r.back)
}

func TestBitnamiWithALogVolume(t *testing.T) {
	t.Parallel()
	r := installBitnami(t, "--set", "dataLogDir=/bitnami/zookeeper/dataLog,minServerId=11")
	w := startApacheWriter(t, r.Host(bitnamiName)+":2181")
	wantRefusal(t, r.Namespace, "helm upgrade zk configs/chart -f configs/migrate/bitnami.yaml", "would delete the StatefulSet "+bitnamiName)
	wantUnmovable(t, r.Namespace, r.prepare, "; }", map[string]string{
		`.spec.podManagementPolicy = "OrderedReady"`:                           "podManagementPolicy",
		`.spec.persistentVolumeClaimRetentionPolicy.whenDeleted = "Delete"`:    "deletes its claims",
		`.spec.volumeClaimTemplates |= .[:1]`:                                  "no claim template data-log",
		`.spec.template.spec.containers[0].args = ["-x"]`:                      "a command of its own",
		`.spec.replicas = 5`:                                                   "ZOO_SERVERS",
		`.spec.template.spec.containers[0].env += [{name: "JVMFLAGS"}]`:        "the variable JVMFLAGS",
		`.spec.template.spec.containers[0].env += [{name: "ZOO_CFG_skipACL"}]`: "the variable ZOO_CFG_skipACL",
	})
	for change, words := range map[string]string{
		`.extraDeploy = [{}]`: "it has extraDeploy",
		`(.items[]? | select(.kind == "NetworkPolicy")).spec.ingress += [{}]`: "it has rules of its own",
		`(.items[]? | select(.kind == "Service")).spec.type = "NodePort"`:     "it has node ports",
	} {
		wantRefusal(t, r.Namespace, strings.Replace(r.prepare, "; } |", "; } | jq '"+change+"' |", 1), words)
	}
	r.Shell(r.prepare)
	stall(r.Namespace, r.move, bitnamiName+"-2")
	r.inAndBack(t, w, 3, 11, func() {
		site := harness.ReadFile(t, filepath.Join(r.Dir, "site.json"))
		wantRefusal(t, r.Namespace, r.prepare, "not a release of Bitnami's chart")
		harness.Equal(t, "site.json", harness.ReadFile(t, filepath.Join(r.Dir, "site.json")), site)
		wantRefusal(t, r.Namespace, strings.Replace(r.back, "jq .replicaCount site.json", "echo 5", 1), "First scale to 5 voters")
		withFirstPodDown(t, r.Namespace, bitnamiName, r.back)
	})
}

// The release is applied as Helm 3 does it, which Helm 4 then keeps to.
func TestBitnamiWithSASLAndTLS(t *testing.T) {
	t.Parallel()
	r := installBitnami(t, "--set", "secure=true", "--server-side=false")
	r.Shell(`kubectl get secret ` + bitnamiName + `-client-crt -o 'jsonpath={.data.ca\.crt}' | base64 -d >ca.pem`)
	jaas := filepath.Join(r.Dir, "jaas.conf")
	harness.Check(t, os.WriteFile(jaas, []byte(`Client {org.apache.zookeeper.server.auth.DigestLoginModule required username="bob" password="of-bob";};`), 0o600))
	w := startApacheWriter(t, r.Host(bitnamiName)+":3181", "-Djava.security.auth.login.config="+jaas, "-Dzookeeper.fips-mode=false",
		"-Dzookeeper.client.secure=true", "-Dzookeeper.clientCnxnSocket=org.apache.zookeeper.ClientCnxnSocketNetty",
		"-Dzookeeper.ssl.trustStore.location="+filepath.Join(r.Dir, "ca.pem"))
	r.Shell(r.prepare)
	r.Shell(`jq -e '.networkPolicy | .clientsFrom and .metricsFrom == .clientsFrom and .egress == [{}]' site.json`)
	r.Shell(r.users)
	stall(r.Namespace, r.move, bitnamiName+"-2")
	r.Shell(r.back)
	wantServers(t, r.Namespace, bitnamiName, "zookeeper", 3, 1)
	r.inAndBack(t, w, 3, 1, func() {
		list := fmt.Sprintf("zabkeeper ls --server %s /writer-0", r.Host(bitnamiName))
		harness.WantIn(t, r.Shell("ZABKEEPER_AUTH=sasl:bob:of-bob "+list), "alive")
		for _, stranger := range []string{"", "sasl:alice:of-alice", "sasl:bob:of-alice"} {
			harness.Equal(t, "the exit status for "+stranger, r.Shell("ZABKEEPER_AUTH="+stranger+" "+list+" || echo $?"), "4\n")
		}
		r.Kubectl("get", "secret", bitnamiName+"-client-auth") // Clients may read their password from it.
		r.finishAndGoBack(t, w)
	})
}

// Bitnami's default is one pod, in which Apache runs standalone.
func TestBitnamiWithOnePod(t *testing.T) {
	t.Parallel()
	r := installBitnami(t, "--set", "replicaCount=1,networkPolicy=false")
	w := startApacheWriter(t, r.Host(bitnamiName)+":2181")
	wantPoliciesKept(t, r.Namespace, r.prepare, "app.kubernetes.io/name")
	r.Shell(r.prepare)
	wantRefusal(t, r.Namespace, strings.Replace(r.move, "$IMAGE,", "$IMAGE,replicaCount=3,", 1), "replicaCount cannot change from 1")
	r.Shell(r.back)
	harness.Equal(t, "the strategy", r.Kubectl("get", "statefulset", bitnamiName, "--output", "jsonpath={.spec.updateStrategy.type}"), "RollingUpdate")
	stall(r.Namespace, r.move, bitnamiName+"-0")
	r.Shell(r.back)
	wantServers(t, r.Namespace, bitnamiName, "zookeeper", 1, 1)
	r.inAndBack(t, w, 1, 1, func() { r.finishAndGoBack(t, w) })
}
