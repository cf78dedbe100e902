//go:build apps

package kubernetes

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/kube"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

// readGuide fills in the blocks of commands of a page in docs/migrate. The first block sets variables, and is put before
// each of the others.
func readGuide(t *testing.T, ns *kube.Namespace, page string, steps ...*string) {
	t.Helper()
	text := harness.ReadFile(t, filepath.Join(kube.Root(), "docs/migrate", page))
	blocks := regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(text, -1)
	if len(blocks) != len(steps)+1 {
		t.Fatalf("%s has %d blocks of commands, and the test runs %d", page, len(blocks), len(steps)+1)
	}
	repository, tag, _ := strings.Cut(kube.ImageName, ":")
	variables := regexp.MustCompile(`(?m)^IMAGE=.*`).ReplaceAllString(blocks[0][1], "IMAGE=image.repository="+repository+",image.tag="+tag+",minReadySeconds=0")
	variables = strings.Replace(variables, "--namespace=operators", "--namespace="+ns.Name, 1)
	for i, step := range steps {
		// The page is for a user's shell, in which a command that fails does not end the others. No address is cached here.
		*step = "set +e +o pipefail\nexport PAUSE=1\n" + variables + blocks[i+1][1]
	}
}

// loadApache gives the nodes an image in which the command apache is a JVM with Apache ZooKeeper 3.9.
func loadApache(t *testing.T, ns *kube.Namespace) {
	t.Helper()
	java, err := harness.Java("") // java -cp JARS/* OPTION...
	harness.Check(t, err)
	// A JVM would otherwise dial a replaced pod's old address for 30 s.
	const flags = "-Dsun.net.inetaddr.ttl=1 -Dsun.net.inetaddr.negative.ttl=1 -Dorg.slf4j.simpleLogger.defaultLogLevel=warn"
	ns.LoadImage("apache:test", kube.Image{
		Files: map[string]string{
			"/usr/local/bin/apache":            fmt.Sprintf("#!/bin/bash\nexec java -cp '/opt/jars/*' %s %s \"$@\"\n", strings.Join(java[3:], " "), flags),
			"/usr/local/bin/zookeeperStart.sh": harness.ReadFile(t, "testdata/pravega/start.sh"),
		},
		Copy: map[string]string{"/opt/jars": filepath.Dir(java[2])},
	})
}

// An apacheWriter is testdata/Writer.java, which writes through a Service until the test ends.
type apacheWriter func(command string)

// open opens one more session.
func (w apacheWriter) open() { w("open") }

// check waits for more writes of each session, and checks that none has lost its ephemeral or an acknowledged write.
func (w apacheWriter) check() { w("check") }

func startApacheWriter(t *testing.T, addr string, flags ...string) apacheWriter {
	t.Helper()
	// The client's time to connect is the session's timeout divided by the number of addresses.
	servers := strings.Join(slices.Repeat([]string{addr}, 12), ",")
	argv, err := harness.Java("", slices.Concat(flags, []string{"-Dorg.slf4j.simpleLogger.defaultLogLevel=error", "testdata/Writer.java", servers})...)
	harness.Check(t, err)
	log, err := os.Create(filepath.Join(t.TempDir(), "writer.log"))
	harness.Check(t, err)
	cmd := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
	cmd.Stderr = log
	in, err := cmd.StdinPipe()
	harness.Check(t, err)
	out, err := cmd.StdoutPipe()
	harness.Check(t, err)
	harness.Check(t, cmd.Start())
	t.Cleanup(func() { _, _ = cmd.Wait(), log.Close() })
	answers := bufio.NewScanner(out)
	w := apacheWriter(func(command string) {
		t.Helper()
		// The end of the output tells of a writer that has given up.
		_, _ = fmt.Fprintln(in, command)
		defer time.AfterFunc(5*time.Minute, func() { _ = cmd.Process.Kill() }).Stop()
		if !answers.Scan() {
			t.Fatalf("the writer failed, or made no progress:\n%s", harness.ReadFile(t, log.Name()))
		}
	})
	w.open()
	return w
}

// lasting returns what must outlast a move: the claims with their volumes, and the Services with their addresses.
func lasting(ns *kube.Namespace, services ...string) string {
	const columns = "custom-columns=NAME:.metadata.name,UID:.metadata.uid,DELETED:.metadata.deletionTimestamp"
	return ns.Kubectl("get", "persistentvolumeclaims", "--output", columns) +
		ns.Kubectl(slices.Concat([]string{"get", "services", "--output", columns}, services)...)
}

// wantServers checks that each pod of a StatefulSet runs the named container, and serves with the right id.
func wantServers(t *testing.T, ns *kube.Namespace, statefulSet, container string, replicas, firstID int) {
	t.Helper()
	for n := range replicas {
		name := fmt.Sprintf("%s-%d", statefulSet, n)
		var pod struct {
			Spec struct{ Containers []struct{ Name string } }
		}
		ns.Get("pods/"+name, &pod)
		harness.Equal(t, "the containers of "+name, fmt.Sprint(pod.Spec.Containers), "[{"+container+"}]")
		ns.Wait(name+" to serve", func() bool {
			answer, _ := wire.Word(ns.Addr(name, 2181), "srvr")
			return strings.Contains(answer, "Mode: ")
		})
		id := ns.Shell("find " + ns.VolumeDir("data-"+name) + " -name myid -exec cat {} +")
		harness.Equal(t, "the id of "+name, strings.TrimSpace(id), fmt.Sprint(firstID+n))
	}
}

// wantFirstStartRecorded checks that a release that has moved in would not begin an empty ensemble if it lost every volume.
func wantFirstStartRecorded(t *testing.T, ns *kube.Namespace, name string) {
	t.Helper()
	harness.Equal(t, "the record of the first start", ns.Kubectl("get", "configmap", name+"-first-start", "--output", "jsonpath={.immutable}"), "true")
}

// wantRefusal checks that a script fails with the given words.
func wantRefusal(t *testing.T, ns *kube.Namespace, script, words string) {
	t.Helper()
	_, err := ns.TryShell(script)
	harness.WantIn(t, fmt.Sprint(err), words)
}

// stall runs a move with values under which no pod can start, and interrupts it once it has made that pod. It then mends the values.
func stall(ns *kube.Namespace, move, pod string) {
	ns.Shell(`mv site.json good.json
		jq '. + {extraVolumes: [{name: "lost", secret: {secretName: "lost"}}], extraVolumeMounts: [{name: "lost", mountPath: "/lost"}]}' good.json >site.json
		set -m
		(` + move + `) >&2 &
		until [[ $(kubectl get pod ` + pod + ` --output 'jsonpath={.spec.containers[0].name}') == zabkeeper ]]; do kill -0 $!; sleep 1; done
		kill -- -$!
		mv good.json site.json`)
}

// withFirstPodDown runs a step while the first of three pods is down. The step must replace that pod before it takes another.
func withFirstPodDown(t *testing.T, ns *kube.Namespace, statefulSet, step string) {
	t.Helper()
	first := statefulSet + "-0"
	ns.Kubectl("set", "image", "pod/"+first, "zabkeeper=lost:test")
	ns.Wait(first+" to be down", func() bool { return !ns.Pod(first).Ready() })
	deleted := regexp.MustCompile(`pod "\S+-(\d)" deleted`).FindAllStringSubmatch(ns.Shell(step), -1)
	var order string
	for _, match := range deleted {
		order += match[1]
	}
	harness.Equal(t, "the order in which the pods were deleted", order, "021")
}

// wantPoliciesKept checks that the step that writes site.json adds no client where a policy of the user's guards the pods, which
// have the label key. The policies let everyone in, since only their selectors matter here.
func wantPoliciesKept(t *testing.T, ns *kube.Namespace, prepare, key string) {
	t.Helper()
	for spec, want := range map[string]string{
		"podSelector: {}": "1 1",
		"podSelector: {matchExpressions: [{key: KEY, operator: Exists}, {key: KEY, operator: NotIn, values: [other]}]}": "1 1",
		"podSelector: {matchLabels: {KEY: other}}":             "0 0",
		"podSelector: {}, policyTypes: [Egress], egress: [{}]": "0 0",
	} {
		ns.Apply("{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: mine}, spec: {ingress: [{}], " + strings.ReplaceAll(spec, "KEY", key) + "}}")
		ns.Shell(prepare)
		harness.Equal(t, "the peers that are let in beside "+spec, ns.Shell(`jq -j '.networkPolicy | "\(.clientsFrom | length) \(.metricsFrom | length)"' site.json`), want)
		ns.Kubectl("delete", "networkpolicy", "mine")
	}
}

// wantUnmovable checks that the step that writes site.json refuses each change to the StatefulSet, with the words for it.
// A change is a filter of jq. It is applied to the objects that the step reads, where its text has end.
func wantUnmovable(t *testing.T, ns *kube.Namespace, prepare, end string, changes map[string]string) {
	t.Helper()
	for change, words := range changes {
		filter := fmt.Sprintf(`-o json | jq '(.items[] | select(.kind == "StatefulSet")) |= (%s)'`, change)
		_, err := ns.TryShell(strings.Replace(prepare, "-o json"+end, filter+end, 1))
		_, why, _ := strings.Cut(fmt.Sprint(err), "It cannot be moved: ")
		harness.WantIn(t, why, words)
	}
	wantRefusal(t, ns, strings.Replace(prepare, " srvr)", " srvr | sed s/3.9/3.7/)", 1), "does not serve as ZooKeeper 3.8 or 3.9")
	ns.Shell("test ! -e site.json")
}
