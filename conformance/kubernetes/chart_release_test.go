//go:build apps

package kubernetes

import (
	"encoding/pem"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/certtest"
	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/kube"
)

// definitionsMu keeps two tests from creating the same kinds at once.
var definitionsMu sync.Mutex

func defineKinds(t *testing.T, ns *kube.Namespace) {
	t.Helper()
	definitionsMu.Lock()
	defer definitionsMu.Unlock()
	ns.Apply(harness.ReadFile(t, "testdata/definitions.yaml"))
	ns.Wait("the new kinds", func() bool {
		_, err := ns.TryKubectl("get", "certificates,servicemonitors,prometheusrules")
		return err == nil
	})
}

// issueCertificate does what cert-manager would with a Certificate.
func issueCertificate(t *testing.T, ns *kube.Namespace, spec any) {
	t.Helper()
	var names []string
	for _, name := range field(spec, "dnsNames").([]any) {
		names = append(names, name.(string))
	}
	ca := certtest.SelfSigned(t, "CA")
	cert := ca.Issue(t, field(spec, "commonName").(string), names...)
	key, _ := pem.Decode([]byte(harness.ReadFile(t, cert.KeyStore)))
	ns.Apply(fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: %s}, stringData: {tls.crt: %q, tls.key: %q, ca.crt: %q}}",
		field(spec, "secretName"), harness.ReadFile(t, cert.TrustStore), pem.EncodeToMemory(key), harness.ReadFile(t, ca.TrustStore)))
}

// Every pod that the chart has runs here: the servers, the hook, the backup, the Job that binds its claim, and the test.
// A pod that Pod Security refused would never be ready or complete.
func TestChartInstallsUpgradesAndRollsBack(t *testing.T) {
	t.Parallel()
	forEachValueSet(t, func(t *testing.T, values string) {
		ns := newNamespace(t)
		defineKinds(t, ns)
		ns.Apply("{apiVersion: v1, kind: Secret, metadata: {name: passwords}, stringData: {alice: wonderland}}")
		objects := render(t, values, "--namespace", ns.Name)
		if certificate := objects["Certificate/zabkeeper"]; certificate != nil {
			issueCertificate(t, ns, field(certificate, "spec"))
		}
		settle := func() {
			for name := range objects {
				if set, found := strings.CutPrefix(name, "StatefulSet/"); found {
					ns.WaitRollout(set)
				}
			}
		}
		// The notes' commands must work as they are printed.
		notes := ns.Install("zabkeeper", values, "--wait")
		noted := func(part string) string {
			for line := range strings.Lines(notes) {
				if strings.Contains(line, part) {
					return strings.TrimSpace(line)
				}
			}
			t.Fatalf("no line has %q in\n%s", part, notes)
			return ""
		}
		settle()
		for name := range objects {
			if strings.Contains(name, "-bind-") {
				ns.Wait("the Job that binds the claim", func() bool {
					return strings.Contains(ns.Kubectl("get", "jobs", "--selector", "app.kubernetes.io/component=backup"), "Complete")
				})
			}
		}
		status := noted(" exec ")
		inPod := func(command string) string { return ns.Shell(strings.Replace(status, " status", " "+command, 1)) }
		password := ns.Shell(noted(" get secret "))
		harness.WantIn(t, inPod("whoami"), "super")
		inPod("create /kept value")
		harness.WantNotIn(t, ns.Kubectl("get", "all,configmaps", "--output", "yaml")+ns.Logs("*")+notes, password, "wonderland")

		wantState := func(setting string) {
			t.Helper()
			settle()
			harness.Equal(t, "the password", ns.Shell(noted(" get secret ")), password)
			harness.WantIn(t, ns.Shell(strings.Split(status, " -- ")[0]+" -- bash -c 'wget -qO- localhost:"+adminPort(objects)+"/commands/conf'"), setting)
			harness.WantIn(t, inPod("get /kept"), "value")
		}
		ns.Install("zabkeeper", values, "--set", "settings.maxClientCnxns=77")
		wantState(`"max_client_cnxns" : 77`)
		ns.Helm("rollback", "zabkeeper", "1")
		wantState(`"max_client_cnxns" : 60`)

		ns.Shell(noted(" test "))
		harness.WantNotIn(t, inPod("ls /"), "helm-test")
		for name := range objects {
			if strings.HasPrefix(name, "CronJob/") {
				ns.Kubectl("create", "job", "now", "--from", strings.ToLower(name))
				ns.Wait("the backup", func() bool { return strings.Contains(ns.Logs("now-*"), "verified") })
				harness.Equal(t, "the backups", len(harness.Glob(t, ns.VolumeDir(filepath.Base(name)), "*.snapshot")), 1)
			}
		}
		harness.Equal(t, "the refused pods", ns.Kubectl("get", "events", "--field-selector", "reason=FailedCreate", "--output", "name"), "")

		claims := ns.Kubectl("get", "pvc", "--output", "name")
		ns.Helm("uninstall", "zabkeeper")
		harness.Equal(t, "the claims after an uninstall", ns.Kubectl("get", "pvc", "--output", "name"), claims)
		harness.WantNotIn(t, ns.Kubectl("get", "pvc"), "Terminating")
	})
}

func adminPort(objects rendered) string {
	_, port, _ := strings.Cut(objects.zooCfg(), "admin.serverPort=")
	return strings.Fields(port)[0]
}

// No pod has to run for these, so none is given a node.
func TestChartRefusesChangesThatWouldBreakTheEnsemble(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	const values = "nodeSelector: {node: none}"
	ns.Install("zabkeeper", values)
	ns.Wait("the first claim", func() bool { return ns.Get("persistentvolumeclaims/data-zabkeeper-0", new(any)) })
	for set, words := range map[string]string{
		"firstId=2":                                      "firstId cannot change from 1",
		"ports.quorum=2889":                              "ports.quorum cannot change from 2888",
		"persistence.dataDir=/data/new":                  "persistence.dataDir cannot change from /data",
		"logVolume.enabled=true":                         "logVolume.enabled cannot change from false",
		"selectorLabels.app=other":                       "selectorLabels cannot change",
		"persistence.size=20Gi":                          `persistence.size cannot change from "10Gi"`,
		"persistence.storageClass=fast":                  "persistence.storageClass cannot change",
		"tls.peers=require,tls.existingSecret=a":         "tls.peers cannot go from none to require",
		"sasl.peers=use,sasl.peerSecret=a":               "sasl.peers cannot go from none to use",
		"replicaCount=5,settings.reconfigEnabled=false":  "replicaCount cannot change",
		"restore.file=a.snapshot,backup.existingClaim=a": "the claim data-zabkeeper-0 exists",
		"admin.existingSecret=zabkeeper-admin":           "Helm would now delete",
	} {
		_, err := ns.TryHelm("upgrade", "zabkeeper", "configs/chart", "--reuse-values", "--no-hooks", "--set", set)
		harness.WantIn(t, fmt.Sprint(err), words)
	}
	ns.Install("zabkeeper", values, "--no-hooks", "--set", "settings.reconfigEnabled=false")
	_, err := ns.TryHelm("upgrade", "zabkeeper", "configs/chart", "--reuse-values", "--no-hooks", "--set", "replicaCount=5,settings.reconfigEnabled=true")
	harness.WantIn(t, fmt.Sprint(err), "replicaCount cannot change from 3")
	for _, step := range []string{"accept", "use", "require", "use"} {
		ns.Install("zabkeeper", values, "--no-hooks", "--set", "tls.existingSecret=a,tls.peers="+step)
	}

	ns.Helm("upgrade", "zabkeeper", "configs/chart", "--reuse-values", "--no-hooks", "--set", "serviceAccountName=mine")
	ns.Helm("rollback", "zabkeeper", "--no-hooks")
	harness.Equal(t, "the account", ns.Kubectl("get", "statefulset/zabkeeper", "--output", "jsonpath={..serviceAccountName}"), "zabkeeper-server")

	// A rollback brings back the password even if an upgrade has deleted its Secret, and finds the claim that Helm has kept.
	password := func() string {
		return ns.Kubectl("get", "secret/zabkeeper-admin", "--output", "jsonpath={.data.password}")
	}
	first := password()
	ns.Helm("upgrade", "zabkeeper", "configs/chart", "--reuse-values", "--no-hooks", "--set", "backup.enabled=true")
	ns.Helm("upgrade", "zabkeeper", "configs/chart", "--reuse-values", "--no-hooks", "--set", "backup.enabled=false,admin.existingSecret=a")
	ns.Helm("rollback", "zabkeeper", "--no-hooks")
	harness.Equal(t, "the password", password(), first)

	// A rendering without the cluster has another password, which must not replace the one in use.
	_, err = ns.TryShell("helm template zabkeeper configs/chart --show-only templates/secret.yaml | kubectl apply --filename -")
	harness.WantIn(t, fmt.Sprint(err), "immutable")
}

func TestChartsPolicyClosesThePeerAndAdminPorts(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	// The stranger is the voter of another release, so its labels differ only in the instance.
	ns.Install("stranger", "{replicaCount: 1, minReadySeconds: 0, podLabels: {app: stranger}}")
	ns.Install("zabkeeper", "{replicaCount: 1, minReadySeconds: 0, settings: {maxClientCnxns: 0}}")
	ns.WaitRollout("stranger-zabkeeper")
	ns.WaitRollout("zabkeeper")
	wantOpen := func(want string) {
		t.Helper()
		script := `for port in 2181 2888 3888 7000 8080; do timeout 2 bash -c "</dev/tcp/$0/$port" && printf '%s ' $port; done; true`
		ns.Wait("the open ports to be "+want, func() bool {
			return strings.TrimSpace(ns.Kubectl("exec", "stranger-zabkeeper-0", "--", "bash", "-c", script, ns.Pod("zabkeeper-0").IP())) == want
		})
	}
	upgrade := func(set ...string) {
		ns.Helm(append([]string{"upgrade", "zabkeeper", "configs/chart", "--reuse-values", "--no-hooks"}, set...)...)
	}
	wantOpen("2181 7000")
	const nobody, stranger = `[{"podSelector": {"matchLabels": {"app": "none"}}}]`, `[{"podSelector": {"matchLabels": {"app": "stranger"}}}]`
	upgrade("--set-json", "networkPolicy.clientsFrom="+nobody+",networkPolicy.metricsFrom="+nobody+",networkPolicy.adminFrom="+stranger)
	wantOpen("8080")
	upgrade("--set", "networkPolicy.enabled=false")
	wantOpen("2181 2888 3888 7000 8080")
}

func TestChartTakesOverFromTheManifest(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	ns.Apply(strings.Replace(harness.ReadFile(t, "testdata/manifest-0.1.0.yaml"), "zabkeeper:local", kube.ImageName, 1))
	ns.WaitRollout("zabkeeper")
	ns.Kubectl("exec", "zabkeeper-1", "--", "zabkeeper", "create", "/kept", "value")
	claims := ns.Kubectl("get", "pvc", "--output", "jsonpath={..uid}")
	l := startLoad(t, ns, "zabkeeper-1.zabkeeper-peers", "zabkeeper-2.zabkeeper-peers", "zabkeeper-3.zabkeeper-peers")

	repository, tag, _ := strings.Cut(kube.ImageName, ":")
	commands := manualCommands(t, "From the manifest of 0.1.0")
	last := strings.LastIndex(commands, "helm upgrade")
	ns.Shell("REPOSITORY=" + repository + " TAG=" + tag + "\n" + commands[:last] + "true")
	// The last command turns reconfig on, which must not happen beside an old pod.
	harness.WantNotIn(t, ns.Kubectl("get", "pods", "--output", "yaml"), "ZOO_SERVERS")
	ns.Shell(commands[last:])
	ns.WaitRollout("zabkeeper")
	l.stop()
	harness.Equal(t, "the claims", ns.Kubectl("get", "pvc", "--output", "jsonpath={..uid}"), claims)
	harness.WantIn(t, ns.Kubectl("exec", "zabkeeper-3", "--", "zabkeeper", "get", "/kept"), "value")
	harness.WantIn(t, ns.Kubectl("exec", "zabkeeper-2", "--", "zabkeeper", "member", "remove", "3", "--dry-run"), "3")
	ns.Helm("test", "zabkeeper")
}
