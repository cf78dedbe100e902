//go:build apps

package kubernetes

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/kube"
)

// A sizedRelease is the release zabkeeper, of which only the number of pods changes.
type sizedRelease struct {
	*kube.Namespace
	t *testing.T
}

func newSizedRelease(t *testing.T, replicas int) sizedRelease {
	t.Parallel()
	r := sizedRelease{newNamespace(t), t}
	r.scale(replicas, 0)
	return r
}

func (r sizedRelease) ask(replicas, observers int) {
	r.t.Helper()
	r.Install("zabkeeper", fmt.Sprintf("{replicaCount: %d, observers: {replicaCount: %d}, minReadySeconds: 0, spread: {nodes: preferred}, "+
		"resources: {requests: {cpu: 10m, memory: 64Mi}}}", replicas, observers))
}

func (r sizedRelease) scale(replicas, observers int) {
	r.t.Helper()
	r.ask(replicas, observers)
	r.WaitRollout("zabkeeper")
}

func (r sizedRelease) rollBack(revision int) {
	r.t.Helper()
	r.Helm("rollback", "zabkeeper", fmt.Sprint(revision))
	r.WaitRollout("zabkeeper")
}

func (r sizedRelease) exec(pod string, args ...string) string {
	r.t.Helper()
	return r.Kubectl(append([]string{"exec", pod, "--", "zabkeeper"}, args...)...)
}

// wantMembers takes ids such as "1 2 3".
func (r sizedRelease) wantMembers(want string, flags ...string) {
	r.t.Helper()
	var ids []string
	config := r.exec("zabkeeper-0", append([]string{"get", "/zookeeper/config"}, flags...)...)
	for _, match := range regexp.MustCompile(`server\.(\d+)=`).FindAllStringSubmatch(config, -1) {
		ids = append(ids, match[1])
	}
	harness.Equal(r.t, "the members", strings.Join(ids, " "), want)
}

func (r sizedRelease) waitLog(pod, text string) {
	r.t.Helper()
	r.Wait(fmt.Sprintf("%s to log %q", pod, text), func() bool { return strings.Contains(r.Logs(pod), text) })
}

func TestEachScalingStepUnderLoad(t *testing.T) {
	r := newSizedRelease(t, 1)
	first, l := r.Pod("zabkeeper-0").UID(), startLoad(t, r.Namespace, "zabkeeper-0.zabkeeper-headless")
	want := func(members string) {
		t.Helper()
		r.wantMembers(members)
		l.progress()
	}
	r.scale(3, 0)
	want("1 2 3")
	r.scale(5, 0) // This is revision 3.
	want("1 2 3 4 5")
	r.scale(3, 0)
	want("1 2 3")
	r.exec("zabkeeper-0", "create", "/later", "unknown to the old volumes")
	r.rollBack(3)
	want("1 2 3 4 5")
	harness.WantIn(t, r.exec("zabkeeper-4", "get", "/later"), "unknown to the old volumes")
	r.rollBack(1)
	want("1")
	harness.Equal(t, "the first pod", r.Pod("zabkeeper-0").UID(), first)
	harness.Equal(t, "its restarts", r.Pod("zabkeeper-0").Restarts(), 0)
	l.stop()
}

func TestAScaleUpThatStallsIsRolledBackAndObserversComeAndGo(t *testing.T) {
	r := newSizedRelease(t, 1)
	l := startLoad(t, r.Namespace, "zabkeeper-0.zabkeeper-headless")
	r.HoldVolume("data-zabkeeper-2")
	r.ask(3, 0)
	r.Wait("the second pod", func() bool { return r.Pod("zabkeeper-1").Ready() })
	r.wantMembers("1 2")
	l.progress()
	r.rollBack(1)
	r.wantMembers("1")

	r.scale(1, 2)
	r.WaitRollout("zabkeeper-observer")
	r.wantMembers("1 101 102")
	r.exec("zabkeeper-observer-1", "create", "/through-an-observer")
	r.scale(1, 0)
	r.wantMembers("1")

	r.Kubectl("scale", "statefulset/zabkeeper", "--replicas=2")
	r.waitLog("zabkeeper-1", "only the first 1 pods are wanted")
	r.wantMembers("1")
	harness.Equal(t, "the unwanted pod is ready", r.Pod("zabkeeper-1").Ready(), false)
	l.stop()
}

func TestKubectlScalesBelowAMajorityAndBack(t *testing.T) {
	r := newSizedRelease(t, 3)
	r.exec("zabkeeper-2", "create", "/kept", "on every volume")
	r.Kubectl("scale", "statefulset/zabkeeper", "--replicas=1")
	r.Wait("the first pod to be alone and not ready", func() bool { return len(r.Pods()) == 1 && !r.Pod("zabkeeper-0").Ready() })
	_, err := r.TryKubectl("exec", "zabkeeper-0", "--", "zabkeeper", "create", "/alone")
	harness.Equal(t, "a write without a majority has failed", err != nil, true)
	r.Kubectl("scale", "statefulset/zabkeeper", "--replicas=3")
	r.WaitRollout("zabkeeper")
	r.wantMembers("1 2 3")
	harness.WantIn(t, r.exec("zabkeeper-2", "get", "/kept"), "on every volume")

	// Helm 4 leaves a field to the program that has last set it.
	_, err = r.TryHelm("upgrade", "zabkeeper", "configs/chart", "--reuse-values", "--set", "replicaCount=1")
	harness.WantIn(t, fmt.Sprint(err), "conflict", ".spec.replicas")
	r.Helm("upgrade", "zabkeeper", "configs/chart", "--reuse-values", "--set", "replicaCount=1", "--force-conflicts")
	r.WaitRollout("zabkeeper")
	r.wantMembers("1")
}

func TestScalingWithTLSAndSASLRequired(t *testing.T) {
	t.Parallel()
	r := sizedRelease{newNamespace(t), t}
	values := harness.ReadFile(t, "testdata/values/secure.yaml")
	defineKinds(t, r.Namespace)
	r.Apply("{apiVersion: v1, kind: Secret, metadata: {name: passwords}, stringData: {alice: wonderland}}")
	issueCertificate(t, r.Namespace, field(render(t, values, "--namespace", r.Name)["Certificate/zabkeeper"], "spec"))
	scale := func(set, members string) {
		t.Helper()
		r.Install("zabkeeper", values, "--set", set)
		r.WaitRollout("zabkeeper")
		if strings.HasSuffix(members, "101") {
			r.WaitRollout("zabkeeper-observer")
		}
		r.wantMembers(members, "--tls")
	}
	scale("replicaCount=3", "1 2 3 101")
	r.exec("zabkeeper-2", "create", "--tls", "/kept", "through every size")
	scale("replicaCount=1,observers.replicaCount=0", "1")
	// The pods join before the limit of the scale-down runs out only if the hook has raised it.
	scale("replicaCount=3", "1 2 3 101")
	harness.WantIn(t, r.exec("zabkeeper-observer-0", "get", "--tls", "/kept"), "through every size")
}

// replace deletes pods with their volumes, and waits until the old ones are gone.
func (r sizedRelease) replace(pods ...string) {
	r.t.Helper()
	for _, pod := range pods {
		r.Kubectl("delete", "pvc", "data-"+pod, "--wait=false")
	}
	r.Kubectl(append([]string{"delete", "pod"}, pods...)...)
}

func TestPodsLoseTheirVolumes(t *testing.T) {
	r := newSizedRelease(t, 3)
	r.exec("zabkeeper-0", "create", "/kept", "on every volume")
	l := startLoad(t, r.Namespace, "zabkeeper-2.zabkeeper-headless")
	r.replace("zabkeeper-0")
	l.progress()
	r.WaitRollout("zabkeeper")
	harness.WantIn(t, r.exec("zabkeeper-0", "get", "/kept"), "on every volume")
	l.stop()

	r.replace("zabkeeper-0", "zabkeeper-1")
	r.Wait("the third pod to say why it waits", func() bool {
		out, _ := r.TryKubectl("exec", "zabkeeper-2", "--", "zabkeeper", "status")
		return strings.Contains(out, "servers [1 2] have lost their data, and may have been the only ones")
	})
	for _, pod := range []string{"zabkeeper-0", "zabkeeper-1"} {
		harness.Equal(t, pod+" is ready", r.Pod(pod).Ready(), false)
	}
	r.exec("zabkeeper-2", "data", "accept-loss", "/data")
	r.WaitRollout("zabkeeper")
	harness.WantIn(t, r.exec("zabkeeper-1", "get", "/kept"), "on every volume")
	r.wantBegun(1)
}
