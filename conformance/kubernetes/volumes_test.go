//go:build apps

package kubernetes

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

// loseAll deletes every pod with its volume, and waits until the new first pod says that it waits for the operator.
// It returns the command that the pod names.
func (r sizedRelease) loseAll(pods ...string) string {
	r.t.Helper()
	advice := regexp.MustCompile(`begin an empty ensemble with: ([-/\w ]+)`)
	before := len(advice.FindAllString(r.Logs("zabkeeper-0"), -1))
	// No new pod may hear of the ensemble from an old one that is still stopping.
	r.Kubectl("scale", "statefulset/zabkeeper", "--replicas=0")
	r.Kubectl("delete", "pvc", "--selector", "app.kubernetes.io/instance=zabkeeper")
	r.Kubectl("scale", "statefulset/zabkeeper", fmt.Sprint("--replicas=", len(pods)))
	var found [][]string
	r.Wait("the first pod to ask for the operator", func() bool {
		found = advice.FindAllStringSubmatch(r.Logs("zabkeeper-0"), -1)
		return len(found) > before
	})
	for _, pod := range pods {
		harness.Equal(r.t, pod+" is ready", r.Pod(pod).Ready(), false)
	}
	return found[before][1]
}

func (r sizedRelease) wantBegun(n int) {
	r.t.Helper()
	harness.Equal(r.t, "the ensembles begun", strings.Count(r.Logs("zabkeeper-?"), "so this one begins a new ensemble"), n)
}

func TestPodsThatLoseEveryVolumeWaitForTheOperator(t *testing.T) {
	r := newSizedRelease(t, 3)
	r.exec("zabkeeper-0", "create", "/lost")
	command := r.loseAll("zabkeeper-0", "zabkeeper-1", "zabkeeper-2")
	r.wantBegun(1)
	harness.WantIn(t, harness.ReadFile(t, "../../docs/start/kubernetes.md"), "    "+command+"\n")
	r.Shell(command)
	r.WaitRollout("zabkeeper")
	r.wantMembers("1 2 3")
	harness.WantNotIn(t, r.exec("zabkeeper-2", "ls", "/"), "lost")

	// The server has no token, and that of its init container is good for one thing.
	r.Kubectl("exec", "zabkeeper-0", "--", "sh", "-c", "test ! -e /secrets/kubernetes/token && test ! -e /var/run/secrets")
	rights := func(account string) string {
		return r.Kubectl("auth", "can-i", "--list", "--as", "system:serviceaccount:"+r.Name+":"+account)
	}
	harness.WantNotIn(t, rights("default"), "configmaps")
	harness.Equal(t, "the rights on ConfigMaps", strings.Fields(strings.Join(regexp.MustCompile(`(?m)^configmaps.*`).FindAllString(rights("zabkeeper-server"), -1), " ")),
		[]string{"configmaps", "[]", "[zabkeeper-first-start]", "[patch]"})
}

// Helm 3 applies on the client, and Helm 4 on the server.
func TestTheRecordOfAnEnsembleLastsAsLongAsItsRelease(t *testing.T) {
	t.Parallel()
	for _, serverSide := range []string{"--server-side=true", "--server-side=false"} {
		t.Run(serverSide, func(t *testing.T) {
			t.Parallel()
			r := sizedRelease{newNamespace(t), t}
			const lone = "{replicaCount: 1, minReadySeconds: 0}"
			// The first revision's pod gets its permit, but cannot use it.
			r.Install("zabkeeper", lone, serverSide, "--set", "settings.reconfigEnabled=false")
			r.waitLog("zabkeeper-0", "with reconfigEnabled=false no pod begins")
			r.Install("zabkeeper", lone, serverSide, "--no-hooks")
			r.Kubectl("delete", "pod", "zabkeeper-0")
			r.WaitRollout("zabkeeper")
			r.Install("zabkeeper", lone, serverSide, "--no-hooks", "--set", "commonLabels.team=storage")
			r.Helm("rollback", "zabkeeper", "2", serverSide, "--no-hooks")
			r.WaitRollout("zabkeeper")
			r.loseAll("zabkeeper-0")
			r.wantBegun(1)

			_, err := r.TryHelm("upgrade", "zabkeeper", "configs/chart", "--reuse-values", "--no-hooks", "--server-side=false", "--force-replace")
			harness.WantIn(t, fmt.Sprint(err), "zabkeeper-first-start", "immutable")

			r.Helm("uninstall", "zabkeeper")
			r.Kubectl("delete", "pvc", "--all")
			r.Install("zabkeeper", lone, serverSide, "--wait")
			r.wantBegun(2)
		})
	}
}

// Argo CD applies what `helm template` renders.
func TestARenderedReleaseBeginsOnlyOnce(t *testing.T) {
	t.Parallel()
	r := sizedRelease{newNamespace(t), t}
	r.Kubectl("create", "secret", "generic", "admin", "--from-literal", "password=secret")
	apply := func(firstStart string) {
		r.Apply(r.Helm("template", "zabkeeper", "configs/chart", "--no-hooks", "--set",
			"replicaCount=1,minReadySeconds=0,admin.existingSecret=admin,firstStart="+firstStart))
	}
	apply("manual")
	r.waitLog("zabkeeper-0", "zabkeeper pod begin /data")
	harness.WantNotIn(t, r.Kubectl("get", "roles,serviceaccounts,configmaps", "--output", "name"), "first-start", "zabkeeper-server")
	r.exec("zabkeeper-0", "pod", "begin", "/data")
	r.WaitRollout("zabkeeper")

	// The record is now made by a pod that has data, as after a migration.
	apply("automatic")
	r.waitLog("zabkeeper-0", "it is on record that the release has had an ensemble")
	apply("automatic")
	r.loseAll("zabkeeper-0")
	r.wantBegun(1)
}
