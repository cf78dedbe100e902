//go:build apps

package kubernetes

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/zabkeeper/zabkeeper/conformance/internal/certtest"
	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/kube"
)

const chartDir = "../../configs/chart"

// helmOffline runs Helm without a cluster, with values on its standard input.
func helmOffline(values string, args ...string) (string, error) {
	cmd := exec.Command(kube.Tool("helm"), append(args, "--values", "-", "--kube-version", "1.28.0")...)
	cmd.Stdin, cmd.Env = strings.NewReader(values), []string{"KUBECONFIG=" + os.DevNull}
	output, err := cmd.CombinedOutput()
	return string(output), err
}

// rendered has the objects of a release by "Kind/name".
type rendered map[string]any

func render(t *testing.T, values string, args ...string) rendered {
	t.Helper()
	text, err := helmOffline(values, append([]string{"template", "zabkeeper", chartDir}, args...)...)
	if err != nil {
		t.Fatalf("%v: %s", err, text)
	}
	objects := rendered{}
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var o any
		if err := decoder.Decode(&o); errors.Is(err, io.EOF) {
			return objects
		} else if err != nil {
			t.Fatal(err)
		}
		objects[fmt.Sprint(field(o, "kind"), "/", field(o, "metadata", "name"))] = o
	}
}

// zooCfg returns the settings file, which voters and observers share.
func (r rendered) zooCfg() string {
	for _, o := range r {
		if text, found := field(o, "spec", "template", "metadata", "annotations", "zabkeeper/zoo.cfg").(string); found {
			return text
		}
	}
	return ""
}

// field follows keys and indexes, and returns nil if a key is missing.
func field(v any, path ...any) any {
	for _, step := range path {
		if i, isIndex := step.(int); isIndex {
			v = v.([]any)[i]
		} else {
			m, _ := v.(map[string]any)
			v = m[step.(string)]
		}
	}
	return v
}

func asYAML(t *testing.T, v any) string {
	t.Helper()
	text, err := yaml.Marshal(v)
	harness.Check(t, err)
	return string(text)
}

// forEachValueSet runs a parallel subtest for each file in testdata/values.
func forEachValueSet(t *testing.T, test func(t *testing.T, values string)) {
	t.Helper()
	for _, file := range harness.Glob(t, "testdata/values/*.yaml") {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".yaml"), func(t *testing.T) {
			t.Parallel()
			test(t, harness.ReadFile(t, file))
		})
	}
}

func TestChartPassesLintAndCheck(t *testing.T) {
	t.Parallel()
	forEachValueSet(t, func(t *testing.T, values string) {
		if output, err := helmOffline(values, "lint", "--strict", chartDir); err != nil {
			t.Error(output)
		}
		checkSettings(t, render(t, values))
	})
}

// checkSettings runs `zabkeeper check --all` on a release's zoo.cfg and -D flags, and wants every setting honoured. It adds
// what `zabkeeper pod` would: a membership and passwords.
func checkSettings(t *testing.T, objects rendered) string {
	t.Helper()
	dir := t.TempDir()
	cert := certtest.SelfSigned(t, "zabkeeper")
	const login = ` { org.apache.zookeeper.server.auth.DigestLoginModule required user_a="b" username="a" password="b"; };`
	harness.Check(t, os.WriteFile(filepath.Join(dir, "jaas.conf"), []byte("Server"+login+"QuorumServer"+login+"QuorumLearner"+login), 0o600))
	harness.Check(t, os.WriteFile(filepath.Join(dir, "myid"), []byte("1"), 0o600))
	cfg, flags := objects.zooCfg(), ""
	for _, o := range objects {
		if field(o, "kind") == "StatefulSet" {
			for _, v := range field(o, "spec", "template", "spec", "containers", 0, "env").([]any) {
				if field(v, "name") == "SERVER_JVMFLAGS" {
					flags = field(v, "value").(string)
				}
			}
		}
	}
	for pattern, place := range map[string]string{
		`(?m)(^data(?:Log)?Dir=).*`: dir, `(=)/secrets/.*/tls.crt`: cert.KeyStore, `(=)/secrets/.*/ca.crt`: cert.TrustStore,
	} {
		cfg = regexp.MustCompile(pattern).ReplaceAllString(cfg, "${1}"+place)
	}
	harness.Check(t, os.WriteFile(filepath.Join(dir, "zoo.cfg"), []byte(cfg+"server.1=localhost:2888:3888;2181\nstandaloneEnabled=false\n"), 0o600))
	args := append([]string{"check", "--all", "-Djava.security.auth.login.config=" + filepath.Join(dir, "jaas.conf")}, strings.Fields(flags)...)
	output, err := harness.Command("", append(args, filepath.Join(dir, "zoo.cfg"))...)
	if err != nil || regexp.MustCompile(`(?m)^(no effect|typo|unknown|overridden)`).MatchString(output) {
		t.Errorf("not every setting is honoured: %v\n%s", err, output)
	}
	return output
}

func TestChartKeepsPasswordsInSecrets(t *testing.T) {
	t.Parallel()
	objects := render(t, harness.ReadFile(t, "testdata/values/secure.yaml"))
	encoded := field(objects["Secret/zabkeeper-admin"], "data", "password").(string)
	password, err := base64.StdEncoding.DecodeString(encoded)
	harness.Check(t, err)
	harness.Equal(t, "the password's length", len(password), 32)
	if field(render(t, "")["Secret/zabkeeper-admin"], "data", "password") == encoded {
		t.Error("two releases have the same password")
	}
	delete(objects, "Secret/zabkeeper-admin")
	harness.WantNotIn(t, asYAML(t, objects), string(password), encoded, "superDigest", "secretKeyRef", "kind: Secret")

	// GitOps needs the same output each time.
	const named = "{admin: {existingSecret: admin}, backup: {enabled: true}}"
	harness.Equal(t, "a second rendering", asYAML(t, render(t, named)), asYAML(t, render(t, named)))
}

func TestChartKeepsTextAsText(t *testing.T) {
	t.Parallel()
	const text = `CN=Jürgen "J" O'Neil\, #1: {{ .Values }} $(POD_NAME) \u0041 %s <&>`
	odd := map[string]string{"text": text + "\n---\nkind: Secret\n", "number": "1e3", "word": "yes"}
	labels := map[string]string{"number": "007", "word": "no"}
	objects := render(t, asYAML(t, map[string]any{
		"settings":       map[string]any{"X509AuthenticationProvider.superUser": text, "letAnySaslUserDoX": text, "skipACL": true},
		"podAnnotations": odd, "service": map[string]any{"annotations": odd}, "commonLabels": labels, "nodeSelector": labels,
		"fullnameOverride": "no", "image": map[string]string{"tag": "1.10"},
	}))
	pod := field(objects["StatefulSet/no"], "spec", "template")
	for key, want := range odd {
		harness.Equal[any](t, "the pod's annotation", field(pod, "metadata", "annotations", key), want)
		harness.Equal[any](t, "the Service's annotation", field(objects["Service/no"], "metadata", "annotations", key), want)
	}
	for key, want := range labels {
		harness.Equal[any](t, "the Service's label", field(objects["Service/no"], "metadata", "labels", key), want)
		harness.Equal[any](t, "the pod's label", field(pod, "metadata", "labels", key), want)
		harness.Equal[any](t, "the node's label", field(pod, "spec", "nodeSelector", key), want)
	}
	harness.Equal[any](t, "the image", field(pod, "spec", "containers", 0, "image"), "zabkeeper:1.10")
	harness.WantIn(t, checkSettings(t, objects), text)

	// Helm reads these as floats.
	numbers := render(t, "settings: {snapCount: 1000000, zabkeeper.maxQueuedBytes: 10000000000, jute.maxbuffer: 4194304, autopurge.purgeInterval: null}")
	harness.WantIn(t, numbers.zooCfg()+asYAML(t, numbers), "snapCount=1000000\n", "zabkeeper.maxQueuedBytes=10000000000\n", "-Djute.maxbuffer=4194304\n")
	harness.WantNotIn(t, asYAML(t, numbers), "autopurge")
}

func TestChartKnowsEverySetting(t *testing.T) {
	t.Parallel()
	var known struct {
		Refused        []struct{ Match string }
		File, Property []string
	}
	harness.Check(t, yaml.Unmarshal([]byte(harness.ReadFile(t, chartDir+"/settings.yaml")), &known))
	want := map[bool][]string{}
	manual := harness.ReadFile(t, "../../docs/reference/configuration.md")
	for _, row := range regexp.MustCompile("(?m)^\\| `(\\S+)` \\| (file|both|property) \\|").FindAllStringSubmatch(manual, -1) {
		if !slices.ContainsFunc(known.Refused, func(r struct{ Match string }) bool { return regexp.MustCompile(r.Match).MatchString(row[1]) }) {
			want[row[2] == "property"] = append(want[row[2] == "property"], row[1])
		}
	}
	harness.Equal(t, "the settings for zoo.cfg", known.File, slices.Sorted(slices.Values(want[false])))
	harness.Equal(t, "the properties", known.Property, slices.Sorted(slices.Values(want[true])))
}

// A Service, budget or policy that selected a Job's pod would send clients to it, or count it as a voter.
func TestChartSelectsOnlyTheRightPods(t *testing.T) {
	t.Parallel()
	objects := render(t, harness.ReadFile(t, "testdata/values/secure.yaml"), "--values", "../../configs/migrate/manifest.yaml")
	pods := map[string]map[string]any{}
	for name, o := range objects {
		for _, pod := range []any{field(o, "spec", "template"), field(o, "spec", "jobTemplate", "spec", "template"), o} {
			if field(pod, "spec", "containers") != nil {
				pods[name] = field(pod, "metadata", "labels").(map[string]any)
			}
		}
	}
	harness.Equal(t, "the kinds of pod", len(pods), 6)
	for name, o := range objects {
		var selector any
		switch field(o, "kind") {
		case "Service":
			selector = field(o, "spec", "selector")
		case "StatefulSet", "PodDisruptionBudget":
			selector = field(o, "spec", "selector", "matchLabels")
		case "NetworkPolicy":
			selector = field(o, "spec", "podSelector", "matchLabels")
		default:
			continue
		}
		for owner, labels := range pods {
			both := maps.Clone(labels)
			maps.Copy(both, selector.(map[string]any))
			want := owner == "StatefulSet/zabkeeper"+regexp.MustCompile("-observer").FindString(name)
			harness.Equal(t, name+" selects the pods of "+owner, maps.Equal(both, labels), want)
		}
	}
}

func TestChartsBudgetLeavesAQuorum(t *testing.T) {
	t.Parallel()
	for values, want := range map[string]any{
		"": 2, "replicaCount: 1": nil, "replicaCount: 4": 3, "replicaCount: 5": 4,
		"{replicaCount: 5, podDisruptionBudget: {maxUnavailable: 2}}": 3,
	} {
		harness.Equal(t, values, field(render(t, values)["PodDisruptionBudget/zabkeeper"], "spec", "minAvailable"), want)
	}
}

func TestChartsJobsTakeResourcesLabelsAndAnnotations(t *testing.T) {
	t.Parallel()
	objects := render(t, "{backup: {enabled: true, existingClaim: a}, jobs: {resources: {limits: {cpu: 300m}}, podLabels: {mesh: out}, podAnnotations: {inject: never}}}")
	for name, pod := range map[string]any{
		"hook":   field(objects["Job/zabkeeper-resize"], "spec", "template"),
		"test":   objects["Pod/zabkeeper-test"],
		"backup": field(objects["CronJob/zabkeeper-backup"], "spec", "jobTemplate", "spec", "template"),
	} {
		harness.WantIn(t, asYAML(t, field(pod, "metadata")), "mesh: out", "inject: never")
		harness.Equal(t, "the "+name+" has the limit", field(pod, "spec", "containers", 0, "resources", "limits", "cpu") == "300m", name != "backup")
	}
	harness.WantNotIn(t, asYAML(t, objects["StatefulSet/zabkeeper"]), "mesh", "inject", "300m")
}

func TestChartAllowsEgressToTheMembersAndByTheRules(t *testing.T) {
	t.Parallel()
	harness.WantNotIn(t, asYAML(t, render(t, "")), "Egress")
	objects := render(t, "networkPolicy: {egress: [{ports: [{port: 53, protocol: UDP}]}]}")
	members := field(objects["NetworkPolicy/zabkeeper"], "spec", "ingress", 0, "from")
	for _, component := range []string{"voter", "observer", "job"} {
		spec := field(objects["NetworkPolicy/zabkeeper-from-"+component+"s"], "spec")
		harness.Equal[any](t, "the pods", field(spec, "podSelector", "matchLabels", "app.kubernetes.io/component"), component)
		harness.Equal(t, "the first rule", field(spec, "egress", 0, "to"), members)
		harness.Equal[any](t, "the second rule", field(spec, "egress", 1, "ports", 0, "port"), 53)
	}
}

func TestChartWarnsWhenClientsShareTheMembersCA(t *testing.T) {
	t.Parallel()
	for values, want := range map[string]bool{
		"tls: {clients: require, peers: require, existingSecret: a}":                true,
		"tls: {clients: require, peers: require, existingSecret: a, peerSecret: b}": false,
	} {
		cmd := exec.Command(kube.Tool("helm"), "install", "zabkeeper", chartDir, "--dry-run=client", "--values", "-")
		cmd.Stdin, cmd.Env = strings.NewReader(values), []string{"KUBECONFIG=" + os.DevNull}
		output, err := cmd.CombinedOutput()
		harness.Check(t, err)
		harness.Equal(t, values, strings.Contains(string(output), "set tls.peerSecret"), want)
	}
}

func TestChartLeavesTheIdsToOpenShift(t *testing.T) {
	t.Parallel()
	text := asYAML(t, render(t, "backup: {enabled: true}", "--api-versions", "security.openshift.io/v1"))
	harness.WantNotIn(t, text, "runAsUser", "runAsGroup", "fsGroup:")
	harness.WantIn(t, text, "runAsNonRoot: true")
}

func TestChartNamesThisRelease(t *testing.T) {
	t.Parallel()
	version, err := harness.Command("", "--version")
	harness.Check(t, err)
	image := field(render(t, "")["StatefulSet/zabkeeper"], "spec", "template", "spec", "containers", 0, "image")
	harness.Equal[any](t, "the image", image, "zabkeeper:"+strings.TrimSpace(version[strings.LastIndex(version, "-")+1:]))
}
